"""How the sidecar pairs the frames that leave the link with those that entered it."""

import pytest

from pqike.analysis.link.definition import UPLINK, Direction, Hop, Profile
from pqike.analysis.link.emulation import Packet
from pqike.analysis.results.passages import Passages
from pqike.harness.node.recorder import UNDER_NETEM, Recorder

MS = 1_000_000
IPV6_FRAME = bytes(12) + b"\x86\xdd\x60" + bytes(99)


@pytest.mark.parametrize("netem", [False, True])
def test_equal_frames_on_a_duplicating_link_are_each_paired(tmp_path, netem):
    recorder = Recorder(Profile("", Direction((Hop(delay_ms=50, duplicate_pct=50),))))
    packet = Packet(0, 1, 0, 0, False, 100, 100, True)
    # The first is lost, and of the two that follow each other closely, one is duplicated.
    for entered_ms, due_ms in ((1000, 0), (2000, 2050), (2001, 2051)):
        due_ns = UNDER_NETEM if netem else due_ms * MS
        recorder.entered(UPLINK, entered_ms * MS, due_ns, IPV6_FRAME, packet)
    for left_ms in (2052, 2053, 2054):
        assert recorder.left(UPLINK, left_ms * MS, IPV6_FRAME)
    (tmp_path / "passages").write_bytes(recorder.passages.tobytes())
    traffic = Passages(tmp_path / "passages").traffic(UPLINK)
    assert (traffic.packets, traffic.lost, traffic.mislaid) == (3, 1, 0)
