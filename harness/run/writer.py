"""Writes a results folder. docs/results.md describes the format."""

import io
import json
import os
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pqike.analysis.csvfile import write_csv
from pqike.analysis.results.evaluate import CellResult
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.cell import Cell
from pqike.errors import InputError, PqikeError
from pqike.harness.lane.configs import SESSION_KEYS_FILE

Rows = Sequence[Mapping[str, object]]


def _unused_sibling(path: Path) -> Path:
    number = 2
    while (sibling := path.with_name(f"{path.name}-{number}")).exists():
        number += 1
    return sibling


def check_output_folder(path: Path) -> None:
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"--out {path} is not an empty folder, and earlier results are never "
                f"overwritten; use --out {_unused_sibling(path.resolve())}"
            )
        parent = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    except OSError as error:
        raise InputError(f"--out {path}: {error.strerror}") from None
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise InputError(f"--out {path}: {parent} is not a folder that you can write to")


def default_output_folder() -> Path:
    return Path("results") / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class ResultsWriter:
    def __init__(self, path: Path, cells: Sequence[Cell], run: dict[str, Any]) -> None:
        self.path = path
        self.run = run
        """The content of run.json; `save_run` writes it."""
        self._saving = threading.Lock()
        check_output_folder(path)
        try:
            # Of two runs with the same --out, only one can make this folder.
            (path / "captures").mkdir(parents=True)
        except OSError as error:
            raise InputError(f"--out {path}: {error.strerror}") from None
        self._append({"cells.csv": [cell.definition() for cell in cells]})
        self.save_run()

    def observation(self, cell: Cell, planned: int) -> Observation:
        """A blank observation, whose files lie hidden in the folder until the cell is saved."""
        capture, passages = (self.path / f".{cell.id}.{kind}.partial" for kind in ("pcap", "link"))
        return Observation(cell, planned, capture, passages)

    def save_run(self) -> None:
        with self._saving:
            draft = self.path / ".run.json.partial"
            draft.write_text(json.dumps(self.run, indent=2) + "\n", encoding="utf-8")
            _sync(draft)
            draft.replace(self.path / "run.json")

    def keep_capture(self, observation: Observation) -> None:
        _sync(observation.capture)
        observation.capture.replace(self.path / "captures" / f"{observation.cell.id}.pcap")
        observation.passages.unlink()
        if observation.session_keys:
            self._save_session_keys(observation)

    def save_rows(self, result: CellResult) -> None:
        self._append(
            {
                "handshakes.csv": result.handshakes,
                "fragments.csv": result.fragments,
                # Last, because this row is what marks the cell as finished.
                "summary.csv": [result.summary],
            }
        )

    def _save_session_keys(self, observation: Observation) -> None:
        # Each key exchange derives new keys and adds a row; Wireshark takes one row for each SA,
        # and the last one is that of IKE_AUTH.
        rows = {row.partition(",")[0]: row for row in observation.session_keys.splitlines()}
        table = self.path / "captures" / SESSION_KEYS_FILE
        table.touch(0o600)
        with table.open("a") as stream:
            stream.writelines(f"{rows[s.spi]}\n" for s in observation.starts if s.spi in rows)

    def _append(self, tables: Mapping[str, Rows]) -> None:
        """Add rows to several files; if any write fails, none of the files keeps a new row."""
        sizes: dict[Path, int] = {}
        try:
            for name, rows in tables.items():
                if rows:
                    with (self.path / name).open("ab") as stream:
                        sizes[self.path / name] = size = stream.tell()
                        text = io.StringIO()
                        write_csv(text, list(rows[0]), rows, header=not size)
                        stream.write(text.getvalue().encode())
                    _sync(self.path / name)
        except OSError as error:
            for path, size in sizes.items():
                os.truncate(path, size)
            raise PqikeError(f"cannot write to {self.path}: {error.strerror}") from None

    def remove_partial_files(self) -> None:
        for path in self.path.glob(".*.partial"):
            path.unlink()
