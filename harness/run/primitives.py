"""Times algorithms inside charon, on a node of either runtime."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.progress import track

from pqike.analysis.primitives import Timings
from pqike.analysis.spec.catalogue import Cipher, KeyExchange, Row, Signature
from pqike.harness.lane.runtime import Runtime
from pqike.harness.lane.tools import toolbox


def _task(row: Row, packet_bytes: int) -> str:
    if isinstance(row, KeyExchange):
        return f"kem {row.ike_id}"
    if isinstance(row, Signature):
        return f"sig {row.key_type} {row.pki_bits} {int(row.pss)} {packet_bytes}"
    assert isinstance(row, Cipher)
    return f"cipher {row.ike_id} {row.key_bits} {row.integrity_id} {packet_bytes}"


def time_primitives(
    new_runtime: Callable[[], Runtime], rows: Sequence[Row], packet_bytes: int
) -> Timings:
    timings: dict[Row, dict[str, list[int]]] = {row: defaultdict(list) for row in rows}

    async def time_all() -> None:
        console = Console(stderr=True)
        async with new_runtime() as runtime:
            _, node, _ = await runtime.start_nodes()
            for row in track(timings, "timing", console=console, disable=not console.is_terminal):
                for round_ns in await toolbox(node, _task(row, packet_bytes)):
                    for operation, nanoseconds in round_ns.items():
                        timings[row][operation].append(nanoseconds)

    asyncio.run(time_all())
    return timings
