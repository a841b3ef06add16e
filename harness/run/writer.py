"""Writes a results folder. docs/results.md describes the format."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

from pqike.analysis.results.folder import JOURNAL_FILE, Results, add_journal_entry
from pqike.analysis.results.verdict import MEASURED_AGAIN_ON_RESUME
from pqike.errors import InputError, PqikeError
from pqike.harness.lane.configs import SESSION_KEYS_FILE
from pqike.harness.run import metadata
from pqike.harness.run.plan import Finished, Plan
from pqike.harness.run.resume import check_same_run
from pqike.harness.run.tables import Rows, keep_only, replacing, sync, text_to_append

_TABLES = ("summary.csv", "handshakes.csv", "trials.csv", "fragments.csv")


def _unused_sibling(path: Path) -> Path:
    number = 2
    while (sibling := path.with_name(f"{path.name}-{number}")).exists():
        number += 1
    return sibling


def check_output_folder(path: Path) -> None:
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            or_resume = ", or --resume" if (path / "run.json").exists() else ""
            raise InputError(
                f"--out {path} is not an empty folder, and earlier results are never "
                f"overwritten; use --out {_unused_sibling(path.resolve())}{or_resume}"
            )
        parent = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    except OSError as error:
        raise InputError(f"--out {path}: {error.strerror}") from None
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise InputError(f"--out {path}: {parent} is not a folder that you can write to")


def default_output_folder() -> Path:
    return Path("results") / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"


class ResultsWriter:
    """Holds the folder's lock. A new folder is only made once there is something to measure on."""

    def __init__(self, path: Path, plan: Plan, resume: bool) -> None:
        self.path, self._plan = path, plan
        self._began, self._earlier_s = time.monotonic(), 0.0
        self._lock: int | None = None
        self._resuming = self._begun = resume
        self._run = metadata.describe_run(plan)
        self.pending = list(plan.experiment.cells)
        if not resume:
            check_output_folder(path)

    def __enter__(self) -> Self:
        if self._resuming:
            with contextlib.ExitStack() as on_failure:
                on_failure.push(self)
                self._resume()
                on_failure.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        if self._lock is None:
            return
        try:
            self._remove_partial_files()
            if not self._begun:
                # Half a beginning could be neither resumed nor used for a new run.
                for name in ("run.json", "cells.csv"):
                    (self.path / name).unlink(missing_ok=True)
                (self.path / "captures").rmdir()
            elif not self._run["complete"]:
                # On a full disk this fails too, and the journal has what it would have said.
                with contextlib.suppress(OSError):
                    self._save_run()
        finally:
            self._remove_partial_files()
            os.close(self._lock)

    def _take_lock(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InputError(f"another run is writing to {self.path}") from None
        self._lock = descriptor

    def begin(self, site: Mapping[str, object]) -> None:
        if self._lock is None:
            self.path.mkdir(parents=True, exist_ok=True)
            # Of two runs with the same --out, only one can make this folder.
            check_output_folder(self.path)
            (self.path / "captures").mkdir()
            self._take_lock()
            self._run |= site
            self._append({"cells.csv": [c.definition() for c in self._plan.experiment.cells]})
        self._run["complete"] = False
        self._save_run()
        self._begun = True
        (self.path / "captures").mkdir(exist_ok=True)

    def _resume(self) -> None:
        earlier = Results(self.path)
        check_same_run(earlier, self._plan, self._run)
        resumed = {name: self._run[name] for name in ("started", "command")}
        resumed["versions"] = metadata.versions()
        self._take_lock()
        self._run = run = earlier.run
        self._earlier_s = run["wall_s"] or 0
        self._remove_partial_files()
        faulty = [cell for cell in earlier.cells if cell["verdict"] in MEASURED_AGAIN_ON_RESUME]
        kept = {cell["cell_id"] for cell in earlier.cells} - {cell["cell_id"] for cell in faulty}
        self.pending = [cell for cell in self.pending if cell.id not in kept]
        if not self.pending:
            return
        earlier.check_tables()
        fields = ("cell_id", "attempts", "verdict", "verdict_detail")
        run["repeats"] += [metadata.describe_repeat(*(c[name] for name in fields)) for c in faulty]
        run["resumed"] = [*run.get("resumed", []), resumed]
        whole, run["complete"] = run["complete"], False
        self._save_run()
        for table in filter(Path.exists, map(self.path.joinpath, _TABLES)):
            keep_only(table, kept, whole)
        if (keys := self.path / "captures" / SESSION_KEYS_FILE).exists():
            # New keys go into a private file of this folder alone, whatever it brought along.
            with replacing(keys, 0o600) as stream:
                stream.write(keys.read_text(errors="replace"))

    @property
    def _wall_s(self) -> float:
        return round(self._earlier_s + time.monotonic() - self._began, 3)

    def _save_run(self) -> None:
        self._run["wall_s"] = self._wall_s
        # Only the forwarder is seeded, so under netem no two cells meet the same losses.
        self._run["experiment"]["paired"] &= self._run["link"] in ("userspace", None)
        with replacing(self.path / "run.json") as stream:
            stream.write(json.dumps(self._run, indent=2) + "\n")
        sync(self.path)
        (self.path / JOURNAL_FILE).unlink(missing_ok=True)

    def complete(self, cpu_s: Mapping[str, float] | None = None) -> None:
        if not self._run["complete"]:
            self._run |= {"complete": True, "cpu_s": cpu_s}
            try:
                self._save_run()
            except OSError:
                self._run["complete"] = False
                raise

    def save(self, finished: Finished) -> None:
        cell, result = finished.cell, finished.result
        if finished.capture:
            sync(finished.capture)
            finished.capture.replace(self.path / "captures" / f"{cell.id}.pcap")
            sync(self.path / "captures")
        if finished.session_keys:
            (keys := self.path / "captures" / SESSION_KEYS_FILE).touch(0o600)
            with keys.open("a") as stream:
                stream.writelines(f"{row}\n" for row in finished.session_keys)
        entry = {
            "cell_id": cell.id,
            "wall_s": self._wall_s,
            "details": finished.details,
            "repeats": finished.repeats,
        }
        self._append(
            {
                JOURNAL_FILE: json.dumps(entry) + "\n",
                "trials.csv" if self._plan.scenario else "handshakes.csv": result.handshakes,
                "fragments.csv": result.fragments,
                # Last, because this row is what marks the cell as finished.
                "summary.csv": [result.summary],
            }
        )
        add_journal_entry(self._run, entry)

    def _append(self, additions: Mapping[str, Rows | str]) -> None:
        """Add to several files; if any write fails, none of the files keeps a new line."""
        sizes: dict[Path, int] = {}
        try:
            for name, rows in additions.items():
                if not rows:
                    continue
                path = self.path / name
                text = rows if isinstance(rows, str) else text_to_append(path, rows)
                with path.open("ab") as stream:
                    sizes[path] = stream.tell()
                    stream.write(text.encode())
                sync(path)
        except OSError as error:
            for path, size in sizes.items():
                os.truncate(path, size)
            raise PqikeError(f"cannot write to {self.path}: {error.strerror}") from None

    def _remove_partial_files(self) -> None:
        for path in self.path.glob(".*.partial"):
            path.unlink()
