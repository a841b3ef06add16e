"""The analyser against tshark on a million packets. It needs 1.3 GB of temporary space."""

import subprocess
import sys

import pytest

from tests.capture.busy import write_busy_capture
from tests.capture.helpers import command, tshark_command
from tests.capture.wire import FileForm

PACKETS = 1_000_000

# A child's peak memory starts from its parent's, so the parent must be a small process.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(arguments):
    """The wall seconds and the peak megabytes of a whole process."""
    seconds, kib = subprocess.check_output([sys.executable, "-c", STOPWATCH, *arguments]).split()
    return float(seconds), int(kib) * 1024 / 1e6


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
