"""Addresses, subnets and traffic selectors as swanctl.conf spells them."""

import ipaddress
import re
import socket
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_ANY = {"%any": "0.0.0.0", "%any4": "0.0.0.0", "%any6": "::"}
_ALL_PORTS = (0, 65_535)
_C_NUMBER = re.compile(r" *\+?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)")


def c_number(text: str) -> int:
    """As C's strtol reads it, with 0x for hexadecimal and a leading 0 for octal."""
    if not (found := _C_NUMBER.fullmatch(text[:100])):
        raise ValueError(text)
    digits = found[1].lower()
    return int(digits, 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10)


def host(text: str) -> Address:
    # strongSwan takes neither a zone nor the dotted form inside an IPv6 address.
    if ":" in text and ("." in text or "%" in text):
        raise ValueError(text)
    return ipaddress.ip_address(_ANY.get(text, text))


@lru_cache(1024)
def address_range(text: str) -> tuple[Address, Address]:
    """The ends of an address, a subnet or a range."""
    if "-" in text:
        first, last = (host(end.strip(" ")) for end in text.split("-", 1))
        if first.version != last.version:
            raise ValueError(text)
        return first, last
    address, slash, bits = text.partition("/")
    base = host(address)
    network = ipaddress.ip_network((base, int(bits) if slash else base.max_prefixlen), strict=False)
    return network.network_address, network.broadcast_address


class Selector(NamedTuple):
    version: int
    """4 or 6; 0 for `dynamic`, which stands for the peer's own address."""
    first: int
    last: int
    protocol: int
    ports: tuple[int, int]

    def includes(self, address: Address) -> bool:
        inside = self.version == address.version and self.first <= int(address) <= self.last
        return inside or not self.version or address.is_unspecified

    def contains(self, other: "Selector") -> bool:
        return (
            self.version == other.version
            and self.first <= other.first <= other.last <= self.last
            and self.protocol in (0, other.protocol)
            and self.ports[0] <= other.ports[0] <= other.ports[1] <= self.ports[1]
        )


def _number_or_name(text: str, most: int, look_up: Callable[[str], int], database: str) -> int:
    try:
        number = look_up(text) if text[:1].isalpha() else c_number(text or "0")
    except OSError:
        if Path(database).exists():
            raise ValueError(text) from None
        # Without the database no name can be judged here, and the gateway will have one.
        number = 1
    if number > most:
        raise ValueError(text)
    return number


def _ports(text: str) -> tuple[int, int]:
    if text in ("", "any", "opaque"):
        return _ALL_PORTS
    ends = [text] if text[0].isalpha() else text.split("-", 1)
    numbers = [_number_or_name(end, 65_535, socket.getservbyname, "/etc/services") for end in ends]
    return numbers[0], numbers[-1]


def selector(text: str) -> Selector:
    """As parse_ts() in vici_config.c: `10.1.0.0/16[tcp/443]`."""
    addresses, bracket, rest = text.partition("[")
    if bracket and "]" not in rest:
        raise ValueError(text)
    name, _, ports = rest.rpartition("]")[0].partition("/")
    protocol = _number_or_name(
        "" if name == "any" else name, 255, socket.getprotobyname, "/etc/protocols"
    )
    if addresses == "dynamic":
        return Selector(0, 0, 0, protocol, _ports(ports))
    first, last = address_range(addresses)
    return Selector(first.version, int(first), int(last), protocol, _ports(ports))


def outermost(selectors: Iterable[Selector]) -> list[Selector]:
    """strongSwan sends no selector that another contains."""
    kept: list[Selector] = []
    overlapping: list[Selector] = []
    widest_first = sorted(
        set(selectors), key=lambda s: (*s[:2], -s.last, s.protocol, s.ports[0], -s.ports[1])
    )
    for one in widest_first:
        overlapping = [s for s in overlapping if s.version == one.version and s.last >= one.first]
        if not any(other.contains(one) for other in overlapping):
            kept.append(one)
            overlapping.append(one)
    return kept
