"""Ways to run pqike from a test."""

import collections
import contextlib
import subprocess
import sys
import time
from pathlib import Path

from pqike.analysis.results.folder import Results
from pqike.analysis.spec.experiment import Selection, parse_assignments, resolve_experiment
from pqike.harness.build.host import host_build
from pqike.harness.lane.netns import NamespaceRuntime
from pqike.harness.run.entry import measure
from pqike.harness.run.plan import Options, Plan

PQIKE = [sys.executable, "-m", "pqike"]

# A fortieth of the default schedule. The half-open timer stays out of the way.
SHORT_TIMERS = ["retransmit_timeout=0.1"]


def pqike(*arguments, **options):
    return subprocess.run([*PQIKE, *map(str, arguments)], capture_output=True, text=True, **options)


def experiment(suites, netem="loss 0%", settings=(), n=1, profiles=None):
    links = {"profiles": [str(path) for path in profiles]} if profiles else {"netem": netem}
    selection = Selection(suites=suites, settings=parse_assignments(settings), n=n, **links)
    return resolve_experiment(None, selection)


def bench(
    out, *selection, runtime=None, seed=1, link="userspace", serial=False, save_keys=False, **more
):
    """Measure in this process, and without a report."""
    options = Options(seed, link, serial, save_keys)
    prefix = host_build()
    new_runtime = runtime or (lambda: NamespaceRuntime(prefix))
    return measure(Plan(experiment(*selection, **more), options), new_runtime, out / "results")


def scenario(out, name, *options, runtime="netns"):
    """The cells of a scenario that must end valid, and with its figures."""
    done = pqike("scenario", name, *options, "--seed=1", "--runtime", runtime, "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {path.suffix for path in out.glob(f"figures/{name}.*")} == {".png", ".svg", ".pdf"}
    return Results(out).cells


def handshakes(results: Results):
    return list(results.of_finished_cells("handshakes.csv"))


def outcomes(results):
    return collections.Counter(row["outcome"] for row in handshakes(results))


def fragment_counts(results):
    """{suite: {exchange: "request/response"}}; every handshake of a suite must have the same."""
    counts = collections.defaultdict(dict)
    for row in results.of_finished_cells("fragments.csv"):
        pair = f"{row['request_fragments']}/{row['response_fragments']}"
        assert counts[row["suite"]].setdefault(row["exchange"], pair) == pair
    return dict(counts)


def tshark(capture, *fields, options=(), env=None):
    command = ["tshark", "-r", capture, *options, "-Tfields", *(f"-e{field}" for field in fields)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True, env=env).stdout
    return [line.split("\t") for line in listing.splitlines()]


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def descendants(pid):
    """{process ID: command line} of everything below a process."""
    children = collections.defaultdict(dict)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((process / "stat").read_text().rpartition(") ")[2].split()[1])
            children[parent][int(process.name)] = (process / "cmdline").read_text()

    def below(parent):
        return dict(
            item for child in children[parent].items() for item in (child, *below(child[0]).items())
        )

    return below(pid)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
