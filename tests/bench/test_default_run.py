"""`pqike bench` as a user runs it, under both runtimes."""

import csv
import json
import shutil
import subprocess

import pytest

from pqike.analysis.results.folder import Results
from pqike.harness.build.image import image_tag
from tests.bench.checks import DEFAULT_COUNTS, check_against_tshark
from tests.support import fragment_counts, handshakes, pqike, tshark

N = 20


@pytest.fixture(scope="module")
def run(runtime, tmp_path_factory):
    out = tmp_path_factory.mktemp(runtime) / "results"
    done = pqike("bench", "--profile", "leo-0pct", "-n", N, "--runtime", runtime, "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    return done, Results(out)


def test_fragment_counts(run):
    assert fragment_counts(run[1]) == DEFAULT_COUNTS


def test_tshark_reads_the_same_counts(run):
    check_against_tshark(run[1])


def test_captured_checksums_are_finished(run):
    capture = next((run[1].path / "captures").iterdir())
    statuses = tshark(capture, "udp.checksum.status", options=["-oudp.check_checksum:TRUE"])
    assert {status for (status,) in statuses} == {"1"}


def test_without_loss_nothing_retransmits(run):
    rows = handshakes(run[1])
    assert len({row["spi"] for row in rows}) == len(rows) == 15 * N
    assert {(row["outcome"], row["retransmits"]) for row in rows} == {("established", 0)}
    assert {(c["verdict"], c["model_check"]) for c in run[1].cells} == {("valid", "agrees")}


def test_times_are_consistent(run):
    for row in handshakes(run[1]):
        assert 100 * (2 + row["suite"].count("+")) < row["wire_ms"] < row["setup_ms"]
        parts = [row[f"{part}_ms"] for part in ("network", "waiting", "initiator", "responder")]
        assert min(parts) >= 0
        assert sum(parts) == pytest.approx(row["setup_ms"], abs=0.01)


def test_the_output_has_the_table_the_link_and_the_advice(run):
    done, results = run
    assert all(suite in done.stdout for suite in DEFAULT_COUNTS)
    assert "uplink 50 ms delay, 0% loss; downlink 50 ms delay, 0% loss" in done.stdout
    assert "x25519/mldsa87, on a real gateway: IKE_AUTH is 12,289 bytes" in done.stdout
    assert str(results.path / "report.html") in done.stderr


def openssl_of(runtime):
    inside = ["docker", "run", "--rm", "--network=none", image_tag()] if runtime == "docker" else []
    said = subprocess.check_output([*inside, "/usr/bin/openssl", "version"], text=True)
    return said.partition(" (")[0].strip()


def test_the_folder_has_the_documented_form(run, runtime):
    results = run[1]
    assert {path.name for path in results.path.iterdir()} == {
        *("run.json", "cells.csv", "handshakes.csv", "fragments.csv", "summary.csv"),
        *("captures", "figures", "report.html", "summary.md"),
    }
    for table in results.path.glob("*.csv"):
        assert next(csv.reader(table.read_text().splitlines()))[:3] == [
            "cell_id",
            "suite",
            "profile",
        ]
    assert (results.run["format"], results.run["runtime"]) == (1, runtime)
    assert results.run["wall_s"] > 0
    (cell,) = (cell for cell in results.cells if cell["suite"] == "x25519+mlkem1024/mldsa87")
    details = results.run["cells"][cell["cell_id"]]
    assert details["providers"] == {"x25519": "openssl", "mlkem1024": "oqs", "mldsa87": "oqs"}
    assert details["openssl"] == results.run["versions"]["openssl"] == openssl_of(runtime)
    assert details["non_default_settings"]["charon.max_packet"] == 13000
    files = (path for path in results.path.rglob("*") if path.is_file())
    assert not [path for path in files if b"PRIVATE KEY" in path.read_bytes()]


def test_a_cell_cut_short_by_a_crash_is_left_out(run, tmp_path):
    copy = shutil.copytree(run[1].path, tmp_path / "copy")
    (copy / "summary.csv").write_bytes((copy / "summary.csv").read_bytes()[:-20])
    assert "does not fit the header" in pqike("report", copy).stderr
    (copy / "run.json").write_text(json.dumps(run[1].run | {"complete": False}))
    assert len(Results(copy).cells) == 14
    assert len(handshakes(Results(copy))) == 14 * N
