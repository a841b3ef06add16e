"""What the commands do without a daemon."""

import csv
import json
import os
import re
import subprocess
import sys

import pytest

from pqike import DATA
from tests.support import pqike


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite", "x25519/mldsa88"], "signature 'mldsa88'.*'mldsa87'"),
        (["--profile", "leo-2pc"], "profile 'leo-2pc'.*'leo-2pct'"),
        (["--profile", "bad.yaml"], "loss is 120%, but it must be between 0% and 100%"),
        (["--profile", "absent.yaml"], "absent.yaml: No such file"),
        (["--netem", "delay 50"], "delay is 50, but it needs a unit, such as 50ms"),
        (["--set", "fragmentsize=1280"], "'fragmentsize'.*'fragment_size'"),
        (["-n", "0"], "n is 0, but it must be greater than or equal to 1"),
        (["-n", "10000000"], "n is 10000000, but it must be less than"),
        (["--out", "earlier"], "--out earlier is not an empty folder.*earlier-2"),
        (["--out", "bad.yaml/results"], "not a folder"),
        (["--profile", "box.yaml", "--link", "netem"], "netem cannot drop IP fragments"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(tmp_path, arguments, message):
    (tmp_path / "bad.yaml").write_text("loss: 120%")
    (tmp_path / "box.yaml").write_text("ip_fragments: drop")
    (tmp_path / "earlier").mkdir()
    (tmp_path / "earlier" / "summary.csv").write_text("kept")
    before = set(tmp_path.rglob("*"))
    env = {**os.environ, "PQIKE_CACHE": str(tmp_path / "cache")}
    done = pqike("bench", *arguments, cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f"pqike: .*{message}.*\n", done.stderr)
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / "earlier" / "summary.csv").read_text() == "kept"


def test_predict_needs_no_other_program():
    done = pqike("predict", "--profile", "leo-2pct", "--format", "json", env={"PATH": ""})
    by_suite = {row["suite"]: row for row in json.loads(done.stdout)}
    assert len(by_suite) == 15
    row = by_suite["x25519+mlkem1024/mldsa87"]
    assert row["retransmit_probability"] == pytest.approx(1 - 0.98**24)
    assert (row["p50_ms"], row["p99_ms"]) == (300, 11500)
    assert [step["request_fragments"] for step in row["exchanges"]] == [1, 2, 9]
    assert "set charon.max_packet to 13000" in row["gateway_needs"][0]


def test_predict_says_what_cannot_work():
    selection = ["--suite", "x25519/mldsa87", "--set", "max_packet=10000"]
    (row,) = json.loads(pqike("predict", *selection, "--format", "json").stdout)
    assert (row["failure_probability"], row["mean_ms"], row["p50_ms"]) == (1, None, None)
    assert "max_packet is 10000" in pqike("predict", *selection).stdout


@pytest.mark.parametrize(
    ("command", "word"), [("list", "mlkem768"), ("predict", "falcon512"), ("doctor", "namespaces")]
)
def test_every_format_holds_the_data(command, word):
    table, as_json, as_csv = (
        pqike(command, "--format", f).stdout for f in ("table", "json", "csv")
    )
    assert word in table
    assert word in json.dumps(json.loads(as_json))
    rows = list(csv.reader(as_csv.splitlines()))
    assert len({len(row) for row in rows}) == 1
    assert any(word in value for row in rows for value in row)


def test_report_refuses_other_folders(tmp_path):
    assert "is no results folder" in pqike("report", tmp_path).stderr
    (tmp_path / "run.json").write_text('{"format": 99}')
    done = pqike("report", tmp_path)
    assert done.returncode == 2
    assert "has format 99" in done.stderr


def test_analysis_never_imports_the_harness():
    modules = list((DATA.parent / "analysis").rglob("*.py"))
    assert modules
    assert [path for path in modules if "pqike.harness" in path.read_text()] == []


def test_help_loads_no_heavy_library():
    script = "import sys, pqike.harness.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "pandas", "pydantic", "scipy"} & set(loaded)
