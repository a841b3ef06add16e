"""Addresses and `ip` commands of a lane. The ranges are those reserved for benchmarks."""

from dataclasses import dataclass

from pqike.analysis.link.definition import MTU, Direction
from pqike.analysis.spec.netem import netem_arguments

PEER_INTERFACE = "eth0"

_ROUTER, _PEER, _FORWARDER = 1, 2, 3
_REASSEMBLY_BYTES = str(512 * 1024 * 1024)


@dataclass(frozen=True)
class Side:
    """The subnet between one peer and the link. The link's interface is named after the peer."""

    role: str
    number: int

    @property
    def interface(self) -> str:
        return "second" if self is SECOND_GATEWAY else self.role

    def address(self, ipv6: bool, host: int = _PEER) -> str:
        return f"2001:2:0:{self.number}::{host}" if ipv6 else f"198.18.{self.number}.{host}"

    def router_address(self, ipv6: bool) -> str:
        return self.address(ipv6, _ROUTER)

    def seen_as(self, ipv6: bool, nat: bool) -> str:
        """The address that the other peer sees. Translating it changes no checksum."""
        if nat and self is INITIATOR:
            return "2001:2:1::2" if ipv6 else "198.19.1.1"
        return self.address(ipv6)

    def protected_subnet(self, ipv6: bool) -> str:
        number = 1 if self is INITIATOR else 2
        return f"2001:2:0:1{number}::/64" if ipv6 else f"198.18.1{number}.0/24"

    def _mac(self, host: int) -> str:
        return f"02:00:00:00:{self.number:02x}:{host:02x}"

    @property
    def forwarder_addresses(self) -> str:
        return (self._mac(_PEER) + self._mac(_FORWARDER)).replace(":", "")

    def wiring(self, peer_pid: int) -> str:
        return (
            f"link add {self.interface} address {self._mac(_ROUTER)} mtu {MTU} type veth "
            f"peer name {PEER_INTERFACE} address {self._mac(_PEER)} mtu {MTU} netns {peer_pid}"
        )

    def _addressing(self, interface: str, ipv6: bool, host: int) -> list[str]:
        """Exactly one address, since MOBIKE announces every other one in IKE_AUTH."""
        prefix = "/64 nodad" if ipv6 else "/24"
        return [
            f"address flush dev {interface}",
            f"address add {self.address(ipv6, host)}{prefix} dev {interface}",
        ]

    def _neighbour(self, interface: str, ipv6: bool, host: int, mac: int) -> str:
        """Static, since a lost ARP request would cost a second."""
        address = self.address(ipv6, host)
        return f"neighbour replace {address} lladdr {self._mac(mac)} dev {interface} nud permanent"

    def link_commands(self, ipv6: bool) -> list[str]:
        own = self._addressing(self.interface, ipv6, _ROUTER)
        return [*own, self._neighbour(self.interface, ipv6, _PEER, _PEER)]

    def next_hop(self, ipv6: bool, forwarder: bool) -> str:
        """Frames for the forwarder carry an Ethernet address that the link's kernel ignores."""
        return self._neighbour(PEER_INTERFACE, ipv6, _ROUTER, _FORWARDER if forwarder else _ROUTER)

    def default_route(self, ipv6: bool, mtu: int) -> str:
        return f"route replace default via {self.router_address(ipv6)} mtu {mtu}"

    def peer_commands(self, ipv6: bool, forwarder: bool, mtu: int) -> list[str]:
        own = self._addressing(PEER_INTERFACE, ipv6, _PEER)
        return [*own, self.next_hop(ipv6, forwarder), self.default_route(ipv6, mtu)]

    def netem_commands(self, towards_peer: Direction) -> list[str]:
        """A changed netem keeps the options that are not named again, so it is made anew."""
        replace = f"qdisc replace dev {self.role} root"
        return [f"{replace} pfifo", f"{replace} netem {netem_arguments(towards_peer)}"]


INITIATOR = Side("initiator", 1)
RESPONDER = Side("responder", 2)
SIDES = (INITIATOR, RESPONDER)
SECOND_GATEWAY = Side("responder", 3)
"""For handovers: another responder with the same identity."""


def sysctls(ipv6: bool, router: bool) -> dict[str, str]:
    """The same as in docker-compose.yml and its additions."""
    if router:
        enabled = {"net.ipv6.conf.all.disable_ipv6": "0", "net.ipv6.conf.all.forwarding": "1"}
        return enabled if ipv6 else {"net.ipv4.ip_forward": "1"}
    # IP reassembly is shared by all handshakes. By default it gives a datagram up when 64 other
    # fragments come between two of its own, and refuses all once 4 MiB are incomplete.
    if ipv6:
        return {
            "net.ipv6.conf.all.disable_ipv6": "0",
            "net.ipv6.ip6frag_high_thresh": _REASSEMBLY_BYTES,
        }
    return {"net.ipv4.ipfrag_max_dist": "0", "net.ipv4.ipfrag_high_thresh": _REASSEMBLY_BYTES}


def bring_up(interface: str, kernel_has_ipv6: bool) -> list[str]:
    """Without a link-local address or multicast, the kernel sends no packets of its own."""
    return [
        *[f"link set {interface} addrgenmode none"] * kernel_has_ipv6,
        f"link set {interface} multicast off arp off up",
    ]


def set_mtu(interface: str, mtu: int) -> str:
    return f"link set {interface} mtu {mtu}"


def virtual_ip_pool(ipv6: bool) -> str:
    return "2001:2:0:100::/112" if ipv6 else "198.19.128.0/17"
