"""Issues the bench's certificate chains, and reissues a user's."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PEERS, SAME, Member, members
from pqike.errors import PqikeError
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.credentials import Credentials, Identity
from pqike.harness.lane.tools import generate_key, pki, toolbox

if TYPE_CHECKING:
    from pqike.analysis.spec.certificate_files import Certificate
    from pqike.analysis.spec.own_chain import OwnChain

_MOST_SIGNING_ATTEMPTS = 100


async def _with_signature_length(
    wanted: int, sign: Callable[[], Awaitable[bytes]], tolerance: int = 0
) -> bytes:
    """ECDSA signatures vary in length; signing again gives every run the same sizes."""
    for _ in range(_MOST_SIGNING_ATTEMPTS):
        certificate = await sign()
        if (length := len(der.signature_value(certificate))) == wanted:
            return certificate
    if abs(length - wanted) > tolerance:
        raise PqikeError(f"a certificate's signature is {length} bytes, but must be {wanted}")
    return certificate


async def _issue(
    node: Channel, member: Member, keys: dict[str, bytes], issued: dict[str, bytes]
) -> bytes:
    signer = (member.issuer or member).signature
    arguments = ["--type=priv", "--in=key", f"--dn={member.subject}", f"--serial={member.serial}"]
    arguments += ["--ca" if member.is_ca else f"--san={member.san}"]
    arguments += ["--rsa-padding=pss"] * signer.pss
    files = {"key": keys[member.name]}
    if member.issuer:
        arguments = ["--issue", "--cacert=ca", "--cakey=ca_key", *arguments]
        files |= {"ca": issued[member.issuer.name], "ca_key": keys[member.issuer.name]}
    else:
        arguments = ["--self", *arguments]
    return await _with_signature_length(
        signer.signature_bytes, lambda: pki(node, arguments, **files)
    )


async def issue_chain(node: Channel, leaves: Signature, chain: str = SAME) -> Credentials:
    if not leaves.has_keys:
        return Credentials({})
    keys: dict[str, bytes] = {}
    issued: dict[str, bytes] = {}
    for member in members(leaves, chain):
        keys[member.name] = await generate_key(node, member.signature)
        issued[member.name] = await _issue(node, member, keys, issued)
    root, *intermediates = (ca for name, ca in issued.items() if name not in PEERS)
    return Credentials({r: Identity(keys[r], issued[r], tuple(intermediates), root) for r in PEERS})


async def _reissue(node: Channel, original: "Certificate", key: bytes, issuer_key: bytes) -> bytes:
    """The same certificate in every byte, apart from its public key and its signature."""
    to_be_signed, scheme, _ = der.children(original.encoded)
    public = await pki(node, ["--pub", "--type=priv", "--in=key"], key=key)
    data = der.encode(
        der.SEQUENCE, der.content(to_be_signed).replace(original.public_key_info, public)
    )

    async def sign() -> bytes:
        (reply,) = await toolbox(node, "sign", key=issuer_key, data=data, scheme=scheme)
        signature = der.encode(der.BIT_STRING, b"\0" + bytes.fromhex(reply["signature"]))
        return der.encode(der.SEQUENCE, data + scheme + signature)

    # About one ECDSA signature in 250 has a length that is too rare to hit again.
    return await _with_signature_length(len(der.signature_value(original.encoded)), sign, 4)


async def adopt_chain(node: Channel, own: "OwnChain") -> Credentials:
    """The user's chain as it is if the leaves' keys are there, or else a copy with new keys."""
    keys = {path[0]: own.keys[role].encoded for role, path in own.paths.items() if own.keys}
    issued = {c: c.encoded for path in own.paths.values() for c in path if own.keys}
    for path in own.paths.values():
        issuer = path[-1]
        for certificate in reversed(path):
            if certificate not in issued:
                keys[certificate] = await generate_key(node, certificate.algorithm)
                issued[certificate] = await _reissue(
                    node, certificate, keys[certificate], keys[issuer]
                )
            issuer = certificate
    return Credentials(
        {
            role: Identity(
                keys[leaf], issued[leaf], tuple(issued[ca] for ca in between), issued[root]
            )
            for role, (leaf, *between, root) in own.paths.items()
        }
    )


async def credentials_for(node: Channel, cell: Cell, own: "OwnChain | None") -> Credentials:
    if own:
        return await adopt_chain(node, own)
    return await issue_chain(node, cell.suite.signature, cell.settings.chain)
