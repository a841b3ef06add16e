"""Phrases that the table, the findings and the ladder share."""

from collections.abc import Sequence
from itertools import groupby

from pqike.analysis.capture.records import Course, Exchange


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ranges(numbers: Sequence[int]) -> str:
    """Sorted numbers in short, such as `1-3, 7`."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs)


def fragments_text(numbers: Sequence[int], total: int) -> str:
    return f"fragment{'s' if numbers[1:] else ''} {ranges(numbers)} of {total}"


def status(course: Course) -> str:
    """How far the handshake got, in one phrase."""
    stalled = course.stalled
    if stalled is None:
        return "complete" if course.complete else "no set-up in the capture"
    if stalled.refusal:
        return f"refused at {stalled.exchange} with {stalled.refusal}"
    return f"stalled at {stalled.exchange} (message {stalled.message_id}): {_why(course, stalled)}"


def _why(course: Course, stalled: Exchange) -> str:
    if stalled.answered:
        return "it was answered, but no further request followed"
    for side, message in reversed(stalled.messages()):
        if not message.whole and message.fragments == 1:
            return f"part of the IP-fragmented {side} was never seen"
        if not message.whole:
            return f"{side} {fragments_text(message.missing, message.fragments)} never seen"
    negotiation = course.negotiation
    had_rounds = negotiation.cookie_rounds or negotiation.invalid_ke_rounds
    if stalled.exchange == "IKE_SA_INIT" and had_rounds:
        return "no answer beyond a demand for a cookie or another key exchange"
    return f"the request was sent {counted(stalled.retransmits + 1, 'time')} and never answered"
