"""Suites, `KE[+KE...]/SIG`."""

import re
from dataclasses import dataclass

from pqike.analysis.spec.catalogue import (
    KEY_EXCHANGES,
    KeyExchange,
    Signature,
    find,
    require,
)
from pqike.analysis.spec.sets import SETS, find_set
from pqike.analysis.spec.signatures import require_signature
from pqike.errors import InputError, unknown

MAX_ADDITIONAL_EXCHANGES = 7  # RFC 9370, section 2.2.1
_MAX_LENGTH = 300


@dataclass(frozen=True)
class Suite:
    key_exchanges: tuple[KeyExchange, ...]
    """The first goes in IKE_SA_INIT, and each further one in an IKE_INTERMEDIATE."""
    signature: Signature

    @property
    def name(self) -> str:
        return f"{'+'.join(ke.name for ke in self.key_exchanges)}/{self.signature.name}"


def _run_together(spelling: str) -> list[KeyExchange]:
    """One key exchange, or two without a plus between them, as in X25519MLKEM768."""
    if not find(KEY_EXCHANGES, spelling):
        for cut in range(1, len(spelling)):
            first, second = find(KEY_EXCHANGES, spelling[:cut]), find(KEY_EXCHANGES, spelling[cut:])
            if first and second:
                return [first, second]
    return [require(KEY_EXCHANGES, "key exchange", spelling)]


def parse_suite(text: str) -> Suite:
    if len(text) > _MAX_LENGTH:
        raise InputError(f"suite is {len(text)} characters long; the limit is {_MAX_LENGTH}")
    exchanges, slash, signature = text.lower().partition("/")
    if not slash:
        raise unknown("suite", text, [*SETS, *SETS["default"].suites])
    try:
        slots = re.findall(r"ke(\d)_", exchanges)
        if slots != sorted(set(slots)):
            raise InputError("the ke1_, ke2_, ... prefixes must ascend, with one method for each")
        parts = re.split(r"[-+\s]*ke\d_|\+", exchanges)
        chosen = tuple(ke for part in parts for ke in _run_together(part))
        if len(chosen) > 1 + MAX_ADDITIONAL_EXCHANGES:
            raise InputError(
                f"it has {len(chosen) - 1} additional key exchanges, "
                f"but IKEv2 allows {MAX_ADDITIONAL_EXCHANGES}"
            )
        if len(set(chosen)) < len(chosen):
            raise InputError("it names a key exchange twice, which IKEv2 does not allow")
        return Suite(chosen, require_signature(signature))
    except InputError as error:
        raise InputError(f"suite {text!r}: {error}") from None


def expand_suites(text: str) -> list[Suite]:
    """The suites of a named set, or the one suite that the text spells."""
    named = find_set(text)
    return [parse_suite(name) for name in (named.suites if named else [text])]
