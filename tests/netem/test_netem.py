"""Real netem, under QEMU, against the forwarder. Emulation distorts CPU time only."""

import itertools
import json
import math
import shlex
import sys
from pathlib import Path

import pytest
from scipy import stats

from pqike.analysis.capture import read_capture
from pqike.analysis.results.folder import Results
from tests.link import profiles
from tests.netem.machine import run_under_netem_kernel
from tests.support import PQIKE, bench, fragment_counts, pqike, tshark

SUITE = "x25519+mlkem1024/mldsa65"
PROFILE = "uplink: {delay: 60ms, loss: 8%}\ndownlink: {delay: 30ms, jitter: 20ms, loss: 1%}"
SETTINGS = ["retransmit_timeout=1", "retransmit_base=1", "retransmit_tries=20"]
N = 150
SHARED_STATE = "delay: 10ms\nrate: 2Mbit\nloss: 2%\nburst: 2\ncorrupt: 1%\nduplicate: 2%"
# Without the reports, whose figures take minutes under emulation.
MEASURE = f"""
from pathlib import Path
from tests.support import bench
for name, profile, n in (("netem", "link.yaml", {N}), ("shared", "shared.yaml", 8)):
    bench(Path(name), {SUITE!r}, profiles=[profile], settings={SETTINGS}, n=n, link="netem")
jumbo = dict(profiles=["jumbo.yaml"], settings=["fragment_size=9000"], n=2, link="netem")
bench(Path("jumbo"), {SUITE!r}, **jumbo)
"""


def selection(folder):
    return [f"--profile={path.name}" for path in profiles.write(folder, profiles.FOR_NETEM_TOO)]


@pytest.fixture(scope="module")
def folder(prefix, tmp_path_factory):
    """With the results of one boot of the virtual machine."""
    folder = tmp_path_factory.mktemp("netem")
    (folder / "link.yaml").write_text(PROFILE)
    (folder / "shared.yaml").write_text(SHARED_STATE)
    (folder / "jumbo.yaml").write_text("delay: 5ms\nmtu: 9000")
    options = ["--runtime=netns", "--link=netem"]
    doctor = shlex.join([*PQIKE, "doctor", *selection(folder), *options, "--format=json"])
    commands = [
        ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable, "-c", MEASURE],
        ["sh", "-c", f"{doctor} >doctor.json"],
    ]
    console = run_under_netem_kernel(commands, folder)
    assert (folder / "shared/results" / "summary.csv").exists(), console
    assert (folder / "doctor.json").read_text(), console
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    forwarder = bench(folder, SUITE, profiles=[folder / "link.yaml"], settings=SETTINGS, n=N)
    return Results(folder / "netem/results"), forwarder


def test_the_fragment_counts_are_the_forwarders(runs):
    netem, forwarder = runs
    assert (netem.run["link"], forwarder.run["link"]) == ("netem", "userspace")
    assert netem.cells[0]["established"] == N
    assert fragment_counts(netem) == fragment_counts(forwarder)


@pytest.mark.parametrize("way", ["uplink", "downlink"])
def test_the_loss_is_the_profiles_and_the_forwarders(runs, way):
    counts = [(run.cells[0][f"{way}_lost"], run.cells[0][f"{way}_packets"]) for run in runs]
    for lost, packets in counts:
        assert (
            stats.binomtest(lost, packets, runs[0].cells[0][f"{way}_loss_pct"] / 100).pvalue > 1e-6
        )
    assert stats.fisher_exact([[lost, packets - lost] for lost, packets in counts]).pvalue > 1e-6


@pytest.mark.parametrize("way", ["uplink", "downlink"])
def test_the_delay_is_the_profiles_and_the_forwarders(runs, way):
    for (cell,) in (run.cells for run in runs):
        delay, jitter = cell[f"{way}_delay_ms"], cell[f"{way}_jitter_ms"]
        # Five standard errors of the median, and 3 ms for the emulated kernel's own time.
        tolerance = 5 * jitter / math.sqrt(cell[f"{way}_packets"]) + 3
        assert cell[f"{way}_delay_p50_ms"] == pytest.approx(delay, abs=tolerance)
        assert cell[f"{way}_delay_p99_ms"] >= delay + 0.9 * jitter


def test_they_agree_on_each_impairment_that_both_can_express(folder):
    options = ["--runtime=netns", "--link=userspace", "--format=json"]
    forwarder = json.loads(pqike("doctor", *selection(folder), *options, cwd=folder).stdout)
    netem = json.loads((folder / "doctor.json").read_text())
    assert {row["link"] for row in netem} == {"netem"}
    assert {row["quantity"].partition(",")[0] for row in netem} == {
        *("median delay", "jitter", "loss", "mean burst"),
        *("reordered", "duplicated", "corrupted", "rate"),
        *("9000 bytes pass", "IP fragments pass"),
    }
    ours = {(row["profile"], row["direction"], row["quantity"]): row for row in forwarder}
    for theirs in netem:
        row = ours[theirs["profile"], theirs["direction"], theirs["quantity"]]
        print(*list(row.values())[:6], theirs["measured"], sep="\t")
        assert row["ok"], row
        if row["tolerance"] is None:
            assert theirs["ok"], theirs
            continue
        # The emulated kernel needs a few milliseconds of its own.
        tolerance = math.hypot(row["tolerance"], theirs["tolerance"]) + 3 * row[
            "quantity"
        ].endswith("ms")
        assert theirs["measured"] == pytest.approx(row["measured"], abs=tolerance), theirs


def test_a_duplicate_makes_up_for_a_loss_as_the_profile_predicts(folder):
    rows = [
        row
        for row in json.loads((folder / "doctor.json").read_text())
        if row["profile"] in ("disorder", "echoes") and row["quantity"].startswith(("loss", "dupl"))
    ]
    assert [row["asked"] for row in rows[1:3]] == [12, pytest.approx(29.09)]
    assert [row for row in rows if not row["ok"]] == []


def test_jumbo_frames_cross_netem_whole(folder):
    results = Results(folder / "jumbo/results")
    (cell,) = results.cells
    assert cell["established"] == 2
    sizes = tshark(results.path / "captures" / f"{cell['cell_id']}.pcap", "ip.len", "ip.flags.mf")
    assert max(int(size) for size, _ in sizes) > 8900
    assert {more for _, more in sizes} <= {"0", "False"}


def test_with_a_rate_and_bursts_netem_runs_one_handshake_at_a_time(folder):
    results = Results(folder / "shared/results")
    (cell,) = results.cells
    assert (cell["established"], cell["verdict"] in ("valid", "scheduling-lag")) == (8, True)
    capture = read_capture([results.path / "captures" / f"{cell['cell_id']}.pcap"])
    for earlier, later in itertools.pairwise(capture.handshakes):
        assert later.started > earlier.started + earlier.wire_ms / 1000
