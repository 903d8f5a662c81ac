"""Fusing a tile without the pixels that the other frames contradict.

A clean tile pays for one look at its residuals. Only where they show damage are the frames
compared with their median, and then with estimates from which the outliers are gone.
"""

from dataclasses import dataclass

import numpy as np

from ..camera.noise import OUTLYING
from ..camera.sampling import Sampling
from ..camera.tile import Tile
from ..solver.fusion import fuse
from ..solver.solve import Estimate, Solver
from ..stack.threads import kernel
from .model import Model

# No estimate follows a bright point exactly. A residual must pass this share of the local
# contrast, or beads would lose their peaks as outliers.
SHARPNESS_ALLOWANCE = 0.25
JURY = 15  # frames that vote on the median
MOVING_SHARE = 0.3  # Where this many of the frames dissent, it is the specimen that changes.
# Summed squares of outliers, in variances per pixel of the block, that noise alone can reach.
HARMLESS = 5e-5


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A tile's patches, the pixels among them that are ignored, and the first estimate."""

    sampling: Sampling
    block: np.ndarray
    estimate: Estimate
    outliers: np.ndarray | None = None
    moving: np.ndarray | None = None  # on the tile's camera grid

    def kept(self) -> np.ndarray:
        return self.block if self.outliers is None else without(self.block, self.outliers)


def clean(
    model: Model,
    tile: Tile,
    solver: Solver,
    start: Estimate | None = None,
    harmless: float = HARMLESS,
) -> Cleaned:
    """Cut, fuse and make the first estimate; with `harmless` infinite nothing is rejected."""
    sampling, block = model.cut(tile)
    warm = (start.spectrum, start.blur) if start else (None, None)
    estimate = solver.first(fuse(block, sampling, model.weights), *warm)
    if model.used.sum() < 3 or harmless == np.inf:
        return Cleaned(sampling, block, estimate)
    if _contradicted(block, sampling, estimate, model)[1] < 2 * OUTLYING**2 + harmless * block.size:
        return Cleaned(sampling, block, estimate)

    def refit(outliers: np.ndarray, spectrum: np.ndarray | None) -> Estimate:
        fused = fuse(without(block, outliers), sampling, model.weights)
        return solver.first(fused, spectrum, estimate.blur)

    outliers = gross = gross_outliers(block, sampling, model)
    if gross.any():
        estimate = refit(gross, None)
    for _ in range(3):
        found = _contradicted(block, sampling, estimate, model)[0]
        if np.count_nonzero(found != outliers) <= 0.02 * np.count_nonzero(found):
            break
        outliers, estimate = found, refit(found, estimate.spectrum)
    moving = _moving(outliers, block, sampling, model)
    if moving is not None:
        there = sampling.onto_block(moving)
        outliers = outliers | there
        outliers[model.anchor] &= ~there[model.anchor]
        estimate = refit(outliers, None)
    return Cleaned(sampling, block, estimate, outliers, moving)


def without(block: np.ndarray, outliers: np.ndarray) -> np.ndarray:
    kept = block.copy()
    kept[outliers] = np.nan
    return kept


def _contradicted(
    block: np.ndarray, sampling: Sampling, estimate: Estimate, model: Model
) -> tuple[np.ndarray, float]:
    """The pixels that are far from their prediction, and their summed squares in variances."""
    predict, damage = sampling.sampler(estimate.spline()), 0.0
    outliers = np.zeros(block.shape, bool)
    terms, weights = model.noise.terms(), model.weights.astype(np.float32)
    for batch in sampling.batches():
        damage += _flag(block[batch], predict(batch), weights[batch], terms, outliers[batch])
    return outliers, damage


def gross_outliers(block: np.ndarray, sampling: Sampling, model: Model) -> np.ndarray:
    """Pixels far outside what most frames show within a pixel of the same place."""
    seen = np.flatnonzero(model.used & sampling.windows.any((1, 2)))
    if len(seen) < 3:
        return np.zeros(block.shape, bool)
    jury = seen[np.unique(np.linspace(0, len(seen) - 1, JURY).astype(int))]
    views = np.array([sampling.onto_tile(block[k], k) for k in jury])
    views[np.isinf(views)] = np.nan
    high, low = (_median(_nearby(views, extreme)) for extreme in (np.fmax, np.fmin))
    weakest = model.weights[jury].min()
    # One frame may catch a bead in a single pixel where the others spread it over four.
    room = OUTLYING * np.sqrt(model.noise.variance(high) / weakest) + 0.75 * (high - low)
    room += model.noise.tail
    above, below = (sampling.onto_block(bound) for bound in (high + room, low - room))
    return ((block > above) | (block < below)) & model.used[:, None, None]


def _nearby(images: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """The extreme of each 3 x 3 neighbourhood, ignoring NaN."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = extreme(extreme(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return extreme(extreme(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


def _median(images: np.ndarray) -> np.ndarray:
    """Over the first axis, ignoring NaN; NaN where fewer than three values vote."""
    votes = np.isfinite(images).sum(0)
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(images, 0, -1)))
    return np.where(
        votes >= 3, np.take_along_axis(ordered, votes[..., None] // 2, -1)[..., 0], np.nan
    )


def _moving(
    outliers: np.ndarray, block: np.ndarray, sampling: Sampling, model: Model
) -> np.ndarray | None:
    """Where no majority of frames agrees. Only the anchor frame is shown there, without ghosts."""
    from scipy import ndimage

    if np.count_nonzero(outliers) < 4 * MOVING_SHARE * model.used.sum():
        return None
    dissent, voters = np.zeros((2, *sampling.tile.shape), np.float32)
    for k in np.flatnonzero(model.used):
        dissent += sampling.onto_tile(outliers[k], k)
        voters += np.isfinite(sampling.onto_tile(block[k], k))
    disputed = ndimage.uniform_filter(dissent - MOVING_SHARE * np.maximum(voters, 4), 3) > 0
    if not disputed.any():
        return None
    # The whole of the object as the anchor frame shows it, not only its disputed part.
    own = ndimage.binary_closing(sampling.onto_tile(outliers[model.anchor], model.anchor))
    moving = ndimage.binary_dilation(disputed, iterations=2)
    moving = ndimage.binary_dilation(ndimage.binary_propagation(moving, mask=moving | own))
    shown = np.isfinite(sampling.onto_tile(block[model.anchor], model.anchor))
    return ndimage.binary_fill_holes(moving) & ndimage.binary_closing(shown)


@kernel()
def _flag(
    values: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    outliers: np.ndarray,
) -> float:
    read, shot, floor, misfit, tail = noise[0], noise[1], noise[2], noise[3], noise[4]
    # A slope of 1 spans about 2.4 across 3 x 3 pixels.
    allowance = SHARPNESS_ALLOWANCE**2 + OUTLYING**2 * misfit / 2.4**2
    _, rows, cols = values.shape
    damage = 0.0
    for k in range(len(values)):
        if weights[k] == 0:
            continue
        limit = np.float32(OUTLYING**2) / weights[k]
        for r in range(1, rows - 1):
            seen, model, suspects = values[k, r], predicted[k, r], np.int32(0)
            for c in range(cols):
                residual = seen[c] - model[c]
                variance = read + shot * max(model[c] - floor, np.float32(0))
                suspects = np.int32(suspects + np.int32(residual * residual > limit * variance))
            for c in range(1, cols - 1 if suspects else 0):
                residual = seen[c] - model[c]
                variance = read + shot * max(model[c] - floor, np.float32(0))
                if not limit * variance < residual * residual < np.inf:
                    continue
                low = high = model[c]
                for n in range(9):
                    near = predicted[k, r - 1 + n // 3, c - 1 + n % 3]
                    low, high = (near if near < low else low), (near if near > high else high)
                room = np.sqrt(limit * variance + allowance * (high - low) ** 2)
                if residual > room + tail or residual < -room:
                    outliers[k, r, c] = True
                    damage += residual * residual / variance
    return damage
