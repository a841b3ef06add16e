"""Spaces the starts so that the CPU serves each handshake without a queue."""

from dataclasses import dataclass

UTILISATION = 0.5
# Beyond this, one daemon's single receiver thread and the forwarder would be the queue.
_MOST_CORES = 4
_LEAST_SHARE = 0.1
# The link, the agents and the kernel add about this much to the daemons' own CPU time.
_OVERHEAD = 1.3
_SMOOTHING = 0.4
_LONGEST_GAP_S = 2


@dataclass
class Pacer:
    cores: int
    _other_load: float = 0
    _last: tuple[float, float] | None = None

    def interval_s(self, cpu_s_each: float) -> float:
        free = min(max(self.cores - self._other_load, _LEAST_SHARE * self.cores), _MOST_CORES)
        return cpu_s_each * _OVERHEAD / (free * UTILISATION)

    def observe(self, now_s: float, busy_s: float, own_cpu_s: float) -> None:
        """Take in the machine's counters, and the daemons' CPU time since the last call."""
        if self._last and 0 < (elapsed := now_s - self._last[0]) < _LONGEST_GAP_S:
            others = (busy_s - self._last[1] - own_cpu_s * _OVERHEAD) / elapsed
            self._other_load += _SMOOTHING * (max(others, 0) - self._other_load)
        self._last = now_s, busy_s
