"""Moving an array into a file block by block, so that it never has to fit in memory."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..stack.progress import Progress, report

STAGE = "Writing"


def store(data: Any, target: Any, client: Any) -> None:
    """Assign each chunk of a dask array, or each plane of a NumPy array, to `target` once.

    `target.is_shared` says whether a cluster's workers may write to it themselves.
    """
    if isinstance(data, np.ndarray):
        planes = list(np.ndindex(data.shape[:4]))
        for done, index in enumerate(planes):
            report(Progress(STAGE, done, len(planes)))
            place = (*(slice(i, i + 1) for i in index), *(slice(0, n) for n in data.shape[4:]))
            target[place] = data[place]
    elif client is None:
        _compute_here(data.store(target, lock=False, compute=False))
    elif target.is_shared:
        _compute_on(client, data.store(target, lock=False, compute=False), None)
    else:
        _compute_on(client, data, target)


def _compute_here(tasks: Any) -> None:
    def count(key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
        total = sum(len(state[kind]) for kind in ("finished", "running", "ready", "waiting"))
        report(Progress(STAGE, len(state["finished"]), total))

    # Leaving the pool waits for its threads, so none writes on after an error or a cancel.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tasks.compute(scheduler=pool, callbacks=[(None, None, None, count, None)])


def _compute_on(client: Any, data: Any, target: Any) -> None:
    from dask.array.core import slices_from_chunks
    from distributed import as_completed, futures_of

    places = dict(zip(np.ndindex(data.numblocks), slices_from_chunks(data.chunks), strict=True))
    futures = futures_of(client.persist(data))
    try:
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            block = future.result()
            if target is not None:
                target[places[future.key[1:]]] = block
            future.release()  # Or it would be computed again if its worker were lost.
            report(Progress(STAGE, done, len(futures)))
    finally:
        client.cancel(futures)
