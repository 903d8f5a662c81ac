"""Fusing a tile without the pixels that the other frames contradict.

A clean tile pays for one look at its residuals. Only where they show damage are the frames
compared with their median, and then with estimates from which the outliers are gone.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..model.grid import Grid
from ..model.model import Model
from ..model.noise import OUTLYING
from ..model.optics import Optics
from ..model.sampling import Sampling
from ..solver.fusion import fuse
from ..solver.priors.base import Lenient
from ..solver.solve import Estimate, Solver
from ..stack.threads import kernel
from .consensus import allowed_misfit, dissenting_patches, gross_outliers, moving_places

# No estimate follows a bright point exactly. A residual must pass this share of the local
# contrast, or beads would lose their peaks as outliers.
SHARPNESS_ALLOWANCE = 0.2
SPECKLED = 0.1  # share of outliers up to which a frame is taken as sound but for them
# Each round readmits the pixels that an outlier had made look wrong. Its estimate may be rough.
JUDGING_ROUNDS, JUDGING_TOLERANCE = 3, 0.05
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
    tile: Grid,
    solver: Solver,
    start: Estimate | None = None,
    harmless: float = HARMLESS,
    rough: bool = False,
) -> Cleaned:
    """Cut, fuse and make the first estimate; with `harmless` infinite nothing is rejected.

    While the model is `rough`, whole frames may be off, so only gross specks are rejected.
    """
    sampling, block = model.cut(tile)
    warm = (start.spectrum, start.problem.blur) if start else (None, None)
    estimate = solver.first(fuse(block, sampling, model.weights), *warm)
    if model.used.sum() < 3 or harmless == np.inf:
        return Cleaned(sampling, block, estimate)
    damage = _contradicted(block, sampling, estimate, model)[1]
    if damage < 2 * OUTLYING**2 + harmless * block.size:
        return Cleaned(sampling, block, estimate)

    outliers = plain = gross_outliers(block, sampling, model)
    if rough:
        outliers &= outliers.mean((1, 2), keepdims=True) < SPECKLED
        fused = fuse(without(block, outliers), sampling, model.weights)
        return Cleaned(sampling, block, solver.first(fused, None, estimate.problem.blur), outliers)
    statistics = replace(model.statistics.averaging_out(), freedom=1.0)
    prior = Lenient(statistics, Optics(fill_factor=0), tile.scale)
    lenient = Solver(prior, tolerance=JUDGING_TOLERANCE)
    trial, patches = None, None
    for _ in range(JUDGING_ROUNDS):
        before = outliers
        fused = (
            fuse(without(block, before), sampling, model.weights)
            if before.any()
            else estimate.problem.fused
        )
        trial = lenient.first(fused, *((trial.spectrum, trial.problem.blur) if trial else ()))
        plain = _contradicted(block, sampling, trial, model)[0]
        if patches is None and _has_patch(plain):
            # A patch has pulled this estimate off, so the frames that it blames may be right.
            patches = dissenting_patches(block, sampling, trial, model)
            outliers = before | patches
            continue
        outliers = plain if patches is None else plain | patches
        if np.count_nonzero(before != outliers) <= 0.05 * np.count_nonzero(outliers):
            break
    if not outliers.any():
        return Cleaned(sampling, block, estimate)
    moving = moving_places(plain, outliers[model.anchor], block, sampling, model)
    if moving is not None:
        there = sampling.onto_block(moving)
        outliers |= there
        outliers[model.anchor] &= ~there[model.anchor]
    fused = fuse(without(block, outliers), sampling, model.weights)
    return Cleaned(
        sampling, block, solver.first(fused, None, estimate.problem.blur), outliers, moving
    )


def _has_patch(marked: np.ndarray) -> bool:
    pairs = marked[:, 1:] & marked[:, :-1]
    return bool(np.any(pairs[..., 1:] & pairs[..., :-1]))


def without(block: np.ndarray, outliers: np.ndarray) -> np.ndarray:
    kept = block.copy()
    kept[outliers] = np.nan
    return kept


def _contradicted(
    block: np.ndarray, sampling: Sampling, estimate: Estimate, model: Model
) -> tuple[np.ndarray, float]:
    """The pixels that are far from their prediction, and their summed squares in variances."""
    predict, damage = sampling.sampler(estimate.spline), 0.0
    outliers, weights = np.zeros(block.shape, bool), model.weights.astype(np.float32)
    terms = model.noise.terms()
    room = (np.float32(SHARPNESS_ALLOWANCE) * estimate.contrast) ** 2
    room += estimate.steepness * np.float32(OUTLYING**2 * allowed_misfit(model))
    for batch in sampling.batches():
        rooms = room[None] if sampling.is_shifted else sampling.onto_block(room, batch)
        damage += _flag(block[batch], predict(batch), weights[batch], terms, rooms, outliers[batch])
    return outliers, damage


@kernel()
def _flag(
    values: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    room: np.ndarray,
    outliers: np.ndarray,
) -> float:
    read, shot, floor, tail = noise[0], noise[1], noise[2], noise[4]
    _, rows, cols = values.shape
    damage = 0.0
    for k in range(len(values)):
        if weights[k] == 0:
            continue
        limit = np.float32(OUTLYING**2) / weights[k]
        for r in range(rows):
            seen, model, suspects = values[k, r], predicted[k, r], np.int32(0)
            for c in range(cols):
                residual = seen[c] - model[c]
                variance = read + shot * max(model[c] - floor, np.float32(0))
                suspects = np.int32(suspects + np.int32(residual * residual > limit * variance))
            for c in range(cols if suspects else 0):
                residual = seen[c] - model[c]
                variance = read + shot * max(model[c] - floor, np.float32(0))
                if limit * variance < residual * residual < np.inf:
                    allowed = np.sqrt(limit * variance + room[k % len(room), r, c])
                    if residual > allowed + tail or residual < -allowed:
                        outliers[k, r, c] = True
                        damage += residual * residual / variance
    return damage
