"""`pqike scenario handover`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.spec.cell import Cell
from pqike.harness.lane.templates import Connection
from pqike.harness.lane.topology import INITIATOR, PEER_INTERFACE, RESPONDER, SECOND_GATEWAY
from pqike.harness.scenarios import streams
from pqike.harness.scenarios.scenario import Scenario, as_case, in_series, round_trip_ms
from pqike.harness.scenarios.stage import Stage, TunnelConfig, drop_command

INTERVALS_S = {"15s": 15, "1min": 60, "10min": 600}
_CONNECTIONS = {"pqike": RESPONDER, "second": SECOND_GATEWAY}
_BEAMS = [INITIATOR.address(ipv6=False, host=host) for host in (2, 102)]
_STEADY_S = 0.15


def _cells(cell: Cell, hops: list[int]) -> Iterator[Cell]:
    # A NAT would hide the change of address from the gateway.
    mobike = ["mobike"] * (cell.settings.mobike and not cell.profile.nat)
    for method in ("full", "make-before-break", *mobike):
        yield from (as_case(in_series(cell, count), method, hops=count) for count in hops)


@dataclass(frozen=True)
class _TwoStations(TunnelConfig):
    def connections(self) -> dict[str, Connection]:
        if self.side is not INITIATOR:
            return super().connections()
        return {
            name: self.connection(
                {"remote_addrs": station.address(ipv6=False)}, self.child_options()
            )
            for name, station in _CONNECTIONS.items()
        }


async def _change_station(stage: Stage, number: int, make_first: bool) -> bool:
    """The old station goes out of reach; its end of the SA is then cleared for the way back."""
    old, new = number % 2, 1 - number % 2
    names = list(_CONNECTIONS)
    # The terminal knows when a station sets, and does not wait to find out.
    leave = drop_command(names[old])
    await stage.cut()
    await stage.initiate(names[new], first=[] if make_first else [leave])
    if not make_first:
        await stage.cut(1 + old)
    established = await stage.handshake_ends()
    if make_first:
        await stage.terminal.call("vici", commands=[leave])
        await stage.cut(1 + old)
    await stage.wait(round_trip_ms(stage.cell) / 1000)
    await stage.lane.ends[1 + old].call("vici", commands=[drop_command("pqike")])
    return established


async def _change_address(stage: Stage, number: int) -> None:
    old, new = _BEAMS[number % 2], _BEAMS[1 - number % 2]
    route = INITIATOR.default_route(False, stage.cell.profile.uplink.sender_mtu)
    await stage.ip(
        stage.terminal,
        f"address add {new}/32 dev {PEER_INTERFACE}",
        f"{route} dev {PEER_INTERFACE} onlink src {new}",
        f"address delete {old}/{32 if number else 24} dev {PEER_INTERFACE}",
    )


async def _run(stage: Stage) -> Outcome:
    await stage.open_tunnel(_TwoStations)
    method, rtt_ms = stage.cell.case.name, round_trip_ms(stage.cell)
    stream = streams.probe(stage, streams.TELEMETRY_HZ)
    await stream.start_to_ground()
    stage.pass_turn()
    trials: list[Trial] = []
    for number in range(stage.n):
        # The last handover's own exchanges would otherwise be caught by this one.
        await stage.until(stage.is_idle, stage.patience_s)
        since_ns = time.time_ns()
        await stream.first_arrival(since_ns, stage.patience_s)
        await stage.wait(_STEADY_S + 2 / stream.hertz)
        await stage.begin_trial(number)
        if method == "mobike":
            established = True
            await _change_address(stage, number)
        else:
            established = await _change_station(stage, number, method != "full")
        changed_ns = time.time_ns()
        resumed = established and await stream.first_arrival(changed_ns, stage.patience_s)
        await stage.wait(_STEADY_S + 2 * rtt_ms / 1000 * (method == "mobike"))
        await stream.update()
        if not resumed:
            # Without a tunnel there is nothing to hand over, so the cell ends here.
            trials.append(Trial(None, "no-tunnel"))
            break
        lost = stream.lost(since_ns, changed_ns if method != "mobike" else resumed)
        trials.append(Trial(stream.longest_silence_ms(since_ns), values={"packets_lost": lost}))
    gaps = [trial.time_ms for trial in trials if trial.time_ms]
    exchanges = len(stage.cell.suite.key_exchanges)
    # MOBIKE probes the path and updates the address; libipsec then needs a new CHILD_SA.
    predicted = {"full": exchanges + 1, "make-before-break": 0, "mobike": 2 + exchanges}
    figures: dict[str, object] = {
        "hops": stage.cell.case["hops"],
        "predicted_round_trips": predicted[method],
    }
    if gaps:
        figures["round_trips"] = float(np.median(gaps)) / rtt_ms if rtt_ms else None
        figures |= {
            f"lost_pct_{k}": min(100, np.mean(gaps) / s / 10) for k, s in INTERVALS_S.items()
        }
    return Outcome(trials, figures, stream.faults())


SCENARIO = Scenario(
    name="handover",
    title="Handover",
    measure="gap in traffic",
    reading=(
        f"The gap is the longest silence on the ground in a stream of {streams.TELEMETRY_HZ} Hz, "
        "or less on a slow link, so it is never below one packet's interval. 'full' leaves one "
        "ground station and then connects to a second; 'make-before-break' connects first; "
        "'mobike' keeps its station and changes its address. That takes strongSwan 100 ms more "
        "than its round trips, and kernel-libipsec must rekey the CHILD_SA, which a kernel's own "
        "ESP need not. The last columns are the share of the time that is lost with one handover "
        "in each such period; 10 minutes is about one LEO pass."
    ),
    cells=_cells,
    run=_run,
    columns={
        "hops": "hops",
        "round_trips": "round trips (median)",
        "predicted_round_trips": "predicted",
        **{f"lost_pct_{name}": f"lost % of {name}" for name in INTERVALS_S},
    },
    panels=("mean_ms", "lost_pct_10min"),
    against="hops",
    trial_columns=("packets_lost",),
    options={"hops": [1, 2, 3]},
    at_once=3,
    gateways=2,
)
