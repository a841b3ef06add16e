"""Certificate chains, made for each run. Keys exist only in memory and in the nodes' folders."""

from collections.abc import Mapping

from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.chain import Member, default_chain
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.configs import pki_conf

Credentials = Mapping[str, str]
"""PEM text by file name: NAME.key and NAME.pem for the root and both peers."""


def _pki_arguments(name: str, member: Member, signature: Signature) -> dict[str, object]:
    generate = ["--gen", f"--type={signature.pki_type or signature.name}"]
    if signature.pki_bits:
        generate.append(f"--size={signature.pki_bits}")
    if name == "root":
        issue = ["--self", "--ca"]
    else:
        issue = ["--issue", "--cacert=root.pem", "--cakey=root.key", f"--san={member.san}"]
    issue += ["--type=priv", f"--in={name}.key", f"--dn={member.subject}"]
    return {
        "name": name,
        "generate": generate,
        "issue": [*issue, f"--serial={member.serial}"],
        "signature_bytes": signature.signature_bytes,
    }


async def issue_chain(node: Channel, signature: Signature) -> Credentials:
    members = [_pki_arguments(name, member, signature) for name, member in default_chain()]
    credentials: Credentials = await node.call("issue_chain", conf=pki_conf(), members=members)
    return credentials
