"""A user's workload beside one daemon, on the same core."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from pqike.harness.node import counters

# Ends the workload's whole session when the agent ends, however that happens. A process group
# would miss programs such as timeout(1), which make their own.
_WRAPPER = """
{ sh -c "$1" </dev/null; echo "it ended with status $?" >&2; : >"$2"; } &
cat
for _ in 1 2; do
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        set -- ${line##*) }
        if [ "$4" = $$ ] && [ "${line%% *}" != $$ ]; then kill -9 "${line%% *}"; fi
    done
done
"""


def _session_cpu_s(session: int) -> float:
    ticks = 0
    for process in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = process.read_text().rpartition(") ")[2].split()
            ticks += sum(map(int, fields[11:15])) * (int(fields[3]) == session)
    return ticks / os.sysconf("SC_CLK_TCK")


class Load:
    def __init__(self, command: str, scratch: Path) -> None:
        self._log, self._ended = scratch / "load.log", scratch / "load.ended"
        self._ended.unlink(missing_ok=True)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", _WRAPPER, "load", command, self._ended],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        self._before = self._clocks()

    def _clocks(self) -> list[float]:
        own = _session_cpu_s(self._process.pid)
        return [time.monotonic(), own, counters.busy_seconds() - time.process_time()]

    def stop(self) -> dict[str, object]:
        wall_s, own_s, busy_s = (b - a for a, b in zip(self._before, self._clocks(), strict=True))
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 300))
            ending = log.read().decode(errors="replace") if self._ended.exists() else ""
        self._process.communicate()
        return {
            "wall_s": wall_s,
            "cpu_s": own_s,
            "core_busy_s": busy_s,
            "ending": " ".join(ending.split()),
        }
