"""`pqike tune` at full size."""

import json

import pytest

from pqike.analysis.decision.tuning import TUNED
from tests.acceptance.test_bench import run
from tests.support import pqike, scenario

pytestmark = pytest.mark.acceptance

SMALL, LARGE = "x25519+mlkem1024/ed25519", "x25519+mlkem1024/mldsa87"
HUB = "delay: 30ms\njitter: 10ms\nloss: 1%\nrate: 4Mbit\nqueue: 500\n"


def measured_gain(out, suite, profile):
    cell = ["--suite", suite, "--profile", profile]
    before, after = run(out, "tune", *cell, "--seed", 1, "--runtime", "netns").cells
    gain, more = (
        before["p99_ms"] / after["p99_ms"],
        after["mean_ip_bytes"] / before["mean_ip_bytes"],
    )
    print(
        f"\n{profile}: p99 {before['p99_ms']:.0f} -> {after['p99_ms']:.0f} ms ({gain:.1f} times), "
        f"failed {before['failed']} -> {after['failed']}, bytes {more - 1:+.2%}; "
        + after["settings"]
    )
    assert more <= 1.1 and after["failed"] <= before["failed"]
    return gain


def check_storms(folder, *options):
    """The settings that `tune` left in the folder fail no more terminals than the defaults."""
    choice, failed = json.loads((folder / "tune" / "decision.json").read_text())["choice"], {}
    tuned = [f"--set={name}={choice['settings'][name]}" for name in TUNED]
    sizes = [option for option in tuned if "fragment_size" in option]
    for name, settings in (("default", sizes), ("tuned", tuned)):
        (cell,) = scenario(folder / name, "storm", "--suite", choice["suite"], *options, *settings)
        failed[name] = cell["terminals_failed"]
        print(
            f"\n{name}: {failed[name]:.0f} failed in {cell['n']} storms, half up after "
            f"{cell['half_up_ms']:.0f} ms, the last after {cell['last_up_ms']:.0f} ms; "
            f"{cell['failure_causes'] or ''}",
            end="",
        )
    assert failed["tuned"] <= failed["default"]


@pytest.mark.parametrize(
    ("profile", "least_gain"), [("leo-2pct", 2.3), ("geo-2pct", 1.5), ("narrowband", 0.99)]
)
def test_tuned_settings(tmp_path, prefix, profile, least_gain):
    assert measured_gain(tmp_path, LARGE, profile) >= least_gain


def test_timers_that_hold_in_a_storm_cut_the_p99_to_a_third(tmp_path, prefix):
    assert measured_gain(tmp_path, SMALL, "leo-2pct") >= 3


def test_they_hold_in_five_storms_of_500(tmp_path, prefix):
    cell = ["--suite", SMALL, "--profile=leo-2pct"]
    pqike("tune", *cell, "--predict-only", "--out", tmp_path / "tune", check=True)
    check_storms(tmp_path, "--profile=leo-shared", "--terminals=500", "-n", 5)


def test_they_hold_on_a_deep_queue(tmp_path, prefix):
    (hub := tmp_path / "hub.yaml").write_text(HUB)
    cell = ["--suite=ecp384+mlkem1024/rsa3072", "--profile", hub]
    pqike("tune", *cell, "--predict-only", "--out", tmp_path / "tune", check=True)
    check_storms(tmp_path, "--profile", hub, "--terminals=400", "-n", 1)


def test_they_hold_for_a_large_suite(tmp_path, prefix):
    cell = ["--suite", LARGE, "--profile=leo-2pct"]
    pqike("tune", *cell, "--predict-only", "--out", tmp_path / "tune", check=True)
    check_storms(tmp_path, "--profile=leo-shared", "--terminals=300", "-n", 1)
