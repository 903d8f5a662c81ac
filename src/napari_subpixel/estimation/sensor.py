"""The sensor's own faults. They stay put while the specimen moves, and that tells them apart."""

import math
import threading
from dataclasses import replace

import numpy as np

from ..camera.noise import OUTLYING, Noise
from ..camera.optics import Optics
from ..camera.tile import Region, Tile
from ..registration.motion import shifts_at
from ..registration.survey import Survey
from ..solver.solve import Solver
from ..solver.tiles import cut_up, tile_side
from ..stack.threads import each
from .model import Model
from .outliers import clean

TELLING_MOTION = 0.9  # camera pixels; no bead stays on one pixel through this much
# Shares of the residual variance. While the model is rough, its own errors reach further.
FAINTEST_PATTERN, PLAIN_PATTERN = 0.04, 0.25


def travel(model: Model) -> np.ndarray:
    """How far the specimen surely moved over the sensor, along rows and along columns."""
    extent = np.ptp(shifts_at(model.transforms[model.used], model.centre), axis=0)
    # Frames with nothing to hold on to scatter far more than their uncertainty says.
    return np.maximum(extent - 20 * np.nan_to_num(np.median(model.uncertainty[model.used])), 0)


def faulty_pixels(
    found: Survey, model: Model, optics: Optics, all_spikes: bool = False
) -> np.ndarray | None:
    """The survey's spikes and lines that cannot be part of the specimen."""
    moved = travel(model)
    # With less motion a bead may stay on its pixel, but the optics and that motion still spread
    # some of its light to the neighbours. Optics are trusted only so far, as they may be misstated.
    wander = shifts_at(model.transforms[model.used], model.centre).var(0)
    wander = np.minimum(wander, moved**2 / 4)
    sigmas = np.sqrt(min(optics.width, 0.3) ** 2 + wander + 1e-6)
    least_halo = 2 * math.erfc(0.5 / (math.sqrt(2) * sigmas.min()))
    too_sharp = (found.halos < 0.8 * least_halo) & (least_halo > 0.1)
    lines = tuple(
        line * (far >= 2 * TELLING_MOTION) for line, far in zip(found.lines, moved, strict=True)
    )
    return found.mask(too_sharp | (all_spikes or moved.max() >= TELLING_MOTION), lines)


def shared_by_pairs(residuals: np.ndarray, origins: np.ndarray, noise: Noise) -> np.ndarray:
    """For pairs of frames at different places, sums over the sensor's pixels that both use.

    They are the product of the two residuals, their mean square, and the count.
    """
    # Differences along the diagonal keep a pattern of pixels, rows or columns, but not a wrong
    # gain.
    residuals = (residuals[:, 1:, 1:] - residuals[:, :-1, :-1]) / np.float32(np.sqrt(2))
    sums, (count, rows, cols) = np.zeros(3), residuals.shape
    limit = np.float32(OUTLYING * np.sqrt(noise.typical))
    for a in range(0, count, 1 + count // 8):
        b = (a + max(1, count // 3)) % count
        down, across = origins[a] - origins[b]
        if max(abs(down), abs(across)) < 1 or abs(down) >= rows or abs(across) >= cols:
            continue
        first = residuals[
            a, max(-down, 0) : rows - max(down, 0), max(-across, 0) : cols - max(across, 0)
        ]
        second = residuals[
            b, max(down, 0) : rows + min(down, 0), max(across, 0) : cols + min(across, 0)
        ]
        first, second = (np.where(np.abs(r) < limit, r, 0) for r in (first, second))
        both = (first != 0) & (second != 0)
        # A wrong shift also leaves like residuals, but those are as like a few pixels aside.
        aside = np.sum(first[2:, 3:] * second[:-2, :-3]) + np.sum(first[:-2, :-3] * second[2:, 3:])
        product = np.sum(first * second) - max(aside / 2, 0)
        sums += product, np.sum((first**2 + second**2) * both) / 2, np.count_nonzero(both)
    return sums


def shows_pattern(pairs: np.ndarray, model: Model, rough: bool) -> bool:
    product, square, count = pairs
    if not (count and square and model.used.sum() >= 4 and travel(model).max() >= TELLING_MOTION):
        return False
    return product / square > (PLAIN_PATTERN if rough else FAINTEST_PATTERN) + 5 / np.sqrt(count)


def with_better_pattern(
    model: Model, region: Region, solver: Solver, scale: tuple[int, int]
) -> Model:
    """One round of estimating the offset of each pixel, column and row from the residuals."""
    totals, precisions = np.zeros((2, *model.plane.shape), np.float32)
    lock = threading.Lock()

    def add(tile: Tile) -> None:
        cleaned = clean(model, tile, solver)
        sampling, kept = cleaned.sampling, cleaned.kept()
        predict = sampling.sampler(cleaned.estimate.spline)
        core = np.zeros(tile.shape, bool)
        core[tile.inner()] = True
        in_core = sampling.onto_block(core)
        for k in np.flatnonzero(model.used).tolist():
            residual = kept[k] - predict(slice(k, k + 1))[0]
            known = np.isfinite(residual) & in_core[k]
            window, on_sensor = sampling.in_frame(k)
            gain, weight = model.light.gain[k], model.weights[k]
            with lock:
                totals[on_sensor] += np.where(known, residual, 0)[window] * np.float32(
                    weight / gain
                )
                precisions[on_sensor] += known[window] * np.float32(weight / gain**2)

    top, bottom, left, right = region
    # A little past the region, as its tiles use frames' pixels there too.
    cores = cut_up((top - 3, bottom + 3, left - 3, right + 3), tile_side(scale, model.plane.count))
    tiles = [solver.tile(core, scale) for row in cores for core in row]
    each(add, tiles, "Finding the sensor's pattern")
    if model.plane.pattern is not None:
        totals += precisions * model.plane.pattern
    pattern = _shrunk(totals, precisions, model.noise.typical)
    return replace(model, plane=replace(model.plane, pattern=pattern))


def _shrunk(totals: np.ndarray, precisions: np.ndarray, variance: float) -> np.ndarray:
    """Columns, rows and single pixels, each kept as far as it stands out from what is left."""

    def wiener(sums: np.ndarray, weights: np.ndarray, scatter: float) -> np.ndarray:
        seen = weights > 0
        power = (np.sum(sums[seen] ** 2 / weights[seen]) - scatter * seen.sum()) / max(
            weights.sum(), 1e-9
        )
        return sums * max(power, 0) / (weights * max(power, 0) + scatter)

    pattern = np.zeros_like(totals)
    seen = precisions > 0
    if not seen.any():
        return pattern
    for axis in (0, 1):
        left = totals - precisions * pattern
        scatter = max(float(np.mean(left[seen] ** 2 / precisions[seen])), variance)
        pattern += wiener(
            left.sum(axis, keepdims=True), precisions.sum(axis, keepdims=True), scatter
        )
    return (pattern + wiener(totals - precisions * pattern, precisions, variance)).astype(
        np.float32
    )
