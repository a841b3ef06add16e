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
from pqike.analysis.results.folder import FORMAT
from pqike.analysis.results.observation import Observation
from pqike.harness.build.context import digest, recipe_files
from pqike.harness.build.sources import SOURCES
from pqike.harness.run.plan import Plan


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
        "versions": versions() | {"openssl": None},
        "host": None,
        "repeats": [],
        "cells": {},
    }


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
