"""Groups the exchanges after a set-up, so that a day of liveness checks is one row."""

from typing import TypeAlias

from pqike.analysis.capture.records import Exchange

Timed: TypeAlias = tuple[Exchange, float | None]  # with its time in milliseconds

_FEWEST_CHECKS_FOLDED = 3
_FEWEST_OTHERS_FOLDED = 10  # the sizes of a few rekeyings are worth a row each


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
    for (name, *_), alike in places.items():
        fewest = _FEWEST_CHECKS_FOLDED if name == "INFORMATIONAL" else _FEWEST_OTHERS_FOLDED
        groups += [alike] if len(alike) >= fewest else [[place] for place in alike]
    return [[later[place] for place in group] for group in sorted(groups)]
