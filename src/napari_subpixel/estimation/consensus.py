"""Comparing frames with their median, which no minority of them can pull off."""

import numpy as np
from scipy import ndimage

from ..model.model import Model
from ..model.noise import OUTLYING
from ..model.sampling import Sampling
from ..solver.contrast import nearby
from ..solver.solve import Estimate
from ..stack.threads import evenly

JURY = 15  # frames that vote on the median
MOVING_SHARE = 0.45  # Where this many of the frames dissent, it is the specimen that changes.
# How far edges may be off, in camera pixels squared. No estimate is exact, but past the upper
# bound the specimen is moving.
LEAST_MISFIT, MOST_MISFIT = 0.04**2, 0.2**2
POOL = 5  # side of the square over which faint dissent is averaged
PATCH_CORE, PATCH_RIM = 7.0, 2.5  # in standard deviations of that average


def allowed_misfit(model: Model) -> float:
    return min(max(model.noise.misfit, LEAST_MISFIT), MOST_MISFIT)


def gross_outliers(block: np.ndarray, sampling: Sampling, model: Model) -> np.ndarray:
    """Pixels far outside what most frames show within a pixel of the same place."""
    jury = _jury(sampling, model)
    if len(jury) < 3:
        return np.zeros(block.shape, bool)
    views = np.array([sampling.onto_tile(block[k], k) for k in jury])
    views[np.isinf(views)] = np.nan
    high, low = (_median(nearby(views, extreme)) for extreme in (np.fmax, np.fmin))
    weakest = model.weights[jury].min()
    # One frame may catch a bead in a single pixel where the others spread it over four.
    room = OUTLYING * np.sqrt(model.noise.variance(high) / weakest) + 0.75 * (high - low)
    room += model.noise.tail
    above, below = (sampling.onto_block(bound) for bound in (high + room, low - room))
    return ((block > above) | (block < below)) & model.used[:, None, None]


def dissenting_patches(
    block: np.ndarray, sampling: Sampling, estimate: Estimate, model: Model
) -> np.ndarray:
    """Debris and shadows, out to where they fade below the noise of single pixels."""
    patches, jury = np.zeros(block.shape, bool), _jury(sampling, model)
    if len(jury) < 3:
        return patches
    predict = sampling.sampler(estimate.spline)
    edges = sampling.onto_block(estimate.steepness * np.float32(allowed_misfit(model)))
    votes = block[jury] - predict(jury)
    votes = np.array([sampling.onto_tile(vote, k) for vote, k in zip(votes, jury, strict=True)])
    shared = sampling.onto_block(ndimage.uniform_filter(np.nan_to_num(_median(votes), posinf=0), 3))
    for k in np.flatnonzero(model.used & sampling.windows.any((1, 2))).tolist():
        expected = predict(slice(k, k + 1))[0]
        variance = model.noise.variance(expected) / model.weights[k] + edges[k]
        dissent = (block[k] - expected - shared[k]) / np.sqrt(variance)
        known = np.isfinite(dissent)
        if not known.any():
            continue
        # Clipped, so that it takes several pixels to make a patch.
        pooled = np.abs(ndimage.uniform_filter(np.where(known, dissent, 0).clip(-4, 4), POOL))
        # Real noise is not quite white, so its spread is measured: 30% of it lies within 0.385.
        spread = np.clip(np.quantile(pooled[known][::5], 0.3) / 0.385, 1 / POOL, 2 / POOL)
        cores = pooled > PATCH_CORE * spread
        if cores.any():
            parts, count = ndimage.label(pooled > PATCH_RIM * spread)
            has_core = np.bincount(parts[cores], minlength=count + 1) > 0
            patches[k] = has_core[parts] & known
    return patches


def _jury(sampling: Sampling, model: Model) -> np.ndarray:
    seen = np.flatnonzero(model.used & sampling.windows.any((1, 2)))
    return evenly(seen, JURY)


def _median(images: np.ndarray) -> np.ndarray:
    """Over the first axis, ignoring NaN; NaN where fewer than three values vote."""
    votes = np.isfinite(images).sum(0)
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(images, 0, -1)))
    return np.where(
        votes >= 3, np.take_along_axis(ordered, votes[..., None] // 2, -1)[..., 0], np.nan
    )


def moving_places(
    outliers: np.ndarray, in_anchor: np.ndarray, block: np.ndarray, sampling: Sampling, model: Model
) -> np.ndarray | None:
    """Where no majority of frames agrees. Only the anchor frame is shown there, without ghosts."""
    if np.count_nonzero(outliers) < 4 * MOVING_SHARE * model.used.sum():
        return None
    dissent, voters = np.zeros((2, *sampling.tile.shape), np.float32)
    for k in np.flatnonzero(model.used).tolist():
        dissent += sampling.onto_tile(outliers[k], k)
        voters += np.isfinite(sampling.onto_tile(block[k], k))
    disputed = ndimage.uniform_filter(dissent - MOVING_SHARE * np.maximum(voters, 4), 3) > 0
    if not disputed.any():
        return None
    # The whole of the object as the anchor frame shows it, not only its disputed part.
    own = ndimage.binary_closing(sampling.onto_tile(in_anchor, model.anchor))
    moving = ndimage.binary_dilation(disputed, iterations=2)
    moving = ndimage.binary_dilation(ndimage.binary_propagation(moving, mask=moving | own))
    shown = np.isfinite(sampling.onto_tile(block[model.anchor], model.anchor))
    return ndimage.binary_fill_holes(moving) & ndimage.binary_closing(shown)
