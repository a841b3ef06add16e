"""The raw account of one attempt at a cell, as the harness hands it over."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pqike.analysis.spec.cell import Cell


@dataclass(frozen=True, slots=True)
class Ending:
    """How an SA ended at one daemon: a `finished` event of the sa-trace plugin."""

    established: bool
    elapsed_ns: int
    retransmits: int
    exchange: str
    alert: str
    error: str
    transforms: tuple[tuple[int, ...], ...] = ()
    peer_scheme: str = ""


@dataclass(slots=True)
class Start:
    spi: str
    started_ns: int
    initiator: Ending | None = None
    responder: Ending | None = None
    responder_started_ns: int = 0
    oversized: bool = False
    """A daemon discarded one of its messages for exceeding max_packet."""


@dataclass(frozen=True)
class LoadAccount:
    """Of the core that a daemon shared with the user's workload."""

    wall_s: float
    cpu_s: float
    core_busy_s: float
    ending: str
    """The workload's last words, if it ended by itself."""


@dataclass
class Observation:
    cell: Cell
    planned: int
    capture: Path = Path(os.devnull)
    passages: Path = Path(os.devnull)
    unsupported: str | None = None
    """Why the cell cannot exist; nothing was then run."""
    starts: list[Start] = field(default_factory=list)
    """In start order."""
    wire_spis: list[str] = field(default_factory=list)
    """What the handshake numbers in `passages` stand for."""
    rounds: list[tuple[int, float]] = field(default_factory=list)
    """Each paced run of starts: the index of its first, and the seconds planned until its last."""
    load: LoadAccount | None = None
    changed_from_stock: dict[str, object] = field(default_factory=dict)
    cpu_s: tuple[float, float] = (0, 0)
    peak_memory_kib: tuple[int, int] = (0, 0)
    socket_drops: int = 0
    capture_drops: int = 0
    dead_daemon: str | None = None
    probe_failed: bool = False
    """The probe, on a link without delay or loss, failed; it is then the only start."""
    providers: dict[str, str] = field(default_factory=dict)
    """The plugin behind each key exchange and signature."""
    openssl: str = ""
    """The version of OpenSSL that the daemons loaded."""
    receive_buffer: int = 0
    session_keys: list[str] = field(default_factory=list)

    @property
    def cpu_ms_each(self) -> tuple[float, float]:
        initiator, responder = (cpu * 1000 / max(len(self.starts), 1) for cpu in self.cpu_s)
        return initiator, responder
