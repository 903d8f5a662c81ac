"""Frames that differ in a way that no specimen does, and keeping that out of the result.

A specimen that changes moves light about, in some places more than in others. Interference, a
shaken exposure or the two fields of a video differ in the finest detail alone, or evenly all over.
Showing the reference frame's moment would then show, and sharpen, its faults.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..model.model import Model
from ..solver.fusion import fuse
from ..solver.solve import Solver
from ..stack.threads import evenly
from .outliers import Cleaned
from .probes import Probes

SOME, WIDESPREAD = 0.05, 0.35  # shares of the probes' area that seem to change
FRAMES, PATCH = 8, 7  # camera pixels
# The share of the difference that is left in a patch's mean. Living specimens gave 0.08 to 0.4.
ONLY_FINE = 0.06
EVEN, UNRELATED = 3.6, 0.9  # a kurtosis, and a near frame's difference over that of any other
DRAWS = 3
PEAK = 8.0  # times the power of the terms around it


def with_disturbance_found(model: Model, probes: Probes) -> Model:
    others = np.flatnonzero(model.used & (np.arange(len(model.used)) != model.anchor))
    if not probes.scope.may_blend or probes.changing < SOME or len(others) < 3:
        return model
    if (probes.model.used & ~model.used).any():  # The frame that goes has made all others differ.
        return model
    nearest = others[np.abs(others - model.anchor).argmin()]
    picks = np.r_[nearest, evenly(others, FRAMES)]
    sums = np.full((5, len(picks)), 1e-30)
    for probe in probes.solved:
        cleaned = probe.cleaned
        predicted = cleaned.sampling.sampler(probe.estimate.spline)(picks)
        residuals = cleaned.recorded()[picks] - predicted
        known = np.isfinite(residuals)
        residuals = np.where(known, residuals, 0).astype(float)
        noise = np.where(known, model.statistics.grain.variance(predicted), 0)
        coarse = ndimage.uniform_filter(residuals, PATCH, axes=(1, 2))
        sums += np.sum([known, residuals**2, residuals**4, noise, coarse**2], (2, 3))
    pixels, squares, fourths, noise, coarse = sums
    excess = np.maximum(squares - noise, 0.5 * noise)
    is_fine = np.median((coarse - noise / PATCH**2) / excess) < ONLY_FINE
    is_even = np.median(fourths * pixels / squares**2) < EVEN and np.median(excess / noise) > 0.7
    is_unrelated = excess[0] / pixels[0] > UNRELATED * np.median(excess / pixels)
    is_disturbed = (is_fine and is_even) or (
        probes.changing > WIDESPREAD and (is_fine or (is_even and is_unrelated))
    )
    return replace(model, is_disturbed=True) if is_disturbed else model


def agreed_on(model: Model, cleaned: Cleaned, solver: Solver, spectrum: np.ndarray) -> np.ndarray:
    """A tile's `spectrum`, with each term cut to the share of its power that the frames agree on.

    The residuals are solved like frames, with random signs. That leaves nothing of the specimen,
    and as much of the disturbance as the estimate has.
    """
    sampling, estimate = cleaned.sampling, cleaned.estimate
    residuals = cleaned.recorded() - sampling.sampler(estimate.spline)()
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (DRAWS, len(residuals)))
    flipped = (fuse((residuals.T * one).T, sampling, model.weights) for one in signs)
    chance = np.mean(
        [solver.first(one, None, estimate.problem.blur).spectrum ** 2 for one in flipped], 0
    )
    chance, power = (ndimage.uniform_filter(part, 3) for part in (chance, estimate.spectrum**2))
    spectrum = spectrum * np.clip(1 - chance / (np.abs(power) + np.float32(1e-30)), 0, 1)
    # Regular interference can pull the shifts until the frames seem to agree on it. So no narrow
    # peak is made stronger than it is in the plain average.
    average = estimate.problem.fused.enlarged()
    added = np.abs(ndimage.uniform_filter((spectrum - average) ** 2, 3)) + np.float32(1e-30)
    usual = np.exp(ndimage.uniform_filter(np.log(added), 41))
    return average + (spectrum - average) / (1 + np.square(np.minimum(added / (PEAK * usual), 1e6)))
