"""Grouping, and the MAP estimate of each group on the shared solver.

Like the uniform frames, a level's images are held interleaved, as a mosaic.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..model.grid import Grid, Scale
from ..model.motion import Motion
from ..model.optics import to_image
from ..model.sampling import Sampling
from ..solver.fusion import fuse
from ..solver.solve import Estimate, Solver
from .resample import apart, shifts_of
from .rungs import Rung, ratio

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


def groups(scale: Scale, rung: Rung) -> list[Group]:
    """Where in the mosaic each group lies: the images that are 1 / factor of their pixel apart."""
    down, across = ratio(scale, rung.scale)
    return [(slice(a, None, down), slice(b, None, across)) for a, b in np.ndindex(down, across)]


def solve_groups(
    mosaic: np.ndarray, tile: Grid, rung: Rung, solver: Solver
) -> Iterator[tuple[Group, Estimate]]:
    """The estimate for each group that has any data, from a mosaic of the tile's fine shape."""
    # To the solver the group's images are the frames of a camera with smaller pixels.
    shape = tile.shape[0] * rung.before[0], tile.shape[1] * rung.before[1]
    small = Grid((0, shape[0], 0, shape[1]), (0, 0), shape, rung.factor, tile.margin)
    sampling = Sampling(small, Motion.of_shifts(shifts_of(rung.factor, rung.factor), shape))
    level = replace(tile, scale=rung.scale)
    blur = rung.blur_on(level)
    for group in groups(tile.scale, rung):
        images = apart(mosaic[group], rung.factor)
        block = sampling.cut(lambda *place, images=images: images[place])  # type: ignore[misc]
        present = np.isfinite(block).any((1, 2))
        if present.any():
            fused = replace(fuse(block, sampling, present), tile=level)
            yield group, solver.finish(solver.first(fused, None, blur))


def next_mosaic(mosaic: np.ndarray, tile: Grid, rung: Rung, solver: Solver) -> np.ndarray:
    """One level's images, from those of the level before."""
    images = np.full_like(mosaic, np.nan)
    for group, estimate in solve_groups(mosaic, tile, rung, solver):
        images[group] = to_image(estimate.spectrum)
    return images
