"""`pqike scenario outage`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from pqike.analysis.link.emulation import GOLDEN_STEP
from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.spec.cell import Cell
from pqike.harness.lane.templates import Options
from pqike.harness.lane.topology import INITIATOR
from pqike.harness.scenarios import streams
from pqike.harness.scenarios.scenario import Scenario, as_case, with_defaults
from pqike.harness.scenarios.stage import Stage, TunnelConfig

_PROBE_HZ = 100


def _cells(cell: Cell, seconds: list[float], dpd_delay: list[int]) -> Iterator[Cell]:
    # With strongSwan's five tries, a peer is only declared dead after 165 s.
    impatient = with_defaults(cell, retransmit_tries=1)
    for length in seconds:
        yield as_case(cell, "survive", seconds=length)
        yield from (as_case(impatient, "dpd", seconds=length, delay=delay) for delay in dpd_delay)


@dataclass(frozen=True)
class _DetectsDeadPeers(TunnelConfig):
    def connection_options(self) -> Options:
        # INITIAL_CONTACT then clears the gateway's end of the dead SA.
        options = super().connection_options() | {"unique": "no"}
        own: Options = {"dpd_delay": self.cell.case["delay"], "keyingtries": 0}
        return options | own if self.side is INITIATOR else options

    def child_options(self) -> Options:
        return super().child_options() | {"dpd_action": "restart"}


async def _run(stage: Stage) -> Outcome:
    case = stage.cell.case
    detects, length_s = case.name == "dpd", float(case["seconds"])
    await stage.open_tunnel(_DetectsDeadPeers if detects else TunnelConfig)
    stream = streams.probe(stage, _PROBE_HZ)
    await stream.start_to_ground()
    stage.pass_turn()
    trials: list[Trial] = []
    faults = []
    for number in range(stage.n):
        # An outage may begin anywhere between two liveness checks.
        await stage.wait(
            0.2 + (float(case["delay"]) if detects else 0) * (number * GOLDEN_STEP % 1)
        )
        await stage.begin_trial(number)
        spis, cut_ns = await _spis(stage), await stage.cut(0)
        await stage.wait(length_s - (time.time_ns() - cut_ns) / 1e9)
        back_ns = await stage.cut()
        first_ns = await stream.first_arrival(back_ns, 2 * stage.patience_s)
        if detects and first_ns:
            # The SA may outlive the outage and still die of the checks that it missed.
            await stage.until(stage.is_idle, 2 * stage.patience_s)
            if not await stream.first_arrival(time.time_ns(), stage.patience_s):
                first_ns = None
        restarted = await _spis(stage) != spis
        faults += stream.faults(back_ns)
        later_ms = stream.longest_silence_ms(back_ns)
        values = {"restarted": int(restarted), "later_gap_ms": later_ms}
        if not first_ns:
            trials.append(Trial(None, "no-tunnel", values))
            break
        trials.append(Trial((first_ns - back_ns) / 1e6, values=values))
    figures = {
        "outage_s": length_s,
        "restarted": sum(trial.values["restarted"] for trial in trials),
        "later_gap_ms": max(trial.values["later_gap_ms"] for trial in trials),
    }
    return Outcome(trials, figures, faults)


async def _spis(stage: Stage) -> list[str]:
    return [sa["initiator-spi"] for sa in await stage.sas(stage.terminal)]


SCENARIO = Scenario(
    name="outage",
    title="Recovery from an outage",
    measure="time from the link's return to the first delivered packet",
    reading=(
        "'survive' has no dead peer detection, so traffic is back after the link's own delay. "
        "With 'dpd' the terminal checks after each delay, in seconds, and restarts the SA when "
        "its timers give up; the link's return then waits for the next retransmission and a whole "
        "handshake. The later gap shows an SA that outlived the outage and then died of its "
        "missed checks."
    ),
    cells=_cells,
    run=_run,
    columns={
        "outage_s": "outage s",
        "restarted": "restarted",
        "later_gap_ms": "longest later gap ms",
    },
    panels=("mean_ms", "later_gap_ms"),
    against="outage_s",
    trial_columns=("restarted", "later_gap_ms"),
    options={"seconds": [2, 10, 20], "dpd_delay": [2]},
    n=3,
    at_once=8,
)
