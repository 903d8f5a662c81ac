"""Spreading work over the cores.

Kernels release the GIL and run on a plain thread pool. numba's own `parallel=True` would abort
the process on its workqueue layer as soon as napari ran a parallel kernel of its own.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np

from .allowance import allowed_cores
from .progress import Progress, report, reporting

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

REPORT_SECONDS = 0.1  # between reports, and so at most until a cancel is seen

_thread = threading.local()


class _Abandoned(Exception):
    """Ends a task whose run has been cancelled or has failed elsewhere."""


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """A decorator that compiles with numba, and keeps the result on disk where it can."""
    # Sums may be reordered, which lets them vectorise, but NaN must keep meaning "no data".
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    options = dict(nogil=True, error_model="numpy", fastmath=fastmath, **options)

    def compiled(function: Callable) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # Neither the install nor the home folder can be written to.
            return numba.njit(**options)(function)

    return compiled


@cache
def core_count() -> int:
    """The cores this process may use; the NUMBA_NUM_THREADS variable overrides it."""
    cores: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return cores if "NUMBA_NUM_THREADS" in os.environ else math.ceil(min(cores, allowed_cores()))


def each(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    stage: str,
    *,
    image: np.ndarray | None = None,
    client: Any = None,
) -> list[Outcome]:
    """`work` for every item, on all cores or on a dask `client`, reporting as it goes.

    A call from inside `work` runs in its own thread, as the cores are taken by then.
    """
    items = list(items)
    if client is not None:
        with client.get_executor(pure=False) as executor:
            return _collect([executor.submit(work, item) for item in items], stage, image)
    if len(items) <= 1 or getattr(_thread, "in_pool", False):
        outcomes = []
        for done, item in enumerate(items):
            report(Progress(stage, done, len(items), image))
            outcomes.append(work(item))
        return outcomes

    abandoned = threading.Event()

    def stop_if_abandoned(progress: Progress) -> None:
        if abandoned.is_set():
            raise _Abandoned

    def run(item: Item) -> Outcome:
        _thread.in_pool = True
        with reporting(stop_if_abandoned):
            return work(item)

    with ThreadPoolExecutor(core_count(), "subpixel") as pool:
        try:
            return _collect([pool.submit(run, item) for item in items], stage, image)
        finally:
            abandoned.set()


def _collect(futures: list[Future[Outcome]], stage: str, image: np.ndarray | None) -> list[Outcome]:
    pending = set(futures)
    try:
        while pending:
            report(Progress(stage, len(futures) - len(pending), len(futures), image))
            finished, pending = wait(pending, REPORT_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
        return [future.result() for future in futures]
    finally:
        for future in pending:
            future.cancel()


def spans(count: int, longest: int) -> list[slice]:
    """`range(count)` in the fewest nearly equal runs of at most `longest`."""
    parts = max(1, -(-count // max(1, longest)))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def evenly(items: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the items, evenly spread from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]
