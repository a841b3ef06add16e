"""The analyser against tshark on a million packets. It needs 1.3 GB of temporary space."""

import os
import subprocess
import time

import pytest

from tests.capture.busy import write_busy_capture
from tests.capture.helpers import command, tshark_command
from tests.capture.wire import FileForm

PACKETS = 1_000_000


def measure(arguments):
    """The wall seconds and the peak megabytes of a whole process."""
    start = time.perf_counter()
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


@pytest.mark.acceptance
@pytest.mark.parametrize("kind", ["pcap", "pcapng"])
def test_a_million_packets(tmp_path, capsys, kind):
    path, form = tmp_path / f"busy.{kind}", FileForm(pcapng=kind == "pcapng")
    write_busy_capture(path, PACKETS // 10, form)
    tenth_s, _ = measure(command(path))
    write_busy_capture(path, PACKETS, form)
    tshark_s, _ = measure(tshark_command(path))
    table_s, table_mb = measure(command(path))
    json_s, json_mb = measure(command(path, "--format", "json"))
    path.unlink()
    with capsys.disabled():
        print(
            f"\n{kind}, {PACKETS:,} packets: tshark {tshark_s:.2f} s; "
            f"table {table_s:.2f} s ({tshark_s / table_s:.1f} times as fast, {table_mb:.0f} MB); "
            f"JSON {json_s:.2f} s ({tshark_s / json_s:.1f} times as fast, {json_mb:.0f} MB); "
            f"a tenth of the packets {tenth_s:.2f} s"
        )
    assert tshark_s / table_s >= 3
    assert max(table_mb, json_mb) < 300
    assert table_s / tenth_s < 12
