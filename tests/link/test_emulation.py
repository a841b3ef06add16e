"""The link's rules, packet by packet."""

import itertools

import numpy as np
import pytest

from pqike.analysis.link.definition import UPLINK, Direction, Hop, Profile, Timeline
from pqike.analysis.link.emulation import LinkEmulator, Packet


def link(seed="seed", **values):
    return LinkEmulator(Profile("", Direction((Hop(**values),))), seed)


def exits(emulator, handshake, number, now_ms=0.0, size=1100):
    packet = Packet(handshake, number, 0, 0, False, size, size, False)
    return [time_ms for time_ms, _ in emulator.carry(UPLINK, packet, now_ms)]


def test_each_handshake_has_its_own_rate_and_queue():
    emulator = link(delay_ms=50, rate_kbit=88, queue_packets=2)
    for handshake in range(3):
        assert [exits(emulator, handshake, n) for n in range(3)] == [[150], [250], []]
    assert exits(emulator, 0, 3, now_ms=100) == [350]


def test_the_same_seed_drops_the_same_packets_in_any_interleaving():
    def fates(order, seed="seed"):
        emulator = link(seed, loss_pct=30, burst_packets=3, duplicate_pct=10)
        return {key: len(exits(emulator, *key)) for key in order}

    by_handshake = list(itertools.product(range(20), range(20)))
    by_message = sorted(by_handshake, key=lambda key: key[1])
    assert fates(by_handshake) == fates(by_message) != fates(by_handshake, "other")


@pytest.mark.parametrize("burst", [{"burst_packets": 8}, {"burst_ms": 8}])
def test_bursts_have_the_stated_mean_loss_and_length(burst):
    emulator = link(loss_pct=10, **burst)
    step_ms = 1 if "burst_packets" in burst else 0.25
    lost = [not exits(emulator, 0, n, n * step_ms) for n in range(200_000)]
    runs = sum(is_lost for is_lost, _ in itertools.groupby(lost))
    assert np.mean(lost) == pytest.approx(0.1, rel=0.15)
    assert sum(lost) * step_ms / runs == pytest.approx(8, rel=0.15)
    first_packets = [not exits(emulator, handshake, 0) for handshake in range(1, 20_000)]
    assert np.mean(first_packets) == pytest.approx(0.1, rel=0.1)


def test_a_duplicate_makes_up_for_a_loss_as_in_netem():
    path = Direction((Hop(loss_pct=20, duplicate_pct=50),))
    # Both copies arrive for 50% * 80% * 80% of the packets.
    assert (path.loss_pct, path.twice_pct) == (10, pytest.approx(32 / 0.9))


@pytest.mark.parametrize(
    "hops",
    [
        [Hop(loss_pct=20, duplicate_pct=50, corrupt_pct=10)],
        [Hop(loss_pct=20, duplicate_pct=50, burst_packets=4)],
        [Hop(loss_pct=20, duplicate_pct=50, burst_ms=3)],
        [Hop(duplicate_pct=50, timeline=Timeline(0.01, (0, 0.003), (0, 0), (100, 20)))],
        [Hop(loss_pct=10, duplicate_pct=30), Hop(loss_pct=30, duplicate_pct=60, corrupt_pct=5)],
    ],
)
def test_the_stated_shares_are_those_that_arrive(hops):
    path = Direction(tuple(hops))
    emulator, packet = LinkEmulator(Profile("", path), ""), Packet(0, 0, 0, 0, False, 99, 99, False)
    fates = (emulator.carry(UPLINK, packet, now_ms) for now_ms in range(40_000))
    counts = np.array([sum(not corrupted for _, corrupted in copies) for copies in fates])
    assert 100 * np.mean(counts == 0) == pytest.approx(path.loss_pct, abs=0.8)
    assert 100 * np.mean(counts[counts > 0] == 2) == pytest.approx(path.twice_pct, abs=1)


def test_starts_sample_a_timeline_evenly_whenever_they_come():
    outage = Timeline(100, (0, 30, 37), (5, 5, 5), (0, 100, 0))
    emulator = link(timeline=outage)
    assert sum(not exits(emulator, handshake, 0) for handshake in range(500)) == pytest.approx(
        35, abs=3
    )
    # A handshake that starts in the outage is out of it 7 s later.
    assert all(exits(emulator, h, 1) or exits(emulator, h, 2, now_ms=7000) for h in range(500))
