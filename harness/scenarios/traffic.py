"""`pqike scenario traffic`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.spec.cell import Cell
from pqike.harness.lane.topology import RESPONDER, SIDES
from pqike.harness.scenarios import streams
from pqike.harness.scenarios.scenario import Scenario, as_case, round_trip_ms
from pqike.harness.scenarios.stage import Stage, inner_address

MOST_LINK_MBIT = 30
"""What the forwarder carries on time, beside both daemons, on two cores."""
_COMMAND_HZ = 100
_COMMAND_PORT = 14551
_IPERF_PATIENCE_S = 60


def _cells(cell: Cell, seconds: list[float]) -> Iterator[Cell]:
    return (as_case(cell, "tunnel", seconds=math.ceil(length)) for length in seconds)


async def _throughput_mbit(stage: Stage, seconds: int, *options: str) -> float | None:
    """TCP from the terminal to the ground, as the receiver counts it."""
    lifetime_s, address = seconds + _IPERF_PATIENCE_S, inner_address(RESPONDER)
    server = ["--server", "--one-off", "--interval=0", f"--bind={address}"]
    await stage.gateway.call("start_iperf", arguments=server, lifetime_s=lifetime_s)
    await stage.wait(0.2)
    client = [f"--client={address}", f"--time={seconds}", "--interval=0", "--congestion=reno"]
    await stage.terminal.call("start_iperf", arguments=[*client, *options], lifetime_s=lifetime_s)
    result: Any = await stage.until(lambda: stage.terminal.call("iperf_result"), lifetime_s + 5)
    received = (result or {}).get("end", {}).get("sum_received")
    return float(received["bits_per_second"]) / 1e6 if received else None


async def _capacity(stage: Stage, seconds: int) -> dict[str, object]:
    """With the link's kernel routing in place of the forwarder, so the daemons are the limit."""
    for side, end in zip(SIDES, stage.lane.peers, strict=True):
        await stage.ip(end, side.next_hop(ipv6=False, forwarder=False))
    before = await stage.cpu_s()
    mbit = await _throughput_mbit(stage, seconds)
    used_s = sum(await stage.cpu_s()) - sum(before)
    return {"capacity_mbit": mbit, "cpu_s_per_gbit": mbit and used_s / (mbit * seconds / 1000)}


async def _run(stage: Stage) -> Outcome:
    await stage.open_tunnel()
    seconds, span_s = int(stage.cell.case["seconds"]), stage.n / _COMMAND_HZ
    telemetry = streams.Stream(stage, "telemetry", streams.mavlink_frames(), streams.TELEMETRY_HZ)
    commands = streams.Stream(stage, "commands", streams.numbered_frames(), _COMMAND_HZ)
    before = await stage.cpu_s()
    await telemetry.start_to_ground(count=math.ceil(span_s * streams.TELEMETRY_HZ))
    await commands.start_echoed_from_ground(_COMMAND_PORT, stage.n)
    await stage.wait(span_s + 0.1)
    await stage.lane.wait_until_empty(stage.cell.profile)
    await stage.wait(round_trip_ms(stage.cell) / 1000)
    cpu_pct = [100 * (b - a) / span_s for a, b in zip(before, await stage.cpu_s(), strict=True)]
    await telemetry.update()
    await commands.update()
    link_mbit = await _throughput_mbit(
        stage, seconds, f"--bitrate={MOST_LINK_MBIT}M", "--length=8K"
    )
    await stage.stop_recording()
    delays = telemetry.delays_ms()
    figures = {
        "telemetry_sent": len(delays),
        "telemetry_lost": telemetry.lost(),
        "telemetry_delay_ms": float(np.median(delays)),
        "terminal_cpu_pct": cpu_pct[0],
        "gateway_cpu_pct": cpu_pct[1],
        "link_mbit": link_mbit,
        **await _capacity(stage, seconds),
    }
    trials = [Trial(None, "lost") if math.isinf(ms) else Trial(ms) for ms in commands.delays_ms()]
    return Outcome(trials, figures, [*telemetry.faults(), *streams.leak_faults(stage)])


SCENARIO = Scenario(
    name="traffic",
    title="Traffic through the tunnel",
    measure="round trip of a command",
    reading=(
        f"Commands at {_COMMAND_HZ} Hz run beside MAVLink 2 telemetry at {streams.TELEMETRY_HZ} "
        "Hz; the CPU shares are of one core, for that traffic. Then iperf3 sends one TCP stream: "
        f"over the link, offering at most {MOST_LINK_MBIT} Mbit/s, and without any link, which "
        "gives the tunnel's capacity on this machine. Compare ciphers by the last two columns."
    ),
    cells=_cells,
    run=_run,
    columns={
        "telemetry_sent": "telemetry sent",
        "telemetry_lost": "telemetry lost",
        "telemetry_delay_ms": "its median delay ms",
        "terminal_cpu_pct": "terminal CPU %",
        "gateway_cpu_pct": "gateway CPU %",
        "initiator_peak_memory_kib": "terminal KiB",
        "responder_peak_memory_kib": "gateway KiB",
        "link_mbit": "on the link Mbit/s",
        "capacity_mbit": "capacity Mbit/s",
        "cpu_s_per_gbit": "CPU s per Gbit",
    },
    panels=("link_mbit", "capacity_mbit", "cpu_s_per_gbit"),
    options={"seconds": [5]},
    n=500,
    suites=("x25519+mlkem768/mldsa65",),
    settings={"cipher": "aes256gcm16,chacha20poly1305,ascon128a,aes256-sha256"},
    at_once=1,
)
