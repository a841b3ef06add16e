"""The algorithms, one row each in `images/catalogue/`. The plugin's tables come from here too."""

import csv
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from functools import lru_cache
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
class Transform(Row):
    ike_id: int

    @property
    def private(self) -> bool:
        return self.ike_id >= FIRST_PRIVATE_ID


@dataclass(frozen=True)
class Algorithm(Row):
    nist_level: int
    """0 for an algorithm that a quantum computer breaks."""
    standing: str
    liboqs: str
    liboqs_switch: str
    cpu_ms: float
    """Roughly what it adds to a handshake, both ends together; for the progress estimate."""
    flaw: str


@dataclass(frozen=True)
class KeyExchange(Algorithm, Transform):
    initiator_bytes: int
    responder_bytes: int


@dataclass(frozen=True)
class Signature(Algorithm):
    oid: str
    public_key_bytes: int
    signature_bytes: int
    """For ECDSA, whose DER form varies, the longest."""
    seed_bytes: int
    pki_type: str
    pki_bits: int
    curve: str
    """The OID of an ECDSA key's curve."""
    scheme: str
    """strongSwan's name for the scheme. The oqs plugin uses the row's name."""
    runnable: bool = True
    """Whether our daemon can sign with it. The others can only be sized."""
    estimated: bool = False
    """Whether `signature_bytes` is a guess."""

    @property
    def has_keys(self) -> bool:
        """False for the pre-shared key, which signs nothing."""
        return bool(self.oid)

    @property
    def pss(self) -> bool:
        return self.scheme == "RSA_EMSA_PSS"

    @property
    def key_type(self) -> str:
        """As `pki --gen --type` takes it."""
        return self.pki_type or self.name


@dataclass(frozen=True)
class Cipher(Transform):
    key_bits: int
    integrity_id: int
    prf_id: int
    block_bytes: int
    iv_bytes: int
    icv_bytes: int
    proposal: str
    esp_proposal: str
    nist_level: int = 0
    """NIST defines the levels 1, 3 and 5 by the search for a key of 128, 192 and 256 bits."""
    standing: str = "standard"
    flaw: str = ""


RowT = TypeVar("RowT", bound=Row)


def _load(kind: type[RowT], file: str) -> dict[str, RowT]:
    convert: dict[object, Any] = {
        int: lambda text: int(text or 0),
        float: lambda text: float(text or 0),
        bool: "yes".__eq__,
        str: str,
    }
    defaults = {f.name for f in fields(kind) if f.default is not MISSING}

    def build(row: dict[str, str]) -> RowT:
        """A column that a file leaves out has its default, or else is empty."""
        wanted = (f for f in fields(kind) if f.name in row or f.name not in defaults)
        return kind(**{f.name: convert[f.type](row.get(f.name, "")) for f in wanted})

    with (DATA / "images" / "catalogue" / file).open(encoding="utf-8") as stream:
        return {row["name"]: build(row) for row in csv.DictReader(stream)}


KEY_EXCHANGES = _load(KeyExchange, "key-exchanges.csv")
SIGNATURES = _load(Signature, "signatures.csv")
OTHER_SIGNATURES = _load(Signature, "other-signatures.csv")
"""Those for which strongSwan's `pki` makes no keys: further curves, and what cannot be run."""
CIPHERS = _load(Cipher, "ciphers.csv")

_NICKNAMES = {
    "curve25519": "x25519",
    "curve448": "x448",
    **{f"brainpool{bits}": f"ecp{bits}bp" for bits in (256, 384, 512)},
    "chacha20": "chacha20poly1305",
    "aes256gcm": "aes256gcm16",
    "aes128gcm": "aes128gcm16",
}


@lru_cache(1024)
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
