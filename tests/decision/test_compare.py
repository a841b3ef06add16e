"""`compare` on samples drawn from the model, where the truth is known."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from pqike.analysis.decision.comparison import compare
from pqike.analysis.link.definition import CLEAN
from pqike.analysis.model.prediction import predict
from tests.decision.samples import draw, sampled_cell
from tests.support import experiment


def run(rng, netem="delay 50ms loss 2%", n=500, drift_ms=0):
    cells = experiment(["x25519/ed25519", "x25519+mlkem1024/mldsa87"], netem).cells
    made = [sampled_cell(draw(predict(c).time, n, rng) + drift_ms, c.suite.name) for c in cells]
    return SimpleNamespace(
        cells=[cell for cell, _ in made],
        samples={cell["cell_id"]: sample for cell, sample in made},
        fragments=defaultdict(list),
        profile_of=lambda cell: CLEAN,
        run={"runtime": "", "link": "", "serial": False, "versions": {}, "host": {}},
    )


def changes(first, second):
    return {
        (r["cell"], r["figure"]): r["change"] for r in compare(first, second).rows if r["change"]
    }


def test_the_same_thing_twice_shows_no_change():
    rng = np.random.default_rng(1)
    alarms = [changes(run(rng), run(rng, n=n, drift_ms=1)) for n in (30, 500, 3000) * 50]
    assert sum(map(bool, alarms)) <= 3


def test_more_loss_and_more_delay_are_found():
    rng, cell = np.random.default_rng(2), "x25519+mlkem1024/mldsa87 on link"
    lossier = changes(run(rng), run(rng, "delay 50ms loss 4%"))
    assert lossier[cell, "retransmitted"] == lossier[cell, "mean ms"] == "worse"
    nearer = changes(run(rng), run(rng, "delay 48ms loss 2%"))
    assert nearer[cell, "p50 ms"] == "better"
    assert (cell, "mean ms") not in nearer
