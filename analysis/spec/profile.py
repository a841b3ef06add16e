"""Profile files, and the shipped profiles."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pqike import DATA
from pqike.analysis.link.definition import (
    DOWNLINK,
    JUMBO_MTU,
    MTU,
    UPLINK,
    Direction,
    Hop,
    Profile,
    Timeline,
)
from pqike.analysis.spec import documents, units, yaml_files
from pqike.analysis.spec.trace import Trace, is_trace, read_trace
from pqike.errors import InputError, unknown

MOST_HOPS = 16
MOST_EVENTS = 2000

_Milliseconds = Annotated[float, BeforeValidator(units.delay_ms)]
_Seconds = Annotated[float, BeforeValidator(units.seconds_with_unit)]
_Percent = Annotated[float, BeforeValidator(units.percent)]
_packets = BeforeValidator(partial(units.count, unit="packets"))


class _Traces:
    """A profile's traces, each read once for all its hops and both directions."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[tuple[str, float], Trace] = {}

    def get(self, name: str, interval_s: float) -> Trace:
        if (name, interval_s) not in self._read:
            self._read[name, interval_s] = read_trace(self._folder / name, interval_s)
        return self._read[name, interval_s]

    @property
    def assumptions(self) -> list[str]:
        return list(dict.fromkeys(trace.assumptions for trace in self._read.values()))


class _Event(documents.Document):
    at: _Seconds
    lasts: _Seconds = Field(gt=0)
    delay: _Milliseconds | None = None
    loss: _Percent | None = None


class _HopValues(documents.Document):
    delay: _Milliseconds = 0
    jitter: _Milliseconds = 0
    loss: _Percent = 0
    burst: Annotated[tuple[float, float], BeforeValidator(units.packets_or_ms)] = (0, 0)
    rate: Annotated[float, BeforeValidator(units.kbit_per_s)] = 0
    queue: Annotated[int, _packets] = Field(default=0, le=1_000_000)
    reorder: _Percent = 0
    duplicate: _Percent = 0
    corrupt: _Percent = 0
    period: _Seconds = 0
    timeline: list[_Event] = Field(default_factory=list, max_length=MOST_EVENTS)
    trace: str = ""
    interval: _Seconds = Field(default=0, ge=1e-4, le=86_400)

    def given(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.model_fields_set}

    def _events(self) -> Timeline:
        starts, delays, losses, ended = [0.0], [self.delay], [self.loss], 0.0
        for event in sorted(self.timeline, key=lambda event: event.at):
            if event.at < ended:
                raise InputError(f"the timeline's event at {event.at:g}s overlaps the one before")
            ended = round(event.at + event.lasts, 9)
            starts += [event.at, ended]
            delays += [self.delay if event.delay is None else event.delay, self.delay]
            losses += [self.loss if event.loss is None else event.loss, self.loss]
        if ended > self.period:
            raise InputError(
                f"the timeline needs a period, after which it repeats, of {ended:g}s or more"
            )
        return Timeline(self.period, tuple(starts), tuple(delays), tuple(losses))

    def _trace(self, traces: _Traces) -> Trace | None:
        if self.trace and (self.timeline or self.period or self.delay or self.loss):
            raise InputError(
                "a trace gives delay and loss, so leave out delay, loss, timeline and period"
            )
        if self.interval and not self.trace:
            raise InputError("interval is given, but there is no trace")
        return traces.get(self.trace, self.interval) if self.trace else None

    def hop(self, direction: int, traces: _Traces) -> Hop:
        trace = self._trace(traces)
        if self.period and not self.timeline:
            raise InputError("period is given, but there is no timeline")
        steps = trace.timelines[direction] if trace else None
        if self.timeline:
            steps = self._events()
        hop = Hop(
            delay_ms=steps.mean(steps.delays_ms) if steps else self.delay,
            jitter_ms=self.jitter,
            loss_pct=steps.mean(steps.losses_pct) if steps else self.loss,
            burst_packets=self.burst[0] * bool(self.loss),
            burst_ms=self.burst[1] * (0 < self.loss < 100),
            rate_kbit=self.rate,
            queue_packets=self.queue,
            reorder_pct=self.reorder,
            duplicate_pct=self.duplicate,
            corrupt_pct=self.corrupt,
            timeline=steps,
            round_trips=bool(trace and trace.round_trips),
        )
        least_ms = min(steps.delays_ms) if steps else self.delay
        if self.jitter > least_ms:
            raise InputError(
                f"jitter is {self.jitter:g}ms, but it must be at most the delay, {least_ms:g}ms"
            )
        if self.reorder and not least_ms:
            raise InputError("reorder lets packets skip the delay, so it needs a delay")
        if self.queue and not self.rate:
            raise InputError("queue needs a rate; without one, no packet waits")
        if any(self.burst) and steps:
            raise InputError(
                "burst needs a constant loss, so it cannot go with a timeline or trace"
            )
        if (burst := hop.burst_packets) and self.loss > 100 * burst / (burst + 1):
            raise InputError(f"bursts of {burst:g} packets cannot give a loss of {self.loss:g}%")
        return hop


class _PathValues(_HopValues):
    mtu: Annotated[int, BeforeValidator(partial(units.count, unit="bytes"))] = Field(
        default=MTU, ge=576, le=JUMBO_MTU
    )
    too_big: Literal["icmp", "black-hole"] = "icmp"
    ip_fragments: Literal["pass", "drop"] = "pass"


class _HopDocument(_HopValues):
    description: str = ""
    uplink: _HopValues = _HopValues()
    downlink: _HopValues = _HopValues()


class ProfileDocument(_PathValues):
    description: str = ""
    source: str = ""
    assumptions: str = ""
    nat: bool = False
    hops: list[_HopDocument] = Field(default_factory=list, max_length=MOST_HOPS)
    uplink: _PathValues = _PathValues()
    downlink: _PathValues = _PathValues()

    def _direction(self, direction: int, traces: _Traces) -> Direction:
        way = "uplink" if direction == UPLINK else "downlink"
        values = self.model_copy(update=getattr(self, way).given())
        if self.hops and (stray := values.model_fields_set & set(_HopValues.model_fields)):
            raise InputError(f"with hops, {min(stray)} belongs inside a hop")
        hops = [
            hop.model_copy(update=getattr(hop, way).given()).hop(direction, traces)
            for hop in self.hops
        ]
        in_order = hops if way == "uplink" else hops[::-1]
        path = Direction(tuple(in_order or [values.hop(direction, traces)]), values.mtu)
        black_hole = values.too_big == "black-hole" and values.mtu not in (MTU, JUMBO_MTU)
        return replace(path, black_hole=black_hole, drop_ip_fragments=values.ip_fragments == "drop")

    def resolve(self, name: str, source: str, folder: Path = Path()) -> Profile:
        traces = _Traces(folder)
        try:
            if self.model_fields_set <= {"description", "source", "assumptions"}:
                raise InputError("it describes no link; for a perfect one, write loss: 0%")
            uplink, downlink = self._direction(UPLINK, traces), self._direction(DOWNLINK, traces)
            periods = {h.timeline.period_s for h in uplink.hops + downlink.hops if h.timeline}
            if len(periods) > 1:
                raise InputError(
                    f"timelines and traces run on one clock, so they need one period or length, "
                    f"but they have {min(periods):g}s and {max(periods):g}s"
                )
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        assumptions = "; ".join(filter(None, [self.assumptions, *traces.assumptions]))
        return Profile(name, uplink, downlink, self.nat, self.description, self.source, assumptions)


def shipped_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "netem-profiles").glob("*.yaml"))}


def load_profile(name_or_path: str, relative_to: Path = Path()) -> Profile:
    """A shipped profile, a profile file, or a trace that holds for both directions."""
    shipped = shipped_profiles()
    path = shipped.get(name_or_path.strip().lower(), relative_to / name_or_path)
    suffix, source = path.suffix.lower(), f"profile {name_or_path}"
    is_yaml, is_table = suffix in (".yaml", ".yml"), suffix in (".csv", ".tsv", ".gz")
    looks_like_path = "/" in name_or_path or is_yaml or is_table
    if not looks_like_path and (len(name_or_path) > 255 or not path.is_file()):
        raise unknown("profile", name_or_path, shipped)
    if is_table or (not is_yaml and is_trace(path)):
        name = Path(path.stem).stem if suffix == ".gz" else path.stem
        return ProfileDocument(trace=path.name).resolve(name, source, path.parent)
    return yaml_files.load(ProfileDocument, path, source).resolve(path.stem, source, path.parent)
