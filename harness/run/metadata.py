"""The content of run.json: what is needed to judge a run, to repeat it and to resume it."""

import platform
import re
import shlex
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from pqike import __version__
from pqike.analysis.results.folder import FORMAT, Results
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.experiment import Experiment
from pqike.analysis.spec.requirement import parse_requirement
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite
from pqike.errors import InputError
from pqike.harness.build.context import digest, recipe_files
from pqike.harness.build.sources import SOURCES
from pqike.harness.run.plan import Options, Plan


@cache
def versions() -> dict[str, str]:
    return {
        "pqike": __version__,
        "python": platform.python_version(),
        **{source.name: source.version for source in SOURCES.values()},
        "recipe": digest(recipe_files()),
    }


def describe_run(plan: Plan) -> dict[str, Any]:
    experiment, own = plan.experiment, plan.experiment.own_chain
    cells = experiment.cells
    return {
        "format": FORMAT,
        "complete": False,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": shlex.join(["pqike", *sys.argv[1:]]),
        "wall_s": None,
        "runtime": None,
        "link": None,
        "seed": plan.options.seed,
        "serial": plan.options.serial,
        "save_keys": plan.options.save_keys,
        "scenario": plan.scenario and plan.scenario.describe(),
        "experiment": {
            "description": experiment.description,
            "n": experiment.n,
            "precision": experiment.precision,
            "paired": experiment.paired,
            "require": [requirement.text for requirement in experiment.requirements],
            "certs": own and str(own),
            "suites": list(dict.fromkeys(cell.suite.name for cell in cells)),
            "profiles": [p.as_dict() for p in dict.fromkeys(cell.profile for cell in cells)],
            "settings": [s.model_dump() for s in dict.fromkeys(cell.settings for cell in cells)],
        },
        "versions": versions(),
        "host": None,
        "repeats": [],
        "cells": {},
    }


def recorded_plan(results: Results, certs: str | None, load: str | None) -> Plan:
    """A folder may come from anyone, so it names neither files to read nor commands to run."""
    run, recorded, own = results.run, results.run["experiment"], None
    cells = tuple(
        Cell(parse_suite(row["suite"]), results.profile_of(row), settings_of(row))
        for row in results.planned
        if not run.get("scenario")
    )
    if not cells:
        raise InputError(f"{results.path} is a scenario; repeat its command with --resume")
    if cells[0].settings.load != (load or ""):
        raise InputError(f"give the --load of {results.path} again: {cells[0].settings.load!r}")
    if shape := cells[0].settings.certs:
        from pqike.analysis.spec.own_chain import load_own_chain

        own = load_own_chain(Path(certs)) if certs else None
        if not own or own.shape().fingerprint != shape.fingerprint:
            raise InputError(f"give --certs with the certificates of {results.path}, {shape}")
    experiment = Experiment(
        cells,
        recorded["n"],
        run["seed"],
        recorded["description"],
        own,
        tuple(map(parse_requirement, recorded.get("require", []))),
        recorded.get("paired", False),
        recorded.get("precision"),
    )
    return Plan(experiment, recorded_options(results))


def recorded_options(results: Results) -> Options:
    run = results.run
    link = run["link"] if run["link"] in ("netem", "userspace") else "auto"
    return Options(run["seed"], link, run["serial"], run.get("save_keys", False))


def check_same_run(results: Results, plan: Plan) -> None:
    """Cells of two different runs in one folder would pass for one measurement."""
    old, new = results.run, describe_run(plan)
    pairs = {
        "cells": (
            {row["cell_id"] for row in results.planned},
            {c.id for c in plan.experiment.cells},
        ),
        "build": (old["versions"]["recipe"], new["versions"]["recipe"]),
        **{name: (old.get(name), new[name]) for name in ("seed", "serial")},
        **{
            name: (old["experiment"].get(name), new["experiment"][name])
            for name in ("n", "precision")
        },
    }
    for name, (before, now) in pairs.items():
        if before != now:
            values = "" if name == "cells" else f" ({before}, not {now})"
            raise InputError(f"cannot resume {results.path}: it differs in its {name}{values}")


def describe_host(node: dict[str, Any]) -> dict[str, object]:
    """Kernel and cores are those that the nodes see, which under Docker may be a VM's."""
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return {key: node[key] for key in ("kernel", "machine", "cores")} | {"cpu": model and model[1]}


def describe_repeat(cell_id: str, attempt: int, fault: str, detail: str) -> dict[str, Any]:
    return {"cell_id": cell_id, "attempt": attempt, "fault": fault, "detail": detail}


def describe_cell(observation: Observation) -> dict[str, Any]:
    return {
        "non_default_settings": observation.changed_from_stock,
        "providers": observation.providers,
        "openssl": observation.openssl or None,
        "receive_buffer_granted": observation.receive_buffer,
    }
