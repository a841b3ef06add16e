"""Proposal strings such as `aes256gcm16-prfsha384-x25519-ke1_mlkem768`."""

import math
import re
from dataclasses import dataclass, field, replace

from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, Cipher, KeyExchange
from pqike.errors import InputError

DEFAULT = "default"
# What `default` settles on. What it offers depends on the plugins, so those sizes are typical.
_DEFAULTS = {False: ("aes128-sha256-ecp256", 730), True: ("aes128gcm16", 152)}

_CIPHER = re.compile(
    r"(aes|camellia|serpent|twofish|blowfish|cast)(128|192|256)?(ctr|gmac|[cg]cm)?(8|12|16|64|96|128)?"
    r"|3?des|null|chacha20poly1305(?:compat)?|ascon128a"
)
# The bytes of the checksum, and the ID of the PRF that goes with it.
_INTEGRITY = {
    **dict.fromkeys(("sha", "sha1"), (12, 2)),
    "sha1_160": (20, 2),
    **dict.fromkeys(("sha256", "sha2_256"), (16, 5)),
    **dict.fromkeys(("sha256_96", "sha2_256_96"), (12, 5)),
    **dict.fromkeys(("sha384", "sha2_384"), (24, 6)),
    **dict.fromkeys(("sha512", "sha2_512"), (32, 7)),
    # Their PRFs all give 16 bytes, as AES-XCBC's does.
    **dict.fromkeys(("md5", "aesxcbc", "camelliaxcbc", "aescmac"), (12, 4)),
    "md5_128": (16, 4),
}
_AEAD = re.compile("cm|poly|ascon|gmac")
_GROUP = re.compile(r"modp(\d{3,4})(?:s\d{3})?|(?:ecp|gost)(\d{3})(?:bp)?")
_TRANSFORM, _KEY_LENGTH, _PROPOSAL_HEADER, _SPI = 8, 4, 8, 4


@dataclass
class Proposal:
    ciphers: list[re.Match[str]] = field(default_factory=list)
    integrity: list[str] = field(default_factory=list)
    prfs: list[str] = field(default_factory=list)
    exchanges: dict[int, list[KeyExchange | None]] = field(default_factory=dict)
    """For each slot, the methods offered; None makes the slot optional."""
    sequence_numbers: int = 0
    default_bytes: int = 0

    @property
    def preferred(self) -> tuple[KeyExchange, ...]:
        return tuple(first for _, (first, *_) in sorted(self.exchanges.items()) if first)

    @property
    def guarantees_post_quantum(self) -> bool:
        return any(all(m and m.nist_level for m in slot) for slot in self.exchanges.values())

    @property
    def offers_post_quantum(self) -> bool:
        return any(m and m.nist_level for slot in self.exchanges.values() for m in slot)

    @property
    def is_aead(self) -> bool:
        return bool(_AEAD.search(self.ciphers[0][0]))

    @property
    def cipher(self) -> Cipher:
        """The preferred one, as far as it decides sizes."""
        first = self.ciphers[0]
        checksum, prf = _INTEGRITY[(self.integrity or self.prfs or ["sha256"])[0]]
        block = 16 if first[1] in ("aes", "camellia", "serpent", "twofish") else 8
        stream, tag = self.is_aead or first[3] == "ctr", int(first[4] or 16)
        return replace(
            CIPHERS["aes256-sha256"],
            name=first[0],
            stock=first[0] != "ascon128a",
            key_bits=_has_key_length(first),
            integrity_id=not self.is_aead,
            prf_id=_INTEGRITY[self.prfs[0]][1] if self.prfs else prf,
            block_bytes=1 if stream else block,
            iv_bytes=8 if stream else block,
            icv_bytes=(tag // 8 if tag > 16 else tag) if self.is_aead else checksum,
        )

    def offered_bytes(self, esp: bool) -> int:
        """IKE_AUTH leaves a CHILD_SA's key exchanges out."""
        count = len(self.ciphers) + (0 if self.is_aead else len(self.integrity))
        if esp:
            count += self.sequence_numbers or 1
        else:
            count += len(self.prfs or self.integrity) + sum(map(len, self.exchanges.values()))
        lengths = _KEY_LENGTH * sum(map(_has_key_length, self.ciphers))
        return self.default_bytes or _PROPOSAL_HEADER + _SPI * esp + _TRANSFORM * count + lengths

    def chosen_bytes(self, esp: bool) -> int:
        slots = {slot: methods[:1] for slot, methods in self.exchanges.items()}
        chosen = Proposal(self.ciphers[:1], self.integrity[:1], self.prfs[:1], slots)
        return chosen.offered_bytes(esp)


def _has_key_length(cipher: re.Match[str]) -> bool:
    return cipher[1] is not None or cipher[0].endswith("compat")


def _key_exchange(keyword: str) -> KeyExchange | None:
    if known := KEY_EXCHANGES.get(keyword.replace("curve", "x")):
        return known
    if group := _GROUP.fullmatch(keyword):
        size = int(group[1]) // 8 if group[1] else 2 * math.ceil(int(group[2]) / 8)
        sizes = {"initiator_bytes": size, "responder_bytes": size}
        return replace(KEY_EXCHANGES["ecp256"], name=keyword, title=keyword, **sizes)  # type: ignore[arg-type]
    if keyword in ("none", "modpnone"):
        return None
    raise InputError(f"{keyword[:40]!r} is no keyword of strongSwan's or of `pqike list`")


def parse_proposal(text: str, esp: bool) -> Proposal:
    proposal = Proposal()
    if text.lower() == DEFAULT:
        text, proposal.default_bytes = _DEFAULTS[esp]
    for keyword in filter(None, map(str.strip, text.split("-"))):
        if cipher := _CIPHER.fullmatch(keyword):
            proposal.ciphers.append(cipher)
        elif keyword in _INTEGRITY:
            proposal.integrity.append(keyword)
        elif keyword.startswith("prf") and keyword[3:] in _INTEGRITY:
            proposal.prfs.append(keyword[3:])
        elif keyword in ("esn", "noesn"):
            proposal.sequence_numbers += 1
        else:
            slot = re.match(r"ke([1-7])_", keyword)
            method = _key_exchange(keyword[4:] if slot else keyword)
            proposal.exchanges.setdefault(int(slot[1]) if slot else 0, []).append(method)
    if not proposal.ciphers:
        raise InputError("it names no cipher")
    if len({bool(_AEAD.search(cipher[0])) for cipher in proposal.ciphers}) > 1:
        raise InputError("it mixes AEAD ciphers with others, which need a proposal of their own")
    if not (esp or proposal.is_aead or proposal.integrity):
        raise InputError("it names no integrity algorithm; add one such as sha256")
    if not esp and not (proposal.prfs or proposal.integrity):
        raise InputError("it names no PRF; add one such as prfsha384")
    if not esp and not all(proposal.exchanges.get(0, [None])):
        raise InputError("it names no first key exchange, such as x25519")
    return proposal
