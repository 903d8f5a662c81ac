"""The uniform frames and the levels of the multilevel method, for a whole stack."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..camera.sampling import Sampling
from ..camera.tile import Region, Scale, Tile
from ..estimation.image import Imager
from ..multilevel.errors import null_positions
from ..multilevel.levels import Level
from ..multilevel.method import OVERLAP, Multilevel
from ..multilevel.resample import apart, reach_of, shifts_of
from ..multilevel.steps import level_scales, ratio
from ..registration.given import given_transforms
from ..registration.registration import Registration
from ..solver.tiles import cut_up, tile_side
from ..stack.errors import InputError
from ..stack.limits import check_output_fits
from ..stack.plane import Plane
from ..stack.progress import Report, reporting
from .assemble import cores_of, from_tasks
from .job import Job
from .planes import Index, make_planes, wait_for_copy
from .reconstruct import make_job

if TYPE_CHECKING:
    from .result import Result


@dataclass(frozen=True, eq=False)
class Resampled:
    """Frames on the scale² uniform sub-pixel shifts, in row-major order of these.

    Attributes
    ----------
    lazy_frames : dask array
        `frames`, computed tile by tile where it is sliced or saved.
    is_null : (scale²,) bool array
        The frames that no input frame reached, in most of the field. They are filled from their
        neighbours, or NaN without `fill_null`. Stage positions add a leading axis.
    shifts : (scale², 2) array
        Where each lies on the reference frame, in camera pixels, as in `Result.shifts`.
    """

    lazy_frames: Any
    is_null: np.ndarray
    shifts: np.ndarray

    @cached_property
    def frames(self) -> np.ndarray:
        """A float32 array with the input's axes, and the uniform frames in T's place."""
        check_output_fits(self.lazy_frames.shape)
        return self.lazy_frames.compute()


def resample(
    frames: Any,
    registration: Any,
    scale: int | tuple[int, int] = 2,
    *,
    fill_null: bool = True,
    axes: str | None = None,
    progress: Report | None = None,
) -> Resampled:
    """Bring frames with any motion to uniform sub-pixel shifts (Wu and Hung's eq. 13 and 14).

    The values are used as they are. `Result.uniform` holds the same after a run's corrections of
    gain, sensor and outliers.

    Parameters
    ----------
    frames : array or Stack
        As for `reconstruct`. It is not changed, and later changes of it do not show.
    registration : Registration, (T, 2) shifts or (T, 3, 3) transforms
        Frames with NaN, and those that a Registration leaves out, are not used.
    scale : int or (rows, cols)
        Uniform shifts per camera pixel.
    fill_null : bool
        Off, as in Zhang's method, each frame goes to its nearest position alone, and what no frame
        reaches is NaN.
    axes : str, optional
    progress : callable, optional
        As for `reconstruct`.

    Returns
    -------
    Resampled

    Examples
    --------
    >>> uniform = resample(frames, register(frames), 4)
    >>> guesses = uniform.frames[uniform.is_null]
    """
    job = make_job(frames, {"scale": scale, "axes": axes, "fill_null": fill_null})
    transforms, weights = _motion(job, registration)
    with reporting(progress):
        planes = make_planes(job.stack, job.options, private=True)
        wait_for_copy(planes)
    sources = {}
    for position, indices in enumerate(job.layout.positions()):
        for index in indices:
            sources[index] = _Raw(planes[index], transforms[position], weights[position])
    cores = cut_up(job.region, tile_side(job.scale, job.stack.sizes["T"]))
    images = _tiled(job, sources, cores, (1, 1), _raw_frames)
    return _resampled(job, images, transforms, weights)


def uniform_frames(result: "Result") -> Resampled:
    """The uniform frames of a run, from its corrected frames with the outliers replaced."""
    job, imagers = result.job, _imagers(result)
    transforms, weights = _motion(job, result.registration)
    images = _tiled(job, imagers, cores_of(job, result.fits), (1, 1), _level_images, 0)
    return _resampled(job, images, transforms, weights)


def levels_of(result: "Result") -> list[Level]:
    """The images after each level. The last is the multilevel method's result."""
    job, imagers, cores = result.job, _imagers(result), cores_of(result.job, result.fits)
    return [
        Level(
            _tiled(job, imagers, cores, scale, _level_images, number),
            shifts_of(ratio(job.scale, scale), job.scale) + job.region[::2],
            scale,
        )
        for number, scale in enumerate(level_scales(job.scale), 1)
    ]


@dataclass(frozen=True, eq=False)
class _Raw:
    plane: Plane
    transforms: np.ndarray
    weights: np.ndarray


def _motion(job: Job, registration: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each stage position the transforms, and a weight of 1 for each frame in use."""
    if registration is None:
        raise InputError("Resampling needs the frames' motion. Find it with register(frames).")
    sizes = job.stack.sizes
    transforms = np.array(given_transforms(registration, sizes.get("P", 1), sizes["T"]))
    used = np.isfinite(transforms).all((2, 3))
    if isinstance(registration, Registration):
        if tuple(registration.frame_shape) != (sizes["Y"], sizes["X"]):
            raise InputError(
                "This registration is for frames of {} x {} pixels. Register this stack "
                "itself.".format(*registration.frame_shape)
            )
        used &= registration.reasons == ""
    if not used.any(1).all():
        raise InputError("The registration places none of the frames. Register the stack again.")
    return transforms, used.astype(float)


def _resampled(job: Job, images: Any, transforms: np.ndarray, weights: np.ndarray) -> Resampled:
    reach, shape = reach_of(job.options.fill_null), (job.stack.sizes["Y"], job.stack.sizes["X"])
    is_null = np.array(
        [
            null_positions(motion, used, shape, job.region, job.scale, reach)
            for motion, used in zip(transforms, weights, strict=True)
        ]
    )
    shifts = shifts_of(job.scale, job.scale) + job.region[::2]
    return Resampled(images, is_null if "P" in job.stack.axes else is_null[0], shifts)


def _imagers(result: "Result") -> dict[Index, Imager | None]:
    if len(result.job.windows) > 1:
        raise InputError(
            "Each image of a movie has uniform frames and levels of its own. To see them, run the "
            "frames of one window alone."
        )
    return {fit.index: fit.imager for fit in result.fits}


def _tiled(
    job: Job,
    sources: dict[Index, Any],
    cores: list[list[Region]],
    scale: Scale,
    paint: Callable[..., np.ndarray],
    *arguments: Any,
) -> Any:
    """A dask array of the images at `scale` whose mosaic `paint` gives for each core."""
    method, counts = Multilevel(job.options.fill_null), ratio(job.scale, scale)
    heights = tuple((row[0][1] - row[0][0]) * scale[0] for row in cores)
    widths = tuple((core[3] - core[2]) * scale[1] for core in cores[0])
    tasks = {
        (*index, 0, r, c): (source, (_chunk, paint, method, core, job.scale, counts, *arguments))
        for index, source in sources.items()
        for r, row in enumerate(cores)
        for c, core in enumerate(row)
    }
    chunks = (counts[0] * counts[1],), heights, widths
    return job.layout.restored(from_tasks(job, tasks, chunks, np.float32))


def _chunk(
    source: Any,
    paint: Callable[..., np.ndarray],
    method: Multilevel,
    core: Region,
    scale: Scale,
    counts: Scale,
    *arguments: Any,
) -> np.ndarray:
    if source is None:
        shape = (core[1] - core[0]) * scale[0], (core[3] - core[2]) * scale[1]
        return apart(np.full(shape, np.nan, np.float32), counts)
    return apart(paint(source, method, core, scale, *arguments), counts)


def _raw_frames(raw: _Raw, method: Multilevel, core: Region, scale: Scale) -> np.ndarray:
    sampling = Sampling(Tile.around(core, scale, OVERLAP), raw.transforms, raw.plane.shape)
    mosaic = method.mosaic(sampling.cut(raw.plane.read), sampling, raw.weights, scale)
    return mosaic[sampling.tile.inner(scale)]


def _level_images(
    imager: Imager, method: Multilevel, core: Region, scale: Scale, number: int
) -> np.ndarray:
    """The mosaic after `number` levels, in the frames' units."""
    if number == len(level_scales(scale)):
        ran = imager.method == method
        return imager.pixels(imager.solved(core) if ran else method(imager, core))
    (mosaic, tile, _), plane = method.uniform(imager, core), imager.model.plane
    if number:
        mosaic = next(islice(method.plan(imager).intermediate(mosaic, tile), number - 1, None))
    return mosaic[tile.inner(scale)] * np.float32(plane.unit) + np.float32(plane.level)
