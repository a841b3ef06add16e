"""How strongSwan encrypts and fragments each message of a handshake (message.c, RFC 7383)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pqike.analysis.link.definition import CLEAN, Direction, Profile
from pqike.analysis.model import payloads
from pqike.analysis.model.shape import ip_header_bytes, ip_pieces
from pqike.analysis.spec.settings import STOCK_MAX_PACKET, Settings
from pqike.analysis.spec.suite import Suite

_IKE_HEADER = 28
_UDP_HEADER = 8
_NON_ESP_MARKER = 4
_ENCRYPTED_HEADER = 4
_FRAGMENT_HEADER = 8

Content = tuple[str, payloads.Payloads, payloads.Payloads]
"""An exchange's name, and the payloads of its request and its response."""


@dataclass(frozen=True)
class Message:
    payloads: payloads.Payloads
    fragment_bytes: tuple[int, ...]
    """The IKE length of each fragment, or of the one unfragmented message."""
    datagram_bytes: tuple[int, ...]
    """The same with the IP and UDP headers."""
    ip_packets: tuple[int, ...]
    """The number of IP packets that each fragment takes."""
    headroom: int
    """Bytes of payload that can be added before the message takes another packet."""
    needs_max_packet: int

    @property
    def fragments(self) -> int:
        return len(self.fragment_bytes)

    @property
    def ike_bytes(self) -> int:
        return sum(self.fragment_bytes)

    @property
    def ip_bytes(self) -> int:
        return sum(self.datagram_bytes)


@dataclass(frozen=True)
class Exchange:
    name: str
    message_id: int
    request: Message
    response: Message

    @property
    def packets(self) -> int:
        return sum(self.request.ip_packets) + sum(self.response.ip_packets)

    @property
    def ip_fragmented(self) -> bool:
        return max(*self.request.ip_packets, *self.response.ip_packets) > 1

    @property
    def needs_max_packet(self) -> int:
        return max(self.request.needs_max_packet, self.response.needs_max_packet)

    def describe(self) -> dict[str, object]:
        """With the names of fragments.csv."""
        row: dict[str, object] = {"exchange": self.name, "message_id": self.message_id}
        for side, message in (("request", self.request), ("response", self.response)):
            row[f"{side}_fragments"] = message.fragments
            row[f"{side}_bytes"] = message.ike_bytes
            row[f"{side}_packets"] = sum(message.ip_packets)
            row[f"{side}_headroom"] = message.headroom
        return row


def _in_the_clear(content: payloads.Payloads, settings: Settings, mtu: int) -> Message:
    size = _IKE_HEADER + sum(content.values())
    datagram = ip_header_bytes(settings.ipv6) + _UDP_HEADER + size
    pieces = ip_pieces(datagram, settings.ipv6, mtu)
    return Message(content, (size,), (datagram,), (len(pieces),), mtu - pieces[-1], size)


def _encrypted(content: payloads.Payloads, settings: Settings, mtu: int, nat: bool) -> Message:
    cipher, plain = settings.cipher_row, sum(content.values())
    # MOBIKE and kernel-libipsec both move to port 4500 after IKE_SA_INIT, even without a NAT.
    marker = _NON_ESP_MARKER * (nat or settings.mobike or settings.child_sa)
    headers = ip_header_bytes(settings.ipv6) + _UDP_HEADER + marker
    limit = settings.fragment_size - headers
    overhead = _IKE_HEADER + cipher.iv_bytes + cipher.icv_bytes

    def capacity(header: int) -> int:
        return (limit - overhead - header) // cipher.block_bytes * cipher.block_bytes - 1

    def sealed(size: int, header: int) -> int:
        return overhead + header + (size // cipher.block_bytes + 1) * cipher.block_bytes

    if plain <= capacity(_ENCRYPTED_HEADER):
        sizes = [sealed(plain, _ENCRYPTED_HEADER)]
        headroom, reassembled = capacity(_ENCRYPTED_HEADER) - plain, 0
    else:
        each = capacity(_FRAGMENT_HEADER)
        sizes = [sealed(min(each, plain - at), _FRAGMENT_HEADER) for at in range(0, plain, each)]
        headroom, reassembled = len(sizes) * each - plain, plain
    datagrams = tuple(headers + size for size in sizes)
    packets = tuple(len(ip_pieces(size, settings.ipv6, mtu)) for size in datagrams)
    # Where fragment_size exceeds the MTU, IP may need another packet before IKE does.
    room = mtu - ip_pieces(datagrams[-1], settings.ipv6, mtu)[-1]
    padding = headroom % cipher.block_bytes
    headroom = min(headroom, room - room % cipher.block_bytes + padding)
    # max_packet bounds both a datagram and the payloads of a reassembled message.
    needed = max(reassembled, marker + sizes[0])
    return Message(content, tuple(sizes), datagrams, packets, headroom, needed)


def contents(suite: Suite, settings: Settings) -> list[Content]:
    def both(payloads_of: Callable[[bool], payloads.Payloads], name: str) -> Content:
        return name, payloads_of(True), payloads_of(False)

    return [
        both(partial(payloads.sa_init, suite, settings), "IKE_SA_INIT"),
        *(
            both(partial(payloads.key_exchange, ke), "IKE_INTERMEDIATE")
            for ke in suite.key_exchanges[1:]
        ),
        both(partial(payloads.auth, suite, settings), "IKE_AUTH"),
    ]


def framed(steps: Sequence[Content], settings: Settings, link: Profile) -> list[Exchange]:
    def message(name: str, content: payloads.Payloads, path: Direction) -> Message:
        if name == "IKE_SA_INIT":
            return _in_the_clear(content, settings, path.sender_mtu)
        return _encrypted(content, settings, path.sender_mtu, link.nat)

    # An IKE_SA_INIT that the responder turns down is tried again under the same ID.
    retries = sum(name == "IKE_SA_INIT" for name, _, _ in steps[1:])
    return [
        Exchange(
            name,
            max(position - retries, 0),
            message(name, request, link.uplink),
            message(name, response, link.downlink),
        )
        for position, (name, request, response) in enumerate(steps)
    ]


def exchanges(suite: Suite, settings: Settings, link: Profile = CLEAN) -> list[Exchange]:
    return framed(contents(suite, settings), settings, link)


def largest_message(suite: Suite, settings: Settings) -> tuple[int, str]:
    """The least max_packet that works, and the exchange that needs it."""
    return max((step.needs_max_packet, step.name) for step in exchanges(suite, settings))


def max_packet_for(size: float) -> int:
    return max(STOCK_MAX_PACKET, math.ceil(size / 1000) * 1000)


def sufficient_max_packet(suite: Suite, settings: Settings, reserve: float = 1) -> int:
    return max_packet_for(largest_message(suite, settings)[0] * reserve)


def effective_max_packet(suite: Suite, settings: Settings) -> int:
    return settings.max_packet or sufficient_max_packet(suite, settings)


def _all_messages(suite: Suite, settings: Settings) -> list[Message]:
    """Behind a NAT, where they have the most fragments."""
    return [
        m
        for step in exchanges(suite, settings, replace(CLEAN, nat=True))
        for m in (step.request, step.response)
    ]


def most_fragments(suite: Suite, settings: Settings) -> int:
    return max(message.fragments for message in _all_messages(suite, settings))


def longest_burst(suite: Suite, settings: Settings) -> int:
    """The most IP packets that a peer sends back to back."""
    return max(sum(message.ip_packets) for message in _all_messages(suite, settings))
