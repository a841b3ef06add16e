"""Every algorithm that a suite uses under given settings."""

from pqike.analysis.spec.catalogue import Algorithm, Cipher, Signature
from pqike.analysis.spec.chain import SAME
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.signatures import signature_named
from pqike.analysis.spec.suite import Suite


def leaf_signatures(suite: Suite, settings: Settings) -> tuple[Signature, Signature]:
    """The initiator's and the responder's. Only the user's own leaves can differ."""
    own = settings.certs
    return suite.signature, own.signer(suite.signature, False) if own else suite.signature


def signers(suite: Suite, settings: Settings) -> list[Signature]:
    """The leaves' schemes, and then the CAs' other schemes."""
    names = settings.certs.ca_schemes if settings.certs else settings.chain.split("+")
    schemes = [signature_named(name) for name in names if name != SAME]
    return [*dict.fromkeys(leaf_signatures(suite, settings)), *schemes]


def algorithms(suite: Suite, settings: Settings) -> list[Algorithm]:
    return [*suite.key_exchanges, *signers(suite, settings)]


def cryptography_of(suite: Suite, settings: Settings) -> list[Algorithm | Cipher]:
    return [*algorithms(suite, settings), settings.cipher_row]


def faults(row: Algorithm | Cipher) -> list[str]:
    """Why it is never recommended; empty for a sound one."""
    outdated = "superseded" if row.standing == "superseded" else ""
    return list(filter(None, [outdated, row.flaw]))


def objections(row: Algorithm | Cipher) -> list[str]:
    """What a user should know before choosing it."""
    if row.standing == "unselected":
        return ["not selected for a standard", *faults(row)]
    return faults(row)


def is_sound(suite: Suite, settings: Settings) -> bool:
    return not any(map(faults, cryptography_of(suite, settings)))


def missing_from_stock(suite: Suite, settings: Settings) -> list[str]:
    rows = cryptography_of(suite, settings)
    return list(dict.fromkeys(row.name for row in rows if not row.stock))


def runs_on_stock(suite: Suite, settings: Settings) -> bool:
    return not missing_from_stock(suite, settings)
