"""Results folders that a released pqike wrote must open whole.

format-1/ comes from commit a188f0b, less the figures and pages that `report` makes again.
"""

import csv
import html
import json
import shutil
from pathlib import Path

import pytest

from pqike.analysis.results.folder import Results
from tests.support import pqike

FOLDERS = sorted(Path(__file__).parent.glob("format-*/*"))


@pytest.fixture(params=FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


def rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_report_has_every_cell_with_its_recorded_figures(folder):
    done = pqike("report", folder, "--format=json")
    assert done.returncode == 0, done.stderr
    figures = ("n", "mean_ms", "p50_ms")
    assert {c["cell_id"]: [c[name] for name in figures] for c in json.loads(done.stdout)} == {
        row["cell_id"]: [float(row[name]) for name in figures]
        for row in rows(folder / "summary.csv")
    }
    page = html.unescape((folder / "report.html").read_text())
    assert all(row["suite"] in page for row in rows(folder / "cells.csv"))
    if (decision := folder / "decision.json").exists():
        assert json.loads(decision.read_text())["headline"] in page


def test_every_sample_and_capture_is_read(folder):
    results = Results(folder)
    trials = rows(folder / ("trials.csv" if results.scenario else "handshakes.csv"))
    assert sum(len(sample.times_ms) for sample in results.samples.values()) == len(trials)
    assert all(results.capture_of(cell).exists() for cell in results.cells)
    assert all(results.fragments.values())


def test_it_compares_equal_to_itself(folder):
    done = pqike("compare", folder, folder)
    assert (done.returncode, "Nothing changed" in done.stdout) == (0, True), done.stderr
