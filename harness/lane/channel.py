"""The harness's end of a node's control pipe. The protocol is in `node/__main__.py`."""

import asyncio
import contextlib
import os
import signal
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from pqike.errors import PqikeError
from pqike.harness.node import wire

_MAX_REPLY_BYTES = 1 << 26
_PIECE_BYTES = 1 << 19
_PIECE_PAUSE_S = 0.002
_REPLY_TIMEOUT_S = 600
_EXIT_TIMEOUT_S = 15


class NodeError(PqikeError):
    """A node refused a call or ended."""


class Channel:
    def __init__(self, role: str, process: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self.role = role
        self.facts: dict[str, Any] = {}
        """The node's answer to `describe`."""
        self._process, self._requests, self._replies = process, process.stdin, process.stdout
        self._log = log
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, role: str, command: Sequence[str], **options: Any) -> Self:
        log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the channel)
        # In its own process group the node misses Ctrl-C, and ends in order with its pipe.
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            process_group=0,
            limit=_MAX_REPLY_BYTES,
            **options,
        )
        channel = cls(role, process, log)
        try:
            channel.facts = await channel.call("describe")
        except BaseException:
            await channel.close()
            raise
        return channel

    async def call(self, call: str, /, **arguments: object) -> Any:
        request = wire.encode({"call": call, "arguments": arguments})
        try:
            async with self._turn, asyncio.timeout(_REPLY_TIMEOUT_S):
                self._requests.write(request)
                reply = wire.decode(await self._replies.readuntil())
                attached = await self._replies.readexactly(reply.get("attached", 0))
        except TimeoutError:
            raise NodeError(f"the {self.role} node did not answer {call}") from None
        except asyncio.IncompleteReadError:
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip()[-600:]
            raise NodeError(f"the {self.role} node ended: {last_words or 'killed'}") from None
        if "error" in reply:
            raise NodeError(f"the {self.role} node failed in {call}: {reply['error']}")
        return attached or reply["result"]

    async def append(self, name: str, target: Path, leave: int = 0) -> None:
        """Move what the link has recorded so far, but for up to `leave` bytes, to a file."""
        take = partial(self.call, "take", name=name, size=_PIECE_BYTES, leave=leave)
        with target.open("ab") as stream:
            while stream.write(await take() or b"") >= _PIECE_BYTES:
                # At full speed, Docker's relaying would take a core from the running cells.
                await asyncio.sleep(_PIECE_PAUSE_S)

    def abandon(self) -> None:
        """Safe from any thread. Calls then fail as for a node that has ended."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self._requests.close()
        try:
            # Reading on keeps an unfinished reply from blocking the node.
            await asyncio.wait_for(self._replies.read(), _EXIT_TIMEOUT_S)
        except TimeoutError:
            self.abandon()
        await self._process.wait()
        self._log.close()
