"""`pqike scenario storm`."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.trials import Outcome, Trial
from pqike.analysis.results.verdict import Fault
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import Settings
from pqike.errors import InputError
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.templates import Connection, Options
from pqike.harness.lane.topology import INITIATOR, RESPONDER
from pqike.harness.run.daemons import Daemons
from pqike.harness.scenarios.scenario import Scenario, as_case, with_defaults
from pqike.harness.scenarios.stage import Stage, start_command

_TERMINALS = ipaddress.IPv4Network("198.19.16.0/20")
# The kernel doubles this to 212,992, which a socket has on most hosts.
_USUAL_BUFFER = 106_496
_MOST_TERMINALS_CPU = 0.7


def _cells(cell: Cell, terminals: list[int]) -> Iterator[Cell]:
    if cell.profile.nat:
        raise InputError(
            f"a storm's terminals have their own addresses, but {cell.profile.name} has a NAT"
        )
    # The terminals share one certificate, which a cache would verify only once.
    cell = with_defaults(cell, dos_protection=True, cert_cache=False, receive_buffer=_USUAL_BUFFER)
    if cell.settings.load or cell.settings.cpu_limit < 100:
        cell = with_defaults(cell, constrained="responder")
        if cell.settings.constrained != "responder":
            raise InputError(
                "one daemon stands for all terminals, so only the gateway can be slowed"
            )
    return (as_case(cell, "storm", terminals=count) for count in terminals)


@dataclass(frozen=True)
class _StormConfig(PeerConfig):
    """One daemon stands for all terminals. The gateway has strongSwan's own tables and buffer."""

    nice = 15
    """A storm keeps both daemons' threads busy, and the link must still be on time."""

    def charon_options(self) -> Options:
        options = super().charon_options()
        if self.side is INITIATOR:
            return {name: value for name, value in options.items() if name != "cert_cache"}
        return {name: value for name, value in options.items() if "ikesa" not in name}

    def plugin_options(self) -> dict[str, Options]:
        options = super().plugin_options()
        if self.side is INITIATOR:
            # The setting is the gateway's. This socket stands for those of all terminals.
            size = max(self.cell.settings.receive_buffer, Settings().receive_buffer)
            options["socket-default"] = {"receive_buffer": size}
        return options

    def connections(self) -> dict[str, Connection]:
        if self.side is RESPONDER:
            return {"pqike": self.connection({})}
        gateway = RESPONDER.address(ipv6=False)
        return {
            f"t{n}": self.connection({"local_addrs": _TERMINALS[1 + n], "remote_addrs": gateway})
            for n in range(int(self.cell.case["terminals"]))
        }


async def _storm(stage: Stage, count: int) -> tuple[Trial, list[Fault]]:
    ledger, before = stage.daemons.ledger, await stage.cpu_s()
    drops = await stage.daemons.drops()
    await stage.terminal.call("vici", commands=[start_command(f"t{n}") for n in range(count)])

    async def all_ended() -> bool:
        return ledger.finished >= count

    await stage.until(all_ended, stage.patience_s)
    terminals_s, gateway_s = (b - a for a, b in zip(before, await stage.cpu_s(), strict=True))
    at_terminals, at_gateway = (
        b - a for a, b in zip(drops, await stage.daemons.drops(), strict=True)
    )
    began_ns = min(start.started_ns for start in ledger.starts.values())
    ends = [(s.started_ns - began_ns, s.initiator) for s in ledger.starts.values() if s.initiator]
    up_ms = [(offset + ending.elapsed_ns) / 1e6 for offset, ending in ends if ending.established]
    values: dict[str, float] = {
        "terminals_failed": count - len(up_ms),
        "half_up_ms": sorted(up_ms)[(count - 1) // 2] if len(up_ms) > (count - 1) // 2 else np.inf,
        "last_up_ms": max(up_ms, default=np.inf),
        "start_spread_ms": max(offset for offset, _ in ends) / 1e6,
        "gateway_cpu_s": gateway_s,
        "gateway_drops": at_gateway,
        "gateway_kib": await stage.gateway.call("peak_memory_kib"),
    }
    faults = []
    if at_terminals:
        faults.append(
            Fault("socket-drops", f"the terminals' daemon dropped {at_terminals} packets", True)
        )
    if (
        up_ms
        and (share := terminals_s * 1000 / min(max(up_ms), 2 * np.median(up_ms)))
        > _MOST_TERMINALS_CPU
        and count > 10
    ):
        detail = (
            f"the daemon that stands for all terminals was busy {share:.0%} of the time, so it "
        )
        faults.append(
            Fault("terminals-busy", detail + "was the limit; give the link a lower rate", False)
        )
    whole = len(up_ms) == count
    return Trial(max(up_ms), values=values) if whole else Trial(
        None, "terminals-failed", values
    ), faults


def _from_capture(evidence: Evidence) -> dict[str, object]:
    handshakes = evidence.captured.values()
    return {
        "cookie_pct": 100 * sum(bool(h.cookie_rounds) for h in handshakes) / max(len(handshakes), 1)
    }


async def _run(stage: Stage) -> Outcome:
    await stage.enter()
    await stage.ip(stage.terminal, f"route replace local {_TERMINALS} dev lo")
    count, trials, faults = int(stage.cell.case["terminals"]), list[Trial](), list[Fault]()
    for number in range(stage.n):
        if number:
            # Each storm meets a gateway that has just started.
            await stage.cut(0)
            await stage.daemons.stop(keep_load=True)
            await stage.lane.wait_until_empty(stage.cell.profile)
            stage.daemons = Daemons(stage.lane, stage.seen)
        await stage.start_daemons(_StormConfig)
        await (stage.cut() if number else stage.record())
        await stage.begin_trial(number)
        trial, found = await _storm(stage, count)
        trials.append(trial)
        faults += found
    medians = {k: float(np.median([t.values[k] for t in trials])) for k in trials[0].values}
    figures = {"terminals": count, **medians}
    figures["terminals_failed"] = sum(t.values["terminals_failed"] for t in trials)
    return Outcome(trials, figures, faults, _from_capture, ("socket-drops",), counts_causes=True)


SCENARIO = Scenario(
    name="storm",
    title="Reconnect storm",
    measure="time until all terminals are up",
    reading=(
        "A trial is one storm: all terminals connect at once, each from its own address, over one "
        "shared link, to a gateway with cookies on and the usual socket buffer. It fails if any "
        "terminal fails. Failed terminals and their causes are summed over the storms, and the "
        "other columns are medians. One daemon stands for all terminals, so their starts are "
        "spread as shown."
    ),
    cells=_cells,
    run=_run,
    columns={
        "terminals": "terminals",
        "terminals_failed": "terminals failed",
        "half_up_ms": "half up ms",
        "last_up_ms": "last up ms",
        "start_spread_ms": "starts spread ms",
        "cookie_pct": "with cookie %",
        "gateway_drops": "gateway's socket drops",
        "gateway_cpu_s": "gateway CPU s",
        "gateway_kib": "gateway KiB",
    },
    panels=("last_up_ms", "terminals_failed", "gateway_cpu_s", "gateway_kib"),
    against="terminals",
    trial_columns=(
        *("terminals_failed", "half_up_ms", "last_up_ms", "start_spread_ms"),
        *("gateway_cpu_s", "gateway_drops"),
    ),
    options={"terminals": [10, 100, 1000]},
    n=3,
    profile="leo-shared",
    at_once=1,
)
