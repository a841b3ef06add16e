"""The algorithms, one row each in `images/catalogue/`. The plugin's tables come from here too."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from pqike import DATA
from pqike.errors import unknown

FIRST_PRIVATE_ID = 1024


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    stock: bool
    """Whether unpatched strongSwan 6.1.0 has it."""


@dataclass(frozen=True)
class Algorithm(Row):
    nist_level: int
    """0 for an algorithm that a quantum computer breaks."""
    standing: str
    liboqs: str
    liboqs_switch: str
    flaw: str


@dataclass(frozen=True)
class KeyExchange(Algorithm):
    ike_id: int
    initiator_bytes: int
    responder_bytes: int

    @property
    def private(self) -> bool:
        return self.ike_id >= FIRST_PRIVATE_ID


@dataclass(frozen=True)
class Signature(Algorithm):
    oid: str
    public_key_bytes: int
    signature_bytes: int
    """For ECDSA, whose DER form varies, the longest."""
    seed_bytes: int
    pki_type: str
    pki_bits: int
    scheme: str
    """strongSwan's name for the scheme. The oqs plugin uses the row's name."""


@dataclass(frozen=True)
class Cipher(Row):
    ike_id: int
    key_bits: int
    integrity_id: int
    prf_id: int
    block_bytes: int
    iv_bytes: int
    icv_bytes: int
    proposal: str
    esp_proposal: str


RowT = TypeVar("RowT", bound=Row)


def _load(kind: type[RowT], file: str) -> dict[str, RowT]:
    convert: dict[object, Any] = {int: lambda text: int(text or 0), bool: "yes".__eq__, str: str}
    with (DATA / "images" / "catalogue" / file).open(encoding="utf-8") as stream:
        return {
            row["name"]: kind(**{f.name: convert[f.type](row[f.name]) for f in fields(kind)})
            for row in csv.DictReader(stream)
        }


KEY_EXCHANGES = _load(KeyExchange, "key-exchanges.csv")
SIGNATURES = _load(Signature, "signatures.csv")
CIPHERS = _load(Cipher, "ciphers.csv")

_NICKNAMES = {
    "curve25519": "x25519",
    "aes256gcm": "aes256gcm16",
    "aes128gcm": "aes128gcm16",
}


def _fold(spelling: str) -> str:
    return re.sub(r"[\W_]", "", spelling.lower())


def find(table: Mapping[str, RowT], spelling: str) -> RowT | None:
    """The row for a name or a title, in any letter case and with any punctuation."""
    folded = _fold(spelling)
    folded = _NICKNAMES.get(folded, folded)
    return next((r for r in table.values() if folded in (_fold(r.name), _fold(r.title))), None)


def require(table: Mapping[str, RowT], kind: str, spelling: str) -> RowT:
    row = find(table, spelling)
    if row is None:
        raise unknown(kind, spelling.strip(), table)
    return row
