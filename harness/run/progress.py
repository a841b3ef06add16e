"""The progress bar, on stderr. Without a terminal, only a line for each finished cell."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Self

from rich import progress
from rich.console import Console

from pqike.analysis.model.prediction import cpu_ms
from pqike.analysis.report.text import escaped
from pqike.analysis.spec.cell import Cell
from pqike.harness.run.plan import Plan

_WALL_S_FOR_A_CPU_MS = 0.0015


class Listener:
    """Hears how a station's cells are getting on."""

    def say(self, text: str) -> None:
        pass

    def cell_starting(self, cell: Cell) -> None:
        pass

    def cell_started(self, cell: Cell) -> None:
        """It has made its starts, and now only waits."""

    def finished(self, cell: Cell, count: int) -> None:
        """So many of its handshakes or trials have ended."""


class Progress(Listener):
    def __init__(self, cells: Sequence[Cell], plan: Plan) -> None:
        self.when_all_started: Callable[[], object] = lambda: None
        self._cells, self._n = len(cells), plan.experiment.n
        self._open_ended = bool(plan.experiment.precision or plan.scenario)
        self._cells_done = 0
        self._unstarted = {cell.id: cpu_ms(cell.suite) for cell in cells}
        self._started_weight, self._first_start = 0.0, 0.0
        self._finished: dict[str, int] = {}
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("trials" if plan.scenario else "handshakes"),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            disable=not self._console.is_terminal,
            refresh_per_second=2,
            transient=True,
        )
        total = None if plan.experiment.precision else len(cells) * self._n
        self._task = self._bar.add_task("starting the lanes", total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(escaped(text))

    def status(self, text: str) -> None:
        self._bar.update(self._task, description=escaped(text))

    def cell_starting(self, cell: Cell) -> None:
        """Estimate from the cells' CPU costs, since a SPHINCS+ cell takes as long as 100 others."""
        now, left = time.monotonic(), sum(self._unstarted.values())
        if self._started_weight:
            seconds_each = (now - self._first_start) / self._started_weight
        else:
            self._first_start, seconds_each = now, self._n * _WALL_S_FOR_A_CPU_MS
        self._started_weight += self._unstarted.pop(cell.id, cpu_ms(cell.suite))
        estimate = timedelta(seconds=round(left * seconds_each))
        left_text = f"about {estimate} of starts left, then the stragglers; "
        self.status(f"{left_text * (not self._open_ended)}{cell}")

    def cell_started(self, cell: Cell) -> None:
        if not self._unstarted:
            self.status("waiting for the last retransmissions")
            self.when_all_started()

    @property
    def only_stragglers_left(self) -> bool:
        return not (self._unstarted or self._open_ended) and self._cells_done < self._cells

    def finished(self, cell: Cell, count: int) -> None:
        self._bar.advance(self._task, count - self._finished.get(cell.id, 0))
        self._finished[cell.id] = count

    def cell_finished(self, cell: Cell, verdict: object) -> None:
        self._cells_done += 1
        self._unstarted.pop(cell.id, None)
        self.finished(cell, self._finished.get(cell.id, 0) if self._open_ended else self._n)
        self.say(f"[{self._cells_done}/{self._cells}] {cell}: {verdict}")
