"""What a scenario is, and how one attempt at one of its cells becomes rows."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pqike.analysis.link.definition import Profile
from pqike.analysis.results.evaluate import CellResult
from pqike.analysis.results.observation import Observation
from pqike.analysis.results.trials import Outcome, evaluate_trials
from pqike.analysis.spec.cell import Case, Cell
from pqike.analysis.spec.profile import MOST_HOPS
from pqike.errors import InputError
from pqike.harness.scenarios.stage import NoTunnel, Stage

if TYPE_CHECKING:
    from pqike.harness.run.station import Station

USUAL_SUITES = ("x25519/ed25519", "x25519+mlkem1024/mldsa87")


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    measure: str
    """What a trial's time is."""
    reading: str
    """How to read the results."""
    cells: Callable[..., Iterable[Cell]]
    """From one cell of the selection, and the scenario's options, to its cases."""
    run: Callable[[Stage], Awaitable[Outcome]]
    columns: Mapping[str, str]
    """The scenario's own columns of summary.csv, with their headings."""
    panels: Sequence[str]
    """The columns to draw."""
    against: str = ""
    """The column that they are drawn against, if there is one."""
    trial_columns: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    n: int = 10
    suites: Sequence[str] = USUAL_SUITES
    profile: str = "leo-0pct"
    settings: Mapping[str, str] = field(default_factory=dict)
    at_once: int = 4
    gateways: int = 1
    programs: Sequence[str] = ()
    """The Debian packages of what it runs on the nodes, beyond what the bench does."""
    needs_mavlink: bool = False

    def describe(self) -> dict[str, object]:
        """All that the report needs, for run.json."""
        names = ("name", "title", "measure", "reading", "columns", "panels", "against")
        return {name: getattr(self, name) for name in names}

    async def attempt(
        self, station: "Station", cell: Cell, attempt: int
    ) -> tuple[Observation, CellResult]:
        stage, outcome = Stage(station, cell, attempt), None
        try:
            outcome = await self.run(stage)
        except NoTunnel:
            outcome = Outcome([])
        finally:
            await stage.leave(orderly=outcome is not None)
        if outcome.evaluated:
            stage.seen = outcome.evaluated
        arguments = stage.seen, outcome, list(self.columns), self.trial_columns, attempt
        return stage.seen, await station.in_background(evaluate_trials, *arguments)


def load_scenario(name: str) -> Scenario:
    module = "yardsticks.scenario" if name == "yardsticks" else f"scenarios.{name}"
    scenario: Scenario = import_module(f"pqike.harness.{module}").SCENARIO
    return scenario


def as_case(cell: Cell, name: str, algorithms: str = "", **values: float | str) -> Cell:
    return replace(cell, case=Case(name, tuple(values.items()), algorithms))


def with_defaults(cell: Cell, **values: object) -> Cell:
    """For the settings that the user has not given."""
    unset = {k: v for k, v in values.items() if k not in cell.settings.model_fields_set}
    return replace(cell, settings=cell.settings.model_copy(update=unset))


def in_series(cell: Cell, times: int) -> Cell:
    """The cell on so many copies of its link, one after the other."""
    link: Profile = cell.profile
    if times * len(link.uplink.hops) > MOST_HOPS:
        raise InputError(f"{times} times {link.name} has more than {MOST_HOPS} hops")
    up, down = (replace(path, hops=path.hops * times) for path in link.directions)
    name = link.name if times == 1 else f"{link.name} x{times}"
    return replace(cell, profile=replace(link, name=name, uplink=up, downlink=down))


def round_trip_ms(cell: Cell) -> float:
    return sum(path.delay_ms for path in cell.profile.directions)
