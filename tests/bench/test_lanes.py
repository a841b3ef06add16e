"""When lanes and cells take their turns, and what that does to the captures."""

import asyncio
import os
from itertools import pairwise

import pytest

from pqike.analysis.capture import read_capture
from pqike.harness.lane.choose import prepare_runtime
from pqike.harness.run import daemons, turn
from pqike.harness.run.pool import LanePool
from tests.bench.test_isolation import containers
from tests.support import bench, descendants, experiment


def first_and_last_start(results, cell):
    handshakes = read_capture([results.capture_of(cell)], single_tap=True).handshakes
    return handshakes[0].started, handshakes[-1].started


@pytest.mark.parametrize("netem", ["delay 100ms", "delay 100ms loss 0.001%"])
def test_on_a_short_path_a_cell_lands_before_the_next_one_starts(tmp_path, netem):
    results = bench(tmp_path, ["x25519/ed25519", "x25519/ecdsa256", "x25519/mldsa44"], netem, n=5)
    spans = sorted(first_and_last_start(results, cell) for cell in results.cells)
    assert [after[0] - before[1] > 0.4 for before, after in pairwise(spans)] == [True, True]


@pytest.mark.parametrize(
    ("patience_s", "order"), [(60, ["last start", "chore"]), (0.01, ["chore", "last start"])]
)
def test_a_chore_waits_for_the_last_start_but_not_for_ever(monkeypatch, patience_s, order):
    monkeypatch.setattr(turn, "_CHORES_PATIENCE_S", patience_s)
    shared, done = turn.Turn(), []

    async def starts():
        async with shared.starting(experiment("x25519/ed25519").cells[0]):
            await asyncio.sleep(0.3)
            done.append("last start")

    async def chore():
        async with shared.between_starts():
            done.append("chore")

    async def both():
        await asyncio.gather(starts(), chore())

    asyncio.run(both())
    assert done == order


def test_a_capture_that_is_fetched_as_it_grows_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(daemons, "_LEFT_AT_THE_LINK_BYTES", 10_001)
    monkeypatch.setattr(daemons, "_DRAIN_S", 0)
    results = bench(tmp_path, "x25519/mldsa44", n=200)
    (cell,) = results.cells
    captured = read_capture([results.capture_of(cell)], single_tap=True).handshakes
    assert (cell["verdict"], sum(handshake.complete for handshake in captured)) == ("valid", 200)


def test_spare_lanes_are_stopped_and_their_cpu_time_still_counts(runtime):
    def nodes():
        if runtime == "docker":
            return containers()
        return {pid for pid, command in descendants(os.getpid()).items() if ".node" in command}

    async def shrink():
        async with prepare_runtime(runtime)() as started:
            pool = LanePool(started, gateways=1)
            await pool.grow(3)
            busy, before, all_nodes = pool.take(), await pool.cpu_seconds(), nodes()
            await pool.shrink()
            assert len(all_nodes - nodes()) == 3
            assert (busy in pool.lanes, len(pool.lanes), pool.has_free) == (True, 2, True)
            after = await pool.cpu_seconds()
            assert after["link"] >= before["link"] and after["agents"] >= before["agents"]

    asyncio.run(shrink())
