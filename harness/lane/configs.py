"""A peer's files on the bench: the cell's configuration, and what measuring adds to it."""

from dataclasses import dataclass
from typing import ClassVar

from pqike.harness.lane import templates, topology
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.endpoint import Endpoint
from pqike.harness.lane.templates import Connection, Options

SESSION_KEYS_FILE = "ikev2_decryption_table"

# What lets many handshakes between one pair of daemons each run as if alone.
_CONCURRENCY = {"reuse_ikesa": False, "ikesa_table_size": 4096, "ikesa_table_segments": 16}


@dataclass(frozen=True)
class PeerConfig(Endpoint):
    save_keys: bool = False
    log_level: int = -1
    nice: ClassVar[int] = 0

    @property
    def initiate_selector(self) -> dict[str, str]:
        return {"ike": "pqike"} | ({"child": "tunnel"} if self.cell.settings.child_sa else {})

    @property
    def _slowdown(self) -> float:
        return self.cell.settings.slowdowns[self.side is not topology.INITIATOR]

    def plugins(self) -> list[str]:
        # slow-cpu's waits must be over when vici and sa-trace read the clock.
        *usual, vici = super().plugins()
        slow = ["slow-cpu!"] * (self._slowdown > 1)
        return [*usual, *slow, vici, "sa-trace!", *["save-keys"] * self.save_keys]

    def charon_options(self) -> Options:
        options = super().charon_options()
        if self.cell.settings.virtual_ip:
            # An installed address would lengthen the next handshakes' IKE_AUTH.
            options["install_virtual_ip"] = False
        if self.cell.settings.child_sa:
            options["install_routes"] = False
        return options | _CONCURRENCY

    def plugin_options(self) -> dict[str, Options]:
        options: dict[str, Options] = {
            "socket-default": {"receive_buffer": self.cell.settings.receive_buffer}
        }
        if self._slowdown > 1:
            options["slow-cpu"] = {"slowdown": self._slowdown}
        if self.save_keys:
            options["save-keys"] = {"ike": True, "wireshark_keys": "."}
        return options

    def connection_options(self) -> Options:
        # With any other value, INITIAL_CONTACT would destroy the sibling SAs.
        return {"unique": "never", **super().connection_options()}

    def changed_from_stock(self) -> Options:
        return {
            "charon.load": " ".join(self.plugins()),
            **{f"charon.{name}": value for name, value in self.charon_options().items()},
            **{
                f"charon.plugins.{plugin}.{name}": value
                for plugin, options in self.plugin_options().items()
                for name, value in options.items()
            },
            "charon.filelog.stderr.default": self.log_level,
            **{f"connection.{name}": value for name, value in self.connection_options().items()},
        }

    def connections(self) -> dict[str, Connection]:
        ipv6 = self.cell.settings.ipv6
        addresses: Options = {
            "local_addrs": self.side.address(ipv6),
            "remote_addrs": self.other.seen_as(ipv6, self.cell.profile.nat),
        }
        return {"pqike": self.connection(addresses)}

    def files(self, credentials: Credentials) -> dict[str, str | bytes]:
        pool = topology.virtual_ip_pool(self.cell.settings.ipv6) * self.has_pool
        return {
            "strongswan.conf": templates.strongswan_conf(
                self.plugins(), self.charon_options(), self.plugin_options(), self.log_level
            ),
            "swanctl.conf": templates.swanctl_conf(self.connections(), pool, self.has_secrets),
            **self.credential_files(credentials),
        }
