"""Issues the bench's certificate chains, and reissues a user's."""

import asyncio
from typing import TYPE_CHECKING

from pqike.analysis.model.prediction import cannot_be_run
from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PEERS, SAME, Member, members
from pqike.errors import InputError, PqikeError
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.credentials import Credentials, Identity
from pqike.harness.lane.keys import ecdsa_signature, new_ecdsa_key, new_key_like
from pqike.harness.lane.tools import generate_key, pki, toolbox

if TYPE_CHECKING:
    from pqike.analysis.spec.certificate_files import Certificate
    from pqike.analysis.spec.own_chain import OwnChain


async def _signed(
    node: Channel, data: bytes, scheme: bytes, signer: Signature, key: bytes, length: int
) -> bytes:
    """A certificate whose signature has the given length, so that every run has the same sizes."""
    if signer.curve:
        signature = await asyncio.to_thread(ecdsa_signature, key, data, scheme, length)
    else:
        (reply,) = await toolbox(node, "sign", key=key, data=data, scheme=scheme)
        signature = bytes.fromhex(reply["signature"])
        if len(signature) != length:
            raise PqikeError(
                f"a certificate's signature is {len(signature)} bytes, but must be {length}"
            )
    return der.encode(der.SEQUENCE, data + scheme + der.encode(der.BIT_STRING, b"\0" + signature))


async def _new_key(node: Channel, signature: Signature) -> bytes:
    return new_ecdsa_key(signature) if signature.curve else await generate_key(node, signature)


async def _issue(
    node: Channel, member: Member, keys: dict[str, bytes], issued: dict[str, bytes]
) -> bytes:
    issuer = member.issuer or member
    signer = issuer.signature
    arguments = ["--type=priv", "--in=key", f"--dn={member.subject}", f"--serial={member.serial}"]
    arguments += ["--ca" if member.is_ca else f"--san={member.san}"]
    if signer.pss:
        arguments.append("--rsa-padding=pss")
    files = {"key": keys[member.name]}
    if member.issuer:
        arguments = ["--issue", "--cacert=ca", "--cakey=ca_key", *arguments]
        files |= {"ca": issued[member.issuer.name], "ca_key": keys[member.issuer.name]}
    else:
        arguments = ["--self", *arguments]
    certificate = await pki(node, arguments, **files)
    if len(der.signature_value(certificate)) == signer.signature_bytes:
        return certificate
    data, scheme, _ = der.children(certificate)
    return await _signed(node, data, scheme, signer, keys[issuer.name], signer.signature_bytes)


async def issue_chain(node: Channel, leaves: Signature, chain: str = SAME) -> Credentials:
    if not leaves.has_keys:
        return Credentials({})
    keys: dict[str, bytes] = {}
    issued: dict[str, bytes] = {}
    for member in members(leaves, chain):
        keys[member.name] = await _new_key(node, member.signature)
        issued[member.name] = await _issue(node, member, keys, issued)
    root, *intermediates = (ca for name, ca in issued.items() if name not in PEERS)
    return Credentials({r: Identity(keys[r], issued[r], tuple(intermediates), root) for r in PEERS})


async def _new_pair(node: Channel, original: "Certificate") -> tuple[bytes, bytes]:
    """A private key, and its SubjectPublicKeyInfo."""
    if original.algorithm.pki_type in ("rsa", "ecdsa"):
        return await asyncio.to_thread(new_key_like, original)
    key = await generate_key(node, original.algorithm)
    return key, await pki(node, ["--pub", "--type=priv", "--in=key"], key=key)


async def _reissue(
    node: Channel, original: "Certificate", public: bytes, signer: Signature, key: bytes
) -> bytes:
    """The same certificate in every byte, apart from its public key and its signature."""
    to_be_signed, scheme, _ = der.children(original.encoded)
    data = der.encode(
        der.SEQUENCE, der.content(to_be_signed).replace(original.public_key_info, public)
    )
    length = len(der.signature_value(original.encoded))
    return await _signed(node, data, scheme, signer, key, length)


async def adopt_chain(node: Channel, own: "OwnChain") -> Credentials:
    """The user's chain as it is if the leaves' keys are there, or else a copy with new keys."""
    leaves = {role: path[0] for role, path in own.paths.items()}
    keys = {leaves[role]: key.for_daemon(leaves[role]) for role, key in own.keys.items()}
    issued = {c: c.encoded for path in own.paths.values() for c in path if own.keys}
    for path in own.paths.values():
        issuer = path[-1]
        for certificate in reversed(path):
            if certificate not in issued:
                keys[certificate], public = await _new_pair(node, certificate)
                issued[certificate] = await _reissue(
                    node, certificate, public, issuer.algorithm, keys[issuer]
                )
            issuer = certificate
    return Credentials(
        {
            role: Identity(
                keys[path[0]],
                issued[path[0]],
                tuple(issued[ca] for ca in path[1:-1]),
                issued[path[-1]],
            )
            for role, path in own.paths.items()
        }
    )


async def credentials_for(node: Channel, cell: Cell, own: "OwnChain | None") -> Credentials:
    if reason := cannot_be_run(cell.suite, cell.settings):
        raise InputError(reason)
    if own:
        return await adopt_chain(node, own)
    return await issue_chain(node, cell.suite.signature, cell.settings.chain)
