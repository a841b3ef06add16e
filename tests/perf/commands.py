"""Each command as a whole process, on a small and a large input."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from tests.perf.timing import timed
from tests.support import pqike

CHECKOUT = Path(__file__).parents[2]


def _configuration(folder, connections):
    sites = "".join(
        f"site{n} : base {{ remote_addrs = 10.0.{n // 250}.{n % 250}\n"
        f"remote {{ id = {'a' * (n % 20)}{n}.pqike.test }} }}\n"
        for n in range(connections)
    )
    path = folder / f"swanctl-{connections}.conf"
    path.write_text(
        f"base {{ proposals = aes256-sha256-x25519-ke1_mlkem768 }}\nconnections {{\n{sites}}}"
    )
    return path


def _trace(folder, days):
    draw, path = random.Random(days), folder / f"{days}-days.csv"
    rows = (
        f"{second},{draw.uniform(25, 45):.2f},{draw.choice((0, 0, 0, 1, 2))}\n"
        for second in range(days * 86_400)
    )
    path.write_text("time_s,delay_ms,loss_pct\n" + "".join(rows))
    return path


def every_command(folder):
    cell, out = ["--runtime=netns", "--profile=leo-0pct"], folder / "out"
    small = timed(folder / "small", "bench", *cell, "--suite=x25519/ed25519", "-n", 20).results
    large = timed(folder / "large", "bench", *cell, "--profile=geo-0pct", "-n", 100).results
    one_suite = "--suite=x25519+mlkem768/mldsa44"
    deciding = ["--predict-only", "--out", out]
    for repeats, *arguments in (
        (9, "--help"),
        (9, "list"),
        (3, "list", "profiles"),
        (3, "doctor"),
        (3, "predict"),
        (1, "predict", "--suite=pqc-mav", "--profile=geo-*"),
        (1, "predict", "--profile=starlink"),
        (3, "predict", one_suite, "--profile=starlink"),
        (3, "predict", one_suite, "--profile", _trace(folder, 1)),
        (3, "predict", one_suite, "--profile", _trace(folder, 5)),
        (3, "check", _configuration(folder, 20), "--sig=mldsa44", "--profile=starlink"),
        (3, "check", _configuration(folder, 1), "--sig=mldsa44"),
        (1, "check", _configuration(folder, 5000), "--sig=mldsa44"),
        (3, "tune", "--suite=x25519+mlkem768/mldsa65", "--profile=meo-5pct", *deciding),
        (1, "recommend", "--profile=meo-5pct", *deciding),
        (1, "recommend", "--profile=leo-burst", *deciding),
        (1, "report", small.path),
        (1, "report", large.path),
        (1, "compare", small.path, small.path),
        (1, "compare", large.path, large.path),
        (3, "fragments", small.capture_of(small.cells[0])),
        (1, "primitives", "--kem=mlkem768", "--sig=mldsa65", "--runtime=netns"),
    ):
        times = []
        for _ in range(repeats):
            shutil.rmtree(out, ignore_errors=True)
            began = time.perf_counter()
            status = pqike(*arguments).returncode
            times.append(time.perf_counter() - began)
        command = " ".join(map(str, arguments)).replace(f"{folder}/", "")
        yield f"{median(times):6.2f} s  pqike {command}" + f" (status {status})" * bool(status)


def cold_set_up(folder):
    """Of the namespace runtime: Docker's would need an engine without our images."""
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder / "clone"], check=True)
    began, env = time.monotonic(), os.environ | {"PQIKE_CACHE": str(folder / "cache")}
    subprocess.run(["make", "setup", "RUNTIME=netns"], cwd=folder / "clone", env=env, check=True)
    yield f"a fresh clone with an empty cache: {time.monotonic() - began:.0f} s (target 360)"
