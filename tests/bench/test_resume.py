"""However a run breaks off, --resume finishes it, with each cell once."""

import collections
import contextlib
import csv
import os
import signal
import subprocess

import pytest

from pqike.analysis.results.folder import Results
from pqike.harness.lane import netns
from tests.bench.test_isolation import containers
from tests.support import PQIKE, descendants, is_running, pqike, wait_until

N = 150
CELLS = ["--kem=x25519", "--kem=x25519+mlkem768", "--sig=ed25519", "--sig=falcon512"]
LINK = ["--netem=delay 5ms loss 1%", "--set=retransmit_timeout=0.1"]
RUN = ["bench", "--no-report", *CELLS, *LINK, "-n", str(N)]


def check_whole(out, cells=4, n=N):
    results = Results(out)
    assert results.run["complete"] and {c["verdict"] for c in results.cells} == {"valid"}
    ids = {cell["cell_id"] for cell in results.cells}
    for table, each in (("summary.csv", 1), ("handshakes.csv", n)):
        rows = csv.DictReader((out / table).read_text().splitlines())
        assert collections.Counter(row["cell_id"] for row in rows) == dict.fromkeys(ids, each)
    assert len(ids) == cells and set(results.run["cells"]) == ids
    assert {path.stem for path in (out / "captures").iterdir()} == ids
    assert not list(out.glob(".*"))
    return results


@contextlib.contextmanager
def under_way(out, runtime="netns"):
    with subprocess.Popen(
        [*PQIKE, *RUN, "--runtime", runtime, "--out", out],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: (out / "run.json").exists() and Results(out).cells)
        yield run


ENDINGS = {
    "ctrl-c": lambda run: run.send_signal(signal.SIGINT),
    "kill": lambda run: run.kill(),
    "node": lambda run: [
        os.kill(p, 9) for p, line in descendants(run.pid).items() if "\0link\0" in line
    ],
    "daemon": lambda run: wait_until(
        lambda: [os.kill(p, 9) for p, line in descendants(run.pid).items() if "charon" in line]
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_after(tmp_path, prefix, ending):
    with under_way(tmp_path) as run:
        ENDINGS[ending](run)
    assert run.returncode
    kept = {c["cell_id"]: c for c in Results(tmp_path).cells if c["verdict"] == "valid"}
    assert 0 < len(kept) < 4 and set(kept) <= set(Results(tmp_path).run["cells"])
    if ending == "kill":
        with (tmp_path / "handshakes.csv").open("a") as table:
            table.write("half-a-cell,x,y\nand half a li")
    done = pqike("bench", "--resume", tmp_path, *["--no-report"] * (ending != "kill"))
    assert done.returncode == 0, done.stderr
    results = check_whole(tmp_path)
    assert all(results.cell(cell_id) == cell for cell_id, cell in kept.items())
    assert len(results.run["resumed"]) == 1
    assert (tmp_path / "report.html").exists() == (ending == "kill")


def test_new_requirements_hold_and_a_killed_report_leaves_no_process(tmp_path, prefix):
    run = ["scenario", "yardsticks", "--case=ntor", "--netem=delay 2ms", "-n", 10]
    run += ["--runtime=netns", "--resume", "--out", tmp_path]
    assert pqike(*run, "--require=median<1s").returncode == 0
    done = pqike(*run, "--require=median<1ms")
    assert done.returncode == 1 and "NOT MET" in done.stdout

    command = [*PQIKE, "report", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as report:
        painters = wait_until(lambda: descendants(report.pid))
        report.kill()
    wait_until(lambda: not any(map(is_running, painters)))


def test_after_a_dead_container_while_another_run_goes_on(tmp_path, image):
    before = containers()
    with under_way(tmp_path / "a", "docker") as first:
        victims = containers("--filter=label=com.docker.compose.service=responder") - before
        with subprocess.Popen(
            [*PQIKE, *RUN[:3], "--profile=leo-0pct", "-n", "400", "--out", tmp_path / "b"]
        ) as second:
            # The run removes the other victims as soon as one has died.
            subprocess.run(["docker", "kill", *victims], check=False)
    assert (first.returncode, second.returncode) == (1, 0)
    assert containers() <= before
    assert pqike(*RUN, "--resume", "--out", tmp_path / "a").returncode == 0
    assert check_whole(tmp_path / "a").run["runtime"] == "docker"


def test_after_a_full_disk(tmp_path, prefix):
    """In a mount namespace of its own, where the disk can be small and then grow."""
    (disk := tmp_path / "disk").mkdir()
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=4k small "$disk"
        "$@" --out "$disk/out"; echo "at once: $?"
        mount -o remount,size=3m "$disk"
        "$@" --out "$disk/out"; echo "status $?"
        mount -o remount,size=64m "$disk"
        "$@" --out "$disk/out" --resume && cp -r "$disk/out" "$disk/../out"
    """
    own = [word for word in netns.unshare_command() if word != "--net"]
    command = [*own, "--mount", "sh", "-c", script, "sh", disk, *PQIKE, *RUN, "--runtime=netns"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "status 1" in done.stdout and "No space left on device" in done.stderr
    assert "at once: 1" in done.stdout and "Traceback" not in done.stderr
    check_whole(tmp_path / "out")


def test_a_folder_takes_one_run_and_only_the_same_one(tmp_path, prefix):
    with under_way(tmp_path) as run:
        run.send_signal(signal.SIGSTOP)
        refused = pqike("bench", "--resume", tmp_path)
        processes = descendants(run.pid)
        run.kill()
    assert refused.returncode == 2 and "another run is writing" in refused.stderr
    wait_until(lambda: not any(map(is_running, processes)))
    files = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    for change, message in (
        ("--sig=mldsa44", "its cells"),
        ("--seed=1", "its seed"),
        ("-n9", "its n"),
    ):
        refused = pqike(*RUN, change, "--resume", "--out", tmp_path)
        assert refused.returncode == 2 and message in refused.stderr
    assert files == {path: path.read_bytes() for path in files}
