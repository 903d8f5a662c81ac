"""Making the frames of a specimen that changes show one moment.

Each frame's significant difference from what most frames have in common is taken out. The
difference of the moment that is to be shown is then put back into all of them. A frame so counts
wherever, and at whatever size of detail, it shows the same thing.
"""

from dataclasses import dataclass

import numpy as np

from ..model.grid import Grid
from ..model.model import Model
from ..model.noise import OUTLYING
from ..model.sampling import Sampling
from ..solver.fusion import Fused, fuse
from ..solver.priors.base import Lenient
from ..solver.solve import Estimate, Solver
from ..stack.boxes import box_mean
from ..stack.threads import kernel
from .bands import significant

# No estimate follows a bright point exactly. A residual must pass this share of the local
# contrast, or beads would lose their peaks as outliers.
SHARPNESS_ALLOWANCE = 0.2
LEAST_MISFIT = 0.04**2  # camera pixels squared, by which edges may be off in any estimate
BEND_RIM, BEND_ERRORS = (0, 20), (0.7, 0.12)  # camera pixels from the rim, and by which bends err
JUDGING_TOLERANCE = 0.05
LEAST_HALO = 0.08  # Optics spread more than this of a point's light to the two pixels beside it.
GREAT_CHANGE = 2.0  # standard deviations of the noise, at which a frame's weight is halved
GREAT_STRAIN = 0.3  # likewise, the log of the area that a pixel covers on the reference frame
LEAST_TRUST = 0.02
VISIBLE = 0.3  # standard deviations of the noise; a smaller difference does not count as change
# Shares of the frames that differ at a place. Chance reaches the first. From the second on, the
# place is known to change, so that any frame's difference there needs half the usual proof.
RESTLESS = 0.1, 0.35


@dataclass(frozen=True, eq=False)
class Mending:
    """A tile's frames at one moment.

    Attributes
    ----------
    frames : (T, rows, cols) as they would have been recorded then
    trust : how much each of their pixels counts for the finest detail; usually 1
    changes : on the tile's camera grid, whether the specimen changes there
    """

    frames: np.ndarray
    trust: np.ndarray
    changes: np.ndarray


def mend(
    model: Model, sampling: Sampling, block: np.ndarray, gross: np.ndarray
) -> tuple[np.ndarray, Mending]:
    """The specks in a block, and its mended frames. `gross` pixels are left out at the start."""
    grain, weights = model.statistics.grain, model.weights
    prior = Lenient.for_judging(model.statistics, int(model.used.sum()), sampling.tile.scale)
    lenient = Solver(prior, tolerance=JUDGING_TOLERANCE)
    precision = model.light.precision(model.noise).astype(np.float32)[:, None, None]

    frames, trust = np.where(gross, np.float32(np.nan), block), np.ones_like(block)
    proof, shapely = np.ones(1, np.float32), unstrained(sampling)
    start = None
    for _ in range(2):  # The second round readmits what a difference had made look wrong.
        common = lenient.first(fuse(frames, sampling, weights, trust * shapely), start)
        predicted, start = sampling.sampler(common.spline)(), common.spectrum
        residuals, specks = block - predicted, np.zeros(block.shape, bool)
        doubts = np.array(sampling.onto_block(error_variance(common, model)))
        variances = grain.variance(predicted) / precision + doubts
        find_specks(block, residuals, variances, np.float32(grain.tail), specks)
        residuals[specks | np.isinf(residuals)] = np.nan
        # A few photons on a dark background are no change, so they bring their own variance.
        variances = grain.variance(predicted + np.fmax(residuals, 0)) / precision
        shrinking = variances * proof, doubts, grain.colour
        change, differs = significant(residuals, *shrinking)
        differs = _with_size(differs, change, variances)
        change += 0 * residuals
        frames, trust = predicted + residuals - change, np.maximum(1 - differs, LEAST_TRUST)
        restless = sampling.mean_on_tile(
            np.minimum(change**2 / (VISIBLE**2 * variances), 1), weights
        )
        proof = sampling.onto_block(np.interp(restless, RESTLESS, (1, 0.5)).astype(np.float32))

    if model.is_disturbed:
        return specks, Mending(frames, np.maximum(trust, 0.5), np.zeros(restless.shape, bool))
    shown = model.shown * model.light.gain

    def as_shown(images: np.ndarray) -> np.ndarray:
        """The mean of the `images` that are shown, as each frame would see it."""
        enlarged = _summed(images, sampling, shown / shown.max(), shapely).enlarged()
        return sampling.sampler(common.problem.blur.apply(enlarged))()

    own = as_shown(change)
    frames += own
    stands_out = sampling.mean_on_tile(change**2 / variances, shown) > 1
    changes = stands_out | (restless > RESTLESS[1])
    if model.shows_mean:  # The mean of all frames is known as well where they differ.
        return specks, Mending(frames, np.maximum(trust, 0.5), changes)

    # A frame that differs from most may still show what the anchor does.
    other, unlike = significant(residuals - own, *shrinking)
    closer, k = np.maximum(differs - _with_size(unlike, other, variances), 0), model.anchor
    frames += closer * (change - own - other)
    trust = np.minimum(trust + closer, 1) * shapely
    # Where frames drop out, the anchor takes their weight, for its values without their noise.
    lost = sampling.onto_block(sampling.mean_on_tile(1 - trust + 0 * change, weights) ** 2)
    trust[k] = 1 + np.float32(model.over_anchor) * lost[k]
    # Nothing there supports detail finer than the anchor's own.
    frames += lost**2 * (as_shown(predicted + 0 * change) - predicted)
    frames[k] = predicted[k] + change[k] + (residuals[k] - change[k]) / trust[k]
    return specks, Mending(frames, trust, changes)


@dataclass(frozen=True, eq=False)
class _Summed(Fused):
    """Frames that are fused only as far as their mean needs, which is without a stencil."""

    weight: np.ndarray

    @property
    def coverage(self) -> np.ndarray:
        return self.weight


def _summed(block: np.ndarray, sampling: Sampling, weights: np.ndarray, trust: np.ndarray) -> Fused:
    if len(sampling.tile.shape) == 3:  # A volume has no stencil to spare.
        return fuse(block, sampling, weights, trust)
    data, weight = sampling.spread_warped(block, weights, trust)
    return _Summed(sampling.tile, data, 0.0, weight)


def _with_size(differs: np.ndarray, change: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """`differs`, raised where any change is great: it is never taken out without a trace."""
    sized = box_mean(change**2, 5)
    _raise(differs.ravel(), variances.ravel(), sized.ravel())
    return sized


@kernel()
def _raise(differs: np.ndarray, variances: np.ndarray, energies: np.ndarray) -> None:
    """Replace the change's energies by what `_with_size` makes of them."""
    one, least = np.float32(1), np.float32(1e-20)
    for n in range(len(energies)):
        variance = variances[n] if variances[n] > least else least
        size = min(energies[n] / (variance * np.float32(GREAT_CHANGE**2)), np.float32(1e6))
        energies[n] = one - (one - differs[n]) / (one + size * size)


def unstrained(sampling: Sampling) -> np.ndarray:
    """Weights that fall where a frame is stretched or squeezed, as it would draw a moiré there."""
    if sampling.motion.bends is None:
        return np.ones(sampling.shape, np.float32)
    down, across = np.gradient(np.nan_to_num(sampling.positions()), axis=(2, 3))
    area = down[:, 0] * across[:, 1] - down[:, 1] * across[:, 0]
    return 1 / (1 + np.square(np.square(np.log(np.maximum(area, 0.1)) / GREAT_STRAIN)))


def error_variance(estimate: Estimate, model: Model) -> np.ndarray:
    """At each of the tile's camera pixels, the variance of the estimate's own error at edges."""
    misfit = np.float32(max(model.statistics.grain.misfit, LEAST_MISFIT))
    if model.motion.bends is not None:
        misfit = np.maximum(misfit, _bend_misfit(estimate.tile, model.motion.shape))
    share = np.float32(SHARPNESS_ALLOWANCE / OUTLYING)
    return (share * estimate.contrast) ** 2 + misfit * estimate.steepness


def _bend_misfit(tile: Grid, shape: tuple[int, ...]) -> np.ndarray:
    """The variance of a fitted bend, which is greatest at the rim, where one side holds it."""
    rows, cols = (np.arange(tile.shape[n], dtype=np.float32) + tile.origin[n] for n in (-2, -1))
    inside = np.minimum.outer(np.minimum(rows, shape[0] - rows), np.minimum(cols, shape[1] - cols))
    return np.interp(inside, BEND_RIM, BEND_ERRORS).astype(np.float32) ** 2


@kernel()
def find_specks(
    block: np.ndarray,
    residuals: np.ndarray,
    variances: np.ndarray,
    tail: np.float32,
    specks: np.ndarray,
) -> None:
    """Mark the outliers that are thinner, along rows or columns, than optics can make a point."""
    count, rows, cols = residuals.shape
    for k in range(count):
        image = residuals[k]
        for r in range(1, rows - 1):
            for c in range(1, cols - 1):
                height, variance = image[r, c], variances[k, r, c]
                if not height * height > OUTLYING**2 * variance:
                    continue
                sign, spread = np.sign(height), np.sqrt(variance)
                if abs(height) < OUTLYING * spread + tail * (sign > 0):
                    continue
                for down, across in ((1, 0), (0, 1)):
                    # It must be thin in the frame too, or it is the estimate that has a speck.
                    sides = block[k, r - down, c - across] + block[k, r + down, c + across]
                    if sign * (2 * block[k, r, c] - sides) < 0.5 * abs(height):
                        continue
                    halo = 0.0
                    for beside in (image[r - down, c - across], image[r + down, c + across]):
                        halo += sign * beside if abs(beside) < np.inf else 0.0
                    specks[k, r, c] |= halo < max(LEAST_HALO * abs(height), 2 * spread)
