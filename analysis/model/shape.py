"""An exchange as the link sees it."""

from dataclasses import dataclass

_IPV6_FRAGMENT_HEADER = 8


def ip_header_bytes(ipv6: bool) -> int:
    return 40 if ipv6 else 20


def ip_pieces(datagram_bytes: int, ipv6: bool, mtu: int) -> list[int]:
    """The sizes of the IP packets into which a datagram is fragmented."""
    if datagram_bytes <= mtu:
        return [datagram_bytes]
    header = ip_header_bytes(ipv6) + _IPV6_FRAGMENT_HEADER * ipv6
    left, full, pieces = datagram_bytes - ip_header_bytes(ipv6), (mtu - header) // 8 * 8, []
    while left > mtu - header:
        pieces.append(header + full)
        left -= full
    return [*pieces, header + left]


@dataclass(frozen=True)
class Shape:
    """The size that each IKE fragment of the two messages would have as one IP packet."""

    request: tuple[int, ...]
    response: tuple[int, ...]
    ipv6: bool = False

    def packets(self, direction: int, mtu: int) -> list[list[int]]:
        """For each IKE fragment, the sizes of its IP packets."""
        return [
            ip_pieces(size, self.ipv6, mtu) for size in (self.request, self.response)[direction]
        ]
