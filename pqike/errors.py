"""Errors that are shown to the user as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class PqikeError(Exception):
    """The instrument failed."""

    exit_status = 1


class InputError(PqikeError):
    """An option or a file of the user's is wrong."""

    exit_status = 2


class PrerequisiteError(PqikeError):
    """The machine lacks something that the command needs."""

    exit_status = 2


def unknown(kind: str, value: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    nearest = difflib.get_close_matches(value.lower()[:100], list(valid), n=1, cutoff=0)
    return InputError(f"unknown {kind} {value[:100]!r}; the nearest valid one is {nearest[0]!r}")
