"""Names for the numbers in IANA's IKEv2 registries."""

from collections.abc import Iterable

from pqike.analysis.capture.payloads import Proposal
from pqike.analysis.spec.catalogue import FIRST_PRIVATE_ID, KEY_EXCHANGES

_EXCHANGES = {
    34: "IKE_SA_INIT",
    35: "IKE_AUTH",
    36: "CREATE_CHILD_SA",
    37: "INFORMATIONAL",
    38: "IKE_SESSION_RESUME",
    39: "GSA_AUTH",
    40: "GSA_REGISTRATION",
    41: "GSA_REKEY",
    43: "IKE_INTERMEDIATE",
    44: "IKE_FOLLOWUP_KE",
}

_REFUSALS = {
    1: "UNSUPPORTED_CRITICAL_PAYLOAD",
    4: "INVALID_IKE_SPI",
    5: "INVALID_MAJOR_VERSION",
    7: "INVALID_SYNTAX",
    9: "INVALID_MESSAGE_ID",
    11: "INVALID_SPI",
    14: "NO_PROPOSAL_CHOSEN",
    17: "INVALID_KE_PAYLOAD",
    24: "AUTHENTICATION_FAILED",
    43: "TEMPORARY_FAILURE",
    16407: "REDIRECT",
}

# Transform Type 4. The catalogue's names come first, since they are the ones that suites use.
_KEY_EXCHANGES = {
    0: "none",
    1: "768-bit MODP Group",
    2: "1024-bit MODP Group",
    5: "1536-bit MODP Group",
    14: "2048-bit MODP Group",
    15: "3072-bit MODP Group",
    16: "4096-bit MODP Group",
    17: "6144-bit MODP Group",
    18: "8192-bit MODP Group",
    19: "256-bit random ECP group",
    20: "384-bit random ECP group",
    21: "521-bit random ECP group",
    22: "1024-bit MODP Group with 160-bit Prime Order Subgroup",
    23: "2048-bit MODP Group with 224-bit Prime Order Subgroup",
    24: "2048-bit MODP Group with 256-bit Prime Order Subgroup",
    25: "192-bit Random ECP Group",
    26: "224-bit Random ECP Group",
    27: "brainpoolP224r1",
    28: "brainpoolP256r1",
    29: "brainpoolP384r1",
    30: "brainpoolP512r1",
    32: "Curve448",
    33: "GOST3410_2012_256",
    34: "GOST3410_2012_512",
} | {row.ike_id: row.name for row in KEY_EXCHANGES.values()}


def key_exchange_name(number: int) -> str:
    name = _KEY_EXCHANGES.get(number)
    if number >= FIRST_PRIVATE_ID:  # another vendor may mean something else by it
        return f"{name} (private ID {number})" if name else f"private ID {number}"
    return name or f"ID {number}"


def key_exchanges_text(proposal: Proposal) -> str:
    """Rounds are joined as in a suite's name, and each round's alternatives by `|`."""
    rounds = [one for one in proposal.key_exchanges if one != (0,)]
    return "+".join("|".join(map(key_exchange_name, one)) for one in rounds)


def offers_text(proposals: Iterable[Proposal]) -> list[str]:
    return list(dict.fromkeys(map(key_exchanges_text, proposals)))


def exchange_name(number: int) -> str:
    return _EXCHANGES.get(number, f"EXCHANGE_{number}")


def refusal_name(number: int) -> str:
    return _REFUSALS.get(number, f"ERROR_{number}")
