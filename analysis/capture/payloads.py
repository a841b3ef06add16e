"""Reads what IKEv2 sends in the clear: IKE_SA_INIT's payloads, and errors (RFC 7296, 3)."""

import struct
import zlib
from functools import lru_cache
from typing import NamedTuple

IKE_HEADER_BYTES = 28
ENCRYPTED = 46
ENCRYPTED_FRAGMENT = 53
INVALID_KE_PAYLOAD = 17

_SA, _KE, _NOTIFY = 33, 34, 41
_FIRST_STATUS_NOTIFY = 16384
_COOKIE = 16390
_REDIRECT = 16407
_FRAGMENTATION_SUPPORTED = 16430
_CIPHER, _PRF, _INTEGRITY = 1, 2, 3
_KEY_EXCHANGE_TYPES = (4, *range(6, 13))  # the first, and RFC 9370's seven additional ones

# A generic payload header, and the two 16-bit fields that KE, Notify and SKF put after it.
_payload_start = struct.Struct(">BxHHH").unpack_from
_PAYLOAD_START_BYTES = 8


class Proposal(NamedTuple):
    key_exchanges: tuple[tuple[int, ...], ...]  # the alternatives for each round
    cipher: int | None
    integrity: int | None
    prf: int | None


class Cleartext(NamedTuple):
    """What a message says, without anything that is random."""

    proposals: tuple[Proposal, ...] = ()
    key_exchange: int | None = None  # of the KE payload, or the one that INVALID_KE asks for
    fragmentation: bool | None = None  # None if the capture lacks the end of the message
    has_cookie: bool = False
    refusal: int | None = None  # an error notification, or REDIRECT


class Payloads(NamedTuple):
    cleartext: Cleartext
    cookie: int  # a checksum of it, or 0
    fragment: tuple[int, int]  # Fragment Number and Total Fragments


def read_payloads(message: bytes, length: int) -> Payloads:
    """Walk the payloads of `message`, which holds the start of an IKE message of `length`."""
    kind, position, last_start = message[16], IKE_HEADER_BYTES, len(message) - _PAYLOAD_START_BYTES
    sa, key_exchange, refusal, cookie, fragment = b"", None, None, 0, (1, 1)
    fragmentation = False if len(message) >= length else None
    while kind and position <= last_start:
        following, size, first, second = _payload_start(message, position)
        if size < 4:
            break
        if kind == _NOTIFY:
            if second == _FRAGMENTATION_SUPPORTED:
                fragmentation = True
            elif second == _COOKIE:
                cookie = zlib.crc32(message[position + 8 : position + size]) | 1
            elif second < _FIRST_STATUS_NOTIFY or second == _REDIRECT:
                refusal = second
                if second == INVALID_KE_PAYLOAD and position + 10 <= len(message):
                    key_exchange = int.from_bytes(message[position + 8 : position + 10])
        elif kind == _SA:
            if position + size <= len(message):
                sa = message[position + 4 : position + size]
        elif kind == _KE:
            key_exchange = first
        elif kind in (ENCRYPTED, ENCRYPTED_FRAGMENT):
            refusal = None
            fragment = (first, second) if kind == ENCRYPTED_FRAGMENT else fragment
            break
        kind, position = following, position + size
    cleartext = _cleartext(sa, key_exchange, fragmentation, cookie != 0, refusal)
    return Payloads(cleartext, cookie, fragment)


@lru_cache(maxsize=1024)
def _cleartext(
    sa: bytes,
    key_exchange: int | None,
    fragmentation: bool | None,
    has_cookie: bool,
    refusal: int | None,
) -> Cleartext:
    proposals = tuple(_read_proposal(body) for body in _substructures(sa))
    return Cleartext(proposals, key_exchange, fragmentation, has_cookie, refusal)


def _substructures(data: bytes) -> list[bytes]:
    """Proposals and transforms both have their length in bytes 2 and 3, and at least 8 bytes."""
    found, position = [], 0
    while 8 <= (size := int.from_bytes(data[position + 2 : position + 4])) <= len(data) - position:
        found.append(data[position : position + size])
        position += size
    return found


def _read_proposal(proposal: bytes) -> Proposal:
    by_type: dict[int, list[int]] = {}
    spi_size = proposal[6]
    for transform in _substructures(proposal[8 + spi_size :]):
        by_type.setdefault(transform[4], []).append(int.from_bytes(transform[6:8]))
    return Proposal(
        tuple(tuple(by_type[kind]) for kind in _KEY_EXCHANGE_TYPES if kind in by_type),
        by_type[_CIPHER][0] if _CIPHER in by_type else None,
        by_type[_INTEGRITY][0] if _INTEGRITY in by_type else None,
        by_type[_PRF][0] if _PRF in by_type else None,
    )
