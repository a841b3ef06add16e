"""`pqike scenario rekey`."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pqike.analysis.link.definition import UPLINK
from pqike.analysis.model.messages import effective_max_packet
from pqike.analysis.model.prediction import unsupported
from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.suite import parse_suite
from pqike.errors import InputError
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.templates import Connection, Options
from pqike.harness.scenarios import streams
from pqike.harness.scenarios.scenario import Scenario, as_case, round_trip_ms
from pqike.harness.scenarios.stage import Stage, TunnelConfig

INTERVALS_S = {"1min": 60, "10min": 600, "1h": 3600, "4h": 14_400}
_EVENTS = {
    "child": "child-rekey",
    "ike": "ike-rekey",
    "reauth": "child-updown",
    "switch": "child-updown",
}
_PROOF_S = 10


def _cells(cell: Cell, switch_to: list[str]) -> Iterator[Cell]:
    streams.check_carries_telemetry(cell.profile)
    yield from (as_case(cell, name) for name in ("child", "ike", "reauth"))
    for suite in map(parse_suite, switch_to):
        if reason := unsupported(suite, cell.settings):
            raise InputError(f"--switch-to {suite.name} is unsupported: {reason}")
        keyed = {suite.signature.has_keys, cell.suite.signature.has_keys}
        if keyed == {True} and not cell.settings.certs:
            yield as_case(cell, "switch", to=suite.name)


@dataclass(frozen=True)
class _TwoSuites(TunnelConfig):
    """A further connection, `other`, with its own suite and chain."""

    second: Credentials | None = None

    @property
    def _other_suite(self) -> TunnelConfig:
        cell = replace(self.cell, suite=parse_suite(str(self.cell.case["to"])))
        return TunnelConfig(cell, self.side, file_prefix="other-")

    def charon_options(self) -> Options:
        both = [self.cell, self._other_suite.cell]
        options = self._other_suite.charon_options() | super().charon_options()
        return options | {
            "max_packet": max(effective_max_packet(c.suite, c.settings) for c in both)
        }

    def connections(self) -> dict[str, Connection]:
        return super().connections() | {"other": self._other_suite.connections()["pqike"]}

    def files(self, credentials: Credentials) -> dict[str, str | bytes]:
        assert self.second
        return self._other_suite.credential_files(self.second) | super().files(credentials)


async def _settled(stage: Stage) -> dict[str, Any] | None:
    """The terminal's one SA, once no exchange is under way."""
    idle, sas = await stage.is_idle(), await stage.sas(stage.terminal)
    if not idle or len(sas) != 1 or sas[0]["state"] != "ESTABLISHED":
        return None
    children = [child for child in sas[0]["child-sas"].values() if child["state"] == "INSTALLED"]
    return sas[0] | {"child": children[0]} if len(children) == 1 else None


async def _carries_traffic(stage: Stage, spi: str) -> bool:
    children = (c for sa in await stage.sas(stage.gateway) for c in sa["child-sas"].values())
    return any(child.get("spi-in") == spi and int(child["packets-in"]) for child in children)


async def _change_keys(stage: Stage, kind: str) -> Trial:
    old = await _settled(stage)
    if not old:
        return Trial(None, "no-tunnel")
    await stage.terminal.call("vici_events")
    name = old["name"]
    if kind == "switch":
        began_ns = await stage.initiate("other" if name == "pqike" else "pqike")
    else:
        which = {"child-id": old["child"]["uniqueid"]} if kind == "child" else {"ike": name}
        began_ns = await stage.command(
            stage.terminal, "rekey", **which, reauth="yes" if kind == "reauth" else "no"
        )

    async def done() -> int | None:
        events = await stage.terminal.call("vici_events")
        times = (ns for ns, event, up in events if event == _EVENTS[kind] and up)
        return next(times, None if await stage.sas(stage.terminal) else began_ns)

    done_ns = await stage.until(done, stage.patience_s)
    if not done_ns or done_ns == began_ns:
        return Trial(None, "timed-out")
    if kind == "switch":
        await stage.command(stage.terminal, "terminate", ike=name, timeout=-1)
    new = await stage.until(partial(_settled, stage), stage.patience_s)
    if not new:
        return Trial(None, "no-tunnel")
    if kind == "ike":
        # ESP keeps its keys, so the proof is an exchange under the new IKE keys.
        renewed = new["initiator-spi"] != old["initiator-spi"]
        proven = renewed and (await _change_keys(stage, "child")).time_ms is not None
    else:
        spi = new["child"]["spi-out"]
        renewed = spi != old["child"]["spi-out"]
        proven = renewed and await stage.until(partial(_carries_traffic, stage, spi), _PROOF_S)
    return Trial((done_ns - began_ns) / 1e6) if proven else Trial(None, "keys-unproven")


def _from_capture(until_ns: int, evidence: Evidence) -> dict[str, object]:
    followups = {
        f"{exchange.request.fragments}/{exchange.response.fragments}": None
        for handshake in evidence.captured.values()
        for exchange in handshake.exchanges
        if exchange.exchange == "IKE_FOLLOWUP_KE" and exchange.request and exchange.response
    }
    return {
        "followup_fragments": " ".join(followups),
        "lost_by_link": evidence.passages.lost_esp(UPLINK, until_ns),
    }


async def _run(stage: Stage) -> Outcome:
    kind = stage.cell.case.name
    if kind == "switch":
        await stage.enter()
        other = replace(stage.cell, suite=parse_suite(str(stage.cell.case["to"])))
        second = await stage.station.credentials(stage.lane, other)
        await stage.open_tunnel(partial(_TwoSuites, second=second))
    else:
        await stage.open_tunnel()
    await stage.terminal.call("watch_vici", events=sorted(set(_EVENTS.values())))
    telemetry = streams.Stream(stage, "telemetry", streams.mavlink_frames(), streams.TELEMETRY_HZ)
    await telemetry.start_to_ground()
    stage.pass_turn()
    trials, bounds = [], [0]
    for number in range(stage.n):
        await stage.wait(0.2)
        await stage.begin_trial(number)
        trials.append(await _change_keys(stage, kind))
        if not await stage.is_up():
            await stage.initiate("pqike")
            await stage.handshake_ends()
        await telemetry.update()
        bounds.append(time.time_ns())
    await stage.wait(0.2 + round_trip_ms(stage.cell) / 1000)
    await stage.stop_recording()
    await telemetry.update()
    for trial, since, until in zip(trials, bounds, bounds[1:], strict=False):
        trial.values["packets_lost"] = telemetry.lost(since, until)
    times_s = [trial.time_ms / 1000 for trial in trials if trial.time_ms]
    mean_s = float(np.mean(times_s)) if times_s else math.nan
    figures = {
        "telemetry_sent": len(telemetry.delays_ms(0, bounds[-1])),
        "telemetry_lost": telemetry.lost(0, bounds[-1]),
        **{
            f"overhead_pct_{k}": 100 * mean_s / (r + mean_s)
            for k, r in INTERVALS_S.items()
            if times_s
        },
    }
    faults = [*telemetry.faults(), *streams.leak_faults(stage)]
    return Outcome(
        trials,
        figures,
        faults,
        partial(_from_capture, bounds[-1]),
        ("wrong-suite",) * (kind == "switch"),
    )


SCENARIO = Scenario(
    name="rekey",
    title="Rekeying under live telemetry",
    measure="time until the new keys are in place",
    reading=(
        f"Each case changes keys under MAVLink 2 telemetry at {streams.TELEMETRY_HZ} Hz: those of "
        "the CHILD_SA, those of the IKE SA, both by reauthentication, or both by a switch to "
        "another suite and back. A trial counts only once the new keys have carried traffic. "
        "Telemetry lost beyond what the link lost is the rekey's doing. The overhead is T / (R + "
        "T) for the mean time T and a rekey interval R; the old keys carry traffic meanwhile."
    ),
    cells=_cells,
    run=_run,
    columns={
        "followup_fragments": "FOLLOWUP_KE fragments",
        "telemetry_sent": "telemetry sent",
        "telemetry_lost": "lost",
        "lost_by_link": "lost by the link",
        **{f"overhead_pct_{name}": f"overhead % at {name}" for name in INTERVALS_S},
    },
    panels=("telemetry_lost", "overhead_pct_1min", "overhead_pct_1h"),
    trial_columns=("packets_lost",),
    options={"switch_to": ["x25519+mlkem768/falcon512"]},
    at_once=3,
    needs_mavlink=True,
)
