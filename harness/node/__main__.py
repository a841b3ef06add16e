"""Answers the harness on stdin and stdout, and ends when stdin does.

A request is one JSON line, {"call": name, "arguments": {...}}. A reply is one JSON line,
{"result": ..., "attached": n} or {"error": text}, followed by n bytes.
"""

import sys
import tempfile
from pathlib import Path

from pqike.harness.node import wire
from pqike.harness.node.base import Node


def _create(role: str, prefix: Path, scratch: Path) -> Node:
    if role == "link":
        from pqike.harness.node.sidecar import Sidecar

        return Sidecar(prefix, scratch)
    from pqike.harness.node.peer import Peer

    return Peer(prefix, scratch)


def _answer(node: Node, line: bytes) -> None:
    request, attached = wire.decode(line), b""
    try:
        result = getattr(node, request["call"])(**request["arguments"])
        if isinstance(result, bytes):
            attached = result
        reply = {"result": None if result is attached else result, "attached": len(attached)}
    except Exception as error:
        reply = {"error": f"{type(error).__name__}: {error}"}
    sys.stdout.buffer.write(wire.encode(reply) + attached)
    sys.stdout.buffer.flush()


def main(role: str, prefix: str) -> None:
    with tempfile.TemporaryDirectory(prefix="pqike-node-") as scratch:
        node = _create(role, Path(prefix), Path(scratch))
        try:
            for line in sys.stdin.buffer:
                _answer(node, line)
        finally:
            node.stop()


main(*sys.argv[1:])
