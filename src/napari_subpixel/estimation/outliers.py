"""Fusing a tile's frames as far as they show the same thing.

A still, clean tile pays for one look at its residuals. Only where they show more than noise are the
frames mended, so that all show the same moment.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..model.grid import Grid
from ..model.model import Model
from ..model.noise import OUTLYING
from ..model.sampling import Sampling
from ..solver.contrast import nearby
from ..solver.fusion import Fused, fuse
from ..solver.solve import Estimate, Solver
from ..stack.threads import kernel
from .change import Mending, error_variance, find_specks, mend
from .consensus import gross_outliers

SPECKLED = 0.1  # share of outliers up to which a frame is taken as sound but for them
# Summed squares of outliers, in variances per pixel of the block, that noise alone can reach.
HARMLESS = 5e-5
RECURRING = 0.25  # share of the frames that have a speck at one place of the specimen
DIRTY = 0.005  # share of a frame's pixels; where more are specks, they hide each other
OVERSHOOT = 2.0  # No sound estimate has more contrast than this many times the frames' range.
CLOSELY = 0.25  # a `Statistics.leverage`
POOL = 4  # side of the squares in which faint differences are summed


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A tile's patches, what is made of them, and the first estimate.

    Attributes
    ----------
    block : (T, rows, cols) the frames as they are
    specks : the pixels among them that are ignored, if any
    mending : the frames at the moment that is shown, if they differ
    """

    sampling: Sampling
    block: np.ndarray
    estimate: Estimate
    specks: np.ndarray | None = None
    mending: Mending | None = None

    def recorded(self) -> np.ndarray:
        """The frames without their specks."""
        return without(self.block, self.specks)

    def contradicted(self) -> np.ndarray | None:
        """The specks, and the pixels that show something else than the moment does."""
        if self.mending is None or self.specks is None:
            return self.specks
        return self.specks | (self.mending.trust < 0.5)

    def agreed(self) -> np.ndarray:
        """The frames at the moment that is shown, without their contradicted pixels."""
        return without(self.mending.frames if self.mending else self.block, self.contradicted())

    def fused(self, sampling: Sampling, weights: np.ndarray) -> Fused:
        if self.mending is None:
            return fuse(self.recorded(), sampling, weights)
        return fuse(self.mending.frames, sampling, weights, self.mending.trust)


def clean(
    model: Model,
    tile: Grid,
    solver: Solver,
    start: Estimate | None = None,
    harmless: float = HARMLESS,
    rough: bool = False,
    weights: np.ndarray | None = None,
) -> Cleaned:
    """Cut, fuse and make the first estimate; with `harmless` infinite the frames stay as they are.

    While the model is `rough`, whole frames may be off, so only gross specks are taken out. The
    estimate may be made under other `weights` than the model's.
    """
    is_alone, model = model.used.sum() < 2, model.on(tile)
    (sampling, block), weights = model.cut(tile), model.weights if weights is None else weights
    warm = (start.spectrum, start.problem.blur) if start else (None, None)
    cleaned = Cleaned(sampling, block, solver.first(fuse(block, sampling, weights), *warm))
    if is_alone or not _is_damaged(cleaned, model, harmless):
        return cleaned

    def solved(cleaned: Cleaned) -> Cleaned:
        fused = cleaned.fused(sampling, weights)
        return replace(cleaned, estimate=solver.first(fused, None, cleaned.estimate.problem.blur))

    # In a still specimen the damage is mostly cosmic rays, which need no more than to be left out.
    if not model.statistics.changing and (specks := _lone_specks(cleaned, model)) is not None:
        spared = solved(replace(cleaned, specks=specks))
        if not _is_damaged(spared, model, harmless):
            return spared
    return solved(_compared(cleaned, model, rough))


def judged(cleaned: Cleaned, model: Model, harmless: float, rough: bool) -> Cleaned:
    """The tile with its specks and its mending, if its frames differ from its estimate."""
    return _compared(cleaned, model, rough) if _is_damaged(cleaned, model, harmless) else cleaned


def _compared(cleaned: Cleaned, model: Model, rough: bool) -> Cleaned:
    """The tile with what a comparison of its frames with each other shows."""
    sampling, block = cleaned.sampling, cleaned.block
    gross = gross_outliers(block, sampling, model)
    if rough:
        return replace(cleaned, specks=gross & (gross.mean((1, 2), keepdims=True) < SPECKLED))
    specks, mending = mend(model, sampling, block, gross)
    return replace(cleaned, specks=specks, mending=mending)


def _lone_specks(cleaned: Cleaned, model: Model) -> np.ndarray | None:
    """Bright outliers too thin for optics; None unless they are few, and none recurs as a bead."""
    sampling, block = cleaned.sampling, cleaned.block
    predict, room = (
        sampling.sampler(cleaned.estimate.spline),
        error_variance(cleaned.estimate, model),
    )
    precision = model.light.precision(model.noise).astype(np.float32)[:, None, None]
    specks, grain = np.zeros(block.shape, bool), model.statistics.grain
    for batch in sampling.batches():
        predicted = predict(batch)
        variances = grain.variance(predicted) / precision[batch] + sampling.onto_block(room, batch)
        residuals = block[batch] - predicted
        find_specks(block[batch], residuals, variances, np.float32(grain.tail), specks[batch])
        specks[batch] &= residuals > 0  # A ray is in the estimate too, so the others seem dark.
    seen = sampling.in_sight(model.used)
    votes = np.sum([sampling.onto_tile(specks[k], k) for k in seen], 0, np.int32)
    are_lone = 0 < votes.max(initial=0) <= RECURRING * len(seen)
    return specks if are_lone and specks.mean((1, 2)).max() < DIRTY else None


def _is_damaged(cleaned: Cleaned, model: Model, harmless: float) -> bool:
    allowed = 2 * OUTLYING**2 + harmless * cleaned.block.size
    if allowed == np.inf:
        return False
    if _damage(cleaned, model) >= allowed:
        return True
    return model.statistics.leverage > CLOSELY and _has_gross_outlier(cleaned, model)


def _has_gross_outlier(cleaned: Cleaned, model: Model) -> bool:
    """An estimate from few frames follows a cosmic ray so closely that no residual shows it."""
    block = cleaned.recorded()
    at_rim = nearby(np.isnan(block), np.logical_or)  # There the frames have too little to compare.
    return bool(np.any(gross_outliers(block, cleaned.sampling, model) & ~at_rim))


def without(block: np.ndarray, ignored: np.ndarray | None) -> np.ndarray:
    return block if ignored is None else np.where(ignored, np.float32(np.nan), block)


def _damage(cleaned: Cleaned, model: Model) -> float:
    """The summed squares, in variances, of the pixels and patches far from the estimate."""
    sampling, estimate, grain = cleaned.sampling, cleaned.estimate, model.statistics.grain
    predict, weights = sampling.sampler(estimate.spline), model.weights.astype(np.float32)
    # An estimate that follows a bright flash grows wild there, which must not excuse its errors.
    some = cleaned.block[:: -(-len(cleaned.block) // 2)]
    steepest = OVERSHOOT * (np.fmax.reduce(some, None) - np.fmin.reduce(some, None))
    with np.errstate(invalid="ignore", divide="ignore"):
        excused = np.fmin(steepest / estimate.contrast, 1) ** 2
    room, damage = excused * error_variance(estimate, model), 0.0
    specks, pooled = cleaned.specks, np.float32(grain.colour[2])
    for batch in sampling.batches():
        rooms = room[None] if sampling.is_shifted else sampling.onto_block(room, batch)
        values = without(cleaned.block[batch], None if specks is None else specks[batch])
        damage += _excess(values, predict(batch), weights[batch], grain.terms(), pooled, rooms)
    return damage


@kernel()
def _excess(
    values: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    colour: np.float32,
    room: np.ndarray,
) -> float:
    read, shot, floor, tail = noise[0], noise[1], noise[2], noise[4]
    zero, limit = np.float32(0), np.float32(OUTLYING**2)
    _, rows, cols = values.shape
    sums, spreads = np.zeros(cols, np.float32), np.zeros(cols, np.float32)
    damage = np.float64(0)
    for k in range(len(weights)):
        noisiness = np.float32(1) / weights[k]
        for r in range(rows if weights[k] else 0):
            seen, model, edges, lone = values[k, r], predicted[k, r], room[k % len(room), r], zero
            for c in range(cols):
                residual = seen[c] - model[c]
                known = abs(residual) < np.float32(np.inf)
                residual, light = (residual if known else zero), (model[c] if known else zero)
                variance = (read + shot * max(light - floor, zero)) * noisiness + edges[c]
                sums[c] += residual
                spreads[c] += variance
                beyond = max(residual - tail, -residual)
                is_far = beyond * abs(beyond) > limit * variance
                lone += residual * residual / variance if is_far else zero
            damage += lone
            if r % POOL == POOL - 1 or r == rows - 1:
                for first in range(0, cols - POOL + 1, POOL):
                    total, spread = zero, zero
                    for c in range(np.uint64(first), np.uint64(first + POOL)):
                        total, spread = total + sums[c], spread + spreads[c]
                    beyond = max(total - tail, -total)
                    if beyond * abs(beyond) > limit * colour * spread:
                        damage += POOL * total * total / (colour * spread)
                for c in range(cols):
                    sums[c], spreads[c] = zero, zero
    return damage
