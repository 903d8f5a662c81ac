"""The entry points of the library."""

import math
from typing import Any

from ..estimation.image import Imager
from ..registration.registration import Registration
from ..stack.axes import as_stack
from ..stack.limits import check_output_fits, output_fits
from ..stack.progress import Report, reporting
from ..stack.store import MEMORY_BYTES
from .assemble import solve_now, tiled
from .checks import checked, options_from
from .colours import with_aligned_colours
from .job import Job
from .planes import make_planes, wait_for_copy
from .result import Result
from .stages import locate_all, registration_of, run_stages


def reconstruct(
    frames: Any,
    scale: int | tuple[int, int] = 2,
    *,
    progress: Report | None = None,
    lazy: bool = False,
    client: Any = None,
    **options: Any,
) -> Result:
    """Make one finer, sharper image from a stack of slightly shifted frames.

    Parameters
    ----------
    frames : array or Stack
        A NumPy, dask or zarr array, or what `read` returns. It is not changed.
    scale : int or (rows, cols)
        Fine pixels per camera pixel, from 1 to 16.
    progress : callable, optional
        Gets a `Progress` several times a second, and may raise to stop the run.
    lazy : bool
        Estimate motion and noise now, but solve each tile only when the image is computed or
        saved. For results that are larger than memory.
    client : dask.distributed.Client, optional
        A cluster to work on. Its workers read `frames` themselves.
    **options
        See `Options`.

    Returns
    -------
    Result

    Examples
    --------
    >>> result = reconstruct(read("stack.tif"), 2, psf=Airy(0.75, 0.52))
    >>> print(result.verdict)
    >>> result.save("finer.ome.tif")
    """
    job = make_job(frames, options | {"scale": scale}, remote=client is not None)
    shape = job.image_shape
    if not lazy:
        check_output_fits([size for size in shape if size > 1])
    # Inspection is quick if the solved tiles are kept, which takes the image's memory again.
    small = 4 * math.prod(shape) < MEMORY_BYTES // 2
    job = Job(job.stack, job.options, job.remote, small or (not lazy and output_fits((4, *shape))))
    with reporting(progress):
        planes = make_planes(job.stack, job.options, private=not job.remote)
        located, fits = run_stages(job, planes, client)
        fits, colour_offset = with_aligned_colours(job, fits)
        if lazy or client is not None:
            image, costs = tiled(job, fits, Imager.image, job.scale), list[float]()
            image = image if lazy else client.compute(image).result()
        else:
            image, costs = solve_now(job, fits)
    wait_for_copy(planes)
    return Result(job, planes, located, fits, image, costs, client, colour_offset)


def register(frames: Any, *, progress: Report | None = None, **options: Any) -> Registration:
    """Find how the frames moved, refined against their reconstruction.

    Parameters
    ----------
    frames : array or Stack
    progress : callable, optional
        As for `reconstruct`.
    **options
        See `Options`; `axes`, `motion`, `reference` and `registration_channel` matter most.

    Returns
    -------
    Registration
    """
    job = make_job(frames, options)
    with reporting(progress):
        planes = make_planes(job.stack, job.options, private=True)
        return registration_of(job, locate_all(job, planes, None, solving=False))


def make_job(frames: Any, given: dict[str, Any], remote: bool = False) -> Job:
    options = options_from(given)
    stack = as_stack(frames, options.axes)
    return Job(stack, checked(options, stack), remote)
