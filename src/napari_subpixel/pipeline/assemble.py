"""Putting the tiles of all planes together, at once or as a dask array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..camera.tile import Region, Scale, place
from ..estimation.image import Imager
from ..solver.tiles import cut_up, tile_side
from ..stack.threads import each
from .job import Job
from .stages import Fit

Painter = Callable[[Imager, Region], np.ndarray]


def cores_of(job: Job, fits: list[Fit]) -> list[list[Region]]:
    """The tiles' cores, row by row; the same for every plane."""
    grid = max((fit.imager.grid for fit in fits if fit.imager), default=job.scale)
    start, stop = job.windows[0]
    return cut_up(job.region, tile_side(grid, stop - start, job.options.tile_size))


def solve_now(job: Job, fits: list[Fit]) -> tuple[np.ndarray, list[float]]:
    """The image, and the first plane's cost after each iteration, summed over its tiles."""
    keep_frames = job.options.window is not None
    shown = job.layout.restored(np.broadcast_to(0, job.image_shape), keep_frames).shape
    image = np.zeros(shown, np.float32)
    axes = [axis for axis in job.stack.axes if axis != "T" or keep_frames]
    order = [axes.index(axis) for axis in job.layout.others + "TYX" if axis in axes]
    ordered = image.transpose(order) if keep_frames else image.transpose(order)[..., None, :, :]

    def solve(item: tuple[Fit, Region]) -> list[float]:
        fit, core = item
        target = ordered[(*fit.index, fit.window)][place(core, job.region[::2], job.scale)]
        if fit.imager is None:
            target[:] = np.nan
            return [0.0]
        solved = fit.imager.solved(core)
        target[:] = fit.imager.pixels(solved)
        return solved.costs

    cores = [core for row in cores_of(job, fits) for core in row]
    costs = each(solve, [(fit, core) for fit in fits for core in cores], "Solving", image=image)
    return image, total_costs(costs[: len(cores)])


def total_costs(costs: list[list[float]]) -> list[float]:
    """Summed over tiles; a tile that finished early keeps its last cost."""
    longest = max(map(len, costs))
    return np.sum([tile + tile[-1:] * (longest - len(tile)) for tile in costs], axis=0).tolist()


def tiled(job: Job, fits: list[Fit], paint: Painter, scale: Scale, dtype: Any = np.float32) -> Any:
    """A dask array with the image's axes whose chunks are `paint(imager, core)`, at `scale`."""
    cores = cores_of(job, fits)
    heights = tuple((row[0][1] - row[0][0]) * scale[0] for row in cores)
    widths = tuple((core[3] - core[2]) * scale[1] for core in cores[0])
    tasks = {
        (*fit.index, fit.window, r, c): (fit, (_painted, paint, core, scale, dtype))
        for fit in fits
        for r, row in enumerate(cores)
        for c, core in enumerate(row)
    }
    array = from_tasks(job, tasks, ((1,) * len(job.windows), heights, widths), dtype)
    return job.layout.restored(array, job.options.window is not None)


def from_tasks(job: Job, tasks: dict[tuple[int, ...], Any], chunks: tuple, dtype: Any) -> Any:
    """A dask array in the engine's order, whose chunks are `function(shared, *arguments)`.

    `tasks` holds `(shared, (function, *arguments))` for each chunk. What is shared is one node of
    the graph, so a cluster gets it once.
    """
    from uuid import uuid4

    import dask.array as da
    from dask.task_spec import DataNode, Task, TaskRef

    name = f"subpixel-{uuid4().hex}"
    graph: dict[Any, Any] = {}
    leading = (None,) * len(job.layout.shape)
    for index, (shared, (function, *arguments)) in tasks.items():
        key = f"{name}-plane-{id(shared)}"
        graph[key] = DataNode(key, shared)
        graph[(name, *index)] = Task(
            (name, *index), _with_axes, leading, function, TaskRef(key), *arguments
        )
    chunks = (*((1,) * size for size in job.layout.shape), *chunks)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def _with_axes(
    leading: tuple[None, ...], function: Callable[..., np.ndarray], *arguments: Any
) -> np.ndarray:
    return function(*arguments)[leading]


def _painted(fit: Fit, paint: Painter, core: Region, scale: Scale, dtype: Any) -> np.ndarray:
    if fit.imager is None:
        shape = 1, (core[1] - core[0]) * scale[0], (core[3] - core[2]) * scale[1]
        return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 0, dtype)
    return paint(fit.imager, core).astype(dtype, copy=False)[None]
