"""What `recommend` and `tune` conclude, in words and tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from pqike.analysis.decision import gate, search, timer_notes, tuning
from pqike.analysis.decision.search import Candidate
from pqike.analysis.decision.security import Policy
from pqike.analysis.model import messages
from pqike.analysis.model.distribution import QUANTILES, Distribution
from pqike.analysis.model.prediction import (
    caveat_lines,
    is_estimated,
    over_max_packet,
    predict,
    with_cpu_time,
)
from pqike.analysis.model.simulation import PACKET_BUDGET
from pqike.analysis.report import text
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.verdict import PROBE_FAILED, VALID
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.requirement import Requirement
from pqike.analysis.spec.settings import (
    STOCK_FRAGMENT_SIZE,
    STOCK_MAX_PACKET,
    STRONGSWAN_DEFAULTS,
    setting_text,
)


@dataclass
class Conclusion:
    headline: str
    reasons: list[str] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    choice: Cell | None = None
    """What to deploy; None if nothing can be advised."""
    reach: tuning.Reach | None = None
    file_notes: list[str] = field(default_factory=list)
    """Those of the reasons that also belong in strongswan.conf."""

    def document(self) -> Row:
        choice = self.choice and {**self.choice.identity(), "settings": _tuned_values(self.choice)}
        return {
            "headline": self.headline,
            "choice": choice,
            "estimated": self.choice and is_estimated(self.choice.suite, self.choice.settings),
            "timers_hold": self.reach and asdict(self.reach),
            "reasons": self.reasons,
            "tables": self.tables,
        }


def _tuned_values(cell: Cell) -> Row:
    values = {name: getattr(cell.settings, name) for name in ("cipher", *tuning.TUNED)}
    return values | {"max_packet": messages.effective_max_packet(cell.suite, cell.settings)}


def _advice(
    headline: str,
    reasons: list[str],
    tables: dict[str, list[Row]],
    choice: Cell,
    peer_ms: float,
    why_slower: str | None,
) -> Conclusion:
    """No timers are handed over without their limits."""
    notes = timer_notes.limits(choice, peer_ms)
    if why_slower:
        notes.append(why_slower)
    # What stock strongSwan lacks has a sentence of its own in both places.
    caveats = caveat_lines([(choice.suite, choice.settings)])
    notes += [f"{line}." for line in caveats if "not in stock" not in line]
    return Conclusion(
        headline, reasons + notes, tables, choice, tuning.reach(choice, peer_ms), notes
    )


def _predicted(time: Distribution) -> Row:
    return {
        "mean ms": text.milliseconds(time.mean_ms),
        **{f"{name} ms": text.milliseconds(time.quantile_ms(q)) for name, q in QUANTILES.items()},
        "failed": text.failure(time.failure, time.samples),
        "bytes": f"{time.mean_bytes:,.0f}",
    }


def _measured(row: Row) -> Row:
    return {
        **{f"{name} ms": text.with_interval(row, name) for name in ("mean", *QUANTILES)},
        "failed": f"{row['failed']} of {row['n']:,}",
        "bytes": f"{row['mean_ip_bytes'] or 0:,.0f}",
        "verdict": row["verdict"],
    }


def _named(candidate: Candidate) -> Row:
    return {
        "suite": candidate.cell.suite.name,
        "security": candidate.merits.security.label,
        "timers": candidate.timers,
    }


def _outage_cost(cell: Cell) -> str:
    settings = cell.settings
    return (
        f"A request outlasts an outage of {tuning.outage_survived_ms(settings) / 1000:.1f} s, "
        f"and sends up to {tuning.dead_link_bytes(cell):,} bytes into a dead link"
    )


def _why_slower(cell: Cell, peer_ms: float, time: Distribution, packet_budget: int) -> str | None:
    if tuning.has_default_timers(cell.settings):
        return None
    default = tuning.predicted_time(tuning.with_default_timers(cell), packet_budget)
    return timer_notes.why_slower(cell, peer_ms, time, default)


def _size_notes(cell: Cell) -> list[str]:
    notes = []
    if (size := cell.settings.fragment_size) > STOCK_FRAGMENT_SIZE:
        notes.append(
            f"fragment_size is {size} and not strongSwan's {STOCK_FRAGMENT_SIZE}, so the path to "
            f"every peer must carry {size} bytes; if not, give the profile its mtu."
        )
    if excess := over_max_packet(cell.suite, cell.settings, STOCK_MAX_PACKET):
        notes.append(
            f"With strongSwan's own max_packet it cannot connect: {excess.partition(';')[0]}."
        )
    return notes


def _shortfalls(candidate: Candidate, requirements: Sequence[Requirement]) -> str:
    missed = [
        f"{gate.shown(r, value)} against {r}"
        for r in requirements
        if (value := gate.predicted_value(r, candidate.time)) >= r.limit
    ]
    return " and ".join(missed) or str(predict(candidate.cell, search.PACKET_BUDGET).obstacle)


def _doubts(results: Results, cell: Cell, requirements: Sequence[Requirement]) -> list[str]:
    row = results.cell(cell.id)
    if row["verdict"] != VALID:
        return [f"the cell is {row['verdict']}"]
    found = (gate.judge(requirement, results, row) for requirement in requirements)
    return [
        f"{j.requirement} is {j.outcome} at {gate.shown(j.requirement, j.value)}"
        + f" ({j.detail})" * bool(j.detail)
        for j in found
        if j.outcome != gate.MET
    ]


@dataclass(frozen=True)
class Recommendation:
    policies: Sequence[Policy]
    requirements: Sequence[Requirement]
    admitted: int
    candidates: Sequence[Candidate]
    peer_ms: float | None

    def _outpaced(self, candidate: Candidate) -> bool:
        """A requirement on time takes the faster timers, even where slower ones save bytes."""
        on_time = [r for r in self.requirements if r.figure in ("percentile", "mean")]
        return any(
            other.cell.suite == candidate.cell.suite
            and other.overshoot(self.requirements) < 1
            and other.overshoot(on_time) * timer_notes.NOTICEABLY_SLOWER
            < candidate.overshoot(on_time)
            for other in self.candidates
            if candidate.timers == "tuned"
        )

    def finalists(self) -> list[Candidate]:
        left = [candidate for candidate in self.candidates if not self._outpaced(candidate)]
        order = search.ranked(left, self.requirements)
        return search.finalists(order) if order else []

    def _front(self, choice: Candidate | None = None) -> dict[str, list[Row]]:
        """The choice may lie off the front, for the sake of maturity or a hybrid."""
        front = search.pareto_front(self.candidates)
        rows = [
            _named(c)
            | _predicted(c.time)
            | {"qualifies": c.overshoot(self.requirements) < 1, "on the front": c in front}
            for c in dict.fromkeys([*front, *filter(None, [choice])])
        ]
        return {"Pareto front of security, time and bytes (predicted)": rows}

    def _nothing_qualifies(self) -> Conclusion:
        closest = min(self.candidates, key=lambda c: (c.overshoot(self.requirements), c.mean_ms))
        reason = (
            f"The closest is {closest.cell.suite.name} with {closest.timers} timers "
            f"(predicted): {_shortfalls(closest, self.requirements)}."
        )
        headline = f"Nothing qualifies on {closest.cell.profile.name}."
        reasons = [reason]
        if closest.time.retransmit and self.requirements:
            reasons.append(timer_notes.why_not_shorter(closest.cell))
        return Conclusion(headline, reasons, self._front())

    def _reasons(self, choice: Candidate, results: Results | None) -> list[str]:
        policies = ", ".join(policy.name for policy in self.policies)
        reasons = [
            f"{self.admitted} suites meet the policy ({policies}). They rank by maturity, by doing "
            "without IP fragments, by being hybrid, and then by mean set-up time."
        ]
        if self.requirements:
            how = (
                f"with 95% confidence, in {results.cell(choice.cell.id)['n']:,} measured handshakes"
                if results
                else "by the model alone; nothing was measured"
            )
            reasons.append(f"It meets {' and '.join(map(str, self.requirements))} {how}.")
        if not results and choice.time.samples and self.requirements:
            reasons.append(
                f"That is a simulation of {choice.time.samples:,} handshakes, which cannot show a "
                f"share below {text.probability(3 / choice.time.samples)}; measure to be sure."
            )
        for other in self.candidates:
            if other.cell.suite == choice.cell.suite and other is not choice:
                reasons.append(
                    f"With {other.timers} timers its p99 would be "
                    f"{text.milliseconds(other.time.quantile_ms(0.99))} ms instead of "
                    f"{text.milliseconds(choice.time.quantile_ms(0.99))} ms (predicted)."
                )
        if choice.timers == "tuned":
            reasons.append(f"{_outage_cost(choice.cell)}.")
        reasons += _size_notes(choice.cell)
        if not choice.merits.security.authenticated:
            reasons.append(
                "Its signatures are classical: recorded traffic is safe from a later quantum "
                "computer, but live authentication is not. --policy pq-auth covers both."
            )
        return reasons

    def conclude(self, results: Results | None) -> Conclusion:
        if not (finalists := self.finalists()):
            return self._nothing_qualifies()
        doubts = {
            c: tuning.hazards(c.cell, self.peer_ms)
            + (_doubts(results, c.cell, self.requirements) if results else [])
            for c in finalists
        }
        choice = next((c for c in finalists if not doubts[c]), None)

        def remark(c: Candidate) -> str:
            if doubts[c] or not choice:
                return "; ".join(doubts[c])
            return "the choice" if c is choice else search.against(c, choice)

        rows = [
            _named(c)
            | (_measured(results.cell(c.cell.id)) if results else _predicted(c.time))
            | {"why": remark(c)}
            for c in finalists
        ]
        tables = {
            f"Finalists ({'measured' if results else 'predicted'})": rows,
            **self._front(choice),
        }
        if not choice:
            closest = min(finalists, key=lambda c: len(doubts[c]))
            reason = f"The closest is {closest.cell.suite.name}: {remark(closest)}."
            return Conclusion("No finalist is confirmed.", [reason], tables)
        settings = [
            {"setting": k, "value": setting_text(v)} for k, v in _tuned_values(choice.cell).items()
        ]
        headline = (
            f"On {choice.cell.profile.name}, use {choice.cell.suite.name} "
            f"({choice.merits.security.label}) with {choice.timers} timers."
        )
        cell, reasons = choice.cell, self._reasons(choice, results)
        peer_ms = tuning.assumed_peer_ms(cell) if self.peer_ms is None else self.peer_ms
        why_slower = _why_slower(cell, peer_ms, choice.time, search.PACKET_BUDGET)
        if why_slower and choice.timers == "tuned":
            why_slower += " A requirement on that time takes the faster timers, if they meet it."
        tables["Settings"] = settings
        return _advice(headline, reasons, tables, cell, peer_ms, why_slower)


def _settings_table(before: Cell, after: Cell) -> list[Row]:
    def column(cell: Cell) -> Row:
        settings = cell.settings
        seconds = {
            "outage survived, s": tuning.outage_survived_ms(settings),
            "the same in mid-handshake, s": tuning.outage_survived_half_open_ms(settings),
            "gives up after, s": settings.send_times_ms()[-1],
        }
        return {
            **{name: setting_text(value) for name, value in _tuned_values(cell).items()},
            **{name: f"{value / 1000:.1f}" for name, value in seconds.items()},
            "bytes into a dead link": f"{tuning.dead_link_bytes(cell):,}",
        }

    old, new = column(before), column(after)
    stock = {name: setting_text(value) for name, value in STRONGSWAN_DEFAULTS.items()}
    return [
        {
            "setting": name,
            "strongSwan's own": stock.get(name, ""),
            "before": old[name],
            "after": new[name],
        }
        for name in old
    ]


def _change(old_p99: float, new_p99: float, old_bytes: float, new_bytes: float) -> str:
    figures = f"p99 goes from {text.milliseconds(old_p99)} ms to {text.milliseconds(new_p99)} ms"
    if old_p99 < float("inf") and old_p99 > 1.1 * new_p99:
        figures += f", {old_p99 / new_p99:.1f} times lower"
    return f"{figures}, for {new_bytes / old_bytes - 1:+.1%} bytes"


def _harm(old: Row, new: Row, slower_on_purpose: bool) -> str | None:
    if new["verdict"] != VALID or old["verdict"] not in (VALID, PROBE_FAILED):
        return "a cell is not valid"
    if old["verdict"] == VALID and new["failure_share_low"] > old["failure_share_high"]:
        return "more handshakes failed"
    if slower_on_purpose:
        return None
    slower = statistics.ratio(statistics.mean_of(new), statistics.mean_of(old)).low
    # A mean leaves failures out, so it may rise because fewer handshakes fail.
    return "handshakes got slower" if (slower or 0) > 1.1 and not old["failed"] else None


def conclude_tuning(
    before: Cell, after: Cell, peer_ms: float, results: Results | None
) -> Conclusion:
    old, new = (
        replace(p, time=with_cpu_time(p.time, after.suite)) for p in map(predict, (before, after))
    )
    subject = f"{after.suite.name} on {after.profile.name}"
    tables = {
        "Settings": _settings_table(before, after),
        "Predicted": [
            {"settings": "before", **_predicted(old.time)},
            {"settings": "after", **_predicted(new.time)},
        ],
    }
    if new.obstacle:
        return Conclusion(f"No settings make {subject} work: {new.obstacle}.", [], tables)
    if unsafe := tuning.hazards(after, peer_ms):
        return Conclusion("The settings given with --set are not safe to deploy:", unsafe, tables)
    why_slower = _why_slower(after, peer_ms, new.time, PACKET_BUDGET)
    if why_slower and after.settings.send_times_ms()[1] > before.settings.send_times_ms()[1]:
        why_slower += " To keep the faster timer, give --set retransmit_timeout=4."
    how, figures = "predicted", [t.quantile_ms(0.99) for t in (old.time, new.time)]
    figures += [old.time.mean_bytes, new.time.mean_bytes]
    if results:
        rows = results.cell(before.id), results.cell(after.id)
        named = zip(("before", "after"), rows, strict=True)
        tables = {"Measured": [{"settings": k, **_measured(row)} for k, row in named], **tables}
        if harm := _harm(*rows, slower_on_purpose=bool(why_slower)):
            return Conclusion(f"The tuned settings are not confirmed: {harm}.", [], tables)
        how, figures = (
            "measured",
            [row[name] for name in ("p99_ms", "mean_ip_bytes") for row in rows],
        )
    headline = f"Tuned for {subject}, {_change(*figures)} ({how})."
    if old.obstacle:
        headline = f"Only the tuned settings make {subject} work: before, {old.obstacle}."
    slowest_ms = tuning.slowest_exchange_ms(new.exchanges, after, peer_ms)
    reasons = [
        f"Without loss no answer takes longer than {slowest_ms:,.0f} ms, allowing the peer "
        f"{peer_ms:,.0f} ms (--peer-time); the first repeat comes at "
        f"{after.settings.send_times_ms()[1]:,} ms.",
        f"{_outage_cost(after)}.",
        *_size_notes(after),
    ]
    if slowest_ms < tuning.DEFAULT_TIMEOUT_MS:
        reasons.insert(1, timer_notes.why_not_shorter(after))
    if before.settings.send_times_ms() == after.settings.send_times_ms():
        reasons.insert(0, "The timers stay as they were.")
        if "half_open_timeout" in before.settings.model_fields_set:
            reasons[0] += " Shorter ones need a half_open_timeout of 120 to 180 s."
    return _advice(headline, reasons, tables, after, peer_ms, why_slower)
