"""The definition of the certificate chain, from `certs/`."""

from functools import cache

from pqike import DATA
from pqike.analysis.spec import documents


class Member(documents.Document):
    subject: str
    serial: str
    san: str = ""


class Chain(documents.Document):
    root: Member
    initiator: Member
    responder: Member


@cache
def default_chain() -> Chain:
    return documents.load(Chain, DATA / "certs" / "default.yaml", "chain default")
