"""Keeps what is read from a results folder, and what is written to it, inside that folder."""

import stat
from pathlib import Path

from pqike.errors import InputError

_OWN_FILES = (
    *("run.json", ".cells.jsonl", "decision.json", "report.html", "paper.html", "summary.md"),
    *("cells.csv", "summary.csv", "handshakes.csv", "trials.csv", "fragments.csv"),
)
_OWN_FOLDERS = ("captures", "figures")


def _check_kind(path: Path, folder: bool) -> None:
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return
    if stat.S_ISLNK(mode):
        raise InputError(
            f"{path} is a symbolic link, and pqike follows none in a results folder; "
            "remove it, or put a copy in its place"
        )
    if not (stat.S_ISDIR(mode) if folder else stat.S_ISREG(mode)):
        raise InputError(f"{path} is not {'a folder' if folder else 'an ordinary file'}")


def check_contained(folder: Path) -> None:
    """Refuse a link, a pipe or a device wherever pqike reads or writes."""
    for name in _OWN_FILES:
        _check_kind(folder / name, folder=False)
    for inner in map(folder.joinpath, _OWN_FOLDERS):
        _check_kind(inner, folder=True)
        for path in inner.glob("*"):
            _check_kind(path, folder=path.is_dir())


def fresh(path: Path) -> Path:
    """For a file to be written anew. The old one may have a hard link outside the folder."""
    path.unlink(missing_ok=True)
    return path
