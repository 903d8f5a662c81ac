"""Fitting the sensor's fixed pattern, which stays put while the specimen moves."""

import threading
from dataclasses import replace

import numpy as np

from ..model.grid import Grid
from ..model.model import Model
from ..solver.solve import Solver
from ..solver.tiles import cut_up, tile_side
from ..stack.threads import each
from .outliers import clean
from .probes import Probes


def with_fitted_pattern(model: Model, probes: Probes) -> Model:
    """One round of estimating the offset of each pixel, column and row from the residuals."""
    if model.sensor.pattern is None and not probes.show_new_pattern:
        return model
    solver, scale = Solver.neutral(model), probes.tiles[0].scale
    totals, precisions = np.zeros((2, *model.plane.shape), np.float32)
    lock = threading.Lock()

    def add(tile: Grid) -> None:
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

    top, bottom, left, right = probes.scope.region
    # A little past the region, as its tiles use frames' pixels there too.
    cores = cut_up((top - 3, bottom + 3, left - 3, right + 3), tile_side(scale, model.plane.count))
    tiles = [solver.tile(core, scale) for row in cores for core in row]
    each(add, tiles, "Finding the sensor's pattern")
    if model.sensor.pattern is not None:
        totals += precisions * model.sensor.pattern
    pattern = _shrunk(totals, precisions, model.noise.typical)
    return replace(model, sensor=replace(model.sensor, pattern=pattern))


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
