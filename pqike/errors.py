"""Errors that are shown to the user as one message, without a traceback."""

import difflib
import importlib.util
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


def require_extra(module: str, extra: str, purpose: str) -> None:
    if not importlib.util.find_spec(module):
        raise PrerequisiteError(
            f"{purpose} needs {module}; install it with: pip install 'pqike[{extra}]', "
            f"or in a checkout: .venv/bin/pip install -e '.[{extra}]'"
        )
