"""Spaces the starts so that the CPU serves each handshake without a queue."""

from dataclasses import dataclass

from pqike.analysis.spec.cell import Cell

# On two cores, work S at utilisation u waits S u^2 / (1 - u^2) if it arrives at random. Evenly
# spaced starts wait less: this figure keeps the median within about 3 ms of a lone handshake's.
_WAIT_S = 0.006
_LEAST_UTILISATION, _MOST_UTILISATION = 0.5, 0.72
# Handshakes that one stall has bunched stay together, and queue anew in each further exchange.
_MOST_WITH_INTERMEDIATE = 0.65
# Containers are scheduled as groups, beside the engine that relays their pipes, and queue sooner.
_IN_CONTAINERS = 0.9
# An end with --cpu-limit or --load has one core, on which handshakes would soon queue.
_CONSTRAINED_UTILISATION = 0.25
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
    contained: bool
    _other_load: float
    """In cores."""
    _last: tuple[float, float] | None = None

    def interval_s(self, cpu_s_each: float, cell: Cell) -> float:
        settings = cell.settings
        cores = self.cores - bool(settings.load)
        free = min(max(cores - self._other_load, _LEAST_SHARE * cores), _MOST_CORES)
        utilisation = (_WAIT_S / (_WAIT_S + cpu_s_each)) ** 0.5
        most = _MOST_WITH_INTERMEDIATE if cell.suite.key_exchanges[1:] else _MOST_UTILISATION
        utilisation = min(max(utilisation, _LEAST_UTILISATION), most)
        utilisation *= _IN_CONTAINERS if self.contained else 1
        # With one core left, a handshake has no second one to turn to.
        utilisation *= min(1, free / 1.8) ** 0.5
        interval_s = cpu_s_each * _OVERHEAD / (free * utilisation)
        slowdown = max(settings.slowdowns) * (2 if settings.load else 1)
        return max(
            interval_s, (slowdown > 1) * slowdown * cpu_s_each / 2 / _CONSTRAINED_UTILISATION
        )

    def observe(self, now_s: float, busy_s: float, own_cpu_s: float) -> None:
        """Take in the machine's counters, and the daemons' CPU time since the last call."""
        if self._last and 0 < (elapsed := now_s - self._last[0]) < _LONGEST_GAP_S:
            others = (busy_s - self._last[1] - own_cpu_s * _OVERHEAD) / elapsed
            self._other_load += _SMOOTHING * (max(others, 0) - self._other_load)
        self._last = now_s, busy_s

    def begin(self, now_s: float, busy_s: float) -> None:
        """Count from here: the work between two cells is ours, and is over."""
        self._last = now_s, busy_s
