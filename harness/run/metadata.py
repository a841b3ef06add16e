"""The content of run.json: what is needed to judge a run and to repeat it."""

import platform
import re
import shlex
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pqike import __version__
from pqike.analysis.results.folder import FORMAT
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.experiment import Experiment
from pqike.harness.build.context import digest, recipe_files
from pqike.harness.build.sources import SOURCES
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.topology import SIDES


def describe_run(experiment: Experiment, seed: int, serial: bool) -> dict[str, Any]:
    cells = experiment.cells
    return {
        "format": FORMAT,
        "complete": False,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": shlex.join(["pqike", *sys.argv[1:]]),
        "wall_s": None,
        "runtime": None,
        "link": None,
        "seed": seed,
        "serial": serial,
        "experiment": {
            "description": experiment.description,
            "n": experiment.n,
            "require": [requirement.text for requirement in experiment.requirements],
            "certs": experiment.own_chain and str(experiment.own_chain),
            "suites": list(dict.fromkeys(cell.suite.name for cell in cells)),
            "profiles": [asdict(p) for p in dict.fromkeys(cell.profile for cell in cells)],
            "settings": [s.model_dump() for s in dict.fromkeys(cell.settings for cell in cells)],
        },
        "versions": {
            "pqike": __version__,
            "python": platform.python_version(),
            **{source.name: source.version for source in SOURCES.values()},
            "recipe": digest(recipe_files()),
        },
        "host": None,
        "repeats": [],
        "cells": {},
    }


def describe_host(node: dict[str, Any]) -> dict[str, object]:
    """Kernel and cores are those that the nodes see, which under Docker may be a VM's."""
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    return {key: node[key] for key in ("kernel", "machine", "cores")} | {"cpu": model and model[1]}


def describe_cell(observation: Observation, save_keys: bool) -> dict[str, object]:
    signature = observation.cell.suite.signature
    changed: dict[str, object] = {}
    for side in SIDES:
        changed |= PeerConfig(observation.cell, side, save_keys).changed_from_stock()
    return {
        "non_default_settings": changed,
        "providers": observation.providers
        | {signature.name: "oqs" if signature.liboqs else "openssl"},
        "receive_buffer_granted": observation.receive_buffer,
    }
