"""What holds for every cell of a run, wherever it is measured; and what a cell leaves."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqike.analysis.results.evaluate import CellResult
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.experiment import Experiment

if TYPE_CHECKING:
    from pqike.harness.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Options:
    seed: int
    link: str = "auto"
    serial: bool = False
    save_keys: bool = False


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    options: Options
    scenario: "Scenario | None" = None

    def seed_of(self, cell: Cell) -> str:
        return f"{self.options.seed} {'' if self.experiment.paired else cell.id}"


@dataclass
class Finished:
    cell: Cell
    result: CellResult
    capture: Path | None = None
    session_keys: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """The cell's entry in run.json."""
    repeats: list[dict[str, Any]] = field(default_factory=list)
