"""Full-size checks of the links. Run them on an idle machine."""

import json

import pytest

from pqike.analysis.spec.profile import shipped_profiles
from tests.link.test_handshakes import HYBRID, both_ways
from tests.support import bench, pqike

pytestmark = pytest.mark.acceptance


def test_the_forwarder_carries_100_mbit(prefix):
    options = ["--runtime=netns", "--link=userspace", "--format=json"]
    done = pqike("doctor", "--profile=leo-0pct", "--netem=delay 50ms rate 100mbit", *options)
    rows = [row for row in json.loads(done.stdout) if "bit/s" in row["quantity"]]
    print(*(f"\n{row['direction']} {row['quantity']}: {row['measured']}" for row in rows))
    assert (len(rows), done.returncode) == (4, 0), done.stdout


def test_many_handshakes_on_narrowband_each_take_as_long_as_one_alone(tmp_path):
    (many,) = bench(tmp_path, HYBRID, profiles=["narrowband"], n=500).cells
    (tmp_path / "serial").mkdir()
    (alone,) = bench(tmp_path / "serial", HYBRID, profiles=["narrowband"], n=5, serial=True).cells
    print(f"\nmedian {many['p50_ms']:.1f} ms among 500, {alone['p50_ms']:.1f} ms one at a time")
    assert many["verdict"] == "valid"
    assert many["p50_ms"] == pytest.approx(alone["p50_ms"], abs=5)


def test_on_leo_burst_concurrent_and_serial_runs_agree(tmp_path):
    runs = both_ways(
        tmp_path, HYBRID, profiles=["leo-burst"], settings=["retransmit_timeout=0.5"], n=150
    )
    concurrent, serial = ([row["retransmits"] for row in rows] for rows in runs)
    differing = sum(a != b for a, b in zip(concurrent, serial, strict=True))
    counts = [sum(map(bool, run)) for run in (concurrent, serial)]
    print(f"\n{counts[0]} and {counts[1]} retransmit; {differing} differ")
    # Bursts run by the clock, so a fraction of a millisecond can move a packet across an edge.
    assert differing <= 3


def test_every_shipped_profile_with_a_source_agrees_with_the_model(tmp_path):
    names = [name for name, path in shipped_profiles().items() if "source:" in path.read_text()]
    settings = ["fragment_size=1280", "retransmit_timeout=1", "retransmit_base=1.3"]
    results = bench(tmp_path, HYBRID, profiles=names, settings=settings, n=200)
    assert [(c["profile"], c["verdict"], c["model_check"]) for c in results.cells] == [
        (name, "valid", "agrees") for name in names
    ]
