"""strongSwan's `pki` and the toolbox plugin, run on a node."""

import json
from typing import Any

from pqike.analysis.spec.catalogue import Signature
from pqike.harness.lane.channel import Channel, NodeError
from pqike.harness.lane.templates import tool_conf

# A chain is issued while other cells run.
_GIVING_WAY = 15


async def pki(node: Channel, arguments: list[str], **files: bytes) -> bytes:
    """The output, as DER. Arguments can name the files."""
    output: bytes = await node.call(
        "run_program",
        program="bin/pki",
        arguments=arguments,
        files={**tool_conf(), **files},
        nice=_GIVING_WAY,
    )
    return output


async def generate_key(node: Channel, signature: Signature) -> bytes:
    size = [f"--size={signature.pki_bits}"] * bool(signature.pki_bits)
    return await pki(node, ["--gen", f"--type={signature.key_type}", *size])


async def toolbox(node: Channel, task: str, **files: bytes) -> list[dict[str, Any]]:
    output = await node.call(
        "run_program",
        program="libexec/ipsec/charon",
        arguments=[],
        files={**tool_conf(task), **files},
    )
    *lines, last = map(json.loads, output.splitlines())
    if not last["ok"]:
        raise NodeError(f"the daemon could not do the task {task!r}")
    return lines
