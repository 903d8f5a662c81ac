"""The first step of Wu and Hung's method on a tile: resampling, and filling the null frames."""

import numpy as np

from ..model.grid import Grid, Region, Scale
from ..model.sampling import Sampling
from ..solver.solve import Solver
from .fill import fill_and_extend
from .resample import reach_of, to_mosaic

OVERLAP = 5  # camera pixels; the first level rings about this far from a tile's rim


def mosaic_tile(core: Region, scale: Scale, solver: Solver) -> Grid:
    """A tile with enough overlap for the levels and for the solver."""
    least = Grid.around(core, scale, OVERLAP, solver.optics.width)
    return max(least, solver.tile(core, scale), key=lambda tile: tile.shape)


def mosaic_of(
    block: np.ndarray, sampling: Sampling, weights: np.ndarray, scale: Scale, fill_null: bool
) -> np.ndarray:
    """The mosaic of a (T, rows, cols) block with (T,) weights; Zhang's without `fill_null`."""
    mosaic = to_mosaic(block, sampling, weights, scale, reach_of(fill_null))
    if fill_null:
        fill_and_extend(mosaic)
    return mosaic


def predict_missing(block: np.ndarray, sampling: Sampling, spline: np.ndarray) -> None:
    """Replace ignored pixels, and those past a frame's edge, by what an estimate predicts.

    The (T, rows, cols) block changes in place; `spline` is the estimate's, on the fine grid. The
    levels' strength assumes that all frames are present. Where only a few are left, as on a moving
    specimen, eq. 14 would leave blocks that the levels would turn into ripples.
    """
    margin = sampling.tile.margin if sampling.is_shifted else 0
    inside = np.s_[:, margin : block.shape[1] - margin, margin : block.shape[2] - margin]
    predict = sampling.sampler(spline)
    for batch in sampling.batches():
        missing = ~np.isfinite(block[batch][inside])
        if missing.any():
            np.copyto(block[batch][inside], predict(batch)[inside], where=missing)
