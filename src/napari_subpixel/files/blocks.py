"""Moving an array into a file block by block, so that it never has to fit in memory."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from ..stack.progress import Progress, report

STAGE = "Writing"


class Target(Protocol):
    """A file that takes the blocks of an array in any order, from any thread."""

    @property
    def is_shared(self) -> bool:
        """Whether several computers may write to it at once."""

    def put(self, corner: tuple[int, ...], block: np.ndarray) -> None:
        """Store a block whose first element has the index `corner`."""


def store(data: Any, target: Target, client: Any) -> None:
    """Compute each chunk of a dask array once and put it; a NumPy array goes plane by plane."""
    if isinstance(data, np.ndarray):
        planes = list(np.ndindex(data.shape[:4]))
        for done, index in enumerate(planes):
            report(Progress(STAGE, done, len(planes)))
            target.put((*index, 0, 0, 0), data[index][None, None, None, None])
        return
    starts = [(0, *itertools.accumulate(sizes)) for sizes in data.chunks]
    if client is not None and not target.is_shared:
        for future in _as_finished(data, client):
            _put(future.result(), target, starts, future.key[1:])
        return
    receipts = data.map_blocks(
        _put, target, starts, chunks=(1,) * data.ndim, meta=np.empty((0,) * data.ndim, bool)
    )
    if client is None:
        _compute_here(receipts)
    else:
        for future in _as_finished(receipts, client):
            future.result()


def _put(
    block: np.ndarray, target: Target, starts: list[tuple[int, ...]], block_id: Any = None
) -> np.ndarray:
    target.put(tuple(edges[index] for edges, index in zip(starts, block_id, strict=True)), block)
    return np.ones((1,) * block.ndim, bool)


def _compute_here(receipts: Any) -> None:
    def count(key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
        report(Progress(STAGE, len(state["finished"]), total_tasks(state)))

    def total_tasks(state: dict) -> int:
        return sum(len(state[kind]) for kind in ("finished", "running", "ready", "waiting"))

    # Leaving the pool waits for its threads, so none writes on after an error or a cancel.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        receipts.compute(scheduler=pool, callbacks=[(None, None, None, count, None)])


def _as_finished(data: Any, client: Any) -> Iterator[Any]:
    """The chunks' futures. Each is let go after use, or a lost worker's would be done again."""
    from distributed import as_completed, futures_of

    futures = futures_of(client.persist(data))
    try:
        report(Progress(STAGE, 0, len(futures)))
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            yield future
            future.release()
            report(Progress(STAGE, done, len(futures)))
    finally:
        for future in futures:
            future.release()
