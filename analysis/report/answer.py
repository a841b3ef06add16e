"""What a run says about the choice of a suite. Only valid cells take part."""

from dataclasses import dataclass
from functools import cached_property

from pqike.analysis.decision.security import Security, security_of
from pqike.analysis.report import tables, text
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.spec.algorithms import is_sound
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite

_MOST_NAMED = 4
_UNSOUND = "flawed or outdated"


@dataclass(frozen=True, eq=False)
class Entry:
    cell: Row
    name: str

    @cached_property
    def security(self) -> Security:
        return security_of(parse_suite(self.cell["suite"]), settings_of(self.cell))

    @cached_property
    def sound(self) -> bool:
        return is_sound(parse_suite(self.cell["suite"]), settings_of(self.cell))

    @property
    def bytes(self) -> float:
        return float(self.cell["mean_ip_bytes"])

    def clearly_faster(self, other: "Entry") -> bool:
        high, low = self.cell["mean_high_ms"], other.cell["mean_low_ms"]
        return None not in (high, low) and high < low

    def beats(self, other: "Entry") -> bool:
        """Times and failures count only where their intervals separate them."""
        if other.sound and not self.sound:
            return False
        fails_more = self.cell["failure_share_low"] > other.cell["failure_share_high"]
        if fails_more or other.clearly_faster(self) or not self.security.covers(other.security):
            return False
        better = self.security != other.security or self.clearly_faster(other)
        return self.bytes < other.bytes or (better and self.bytes == other.bytes)


def by_profile(results: Results) -> dict[str, list[Entry]]:
    """Each entry is named by as much as tells it from the others on its link."""
    found: dict[str, list[Entry]] = {}
    for cell in results.cells:
        if tables.is_valid(cell) and cell["established"]:
            name = f"{cell['suite']} {results.distinct_settings(cell)}".rstrip()
            found.setdefault(results.profile_of(cell).name, []).append(Entry(cell, name))
    return found


def pareto_front(entries: list[Entry]) -> list[Entry]:
    front: list[Entry] = []
    for entry in sorted(entries, key=lambda e: (e.bytes, [-level for level in e.security])):
        if not any(other.beats(entry) for other in front):
            front.append(entry)
    return sorted(front, key=lambda entry: (entry.security, -entry.bytes), reverse=True)


def fastest(entries: list[Entry]) -> list[Entry]:
    """The lowest mean, and those whose interval overlaps with its own.

    A mean leaves failures out, so only those that fail no more than the others compete.
    """
    fewest = min(entry.cell["failure_share_high"] for entry in entries)
    sound = (entry for entry in entries if entry.cell["failure_share_low"] <= fewest)
    ranked = sorted(sound, key=lambda entry: entry.cell["mean_ms"])
    return [entry for entry in ranked if not ranked[0].clearly_faster(entry)]


def baseline(entries: list[Entry]) -> Entry | None:
    classical = (entry for entry in entries if entry.sound and not any(entry.security))
    return min(classical, key=lambda e: (e.cell["suite"] != "x25519/ed25519", e.name), default=None)


def ratio_to(entry: Entry, base: Entry) -> statistics.Estimate:
    return statistics.ratio(statistics.mean_of(entry.cell), statistics.mean_of(base.cell))


def _tier(entry: Entry) -> tuple[int, str]:
    """Whatever is post-quantum in part only is one tier for each part."""
    security = entry.security
    if not entry.sound:
        return -1, _UNSOUND
    if security.overall:
        return 2 + security.overall, f"post-quantum, {security.label}"
    if security.key_exchange:
        return 2, "post-quantum key exchange only"
    return (1, "post-quantum signature only") if security.authenticated else (0, "classical")


def _leaders(entries: list[Entry]) -> dict[str, list[Entry]]:
    tiers: dict[tuple[int, str], list[Entry]] = {}
    for entry in entries:
        tiers.setdefault(_tier(entry), []).append(entry)
    return {tier[1]: fastest(tiers[tier]) for tier in sorted(tiers, reverse=True)}


def _names(entries: list[Entry]) -> str:
    more = len(entries) - _MOST_NAMED
    return ", ".join(e.name for e in entries[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _row(entry: Entry, ties: list[Entry], base: Entry | None) -> Row:
    cell = entry.cell
    return {
        "lowest mean": entry.name,
        "mean ms": text.with_interval(cell, "mean"),
        "p99 ms": text.with_interval(cell, "p99"),
        "failed": f"{cell['failed']} of {cell['n']}",
        "times classical": text.ratio(*ratio_to(entry, base)) if base and base != entry else "-",
        "not separable from": _names(ties) or "-",
    }


def headline(profiles: dict[str, list[Entry]]) -> str:
    if not profiles:
        return "No valid cell has an established handshake, so this run advises nothing."
    if len(profiles) > 1:
        return (
            f"The fastest suite of the strongest kind measured, on each of {len(profiles)} links:"
        )
    ((profile, entries),) = profiles.items()
    tier, (best, *ties) = next(iter(_leaders(entries).items()))
    cell = best.cell
    figures = (
        f"a mean of {text.milliseconds(cell['mean_ms'])} ms and a p99 of "
        f"{text.milliseconds(cell['p99_ms'])} ms, with {cell['failed']} of {cell['n']:,} failed."
    )
    if len(entries) == 1:
        return f"On {profile}, {best.name} ({tier}) has {figures}"
    group = "the strongest suites measured" if best.sound else "the suites measured"
    sentence = f"On {profile}, {best.name} leads {group} ({tier}): {figures}"
    return sentence + f" The data does not separate it from {_names(ties)}." * bool(ties)


def answer_rows(profiles: dict[str, list[Entry]]) -> list[Row]:
    """On one link, the leader of each tier; on several, that of the highest."""
    return [
        {"link": profile, "security": tier, **_row(best, ties, baseline(entries))}
        for profile, entries in profiles.items()
        for tier, (best, *ties) in list(_leaders(entries).items())[
            : None if len(profiles) == 1 else 1
        ]
    ]


def front_rows(entries: list[Entry]) -> list[Row]:
    return [
        {
            "suite": entry.name,
            "security": entry.security.label if entry.sound else _UNSOUND,
            "mean ms": text.with_interval(entry.cell, "mean"),
            "bytes": f"{entry.bytes:,.0f}",
        }
        for entry in pareto_front(entries)
    ]
