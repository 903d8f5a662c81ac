"""Fitting the sensor's fixed pattern, which stays put while the specimen moves."""

import threading
from dataclasses import replace

import numpy as np

from ..model.model import Model
from .outliers import Cleaned
from .probes import Probes
from .sweep import sweep

SOME_CHANGE = 0.01  # share of the probes' area


def with_fitted_pattern(model: Model, probes: Probes) -> Model:
    """One round of estimating the offset of each pixel, column and row from the residuals."""
    if model.sensor.pattern is None and not probes.show_new_pattern:
        return model
    totals, precisions = np.zeros((2, *model.plane.shape), np.float32)
    lock = threading.Lock()

    def add(cleaned: Cleaned, in_core: np.ndarray) -> None:
        sampling, kept = cleaned.sampling, cleaned.agreed()
        predict = sampling.sampler(cleaned.estimate.spline)
        for k in np.flatnonzero(model.used).tolist():
            residual = kept[k] - predict(slice(k, k + 1))[0]
            known = np.isfinite(residual) & in_core[k]
            window, on_sensor = sampling.in_frame(k)
            gain, weight = np.float32(model.light.gain[k]), np.float32(model.weights[k])
            with lock:
                totals[on_sensor] += np.where(known, residual, 0)[window] * (weight / gain)
                precisions[on_sensor] += known[window] * (weight / gain**2)

    # Mending is slow, and needed only where change would pass into the pattern.
    sweep(model, probes, add, "Finding the sensor's pattern", rough=probes.changing < SOME_CHANGE)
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
