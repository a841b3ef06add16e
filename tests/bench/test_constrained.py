"""--cpu-limit and --load."""

import os
import subprocess
import sys

from pqike.analysis.results.folder import Results
from tests.support import PQIKE, descendants, is_running, pqike, wait_until

CELL = ["bench", "--suite=x25519/ecdsa384", "--netem=delay 5ms", "--runtime=netns", "-n", "20"]
CELL += ["--no-report"]
SPIN = "timeout 120 sha256sum /dev/zero"


def test_a_limit_slows_one_end_in_proportion(tmp_path, prefix):
    assert pqike(*CELL, "--cpu-limit=responder=20%", "--out", tmp_path).returncode == 0
    (cell,) = Results(tmp_path).cells
    assert (cell["verdict"], cell["cpu_limit"], cell["constrained"]) == ("valid", 20, "responder")
    # Both ends do about the same work.
    assert 3 < cell["mean_responder_ms"] / cell["responder_cpu_ms"] < 8
    assert cell["mean_initiator_ms"] < cell["mean_responder_ms"] / 2


def test_a_load_is_valid_and_ends_with_the_run(tmp_path, prefix):
    with subprocess.Popen([*PQIKE, *CELL, "--load", SPIN, "--out", tmp_path]) as run:
        spinning = wait_until(
            lambda: [p for p, c in descendants(run.pid).items() if c.startswith("sha256")]
        )
    (cell,) = Results(tmp_path).cells
    assert (run.returncode, cell["verdict"]) == (0, "valid") and cell["load_cpu_share"] > 0.4
    wait_until(lambda: not any(map(is_running, spinning)), 5)
    assert "give the --load" in pqike("bench", "--resume", tmp_path).stderr


def test_other_work_on_the_loaded_core_is_a_fault(tmp_path, prefix):
    core = str(max(os.sched_getaffinity(0)))
    spin = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"
    with subprocess.Popen(["taskset", "-c", core, sys.executable, "-c", spin]) as hog:
        try:
            pqike(*CELL, "--load", SPIN, "--out", tmp_path)
        finally:
            hog.kill()
    assert "other work than the --load" in Results(tmp_path).cells[0]["verdict_detail"]


def test_a_load_that_ends_is_a_fault(tmp_path, prefix):
    done = pqike(*CELL, "--load=no-such-detector", "--out", tmp_path)
    assert done.returncode == 1 and "no-such-detector: not found" in done.stdout
