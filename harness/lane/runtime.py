"""The interface of a runtime. It only starts and stops nodes."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, Self

from pqike.harness.lane.channel import Channel

ROLES = ("link", "initiator", "responder")
AGENT = ("-S", "-P", "-m", "pqike.harness.node")
"""Python's arguments for the agent; its role and the daemon's prefix follow."""


class Runtime(ABC):
    name: ClassVar[str]
    contained: ClassVar[bool] = False

    def __init__(self) -> None:
        self._channels: list[Channel] = []

    @abstractmethod
    async def start_nodes(self, gateways: int = 1) -> list[Channel]:
        """The link, the initiator and the responders, each in an empty network namespace.

        The link must be able to name the peers by their process IDs.
        """

    async def stop_nodes(self, nodes: Collection[Channel]) -> None:
        await asyncio.gather(*(node.close() for node in nodes))
        self._channels = [channel for channel in self._channels if channel not in nodes]

    async def _open(self, role: str, command: list[str], **options: object) -> Channel:
        channel = await Channel.open(role, command, **options)
        self._channels.append(channel)
        return channel

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Stop every node that was started."""
        channels, self._channels = self._channels, []
        await asyncio.gather(*(channel.close() for channel in channels))
