"""Each fault is provoked for real, and must get its own verdict or cause."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pqike.analysis.link.definition import Direction
from pqike.analysis.report import answer, tables
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.topology import RESPONDER, SIDES
from pqike.harness.run.measurement import Measurement
from tests.support import SHORT_TIMERS, bench, descendants, outcomes, pqike


@pytest.fixture
def once_starting(monkeypatch):
    """Run an action on the lane when a cell's probes are done."""

    def install(action):
        start_paced = Measurement.start_paced

        async def act_and_start(self, *arguments, **options):
            await action(self.lane)
            await start_paced(self, *arguments, **options)

        monkeypatch.setattr(Measurement, "start_paced", act_and_start)

    return install


def charon_of(node):
    (pid,) = descendants(node.facts["pid"])
    return pid


@pytest.fixture
def starve():
    """Pin a daemon to a core that busy loops of a higher priority occupy."""
    core, hogs = {min(os.sched_getaffinity(0))}, []
    spin = "import time; end = time.time() + 120\nwhile time.time() < end: pass"

    def start(pid):
        while len(hogs) < 3:
            hogs.append(subprocess.Popen([sys.executable, "-c", spin]))
            os.sched_setaffinity(hogs[-1].pid, core)
        for thread in (int(path.name) for path in Path(f"/proc/{pid}/task").iterdir()):
            os.sched_setaffinity(thread, core)
            os.setpriority(os.PRIO_PROCESS, thread, 19)

    yield start
    for hog in hogs:
        hog.kill()
        hog.wait()


def test_a_starved_cpu(tmp_path, once_starting, starve):
    async def starve_responder(lane):
        starve(charon_of(lane.responder))

    once_starting(starve_responder)
    results = bench(tmp_path, "x25519/ecdsa384", n=20)
    (cell,) = results.cells
    assert (cell["verdict"], cell["attempts"]) == ("scheduling-lag", 3)
    assert [repeat["fault"] for repeat in results.run["repeats"]] == ["scheduling-lag"] * 2


def test_a_passing_fault_is_repeated_and_reported(tmp_path, once_starting):
    stalled = []

    async def stall_once(lane):
        if not stalled:
            pid = charon_of(lane.responder)
            os.kill(pid, signal.SIGSTOP)
            stalled.append(subprocess.Popen(["sh", "-c", f"sleep 1; kill -CONT {pid}"]))

    once_starting(stall_once)
    results = bench(tmp_path, "x25519/ed25519", n=50)
    stalled[0].wait()
    (cell,) = results.cells
    assert (cell["verdict"], cell["n"], sum(outcomes(results).values())) == ("valid", 50, 50)
    assert cell["attempts"] > 1
    assert cell["mean_ms"] < 100
    assert "attempts" in tables.remarks(results)[0]


def test_a_stall_that_hits_few_handshakes(tmp_path, once_starting):
    stalls = []

    async def stall_briefly(lane):
        pid = charon_of(lane.initiator)
        script = f"sleep 0.2; kill -STOP {pid}; sleep 0.5; kill -CONT {pid}"
        stalls.append(subprocess.Popen(["sh", "-c", script]))

    once_starting(stall_briefly)
    results = bench(tmp_path, "x25519/ed25519", "delay 10ms", n=200)
    for stall in stalls:
        stall.wait()
    assert results.run["repeats"][0]["fault"] == "scheduling-lag"


def test_a_tiny_socket_buffer(tmp_path):
    settings = ["receive_buffer=2048", "fragment_size=576", "retransmit_tries=2", *SHORT_TIMERS]
    (cell,) = bench(tmp_path, "x25519/mldsa87", "delay 5ms", settings, n=30).cells
    assert cell["verdict"] == "socket-drops"
    assert "receive buffer was 4,096 bytes" in cell["verdict_detail"]


def test_cookies_and_the_exit_status(tmp_path, prefix):
    selection = ["--suite", "x25519/ed25519", "--profile", "leo-0pct", "-n", 20]
    settings = ["--set", "dos_protection=yes,no", "--set", "retransmit_timeout=0.5"]
    done = pqike("bench", *selection, *settings, "--runtime", "netns", "--out", tmp_path)
    assert done.returncode == 1
    assert "dos_protection=yes is NOT VALID (cookies)" in done.stdout
    assert "1 of 2 cells are not valid" in (tmp_path / "report.html").read_text()


def test_a_killed_responder(tmp_path, once_starting):
    killers = []

    async def kill_soon(lane):
        script = f"sleep 0.5; kill -KILL {charon_of(lane.responder)}"
        killers.append(subprocess.Popen(["sh", "-c", script]))

    once_starting(kill_soon)
    results = bench(tmp_path, "x25519/ed25519", "delay 50ms", n=2000)
    killers[0].wait()
    (cell,) = results.cells
    assert cell["verdict"] == "daemon-died"
    assert "the responder ended" in cell["verdict_detail"]
    assert set(outcomes(results)) - {"established"} == {"daemon-died"}
    assert cell["n"] < 2000
    assert answer.by_profile(results) == {}


def test_a_link_that_drops_more_than_its_profile_says(tmp_path, once_starting):
    async def add_a_bottleneck(lane):
        queue = "qdisc replace dev responder root tbf rate 20mbit burst 1600 limit 9000"
        await lane.link.call("configure", tool="tc", commands=[queue])

    once_starting(add_a_bottleneck)
    settings = ["retransmit_tries=1", *SHORT_TIMERS]
    (cell,) = bench(tmp_path, "x25519/mldsa87", "loss 1%", settings, n=100).cells
    assert (cell["verdict"], cell["attempts"]) == ("link-loss", 1)
    assert "the uplink lost" in cell["verdict_detail"]
    assert cell["model_check"].startswith("differs")


def test_a_link_that_is_slower_than_its_profile_says(tmp_path, monkeypatch):
    impair = Lane.impair

    async def impair_more(self, profile, *rest, **options):
        slower = Direction.plain(profile.downlink.delay_ms * 1.5)
        await impair(self, replace(profile, downlink=slower), *rest, **options)

    monkeypatch.setattr(Lane, "impair", impair_more)
    (cell,) = bench(tmp_path, "x25519/ed25519", "delay 20ms", n=10).cells
    assert cell["verdict"] == "link-delay"
    assert "the downlink delayed packets by 30" in cell["verdict_detail"]


def test_max_packet_is_found_by_the_probe_and_the_run_goes_on(tmp_path):
    results = bench(
        tmp_path, ["x25519/mldsa87", "x25519/mldsa44"], settings=["max_packet=10000"], n=9
    )
    too_large, fitting = results.cells
    assert (too_large["verdict"], too_large["n"], too_large["model_check"]) == (
        "probe-failed",
        1,
        "agrees",
    )
    assert too_large["failure_causes"] == (
        "1 message-over-max-packet: IKE_AUTH is 12,289 bytes and max_packet is 10000; "
        "set charon.max_packet to 13000 or more"
    )
    assert (fitting["verdict"], fitting["established"]) == ("valid", 9)


def test_an_ike_sa_init_over_max_packet(tmp_path):
    results = bench(tmp_path, "frodo976aes/ed25519", settings=["max_packet=10000"], n=5)
    assert "1 message-over-max-packet: IKE_SA_INIT is" in results.cells[0]["failure_causes"]


def test_a_half_open_timeout_after_the_last_request_is_not_the_cause(tmp_path):
    settings = [
        "retransmit_timeout=0.2",
        "retransmit_base=6",
        "retransmit_tries=1",
        "half_open_timeout=1",
    ]
    results = bench(tmp_path, ["x25519/mldsa87", "x25519/ed25519"], "loss 15%", settings, n=100)
    assert outcomes(results)["retransmits-exhausted:IKE_AUTH"] > 0
    assert "half-open-timeout" not in outcomes(results)
    assert results.fragments[results.cells[0]["cell_id"]][1]["response_fragments"] == 9
    (entries,) = answer.by_profile(results).values()
    assert [entry.name for entry in answer.fastest(entries)] == ["x25519/ed25519"]


def test_dropped_ip_fragments(tmp_path):
    suites = ["mlkem1024/ed25519", "x25519+mlkem1024/ed25519"]
    results = bench(tmp_path, suites, profiles=["no-ip-fragments"], n=5)
    assert outcomes(results) == {"ip-fragments-dropped": 1, "established": 5}
    assert [cell["model_check"] for cell in results.cells] == ["agrees"] * 2


def test_a_dead_link_exhausts_the_retransmissions(tmp_path):
    results = bench(
        tmp_path, "x25519/ed25519", "loss 100%", ["retransmit_tries=1", *SHORT_TIMERS], n=5
    )
    assert outcomes(results) == {"retransmits-exhausted:IKE_SA_INIT": 5}
    assert (results.cells[0]["verdict"], results.cells[0]["mean_ms"]) == ("valid", None)
    assert "5 retransmits-exhausted:IKE_SA_INIT" in pqike("report", results.path).stdout


def edit_files(monkeypatch, old, new, sides):
    files = PeerConfig.files

    def edited(self, credentials):
        texts = files(self, credentials)
        names = ["strongswan.conf", "swanctl.conf"] if self.side in sides else []
        return texts | {name: texts[name].replace(old, new) for name in names}

    monkeypatch.setattr(PeerConfig, "files", edited)


def test_no_proposal_chosen(tmp_path, monkeypatch):
    edit_files(monkeypatch, "aes256-sha256", "aes128-sha256", [RESPONDER])
    assert outcomes(bench(tmp_path, "x25519/ed25519", n=5)) == {"no-proposal-chosen": 1}


@pytest.mark.parametrize(
    ("old", "new", "verdict", "detail"),
    [
        ("ke1_mlkem768", "ke1_mlkem512", "wrong-suite", "the transforms were"),
        ("load = oqs!", "load = ml oqs!", "wrong-suite", "mlkem768 came from the ml plugin"),
        ("reuse_ikesa = no", "reuse_ikesa = yes", "unaccounted", "10 starts planned, 1 made"),
    ],
)
def test_a_daemon_that_does_something_else(tmp_path, monkeypatch, old, new, verdict, detail):
    edit_files(monkeypatch, old, new, SIDES)
    (cell,) = bench(tmp_path, "x25519+mlkem768/ed25519", "delay 100ms", n=10).cells
    assert cell["verdict"] == verdict
    assert detail in cell["verdict_detail"]
