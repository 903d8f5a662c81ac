"""The few numbers about a plane on which its verdict and its resolution rest."""

from dataclasses import dataclass

import numpy as np

from ..camera.tile import Region
from ..estimation.frames import BLURRED, DIFFERENT, is_placed
from ..estimation.model import Model
from ..registration.motion import shifts_at
from .aliases import NYQUIST
from .measure import Correlations, Measurement, measure, ring_labels
from .phases import dither

# A gain is sought in these bands of frequency: one that ends nearer the limit is not worth a claim.
GAIN_BANDS = np.array([0.55, 0.7, 0.9])
SURE = 5.0  # standard errors
POSSIBLE = 2.0
# With less `dither` than this, phases scatter by under 0.065 pixels. Errors of the shifts, or of
# the camera's linearity, would then pass for detail.
LEAST_DITHER = 0.15


@dataclass(frozen=True, eq=False)
class Findings:
    """What one plane's frames show.

    Attributes
    ----------
    frames, usable : int
        All frames, and those that count.
    unplaced, unlike : int
        Frames that match no other, and frames left out as blurred or different.
    is_one_run : bool
        Whether the usable frames follow each other, as those near one focus do.
    averaged : float
        The number of equally good frames that would have as little noise.
    compared : int
        Frames that went into the two halves; 0 if there was nothing to compare.
    dither, gains : (2,) array
        Along rows and columns: see `phases.dither`, and whether there surely is finer detail.
    may_gain : bool
        Whether a gain cannot be ruled out.
    change : float
        The share of the specimen's coarse structure that changes slowly through the stack.
    frequencies, curve
        The ring correlation; empty and None if nothing was compared.
    limit : float or None
        The frequency at which it falls below what is needed, in cycles per camera pixel.
    """

    frames: int
    usable: int
    unplaced: int
    unlike: int
    is_one_run: bool
    averaged: float
    dither: np.ndarray
    gains: np.ndarray
    frequencies: np.ndarray
    curve: Correlations | None = None
    compared: int = 0
    may_gain: bool = True
    change: float = 0.0
    limit: float | None = None


def examine(model: Model, region: Region, fill_factor: float, share: float = 1.0) -> Findings:
    """`share` is the part of a longer stack that the model's frames are."""
    used = np.flatnonzero(model.used)
    weights = model.weights[used]
    counts = {
        "frames": len(model.weights),
        "usable": len(used),
        "unplaced": sum(not is_placed(reason) for reason in model.reasons),
        "unlike": sum(reason in (BLURRED, DIFFERENT) for reason in model.reasons),
        "is_one_run": bool(len(used) >= 0.8 * (np.ptp(used) + 1)),
        "averaged": float(weights.sum() / np.median(weights) / share),
    }
    found = measure(model, region, fill_factor, share)
    if found is None:
        places = model.centre * np.array([[1], [0.5], [1.5]])
        spread = np.mean([dither(shifts_at(model.transforms[used], p)) for p in places], axis=0)
        return Findings(**counts, dither=spread, gains=np.zeros(2, bool), frequencies=np.zeros(0))

    bands = found.correlations(_band_labels(found))
    is_dithered = found.dither >= LEAST_DITHER
    sure = (bands.value > np.maximum(bands.needed, SURE * bands.error)).reshape(2, -1).any(1)
    possible = bands.value + POSSIBLE * bands.error > bands.needed
    labels, frequencies = ring_labels(found.aliases)
    curve, gains = found.correlations(labels), sure & is_dithered
    limit = _crossing(frequencies, curve)
    if limit is not None and not gains.any():
        limit = min(limit, GAIN_BANDS[0] if is_dithered.any() else NYQUIST)
    return Findings(
        **counts,
        dither=found.dither,
        gains=gains,
        frequencies=frequencies,
        curve=curve,
        compared=found.frames,
        may_gain=bool(possible.reshape(2, -1)[is_dithered, 0].any()),
        change=found.change,
        limit=limit,
    )


def _band_labels(found: Measurement) -> np.ndarray:
    """The bands past the camera's limit along rows, then those along columns."""
    along = np.abs(found.aliases.frequencies)
    band = np.searchsorted(GAIN_BANDS, found.aliases.radii) - 1
    count = len(GAIN_BANDS) - 1
    counted = (band >= 0) & (band < count) & (along.max(-1) > NYQUIST)
    return np.where(counted, along.argmax(-1) * count + band, -1)


def _crossing(frequencies: np.ndarray, curve: Correlations) -> float | None:
    """Where the curve first falls short after it has been surely high; None if it never was."""
    high = np.flatnonzero(curve.value > np.maximum(curve.needed, SURE * curve.error))
    if not high.size:
        return None
    excess = curve.value - np.maximum(curve.needed, curve.error)
    # One ring may dip by chance, or between the peaks of a lattice.
    low = (excess < 0) & (np.r_[excess[1:], -1] + excess < 0)
    fallen = np.flatnonzero(low[high[0] :]) + high[0]
    if not fallen.size:
        return float(frequencies[-1])
    around = [fallen[0], fallen[0] - 1]
    return float(np.interp(0, excess[around], frequencies[around]))
