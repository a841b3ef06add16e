"""`recommend`, `tune`, `bench --require` and `compare` on real daemons."""

import json
import re

import pytest

from pqike.analysis.results.folder import Results
from pqike.harness.build.host import host_build
from pqike.harness.lane.topology import RESPONDER
from tests.daemons import connect
from tests.support import pqike

HERE = ["--runtime=netns", "--link=userspace", "--seed=1"]
DEPLOYED = ["--with-keys", "--gateway", RESPONDER.address(ipv6=False)]
TEST_ONLY = "dos_protection|reuse_ikesa|unique|ikesa_table|sa-trace|receive_buffer|install_|filelog"


def check_configurations(folder, build):
    for file in folder.glob("*/s*.conf"):
        assert not re.search(TEST_ONLY, file.read_text())
    assert {p.stat().st_mode & 0o777 for p in folder.glob("*/private/*")} <= {0o600}
    listing, _ = connect(host_build(build), folder)
    assert "ESTABLISHED" in listing
    return listing


def test_a_stock_recommendation_is_confirmed_and_runs_on_unpatched_strongswan(tmp_path, prefix):
    wanted = ["--policy=stock", "--kem=x25519+mlkem768", "--require=p95<2s", "--require=failure<2%"]
    done = pqike("recommend", *wanted, *HERE, *DEPLOYED, "--out", tmp_path, "--format=json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["stock"]) == (0, True)
    assert "in 500 measured handshakes" in found["reasons"][1]
    assert found["headline"] in (tmp_path / "report.html").read_text()
    assert "ML_KEM_768" in check_configurations(tmp_path / "config", "stock")


def test_too_small_a_sample_confirms_nothing(tmp_path, prefix):
    wanted = ["--suite=mlkem768/ed25519", "--require=failure<0.1%", "-n", 20]
    done = pqike("recommend", *wanted, *HERE, "--out", tmp_path)
    assert done.returncode == 1 and "it needs about -n 2995" in done.stdout
    assert not (tmp_path / "config").exists()


def test_tune_measures_both_under_the_same_losses(tmp_path, prefix):
    link = ["--suite=x25519+mlkem768/falcon512", "--netem=delay 5ms loss 1%", "-n", 60]
    done = pqike("tune", *link, *HERE, *DEPLOYED, "--out", tmp_path)
    assert done.returncode == 0 and "cannot run this: it lacks falcon512" in done.stdout
    before, after = Results(tmp_path).cells
    assert before["retransmitted"] == after["retransmitted"] > 0
    assert before["p99_ms"] > 2 * after["p99_ms"]
    check_configurations(tmp_path / "config", "release")


@pytest.mark.parametrize(
    ("suite", "settings", "build"),
    [
        ("x25519+mlkem768/psk", ["ppk=yes"], "stock"),
        ("x25519+mlkem768/rsa2048pss", ["chain=same+same", "virtual_ip=yes"], "stock"),
        ("x25519+frodo640aes/mldsa87", ["credentials=raw-key", "cipher=ascon128a"], "release"),
    ],
)
def test_other_configurations_connect_too(tmp_path, prefix, suite, settings, build):
    options = ["--suite", suite, *(f"--set={setting}" for setting in settings), "--predict-only"]
    done = pqike("tune", *options, *HERE, *DEPLOYED, "--out", tmp_path, "--format=json")
    assert json.loads(done.stdout)["stock"] == (build == "stock")
    check_configurations(tmp_path / "config", build)


def test_bench_as_a_gate_and_compare(tmp_path, prefix):
    def bench(name, netem, *more):
        cell = ["--suite=x25519/ed25519", "--netem", netem, "-n", 70, "--no-report"]
        return pqike("bench", *cell, *HERE, *more, "--out", tmp_path / name)

    assert bench("a", "delay 5ms", "--require=p95<1s").returncode == 0
    unsure = bench("b", "delay 20ms", "--require=failure<0.1%")
    assert unsure.returncode == 1 and "it needs about -n 2995" in unsure.stdout
    missed = pqike("report", tmp_path / "b", "--require=p50<50ms")
    assert missed.returncode == 1 and "NOT MET" in missed.stdout

    rows = json.loads(pqike("compare", tmp_path / "a", tmp_path / "b", "--format=json").stdout)
    changed = {row["figure"]: row["change"] for row in rows}
    assert (changed["p50 ms"], changed["failed"], changed["fragments"]) == ("worse", "", "")
    assert "Nothing changed" in pqike("compare", tmp_path / "a", tmp_path / "a").stdout
