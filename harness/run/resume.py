"""Takes up an earlier run. Its folder may come from anyone, so it is only data."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqike.analysis.results.folder import Results, Row
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.experiment import MAX_HANDSHAKES, Experiment, limit_cells, limit_total
from pqike.analysis.spec.requirement import parse_requirement
from pqike.analysis.spec.settings import Settings, settings_of
from pqike.analysis.spec.suite import parse_suite
from pqike.errors import InputError
from pqike.harness.run.metadata import versions
from pqike.harness.run.plan import Options, Plan

if TYPE_CHECKING:
    from pqike.analysis.spec.chain import ChainShape
    from pqike.analysis.spec.own_chain import OwnChain


def _refusal(results: Results, reason: str) -> InputError:
    return InputError(f"cannot resume {results.path}: {reason}")


def _check_same_build(results: Results) -> None:
    before, now = results.run["versions"]["recipe"], versions()["recipe"]
    if before != now:
        raise _refusal(
            results,
            f"it differs in its build ({before}, not {now}), and one run does not mix two "
            "daemons; finish it with the pqike that began it, or start a new run. "
            "`pqike report` still opens it",
        )


def _own_chain(certs: str | None) -> "OwnChain | None":
    if not certs:
        return None
    from pqike.analysis.spec.own_chain import load_own_chain

    return load_own_chain(Path(certs))


def _settings(results: Results, row: Row, shape: "ChainShape | None", load: str) -> Settings:
    """The command and the certificates are the command line's, and must be those of the row."""
    recorded = settings_of(row)
    # In a CSV file, a command that looks like a formula has an apostrophe before it.
    if recorded.load not in (load, f"'{load}"):
        had = f"the command {recorded.load!r}" if recorded.load else "no command"
        raise _refusal(
            results,
            f"the cell {row['cell_id']} has {had}, and none is taken from a folder; "
            "give the --load of the first run, if you trust it",
        )
    if shape and recorded.certs:
        # The label is only the name of the certificates' folder, which may have moved.
        shape = shape.model_copy(update={"label": recorded.certs.label})
    if shape != recorded.certs:
        had = f"the certificates {recorded.certs.label!r}" if recorded.certs else "no --certs"
        raise _refusal(
            results, f"the cell {row['cell_id']} has {had}; give --certs as in the first run"
        )
    return recorded.model_copy(update={"load": load, "certs": shape})


def recorded_plan(results: Results, certs: str | None, load: str | None) -> Plan:
    run, recorded = results.run, results.run["experiment"]
    if results.scenario:
        raise InputError(f"{results.path} is a scenario; repeat its command with --resume")
    _check_same_build(results)
    if not results.planned:
        raise _refusal(results, "cells.csv holds no cell")
    if recorded["n"] > MAX_HANDSHAKES:
        raise _refusal(results, f"n is {recorded['n']:,}, but the limit is {MAX_HANDSHAKES:,}")
    limit_cells(len(results.planned))
    limit_total(recorded["n"] * len(results.planned))
    own = _own_chain(certs)
    shape = own.shape() if own else None
    cells = tuple(
        Cell(
            parse_suite(row["suite"]),
            results.profile_of(row),
            _settings(results, row, shape, load or ""),
        )
        for row in results.planned
    )
    experiment = Experiment(
        cells,
        recorded["n"],
        run["seed"],
        recorded["description"],
        own,
        tuple(map(parse_requirement, recorded["require"])),
        recorded["paired"],
        recorded["precision"],
    )
    return Plan(experiment, recorded_options(results))


def recorded_options(results: Results) -> Options:
    run = results.run
    link = run["link"] if run["link"] in ("netem", "userspace") else "auto"
    return Options(run["seed"], link, run["serial"], run["save_keys"])


def check_same_run(results: Results, plan: Plan, new: Mapping[str, Any]) -> None:
    """Cells of two different runs in one folder would pass for one measurement."""
    _check_same_build(results)
    if {row["cell_id"] for row in results.planned} != {c.id for c in plan.experiment.cells}:
        raise _refusal(results, "it differs in its cells")
    old = results.run
    pairs = {name: (old[name], new[name]) for name in ("seed", "serial")} | {
        name: (old["experiment"][name], new["experiment"][name])
        for name in ("n", "precision", "paired")
    }
    for name, (before, now) in pairs.items():
        if before != now:
            raise _refusal(results, f"it differs in its {name} ({before}, not {now})")
