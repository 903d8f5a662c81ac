"""Moving an array into a file block by block, so that it never has to fit in memory."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from ..stack.progress import Progress, report
from ..stack.threads import core_count
from .pixel_types import convert

STAGE = "Writing"


class Target(Protocol):
    """A file that takes the blocks of a PTCZYXS array in any order, from any thread."""

    @property
    def is_shared(self) -> bool:
        """Whether several computers may write to it at once."""

    def __setitem__(self, spans: tuple[slice, ...], block: np.ndarray) -> None: ...


def store(data: Any, target: Target, dtype: np.dtype, client: Any) -> int:
    """Put each chunk of a dask array, or each plane of a NumPy array, into `target` once.

    Returns the number of values that were clipped to fit `dtype`.
    """
    if isinstance(data, np.ndarray):
        clipped, planes = 0, list(np.ndindex(data.shape[:4]))
        for done, index in enumerate(planes):
            report(Progress(STAGE, done, len(planes)))
            plane = data[index][None, None, None, None]
            clipped += _put(
                plane, target, dtype, [range(size) for size in data.shape], index
            ).item()
        return clipped
    starts = [np.cumsum((0, *sizes)).tolist() for sizes in data.chunks]
    if client is not None and not target.is_shared:
        with closing(_as_finished(data, client)) as blocks:
            return sum(_put(block, target, dtype, starts, index).item() for index, block in blocks)
    meta = np.empty((0,) * data.ndim, int)
    counts = data.map_blocks(_put, target, dtype, starts, chunks=(1,) * data.ndim, meta=meta)
    if client is None:
        return int(_compute_here(counts).sum())
    with closing(_as_finished(counts, client)) as blocks:
        return sum(count.item() for _, count in blocks)


def _put(
    block: np.ndarray, target: Target, dtype: np.dtype, starts: list, block_id: Any = None
) -> np.ndarray:
    corner = [edges[index] for edges, index in zip(starts, (*block_id, 0, 0, 0), strict=False)]
    spans = tuple(slice(low, low + size) for low, size in zip(corner, block.shape, strict=True))
    target[spans], clipped = convert(block, dtype)
    return np.full((1,) * block.ndim, clipped)


def _compute_here(tasks: Any) -> np.ndarray:
    def count(key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
        total = sum(len(state[kind]) for kind in ("finished", "running", "ready", "waiting"))
        report(Progress(STAGE, len(state["finished"]), total))

    # Leaving the pool waits for its threads, so none writes on after an error or a cancel.
    with ThreadPoolExecutor(core_count()) as pool:
        return tasks.compute(scheduler=pool, callbacks=[(None, None, None, count, None)])


def _as_finished(data: Any, client: Any) -> Generator[tuple[Any, np.ndarray], None, None]:
    """The index and the values of each chunk, as the cluster finishes them."""
    from distributed import as_completed, futures_of

    futures = futures_of(client.persist(data))
    try:
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            yield future.key[1:], future.result()
            future.release()  # Or it would be computed again if its worker were lost.
            report(Progress(STAGE, done, len(futures)))
    finally:
        for future in futures:
            future.release()
