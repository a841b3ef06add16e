"""`pqike scenario traffic`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.results.verdict import Fault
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
_MOST_OTHER_CORES = 0.5


def _period_s(cell: Cell) -> float:
    """Less than a whole timeline would show only a part of the link."""
    hops = (hop for path in cell.profile.directions for hop in path.hops)
    return max((hop.timeline.period_s for hop in hops if hop.timeline), default=0)


def _cells(cell: Cell, seconds: list[float]) -> Iterator[Cell]:
    streams.check_carries_telemetry(cell.profile)
    return (as_case(cell, "tunnel", seconds=math.ceil(length)) for length in seconds)


async def _iperf(stage: Stage, seconds: int, *options: str) -> dict[str, Any]:
    """TCP from the terminal to the ground; iperf3's totals, which are empty if it failed."""
    lifetime_s, address = seconds + _IPERF_PATIENCE_S, inner_address(RESPONDER)
    server = ["--server", "--one-off", "--interval=0", f"--bind={address}"]
    await stage.gateway.call("start_iperf", arguments=server, lifetime_s=lifetime_s)
    await stage.wait(0.2 * stage.attempt)
    client = [f"--client={address}", f"--time={seconds}", "--interval=0", "--congestion=reno"]
    await stage.terminal.call("start_iperf", arguments=[*client, *options], lifetime_s=lifetime_s)
    result: Any = await stage.until(lambda: stage.terminal.call("iperf_result"), lifetime_s + 5)
    return {} if not result or "error" in result else dict(result["end"])


def _mbit(totals: dict[str, Any]) -> float | None:
    return float(totals["sum_received"]["bits_per_second"]) / 1e6 if totals else None


async def _capacity(stage: Stage, seconds: int) -> tuple[dict[str, object], list[Fault]]:
    """With the link's kernel routing in place of the forwarder, so the daemons are the limit."""
    if stage.cell.profile.nat:
        return {}, []
    for side, end in zip(SIDES, stage.lane.peers, strict=True):
        await stage.ip(end, side.next_hop(ipv6=False, forwarder=False))
    before, machine = await stage.cpu_s(), await stage.lane.link.call("machine_load")
    if not (mbit := _mbit(totals := await _iperf(stage, seconds))):
        return {}, [Fault("iperf-failed", "iperf3 gave no result without the link", True)]
    used_s = np.subtract(await stage.cpu_s(), before)
    busy_s = (await stage.lane.link.call("machine_load"))["busy_s"] - machine["busy_s"]
    iperf_pct = sum(totals["cpu_utilization_percent"][f"{end}_total"] for end in ("host", "remote"))
    others = (busy_s - sum(used_s / stage.cell.settings.slowdowns)) / seconds - iperf_pct / 100
    spare = stage.lane.link.facts["cores"] - 2 + _MOST_OTHER_CORES
    detail = f"other work took {others:.1f} cores while the capacity was measured"
    faults = [Fault("foreign-load", detail, True)] * bool(others > spare)
    return {
        "capacity_mbit": mbit,
        "cpu_s_per_gbit": float(sum(used_s)) / (mbit * seconds / 1000),
    }, faults


async def _run(stage: Stage) -> Outcome:
    await stage.open_tunnel()
    seconds, period_s = int(stage.cell.case["seconds"]), _period_s(stage.cell)
    count = max(stage.n, math.ceil(period_s * _COMMAND_HZ))
    span_s = count / _COMMAND_HZ
    telemetry = streams.Stream(stage, "telemetry", streams.mavlink_frames(), streams.TELEMETRY_HZ)
    commands = streams.Stream(stage, "commands", streams.numbered_frames(), _COMMAND_HZ)
    before = await stage.cpu_s()
    await telemetry.start_to_ground(count=math.ceil(span_s * streams.TELEMETRY_HZ))
    await commands.start_echoed_from_ground(_COMMAND_PORT, count)
    await stage.wait(span_s + 0.1)
    await stage.lane.wait_until_empty(stage.cell.profile)
    await stage.wait(round_trip_ms(stage.cell) / 1000)
    cpu_pct = [100 * (b - a) / span_s for a, b in zip(before, await stage.cpu_s(), strict=True)]
    await telemetry.update()
    await commands.update()
    offer = f"--bitrate={MOST_LINK_MBIT}M", "--length=8K"
    link_mbit = _mbit(await _iperf(stage, max(seconds, math.ceil(period_s)), *offer))
    await stage.stop_recording()
    capacity, faults = await _capacity(stage, seconds)
    delays = telemetry.delays_ms()
    figures = {
        "telemetry_sent": len(delays),
        "telemetry_lost": telemetry.lost(),
        "telemetry_delay_ms": float(np.median(delays)),
        "terminal_cpu_pct": cpu_pct[0],
        "gateway_cpu_pct": cpu_pct[1],
        "link_mbit": link_mbit,
        **capacity,
    }
    trials = [Trial(None, "lost") if math.isinf(ms) else Trial(ms) for ms in commands.delays_ms()]
    return Outcome(trials, figures, [*faults, *telemetry.faults(), *streams.leak_faults(stage)])


SCENARIO = Scenario(
    name="traffic",
    title="Traffic through the tunnel",
    measure="round trip of a command",
    reading=(
        f"Commands at {_COMMAND_HZ} Hz run beside MAVLink 2 telemetry at {streams.TELEMETRY_HZ} "
        "Hz; the CPU shares are of one core, for that traffic. Then iperf3 sends one TCP stream: "
        f"over the link, offering at most {MOST_LINK_MBIT} Mbit/s, and without any link, which "
        "gives the tunnel's capacity on this machine. Compare ciphers by the last two columns. A "
        "dash on the link means that iperf3 could not finish there."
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
    programs=("iperf3",),
    needs_mavlink=True,
)
