"""Every algorithm that a suite uses under given settings."""

from pqike.analysis.spec.catalogue import Algorithm
from pqike.analysis.spec.chain import SAME
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.signatures import signature_named
from pqike.analysis.spec.suite import Suite


def algorithms(suite: Suite, settings: Settings) -> list[Algorithm]:
    """The key exchanges, the leaves' scheme, and then the CAs' other schemes."""
    names = settings.certs.ca_schemes if settings.certs else settings.chain.split("+")
    schemes = [signature_named(name) for name in names if name != SAME]
    return [*suite.key_exchanges, suite.signature, *schemes]


def missing_from_stock(suite: Suite, settings: Settings) -> list[str]:
    rows = (*algorithms(suite, settings), settings.cipher_row)
    return list(dict.fromkeys(row.name for row in rows if not row.stock))


def runs_on_stock(suite: Suite, settings: Settings) -> bool:
    return not missing_from_stock(suite, settings)
