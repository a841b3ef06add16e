"""netem's own arguments (tc-netem(8)): from them to a profile, and back."""

import re

from pqike.analysis.link.definition import Direction, Profile
from pqike.analysis.spec import documents, units
from pqike.analysis.spec.profile import ProfileDocument
from pqike.analysis.spec.units import plain
from pqike.errors import InputError, unknown

# Each keyword with the profile keys that its positional values stand for.
_KEYWORDS = {
    "delay": ("delay", "jitter"),
    "loss": ("loss",),
    "gemodel": ("enter", "leave"),
    "rate": ("rate",),
    "reorder": ("reorder",),
    "duplicate": ("duplicate",),
    "corrupt": ("corrupt",),
}
_SYNONYMS = {"latency": "delay", "drop": "loss"}
_UNSUPPORTED = ("distribution", "ecn", "gap", "limit", "seed", "slot", "state")

# netem's default of 1,000 packets would add loss of its own on a long link.
_LIMIT = 1_000_000
_ETHERNET_BYTES = 14


def _clauses(words: list[str]) -> dict[str, list[str]]:
    clauses: dict[str, list[str]] = {}
    values: list[str] | None = None
    for word in words:
        if word in _UNSUPPORTED:
            raise InputError(
                f"{word} is not supported; a profile file has more ways to describe a link"
            )
        if word in clauses:
            raise InputError(f"{word} is given twice")
        if word in _KEYWORDS:
            values = clauses[word] = []
        elif values is None or word[0].isalpha():
            raise unknown("keyword", word, _KEYWORDS)
        else:
            values.append(word)
    loss = clauses.pop("loss", []) if "gemodel" in clauses else []
    if loss:
        raise InputError("loss is given twice")
    return clauses


def _as_mean_loss_and_burst(enter: str, leave: str | None) -> dict[str, str]:
    try:
        enter_pct = units.percent(enter)
        leave_pct = units.percent(leave) if leave else 100 - enter_pct
    except ValueError as error:
        raise InputError(f"gemodel is {enter} {leave or ''}, {error}") from None
    if not leave_pct:
        raise InputError("with gemodel, the chance of leaving a burst must be above 0%")
    return {
        "loss": f"{plain(100 * enter_pct / (enter_pct + leave_pct))}%",
        "burst": plain(100 / leave_pct),
    }


def _profile_values(words: list[str]) -> dict[str, str]:
    data: dict[str, str] = {}
    for keyword, values in _clauses(words).items():
        keys = _KEYWORDS[keyword]
        if not values:
            raise InputError(f"{keyword} has no value")
        if len(values) > len(keys):
            raise InputError(
                f"a correlation or other further value ({values[-1]}) is not supported in {keyword}"
            )
        data.update(zip(keys, values, strict=False))
    if not data:
        raise InputError('it is empty; write, for example, "delay 50ms loss 2%"')
    if data.get("rate", "").endswith("bps"):
        raise InputError(f"to tc, {data['rate']} means bytes; write the rate in kbit or mbit")
    if "enter" in data:
        data |= _as_mean_loss_and_burst(data.pop("enter"), data.pop("leave", None))
    return data


def parse_netem(arguments: str) -> Profile:
    source = f"--netem {arguments[:100]!r}"
    text = re.sub(r"(?<=\d)\s+(?=(%|[mu]?s(ecs?)?|[kmg]?bit)(\s|$))", "", arguments.lower())
    words = [_SYNONYMS.get(word, word) for word in text.split() if word not in ("netem", "random")]
    try:
        data = _profile_values(words)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return documents.validate(ProfileDocument, data, source).resolve(" ".join(words), source)


def netem_cannot(profile: Profile) -> str | None:
    """Why netem cannot stand for this profile, if it cannot."""
    for path in profile.directions:
        reasons = {
            "translate addresses": profile.nat,
            "drop IP fragments": path.drop_ip_fragments,
            "give each handshake a path MTU of its own to discover": path.is_narrow,
            "follow a timeline or a trace": path.has("timeline"),
            "limit a queue without also counting the packets under way": path.has("queue_packets"),
            "time bursts by the clock": path.has("burst_ms"),
            "chain several hops": len(path.hops) > 1,
        }
        for reason, applies in reasons.items():
            if applies:
                return f"netem cannot {reason}"
    return None


def netem_shares_state(profile: Profile) -> bool:
    """Whether handshakes would affect each other through netem's one queue or burst state."""
    return any(path.has("rate_kbit", "burst_packets") for path in profile.directions)


def netem_arguments(path: Direction) -> str:
    (hop,) = path.hops
    loss = f"loss {plain(hop.loss_pct)}%"
    if hop.burst_packets:
        loss = "loss gemodel " + " ".join(f"{plain(100 * p)}%" for p in hop.burst_transitions)
    optional = {
        "reorder": hop.reorder_pct,
        "duplicate": hop.duplicate_pct_at(hop.loss_pct),
        "corrupt": hop.corrupt_pct,
    }
    return " ".join(
        [
            f"limit {_LIMIT} delay {plain(hop.delay_ms)}ms {plain(hop.jitter_ms)}ms {loss}",
            *(f"{keyword} {plain(value)}%" for keyword, value in optional.items() if value),
            # The rate is of IP packets, and netem would count the Ethernet header too.
            *[f"rate {round(hop.rate_kbit * 1000)}bit -{_ETHERNET_BYTES}"] * bool(hop.rate_kbit),
        ]
    )
