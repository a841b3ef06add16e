"""Runs a command as a user would, and times the whole process."""

import contextlib
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from pqike.analysis.results.folder import Results
from tests.support import PQIKE, descendants


@dataclass
class Timed:
    began: float
    wall_s: float
    peak_mb: float
    results: Results


def _memory_mb(pid):
    """Proportional set sizes, so that shared libraries count once."""
    kib = 0
    for process in (pid, *descendants(pid)):
        with contextlib.suppress(OSError, TypeError):
            kib += int(
                re.search(r"Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())[1]
            )
    return kib * 1024 / 1e6


def timed(out, *arguments, watch_memory=False):
    began, peak_mb = time.time(), 0
    command = [*PQIKE, *map(str, arguments), "--out", out]
    with (
        out.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as run,
    ):
        while watch_memory and run.poll() is None:
            peak_mb = max(peak_mb, _memory_mb(run.pid))
            time.sleep(1)
    if run.returncode:
        print(f"exit status {run.returncode}:", out.with_suffix(".log").read_text()[-1500:])
    return Timed(began, time.time() - began, peak_mb, Results(out))


def listed(values, form=".0f"):
    return ", ".join(format(value, form) for value in values)
