"""Local motion: telling whether the specimen bends, and refining each frame's field."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from ..model.model import Model
from ..model.motion import Motion
from ..solver.solve import Estimate
from .fields import CellSums, Smoothness, fitted_fields, whitened
from .flow import first_flow
from .outliers import Cleaned
from .probes import Probes
from .sweep import sweep

FINEST_CELL = 1, 4  # camera pixels; each row has its own, for the tremor of raster scans
MOST_CELLS = 2**23  # of all frames together; a long stack of large frames gets larger ones
LEAST_BEND = 0.04  # camera pixels, as an rms; less does not blur the result


def with_fitted_bends(models: list[Model], probes: list[Probes]) -> list[Model]:
    """The models after one step of the local motion that they share, if they have any."""
    scope, motion = probes[0].scope, models[0].motion
    if not scope.may_bend or models[0].used.sum() < 2 or any(p.show_new_pattern for p in probes):
        return models
    if motion.bends is None:
        # Frames that are still being moved as a whole seem to be out of place by about as much.
        step = np.nanmedian(motion.distance_to(probes[0].model.motion)[models[0].used])
        overall, within = np.max([one.bend for one in probes], axis=0)
        has_kind = len(scope.kinds) < 2 or probes[0].model.rings is not None
        if max(within, overall * (has_kind and overall > 2 * step)) < LEAST_BEND:
            return models
        # The probes see too little of a broad bend to tell whether a fit could start from none.
        return _with_motion(models, first_flow(models))
    return _with_motion(models, _refined(models, probes))


def _with_motion(models: list[Model], motion: Motion) -> list[Model]:
    return [replace(model, motion=motion.with_mean_bend_as_shift()) for model in models]


def _doubts(estimate: Estimate, model: Model) -> np.ndarray:
    """Factors on the variance, which are large where the estimate's slopes are only its noise."""
    statistics = model.statistics
    # The squared slope of noise that fills a disc of as many frequencies as the estimate follows.
    chance = 2 * np.pi * statistics.freedom**2 * statistics.grain.typical / statistics.frames
    down, across = estimate.tile.scale
    slopes = np.gradient(estimate.spline[::down, ::across])
    steepness = ndimage.uniform_filter(slopes[0] ** 2 + slopes[1] ** 2, 7) + np.float32(1e-20)
    return 1 / np.maximum(1 - np.float32(chance) / steepness, np.float32(1e-3))


def _refined(models: list[Model], probes: list[Probes]) -> Motion:
    motion, anchor, cell = models[0].motion, models[0].anchor, FINEST_CELL
    while len(motion) * np.prod(motion.shape) > MOST_CELLS * np.prod(cell):
        cell = (2 * cell[0], max(cell[1], 2 * cell[0]))
    sums, lock = CellSums.empty(len(motion), motion.shape, cell), threading.Lock()

    def add(model: Model, cleaned: Cleaned, in_core: np.ndarray) -> None:
        sampling, precision = cleaned.sampling, model.light.precision(model.noise)
        precision = precision.astype(np.float32)[:, None, None]
        samplers = sampling.samplers(cleaned.estimate.spline)
        doubts = _doubts(cleaned.estimate, model)
        for batch in sampling.batches():
            predicted, down, across = (sample(batch) for sample in samplers)
            doubt = sampling.onto_block(doubts, batch)
            residuals, down, across = whitened(cleaned.block[batch] - predicted, down, across)
            # Where the specimen also changes, the residual is more than noise, and says less.
            squares = np.nan_to_num(residuals, posinf=0, neginf=0) ** 2
            energy = ndimage.uniform_filter(squares, 5, axes=(1, 2))
            variances = np.maximum(model.noise.variance(predicted) / precision[batch], energy)
            variances *= doubt
            residuals[~in_core[batch]] = np.nan
            with lock:
                sums.add(batch, sampling.origins[batch], residuals, down, across, variances)

    # The frames are not mended, as that would hide from the anchor how it differs from the others.
    for model, one in zip(models, probes, strict=True):
        sweep(model, one, partial(add, model), "Fitting the local motion", harmless=np.inf)

    bends = motion.bends
    assert bends is not None
    voters = np.any([model.used for model in models], axis=0)
    moves = bends.on_cells(cell, motion.shape).values
    # The anchor is bent like any other frame, about a shape that is the mean of all.
    smoothness = Smoothness.of(sums, moves - moves[voters].mean(0), voters)
    if not smoothness.power.any():
        return replace(motion, bends=None)
    sums = sums.binned(smoothness.cell(cell))
    bends = bends.on_cells(sums.cell, motion.shape)
    moves = fitted_fields(sums, bends.values, bends.values[voters].mean(0), smoothness.on(sums))
    bent = replace(motion, bends=replace(bends, values=moves))
    return bent.relative_to(anchor).then(motion[[anchor]].without_bends())
