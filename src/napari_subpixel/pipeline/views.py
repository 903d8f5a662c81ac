"""The pictures for inspecting a run, as dask arrays that are computed where they are looked at."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from ..camera.tile import Region
from ..estimation import inspection
from ..registration.registration import Registration
from ..stack.plane import Plane
from .assemble import cores_of, from_tasks, tiled
from .job import Job
from .planes import Index
from .stages import Fit

CHUNK_PIXELS = 2**19  # Small frames are computed a few at a time, to share their tiles' set-up.


@dataclass(frozen=True, eq=False)
class Views:
    """Lazy pictures of a run. Those of single frames are NaN or 0 outside the result's field."""

    _job: Job
    _fits: list[Fit]
    _planes: dict[Index, Plane]
    _registration: Registration

    @cached_property
    def residuals(self) -> Any:
        """Each frame minus its prediction, with the input's axes and units."""
        return self._of_frames("residuals", np.float32)

    @cached_property
    def normalised_residuals(self) -> Any:
        """The residuals in standard deviations of the noise."""
        return self._of_frames("normalised", np.float32)

    @cached_property
    def outliers(self) -> Any:
        """1 at each frame's pixels that were ignored: faulty, clipped, masked or contradicted."""
        return self._of_frames("outliers", np.uint8)

    @cached_property
    def registered(self) -> Any:
        """The frames, aligned with the reference frame."""
        count, rows, cols = (self._job.stack.sizes[axis] for axis in "TYX")
        tasks = {
            (*index, k, 0, 0): (plane, (_raw_frame, k))
            for index, plane in self._planes.items()
            for k in range(count)
        }
        dtype = next(iter(self._planes.values())).frames.dtype
        frames = from_tasks(self._job, tasks, ((1,) * count, (rows,), (cols,)), dtype)
        return self._registration.apply(self._job.layout.restored(frames), self._job.stack.axes)

    @cached_property
    def coverage(self) -> Any:
        """The frames that count at each camera pixel of the result. At 0 it is a guess."""
        return tiled(self._job, self._fits, inspection.coverage, (1, 1))

    @cached_property
    def moving(self) -> Any:
        """1 at the camera pixels where the specimen itself moves, so that one frame is shown."""
        return tiled(self._job, self._fits, inspection.moving, (1, 1), np.uint8)

    @cached_property
    def misfit(self) -> Any:
        """The root mean square of the normalised residuals at each camera pixel; 1 or less fits."""
        return tiled(self._job, self._fits, inspection.misfit, (1, 1))

    @cached_property
    def control(self) -> Any:
        """The same frames registered, averaged and enlarged: what the result must improve on."""
        return tiled(self._job, self._fits, inspection.control, self._job.scale)

    def _of_frames(self, name: str, dtype: Any) -> Any:
        job = self._job
        count, rows, cols = (job.stack.sizes[axis] for axis in "TYX")
        cores = [core for row in cores_of(job, self._fits) for core in row]
        # In a movie, each frame is compared with the image whose window it is most central in.
        middles = np.sum(job.windows, axis=1) / 2 - 0.5
        nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, np.arange(count))
        nearest[
            [not job.windows[w][0] <= k < job.windows[w][1] for k, w in enumerate(nearest)]
        ] = -1
        step = max(1, CHUNK_PIXELS // (rows * cols))
        runs = [list(run) for _, run in groupby(range(count), lambda k: (nearest[k], k // step))]
        fits = {(fit.index, fit.window): fit for fit in self._fits}
        tasks = {}
        for index in self._planes:
            for chunk, run in enumerate(runs):
                window = int(nearest[run[0]])
                first = run[0] - job.windows[window][0]
                arguments = cores, range(first, first + len(run)), name, (rows, cols), dtype
                tasks[(*index, chunk, 0, 0)] = fits.get((index, window)), (_frame_view, *arguments)
        chunks = tuple(map(len, runs)), (rows,), (cols,)
        return job.layout.restored(from_tasks(job, tasks, chunks, dtype))


def _raw_frame(plane: Plane, k: int) -> np.ndarray:
    return plane.frames[(slice(k, k + 1),)]


def _frame_view(
    fit: Fit | None,
    cores: list[Region],
    frames: range,
    name: str,
    shape: tuple[int, int],
    dtype: Any,
) -> np.ndarray:
    if fit is None or fit.imager is None:
        return np.full((len(frames), *shape), np.nan if name != "outliers" else 0, dtype)
    return inspection.frame_view(fit.imager, cores, frames, name)
