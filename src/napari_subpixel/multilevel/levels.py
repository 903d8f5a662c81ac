"""Grouping, and the MAP estimate of each group on the shared solver.

Like the uniform frames, a level's images are held interleaved, as a mosaic.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..camera.optics import to_image
from ..camera.sampling import Sampling
from ..camera.tile import Scale, Tile
from ..registration.motion import translations
from ..solver.fusion import fuse
from ..solver.solve import Estimate, Solver
from .resample import apart, shifts_of
from .steps import Step, ratio

Group = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Level:
    """The images after one level of the multilevel method.

    Attributes
    ----------
    images : dask array
        With the input's axes and the images in T's place. One whose group had no frame is NaN.
    shifts : (N, 2) array
        Where each lies on the reference frame, in camera pixels.
    scale : (rows, cols)
        Their pixels per camera pixel.
    """

    images: Any
    shifts: np.ndarray
    scale: Scale


def groups(scale: Scale, step: Step) -> list[Group]:
    """Where in the mosaic each group lies: the images that are 1 / factor of their pixel apart."""
    down, across = ratio(scale, step.scale)
    return [(slice(a, None, down), slice(b, None, across)) for a, b in np.ndindex(down, across)]


def solve_groups(
    mosaic: np.ndarray, tile: Tile, step: Step, solver: Solver
) -> Iterator[tuple[Group, Estimate]]:
    """The estimate for each group that has any data."""
    # To the solver the group's images are the frames of a camera with smaller pixels.
    shape = tile.shape[0] * step.before[0], tile.shape[1] * step.before[1]
    small = Tile((0, shape[0], 0, shape[1]), (0, 0), shape, step.factor, tile.margin)
    sampling = Sampling(small, translations(shifts_of(step.factor, step.factor)), shape)
    level = replace(tile, scale=step.scale)
    blur = step.blur_on(level)
    for group in groups(tile.scale, step):
        images = apart(mosaic[group], step.factor)
        block = sampling.cut(lambda *place, images=images: images[place])  # type: ignore[misc]
        present = np.isfinite(block).any((1, 2))
        if present.any():
            fused = replace(fuse(block, sampling, present), tile=level)
            yield group, solver.finish(solver.first(fused, None, blur))


def next_mosaic(mosaic: np.ndarray, tile: Tile, step: Step, solver: Solver) -> np.ndarray:
    """One level's images, from those of the level before."""
    images = np.full_like(mosaic, np.nan)
    for group, estimate in solve_groups(mosaic, tile, step, solver):
        images[group] = to_image(estimate.spectrum)
    return images
