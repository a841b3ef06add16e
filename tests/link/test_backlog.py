"""The sidecar's store of what it has recorded."""

import random
import tracemalloc

from pqike.harness.node.backlog import Backlog


def test_every_byte_comes_out_once_and_in_order():
    rng = random.Random(1)
    added, taken = rng.randbytes(200_000), b""
    backlog = Backlog(added)
    for _ in range(500):
        backlog.add(record := rng.randbytes(rng.randint(1, 1500)))
        added += record
        size, leave = rng.randint(1, 3000), rng.randint(0, 100_000)
        taken += (piece := backlog.take(size, leave))
        # The harness stops fetching at the first piece that is not full.
        assert len(piece) >= size or len(added) - len(taken) <= leave
    assert taken + backlog.take(len(added), 0) == added


def test_a_large_backlog_is_never_copied():
    backlog, frame = Backlog(bytes(8 << 20)), bytes(1400)
    tracemalloc.start()
    try:
        for _ in range(100):
            for _ in range(100):
                backlog.add(frame)
            backlog.take(1 << 19, leave=8 << 20)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1 << 20
