"""Comparing frames with their median, which no minority of them can pull off."""

import numpy as np

from ..model.model import Model
from ..model.noise import OUTLYING
from ..model.sampling import Sampling
from ..solver.contrast import nearby
from ..stack.threads import evenly

JURY = 15  # frames that vote on the median


def gross_outliers(block: np.ndarray, sampling: Sampling, model: Model) -> np.ndarray:
    """Pixels far outside what most frames show within a pixel of the same place."""
    jury = evenly(sampling.in_sight(model.used), JURY)
    if len(jury) < 2:
        return np.zeros(block.shape, bool)
    views = np.array([sampling.onto_tile(block[k], k) for k in jury])
    views[np.isinf(views)] = np.nan
    # Of two frames that differ, the darker is believed, as faults mostly add light.
    vote = _median if len(jury) > 2 else np.minimum.reduce
    high, low = (vote(nearby(views, extreme, views.ndim - 1)) for extreme in (np.fmax, np.fmin))
    weakest = model.weights[jury].min()
    # One frame may catch a bead in a single pixel where the others spread it over four.
    room = OUTLYING * np.sqrt(model.statistics.grain.variance(high) / weakest) + 0.75 * (high - low)
    room += model.statistics.grain.tail
    above, below = (sampling.onto_block(bound) for bound in (high + room, low - room))
    return ((block > above) | (block < below)) & model.used[:, None, None]


def _median(images: np.ndarray) -> np.ndarray:
    """Over the first axis, ignoring NaN; NaN where fewer than three values vote."""
    votes = np.isfinite(images).sum(0, np.int8)
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(images, 0, -1)))
    return np.where(
        votes >= 3, np.take_along_axis(ordered, votes[..., None] // 2, -1)[..., 0], np.nan
    )
