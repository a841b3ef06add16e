"""Spreads independent computations over the machine's cores."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8


def _end_with_parent() -> None:
    """A forked worker holds its own queue open, so it would wait for ever after `kill -9`."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    workers = max(1, min(len(items), os.cpu_count() or 1, _MOST_WORKERS))
    # Forked workers need not import anything again.
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _end_with_parent
    ) as pool:
        return list(pool.map(work, items))
