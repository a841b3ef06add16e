"""Real packets from peer to peer, against what each profile says."""

import json
from dataclasses import replace

import pytest

from pqike.analysis.link.definition import Direction
from pqike.analysis.spec.profile import load_profile
from pqike.harness.build import packages
from pqike.harness.cli.scenario import Name
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.netns import NamespaceRuntime
from pqike.harness.run.link_probe import probe_links
from pqike.harness.scenarios import needs
from pqike.harness.scenarios.scenario import load_scenario
from tests.link import profiles
from tests.support import pqike

# Wall-clock throughput is the machine's business, and is checked by `make acceptance`.
_SPEED = "offered traffic carried, Mbit/s"


def test_the_forwarder_does_what_each_profile_says(tmp_path, prefix):
    paths = profiles.write(tmp_path, profiles.FOR_THE_FORWARDER)
    options = ["--runtime=netns", "--link=userspace", "--format=json"]
    rows = json.loads(pqike("doctor", *(f"--profile={path}" for path in paths), *options).stdout)
    assert [row for row in rows if not row["ok"] and row["quantity"] != _SPEED] == []
    assert {row["quantity"] for row in rows} >= {
        *("loss, %", "median delay, ms", "mean delay, ms", "rate, kbit/s", "queue, packets"),
        *("source address translated", "IP fragments pass", "1281 bytes pass at once", _SPEED),
        "loss 25 ms after a loss, %",
    }


def test_it_notices_a_link_that_does_something_else(prefix, monkeypatch):
    impair = Lane.impair

    async def impair_otherwise(self, profile, **options):
        await impair(self, replace(profile, uplink=Direction.plain(53, 3.5)), **options)

    monkeypatch.setattr(Lane, "impair", impair_otherwise)
    rows = probe_links(lambda: NamespaceRuntime(prefix), [load_profile("leo-2pct")], "userspace")
    assert {(row["direction"], row["quantity"]) for row in rows if not row["ok"]} == {
        ("uplink", "loss, %"),
        ("uplink", "median delay, ms"),
    }


@pytest.mark.parametrize("name", list(profiles.FOR_THE_FORWARDER)[1:])
def test_netem_refuses_what_it_cannot_express(tmp_path, name):
    (path,) = profiles.write(tmp_path, {name: profiles.FOR_THE_FORWARDER[name]})
    done = pqike("bench", "--profile", path, "--link=netem", cwd=tmp_path)
    assert done.returncode == 2
    assert "netem cannot" in done.stderr


def test_only_the_scenario_that_uses_iperf_lacks_it(monkeypatch, tmp_path):
    monkeypatch.setattr(packages, "SYSTEM_PATH", str(tmp_path))
    findings = [needs.examine_needs(load_scenario(name)) for name in Name]
    assert [(f.check, "iperf3" in f.detail) for f in findings if not f.ok] == [
        ("scenario traffic", True)
    ]
