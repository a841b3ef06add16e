"""Proposals such as `aes256gcm16-prfsha384-x25519-ke1_mlkem768`, and how one is selected.

This follows strongSwan's proposal.c.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeVar

from pqike.analysis.audit.keywords import (
    KEYWORDS,
    Encryption,
    Integrity,
    Method,
    Prf,
    SequenceNumbers,
    Transform,
)
from pqike.analysis.spec.catalogue import CIPHERS, Cipher, KeyExchange
from pqike.errors import InputError

Protocol = Literal["ike", "esp", "ah"]
TransformT = TypeVar("TransformT", bound=Transform)

DEFAULT = "default"
_SLOTS = 8
_ADDITIONAL = re.compile(r"(?i:ke)([1-7])_(.+)")
_TRANSFORM, _KEY_LENGTH, _PROPOSAL_HEADER, _SPI = 8, 4, 8, 4


def _in_all_lengths(*patterns: str) -> str:
    return "-".join(pattern.format(bits) for pattern in patterns for bits in (128, 192, 256))


_DEFAULT_GROUPS = (
    "ecp256-ecp384-ecp521-ecp256bp-ecp384bp-ecp512bp-x25519-x448-"
    "modp3072-modp4096-modp6144-modp8192-modp2048"
)
_DEFAULT_PRFS = "prfsha256-prfsha384-prfsha512-prfaesxcbc-prfaescmac-prfsha1"
_DEFAULT_CHILD = f"sha256-sha384-sha512-sha1-aesxcbc-{_DEFAULT_GROUPS}-none"
_DEFAULTS = {
    "ike": [
        _in_all_lengths("aes{}", "aes{}ctr", "camellia{}", "camellia{}ctr")
        + f"-3des-sha256-sha384-sha512-sha1-aesxcbc-aescmac-{_DEFAULT_PRFS}-{_DEFAULT_GROUPS}",
        _in_all_lengths(
            *(f"aes{{}}{mode}{icv}" for icv in (16, 12, 8) for mode in ("gcm", "ccm")),
            *(f"camellia{{}}ccm{icv}" for icv in (16, 12, 8)),
        )
        + f"-chacha20poly1305-{_DEFAULT_PRFS}-{_DEFAULT_GROUPS}",
    ],
    "esp": [
        f"{_in_all_lengths('aes{}gcm16')}-{_DEFAULT_GROUPS}-none",
        f"{_in_all_lengths('aes{}')}-{_DEFAULT_CHILD}",
    ],
    "ah": [_DEFAULT_CHILD],
}


@dataclass(frozen=True)
class Proposal:
    protocol: Protocol
    ciphers: tuple[Encryption, ...]
    integrity: tuple[Integrity, ...]
    prfs: tuple[Prf, ...]
    sequence_numbers: tuple[SequenceNumbers, ...]
    slots: tuple[tuple[Method, ...], ...]
    """The methods offered for the first key exchange, and for each additional one."""
    is_default: bool = False

    @property
    def methods(self) -> list[Method]:
        return [method for slot in self.slots for method in slot]

    @property
    def transforms(self) -> list[Transform]:
        return [*self.ciphers, *self.integrity, *self.prfs, *self.sequence_numbers, *self.methods]

    @property
    def key_exchanges(self) -> tuple[KeyExchange, ...]:
        """The first choice of each slot."""
        return tuple(slot[0].row for slot in self.slots if slot and slot[0].row)

    @property
    def has_additional_slots(self) -> bool:
        return any(self.slots[1:])

    @property
    def guarantees_post_quantum(self) -> bool:
        return any(slot and all(method.post_quantum for method in slot) for slot in self.slots)

    @property
    def offers_post_quantum(self) -> bool:
        return any(method.post_quantum for method in self.methods)

    @property
    def cipher(self) -> Cipher:
        """The first choice of an IKE proposal, as far as it decides sizes."""
        first = self.ciphers[0]
        return replace(
            CIPHERS.get(first.name, CIPHERS["aes256-sha256"]),
            name=first.name,
            prf_id=self.prfs[0].sized_as,
            block_bytes=first.block_bytes,
            iv_bytes=first.iv_bytes,
            icv_bytes=first.icv_bytes or self.integrity[0].icv_bytes,
        )

    @property
    def encoded_bytes(self) -> int:
        header = _PROPOSAL_HEADER if self.protocol == "ike" else _PROPOSAL_HEADER + _SPI
        lengths = sum(cipher.has_key_length for cipher in self.ciphers)
        return header + _TRANSFORM * len(self.transforms) + _KEY_LENGTH * lengths

    def without_key_exchanges(self) -> "Proposal":
        """As a CHILD_SA's proposal goes into IKE_AUTH."""
        return replace(self, slots=((),) * _SLOTS)

    def first_choices(self) -> "Proposal":
        lists = self.ciphers[:1], self.integrity[:1], self.prfs[:1], self.sequence_numbers[:1]
        slots = tuple(tuple(m for m in slot[:1] if m.row) for slot in self.slots)
        return Proposal(self.protocol, *lists, slots)


def _of_kind(kind: type[TransformT], transforms: Iterable[Transform]) -> tuple[TransformT, ...]:
    return tuple(transform for transform in transforms if isinstance(transform, kind))


def _assemble(protocol: Protocol, keywords: Iterable[str]) -> Proposal:
    found: list[list[Transform]] = [[] for _ in range(_SLOTS)]
    for keyword in keywords:
        additional = _ADDITIONAL.fullmatch(keyword)
        transform = KEYWORDS.get(additional[2] if additional else keyword)
        if not transform or (additional and not isinstance(transform, Method)):
            raise InputError(f"{keyword[:40]!r} is no keyword of strongSwan's or of `pqike list`")
        found[int(additional[1]) if additional else 0].append(transform)
    ciphers, integrity = _of_kind(Encryption, found[0]), _of_kind(Integrity, found[0])
    prfs, numbering = _of_kind(Prf, found[0]), _of_kind(SequenceNumbers, found[0])
    slots = [_of_kind(Method, slot) for slot in found]
    if protocol == "ike":
        prfs = prfs or _of_kind(Prf, (KEYWORDS[one.prf] for one in integrity if one.prf))
        slots[0] = tuple(method for method in slots[0] if method.row)
    else:
        prfs, numbering = (), numbering or _of_kind(SequenceNumbers, [KEYWORDS["noesn"]])
    if protocol == "ah":
        gmacs = [cipher.name for cipher in ciphers if cipher.name.endswith("gmac")]
        integrity += tuple(Integrity(name=name, icv_bytes=16, prf="") for name in gmacs)
        ciphers = ()
    elif all(cipher.icv_bytes for cipher in ciphers):
        integrity = ()
    return Proposal(protocol, ciphers, integrity, prfs, numbering, tuple(slots))


@lru_cache(1024)
def parse_proposal(text: str, protocol: Protocol) -> Proposal:
    proposal = _assemble(protocol, filter(None, (word.strip(" ") for word in text.split("-"))))
    aead = {bool(cipher.icv_bytes) for cipher in proposal.ciphers}
    if protocol != "ah" and not aead:
        raise InputError("it names no cipher")
    if len(aead) > 1:
        raise InputError("it mixes AEAD ciphers with others, which need a proposal of their own")
    if protocol != "esp" and aead != {True} and not proposal.integrity:
        raise InputError("it names no integrity algorithm; add one such as sha256")
    if protocol == "ike" and not proposal.prfs:
        raise InputError("it names no PRF; add one such as prfsha384")
    if protocol == "ike" and not proposal.slots[0]:
        raise InputError("it names no first key exchange, such as x25519")
    return proposal


def default_proposals(protocol: Protocol, available: Callable[[Transform], bool]) -> list[Proposal]:
    """They hold what the daemon's plugins provide. A CHILD_SA's ciphers are the kernel's."""

    def offered(keyword: str) -> bool:
        transform = KEYWORDS[keyword]
        return available(transform) or (protocol != "ike" and not isinstance(transform, Method))

    made = [_assemble(protocol, filter(offered, text.split("-"))) for text in _DEFAULTS[protocol]]
    return [replace(p, is_default=True) for p in made if p.ciphers or protocol == "ah"]


class Mismatch(Exception):
    """Why two proposals have nothing in common."""


def _common(
    own: Sequence[TransformT], offered: Sequence[TransformT], allow_private: bool
) -> tuple[TransformT, ...]:
    shared = [transform for transform in own if transform in offered]
    if usable := [transform for transform in shared if allow_private or not transform.private]:
        return (usable[0],)
    if shared:
        raise Mismatch(
            f"{shared[0].name} has a private ID, and so needs charon.accept_private_algs or "
            "charon.send_vendor_id at both ends"
        )
    if own or offered:
        raise Mismatch("the algorithms differ")
    return ()


def _common_methods(
    own: Proposal, offered: Proposal, allow_private: bool
) -> tuple[tuple[Method, ...], ...]:
    none = _of_kind(Method, [KEYWORDS["none"]])
    chosen: list[tuple[Method, ...]] = []
    for ours, theirs in zip(own.slots, offered.slots, strict=True):
        # No method is chosen twice, and an empty slot matches the keyword none.
        unused = [method for method in ours or none if (method,) not in chosen]
        if not unused:
            raise Mismatch(
                f"it repeats the key exchange {ours[0].name}, which IKEv2 does not allow"
            )
        (method,) = _common(unused, theirs or none, allow_private)
        chosen.append((method,) if method.row else ())
    return tuple(chosen)


@lru_cache(1024)
def match(own: Proposal, offered: Proposal, allow_private: bool) -> Proposal:
    """One transform of each kind, by the preferences of `own`."""
    if own.protocol != offered.protocol:
        raise Mismatch("the protocols differ")
    return Proposal(
        own.protocol,
        _common(own.ciphers, offered.ciphers, allow_private),
        _common(own.integrity, offered.integrity, allow_private),
        _common(own.prfs, offered.prfs, allow_private),
        _common(own.sequence_numbers, offered.sequence_numbers, allow_private),
        _common_methods(own, offered, allow_private),
    )


def select(
    preferred: Sequence[Proposal], others: Sequence[Proposal], allow_private: bool
) -> Proposal | None:
    for proposal in preferred:
        for other in others:
            try:
                return match(proposal, other, allow_private)
            except Mismatch:
                continue
    return None


def why_unusable(proposal: Proposal, allow_private: bool) -> str | None:
    """Why even a peer with the same proposal does not take it."""
    try:
        match(proposal, proposal, allow_private)
    except Mismatch as reason:
        return str(reason)
    return None
