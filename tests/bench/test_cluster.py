"""Dask workers, each in a network namespace of its own, joined to a scheduler in another."""

import contextlib
import subprocess
import sys
from pathlib import Path

from pqike.analysis.results.folder import Results
from pqike.harness.lane import netns
from tests.bench.test_resume import check_whole
from tests.daemons import inside
from tests.support import PQIKE, descendants, is_running, pqike, wait_until

DASK = [Path(sys.executable).with_name("dask")]
SCHEDULER = "tcp://198.18.200.1:8786"


def test_cells_are_spread_and_outlive_a_worker(tmp_path, prefix):
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **options))
            stack.callback(process.kill)
            return process

        def namespace(*enter):
            holder = start(*enter, "sh", "-c", "echo; exec sleep 600", stdout=subprocess.PIPE)
            holder.stdout.readline()
            return holder.pid

        def ip(pid, *lines):
            subprocess.run(
                [*inside(pid), "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True
            )

        hub, workers = namespace(*netns.unshare_command()), []
        ip(
            hub,
            "link set lo up",
            "link add hub up type bridge",
            "address add 198.18.200.1/24 dev hub",
        )
        start(
            *inside(hub),
            *DASK,
            "scheduler",
            "--host",
            SCHEDULER,
            "--no-dashboard",
            "--dashboard-address=198.18.200.1:0",
        )
        for number in (2, 3):
            own, address = namespace(*inside(hub), "unshare", "--net"), f"198.18.200.{number}"
            ip(hub, f"link add w{number} up master hub type veth peer name eth0 netns {own}")
            ip(own, "link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0")
            options = [
                "--no-nanny",
                "--no-dashboard",
                "--nthreads=1",
                "--host",
                address,
                f"--name=w{number}",
            ]
            workers.append(
                start(
                    *inside(own),
                    *DASK,
                    "worker",
                    SCHEDULER,
                    *options,
                    f"--local-directory={tmp_path}",
                )
            )

        out, sizes = tmp_path / "out", "--set=fragment_size=1000,1100,1200,1300,1400"
        cells = ["--sig=ed25519", "--sig=falcon512", sizes, "--netem=delay 20ms", "-n", "60"]
        run = start(
            *inside(hub),
            *PQIKE,
            "bench",
            *cells,
            "--runtime=netns",
            "--scheduler",
            SCHEDULER,
            "--out",
            out,
        )

        def names():
            journal = out / ".cells.jsonl"
            return journal.exists() and all(f'"w{n}"' in journal.read_text() for n in (2, 3))

        wait_until(names)

        def under_way():
            found = descendants(workers[0].pid)
            return any("charon" in line for line in found.values()) and found

        orphans = wait_until(under_way)
        workers[0].kill()
        assert len(Results(out).cells) < 10
        assert run.wait(180) == 0
        wait_until(lambda: not any(map(is_running, orphans)) and not descendants(workers[1].pid))

    recorded = check_whole(out, cells=10, n=60).run
    details = recorded["cells"].values()
    assert any("worker w2 died" in repeat["detail"] for repeat in recorded["repeats"])
    assert {cell["worker"]["name"] for cell in details} == {"w2", "w3"}
    assert all(cell["host"]["kernel"] for cell in details)
    assert "(worker w3)" in (out / "report.html").read_text()


def test_a_bad_address_is_refused(tmp_path):
    done = pqike("bench", "--scheduler=nonsense://x", "--out", tmp_path / "out")
    assert done.returncode == 2 and "--scheduler nonsense://x" in done.stderr
    assert not (tmp_path / "out").exists()
