"""Phrases that the table, the findings and the ladder share."""

from collections.abc import Sequence
from itertools import groupby

from pqike.analysis.capture.records import Course, Kind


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
    kind, evidence, stopped_at, _ = course.outcome
    if kind is Kind.NO_SETUP:
        return "no set-up in the capture"
    if stopped_at is None:
        return "complete" if kind is Kind.COMPLETE else f"unknown: {evidence}"
    if kind is Kind.REFUSED and stopped_at.refusal and stopped_at.refusal in evidence:
        return f"refused at {stopped_at.exchange} with {stopped_at.refusal}"
    return f"{kind} at {stopped_at.exchange} (message {stopped_at.message_id}): {evidence}"
