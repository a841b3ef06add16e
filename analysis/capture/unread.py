"""Keeps account of what the reader could not look into, so that the user is told."""

from collections import Counter

import numpy as np

from pqike.analysis.capture.columns import HEAD_BYTES, Column, Heads
from pqike.analysis.capture.tunnels import MACSEC, SCRAMBLED_PPP

CUT_SHORT = "ending within the headers; capture again with `tcpdump -s 0`"
TOO_DEEP = "under more headers than pqike follows"

_SCRAMBLED = {SCRAMBLED_PPP: "of compressed or encrypted PPP", MACSEC: "of MACsec"}
_IKEV2 = 0x20
# An IKE header from its Next Payload field on.
_HEADER_END = np.dtype(
    [
        ("payload", "u1"),
        ("version", "u1"),
        ("exchange", "u1"),
        ("flags", "u1"),
        ("message_id", ">u4"),
        ("length", ">u4"),
    ]
)
_FIRST_PAYLOADS = (33, 41, 46, 53)  # SA, Notify, Encrypted and Encrypted Fragment


class Unread:
    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()  # each continues "left out 3 packets ..."

    def count(self, reason: str, packets: int) -> None:
        if packets:
            self.reasons[reason] += packets

    def count_link_type(self, link_type: int, packets: int) -> None:
        unsupported = f"of link type {link_type}, which is not supported"
        self.count(_SCRAMBLED.get(link_type, unsupported), packets)

    def search(self, heads: Heads, index: Column, where: str, numbers: Column) -> None:
        """Of packets in an unknown protocol, count those that show an IKEv2 header.

        The rest is ordinary traffic. `where` names the protocol once its number is filled in.
        """
        if not len(index):
            return
        matrix = heads.matrix(index)
        before, after = matrix[:, 17:-10], matrix[:, 21:-6]
        # The version, and then the top byte of the Message ID, rule out nearly every place.
        row, at = np.divmod(np.flatnonzero((before == _IKEV2) & (after == 0)), HEAD_BYTES - 27)
        header = heads.read(index[row], at + 16, _HEADER_END)
        fits = np.isin(header["payload"], _FIRST_PAYLOADS) & (header["flags"] & 0xD7 == 0)
        fits &= (header["exchange"] >= 34) & (header["exchange"] <= 44)
        fits &= (header["length"] >= 36) & (header["length"] < 1 << 16)
        for number, packets in Counter(numbers[np.unique(row[fits])].tolist()).items():
            self.count(f"with IKEv2 inside {where.format(number)}, which is not supported", packets)
