"""Sends test packets across a lane, for `pqike doctor --profile`."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pqike.analysis.link.definition import Profile
from pqike.analysis.link_check import Received, Stream, check_direction
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.runtime import Runtime
from pqike.harness.lane.topology import SIDES
from pqike.harness.node.stream import SMALLEST_BYTES

_SLOWEST_INTERVAL_S = 0.005


async def _send(lane: Lane, profile: Profile, direction: int, stream: Stream) -> Received:
    sender, receiver = lane.peers[direction], lane.peers[1 - direction]
    await lane.impair(profile, seed=f"{profile.name} {stream}")
    await receiver.call("listen")
    await sender.call(
        "send_stream",
        address=SIDES[1 - direction].seen_as(ipv6=False, nat=profile.nat),
        count=stream.count,
        ip_bytes=max(stream.ip_bytes, SMALLEST_BYTES),
        interval_s=stream.interval_s,
        flows=stream.flows,
    )
    await lane.wait_until_empty(profile)
    heard, recording = await receiver.call("heard"), await lane.link.call("end")
    # Corrupted frames are counted by the sidecar, so the count is wrong if it fell behind.
    counted = profile.directions[direction].has("corrupt_pct")
    if counted and recording["capture_drops"] and 0 < stream.interval_s < _SLOWEST_INTERVAL_S:
        slower = replace(stream, interval_s=3 * stream.interval_s)
        return await _send(lane, profile, direction, slower)
    translated = SIDES[direction].address(ipv6=False) not in heard["sources"]
    return Received(heard["arrivals"], recording["unrecognised"][direction], translated)


def probe_links(
    new_runtime: Callable[[], Runtime], profiles: Sequence[Profile], link: str
) -> list[dict[str, object]]:
    async def probe_all() -> list[dict[str, object]]:
        rows = []
        async with new_runtime() as runtime:
            lane = await Lane.start(runtime)
            for profile in profiles:
                forwarder = await lane.needs_forwarder(link, [profile])
                await lane.address(False, forwarder, profile)
                for direction, way in enumerate(("uplink", "downlink")):
                    send = partial(_send, lane, profile, direction)
                    where = {
                        "profile": profile.name,
                        "link": "userspace" if forwarder else "netem",
                        "direction": way,
                    }
                    rows += [
                        where | row
                        async for row in check_direction(profile, direction, send, forwarder)
                    ]
        return rows

    return asyncio.run(probe_all())
