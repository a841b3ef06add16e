"""How fast a run is, and whether its pace changes a result."""

import asyncio
import shutil
import subprocess
import sys
import time
from statistics import median

from pqike.analysis.capture import read_capture
from pqike.analysis.decision.comparison import compare
from pqike.analysis.link.definition import CLEAN
from pqike.harness.build.host import host_build
from pqike.harness.lane import docker
from pqike.harness.lane.chains import issue_chain
from pqike.harness.lane.choose import prepare_runtime
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.netns import NamespaceRuntime
from pqike.harness.lane.topology import SIDES
from pqike.harness.run.ledger import Ledger
from tests.perf.timing import listed, timed
from tests.support import experiment

SEEDS = (1, 2, 3, 4, 5)


def _runtimes():
    for runtime in ("netns", *["docker"] * bool(docker.engine_version())):
        prepare_runtime(runtime)
        yield runtime


def _figures(run):
    results, cells = run.results, run.results.cells
    starts = [
        (handshakes[0].started, handshakes[-1].started)
        for cell in cells
        for handshakes in [read_capture([results.capture_of(cell)], single_tap=True).handshakes]
    ]
    summed_s = sum(cell["established"] * cell["mean_ms"] for cell in cells) / 1000
    cpu = dict(results.run["cpu_s"])
    daemons_s, first = cpu.pop("daemons"), min(starts)[0] - run.began
    last = max(end for _, end in starts) - run.began
    measured = (results.path / "run.json").stat().st_mtime - run.began
    shutil.rmtree(results.path / "captures")
    return {
        "ratio": summed_s / results.run["wall_s"],
        "whole": summed_s / run.wall_s,
        "wall": run.wall_s,
        "first": first,
        "tail": measured - last,
        "report": run.wall_s - measured,
        "share": 100 * sum(cpu.values()) / daemons_s,
        "invalid": sum(cell["verdict"] != "valid" for cell in cells),
        "repeats": len(results.run["repeats"]),
    }


def _lines(name, runs, target):
    for figure, text, form in (
        ("ratio", f"summed set-up time over run.json's wall time (target {target})", ".0f"),
        ("whole", "the same over the whole command's", ".0f"),
        ("wall", "wall time of the whole command, s", ".1f"),
        ("tail", "of which the tail, after the last start", ".1f"),
        ("report", "of which clean-up and the report", ".1f"),
        ("first", "until the first measured packet, s (target 5)", ".1f"),
        ("share", "harness, link and analysis, % of the daemons' CPU (target 50)", ".0f"),
        ("invalid", "cells that are not valid", ".0f"),
        ("repeats", "repeated attempts", ".0f"),
    ):
        values = [run[figure] for run in runs]
        yield f"{name}: {text}: median {median(values):{form}} of {listed(values, form)}"


def bench(folder):
    runs = {runtime: [] for runtime in _runtimes()}
    for seed in SEEDS:
        for runtime, found in runs.items():
            options = ["--profile=leo-2pct", "--seed", seed, "--runtime", runtime]
            found.append(_figures(timed(folder / f"{runtime}{seed}", "bench", *options)))
    for runtime, found in runs.items():
        yield from _lines(runtime, found, 120)
    if "docker" in runs:
        ratios = [d["wall"] / n["wall"] for n, d in zip(*runs.values(), strict=True)]
        yield f"Docker/namespaces (target 1.3): {median(ratios):.2f} of {listed(ratios, '.2f')}"


def paper(folder):
    runs = (timed(folder / str(s), "paper", "--seed", s, "--runtime=netns") for s in SEEDS[:3])
    yield from _lines("paper", list(map(_figures, runs)), 150)


def against_serial(folder):
    for runtime in _runtimes():
        link = ["bench", "--profile=leo-0pct", "--runtime", runtime]
        paced = timed(folder / f"paced-{runtime}", *link).results.cells
        serial = timed(folder / f"serial-{runtime}", *link, "--serial", "-n", 21).results.cells
        over = [a["p50_ms"] - b["p50_ms"] for a, b in zip(paced, serial, strict=True)]
        furthest = f"{max(over, key=abs):.1f} of {listed(over, '.1f')}"
        yield f"{runtime}: median over serial, ms (target ±3): furthest {furthest}"


def on_a_loaded_machine(folder):
    suites = ["--suite=x25519/ed25519", "--suite=x25519+mlkem1024/mldsa87"]
    cells = ["bench", *suites, "--profile=leo-0pct", "--runtime=netns", "-n", 300]
    idle = timed(folder / "idle", *cells).results
    spin = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as hog:
        try:
            loaded = timed(folder / "loaded", *cells).results
        finally:
            hog.kill()
    for a, b in zip(idle.cells, loaded.cells, strict=True):
        yield (
            f"{a['suite']}, idle and beside a busy loop: {a['starts_per_s']:.0f} and "
            f"{b['starts_per_s']:.0f} starts/s, median {a['p50_ms']:.1f} and {b['p50_ms']:.1f} ms, "
            f"{b['verdict']} at attempt {b['attempts']}"
        )
    yield f"beyond noise: {[r['figure'] for r in compare(idle, loaded).rows if r['change']]}"


async def _saturated_rate(build, seconds=6, in_flight=24):
    (cell,) = experiment("x25519+mlkem1024/ecdsa256").cells
    async with NamespaceRuntime(host_build()) as runtime:
        credentials = await issue_chain((await runtime.start_nodes())[1], cell.suite.signature)
    async with NamespaceRuntime(host_build(build)) as runtime:
        lane = await Lane.start(runtime)
        await lane.address(ipv6=False, forwarder=True)
        for side, peer in zip(SIDES, lane.peers, strict=True):
            files = PeerConfig(cell, side).files(credentials)
            if build == "stock":
                files["strongswan.conf"] = files["strongswan.conf"].replace("oqs!", "ml!")
            await peer.call("start", files=files)
        await lane.impair(CLEAN, "")
        ledger, started, began = Ledger(lane), 0, time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            more = in_flight - (started - ledger.finished)
            await lane.initiator.call(
                "initiate", selector={"ike": "pqike"}, count=more, interval_s=0
            )
            started += more
            await asyncio.sleep(0.02)
            await ledger.update()
        return (
            sum(bool(s.initiator and s.initiator.established) for s in ledger.starts.values())
            / elapsed
        )


def peak_rate(folder):
    rounds = [[asyncio.run(_saturated_rate(b)) for b in ("release", "stock")] for _ in range(3)]
    ours, stock = zip(*rounds, strict=True)
    ratio = median(a / b for a, b in rounds)
    yield f"handshakes/s: {listed(ours)}; stock {listed(stock)}; {ratio:.2f} times (target 2)"
