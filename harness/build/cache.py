"""The cache of sources, builds and logs, and running a build step."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pqike.errors import PrerequisiteError


def cache_folder(name: str) -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("PQIKE_CACHE") or user_cache / "pqike").absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PrerequisiteError(f"cache {folder}: {error.strerror}; set PQIKE_CACHE") from None
    return folder


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Let one of several concurrent runs do a step while the others wait for its result."""
    with (cache_folder("locks") / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def announce(text: str) -> None:
    print(f"set-up: {text}", file=sys.stderr, flush=True)


def run_logged(
    step: str,
    command: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Run a step with its output in a log, whose end is shown if the step fails."""
    log = cache_folder("logs") / f"{step}.log"
    with log.open("w") as stream:
        status = subprocess.call(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
        )
    if status:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-12:])
        raise PrerequisiteError(f"{step} failed; the end of {log}:\n{tail}")
