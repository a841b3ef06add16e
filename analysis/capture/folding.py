"""Groups the exchanges after a set-up, so that a day of liveness checks is one row."""

from typing import TypeAlias

from pqike.analysis.capture.records import Exchange

Timed: TypeAlias = tuple[Exchange, float | None]  # with its time in milliseconds

_FEWEST_FOLDED = 3


def fold(later: list[Timed]) -> list[list[Timed]]:
    """Repeated, unanswered and fragmented exchanges stay apart from the ordinary ones."""
    places: dict[tuple[object, ...], list[int]] = {}
    for place, (exchange, _) in enumerate(later):
        shapes = [
            (side, message.fragments, message.ip_fragments, message.seen)
            for side, message in exchange.messages()
        ]
        was_repeated = any(message.copies > 1 for _, message in exchange.messages())
        places.setdefault((exchange.exchange, was_repeated, *shapes), []).append(place)
    groups = []
    for alike in places.values():
        groups += [alike] if len(alike) >= _FEWEST_FOLDED else [[place] for place in alike]
    return [[later[place] for place in group] for group in sorted(groups)]
