"""`make perf`: each figure beside its target. Nothing here is a test, and no figure fails it."""

import sys
import tempfile
from pathlib import Path

from pqike.harness.build.host import host_build
from tests.perf import commands, pace, scale

PARTS = {
    "bench": pace.bench,
    "serial": pace.against_serial,
    "loaded": pace.on_a_loaded_machine,
    "peak": pace.peak_rate,
    "paper": pace.paper,
    "commands": commands.every_command,
    "one-cell": scale.one_cell,
    "many-cells": scale.many_cells,
    "cold": commands.cold_set_up,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown part {min(unknown)}; there are: {' '.join(PARTS)}")
host_build()
for name in sys.argv[1:] or PARTS:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory(prefix="pqike-perf-") as scratch:
        for line in PARTS[name](Path(scratch)):
            print(line, flush=True)
