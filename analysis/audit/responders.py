"""Which connection's proposals answer a peer.

A responder selects a proposal before it knows who calls, so it goes by the addresses alone: the
most specific match first, and among equals the earliest (backend_manager.c).
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pqike.analysis.audit.addresses import address_range
from pqike.analysis.audit.connection import Connection, number
from pqike.analysis.audit.proposal import Proposal

_HOST = 129
_PER_LOCAL, _PER_REMOTE, _FOR_A_VERSION = 4, 8, 2


class _Range(NamedTuple):
    version: int
    """0 for any address at all."""
    first: int
    last: int
    quality: int

    def meets(self, other: "_Range") -> bool:
        if not self.version or not other.version:
            return True
        return self.version == other.version and max(self.first, other.first) <= min(
            self.last, other.last
        )


def _range(text: str) -> _Range:
    """The quality is that of match() in ike_cfg.c. A host name may stand for any one address."""
    try:
        first, last = address_range(text)
    except ValueError:
        return _Range(0, 0, 0, _HOST)
    is_subnet = "/" in text
    if first.is_unspecified and first == last:
        return _Range(0 if text == "%any" else first.version, 0, 2**first.max_prefixlen, 1)
    prefix = first.max_prefixlen - (int(last) - int(first)).bit_length()
    quality = prefix + 1 if is_subnet else 1 if "-" in text else _HOST
    return _Range(first.version, int(first), int(last), quality)


class _Place(NamedTuple):
    local: tuple[_Range, ...]
    remote: tuple[_Range, ...]
    names_a_version: bool

    def rank(self, other: "_Place") -> int:
        """Its priority for the peers that both match; 0 if there are none."""
        local, remote = (
            max((one.quality for one in ours if any(map(one.meets, theirs))), default=0)
            for ours, theirs in ((self.local, other.local), (self.remote, other.remote))
        )
        if not local or not remote:
            return 0
        return _PER_LOCAL * local + _PER_REMOTE * remote + _FOR_A_VERSION * self.names_a_version


def _place(connection: Connection) -> _Place:
    local, remote = (
        tuple(map(_range, connection.section.items(f"{end}_addrs") or ["%any"]))
        for end in ("local", "remote")
    )
    return _Place(local, remote, number(connection.section, "version", 2) != 0)


class Responders:
    def __init__(self, connections: Iterable[Connection]) -> None:
        """One that names its peer's host answers only that peer, and so nobody else's."""
        self._places: dict[tuple[Proposal, ...], dict[_Place, tuple[int, str]]] = defaultdict(dict)
        self._positions: dict[str, int] = {}
        for position, connection in enumerate(c for c in connections if not c.initiates):
            self._positions[connection.name] = position
            places = self._places[tuple(connection.proposals)]
            places.setdefault(_place(connection), (position, connection.name))

    def ahead_of(self, connection: Connection) -> list[tuple[str, Sequence[Proposal]]]:
        """The names and proposals of those that are tried first for some of its peers."""
        if connection.initiates:
            return []
        own, own_position, found = _place(connection), self._positions[connection.name], []
        for proposals, places in self._places.items():
            if list(proposals) == connection.proposals:
                continue
            for place, (position, name) in places.items():
                rank = place.rank(own)
                if rank and (rank, -position) > (own.rank(place), -own_position):
                    found.append((-rank, position, name, proposals))
        return [(name, proposals) for _, _, name, proposals in sorted(found, key=lambda f: f[:2])]
