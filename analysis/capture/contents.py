"""How many bytes of payloads an encrypted message holds, from its length (RFC 7296, 3.14)."""

from functools import lru_cache
from typing import NamedTuple

from pqike.analysis.capture.payloads import Proposal
from pqike.analysis.capture.records import Message
from pqike.analysis.spec.catalogue import CIPHERS

_HEADERS = 32  # the IKE header and the Encrypted payload's
_FRAGMENT_HEADERS = 36
_ANY_CIPHER_OVERHEAD = (8 + 8 + 1, 16 + 32 + 16)  # IV, checksum and padding: least and most

# By transform ID. A separate cipher has an IV and a block; a combined one has an IV and a checksum.
_IV_AND_BLOCK = {2: (8, 8), 3: (8, 8), 6: (8, 8), 7: (8, 8), 12: (16, 16), 13: (8, 1)}
_IV_AND_BLOCK |= {23: (16, 16), 24: (8, 1)}
_COMBINED_CHECKSUMS = {14: 8, 15: 12, 16: 16, 18: 8, 19: 12, 20: 16, 25: 8, 26: 12, 27: 16, 28: 16}
_COMBINED_IV = 8
_CHECKSUMS = {1: 12, 2: 12, 5: 12, 6: 16, 7: 20, 8: 12, 12: 16, 13: 24, 14: 32}


class Contents(NamedTuple):
    least: int  # if the sender pads no more than it must
    most: int


def contents(message: Message, chosen: Proposal | None) -> Contents | None:
    if message.ike_bytes is None:
        return None
    headers = _FRAGMENT_HEADERS if message.fragments > 1 else _HEADERS
    most, least = (
        message.ike_bytes - message.fragments * (headers + overhead)
        for overhead in _cipher_overhead(chosen)
    )
    return Contents(least, most)


@lru_cache(256)
def _cipher_overhead(chosen: Proposal | None) -> tuple[int, int]:
    if chosen is None:
        return _ANY_CIPHER_OVERHEAD
    if chosen.cipher in _COMBINED_CHECKSUMS:
        fixed = _COMBINED_IV + _COMBINED_CHECKSUMS[chosen.cipher]
        return fixed + 1, fixed + 1
    if chosen.cipher in _IV_AND_BLOCK and chosen.integrity in _CHECKSUMS:
        iv, block = _IV_AND_BLOCK[chosen.cipher]
        fixed = iv + _CHECKSUMS[chosen.integrity]
        return fixed + 1, fixed + block
    for row in CIPHERS.values():
        if (row.ike_id, row.integrity_id) == (chosen.cipher, chosen.integrity or 0):
            fixed = row.iv_bytes + row.icv_bytes
            return fixed + 1, fixed + row.block_bytes
    return _ANY_CIPHER_OVERHEAD
