"""Fitting each frame's gain and offset, as far as the frames plainly differ in them."""

from dataclasses import replace

import numpy as np

from ..model.light import Light
from ..model.model import Model
from ..model.motion import Motion
from ..model.status import is_placed
from . import fit
from .fixed import Tracks
from .glance import grid_of_points
from .probes import Probes
from .survey import Survey

# The fit's terms for the columns of `Light.log_gain` and of `Light.lift`.
TERMS = np.array([np.r_[fit.GAIN_TILT, fit.GAIN], np.r_[fit.OFFSET_TILT, fit.OFFSET]])
FAR_APART = 0.1  # in units of the contrast
UNSETTLED = 0.5  # the step of a gain, over the largest tilt
SOME_CHANGE = 0.2  # share of the probes' area


def first_light(survey: Survey, motion: Motion) -> Light:
    """A guess that brings the frames to one level, if they lie far apart.

    A bright field that dims has offsets far beyond its contrast. The first estimate would have
    steps at the frames' rims, and no gain could be fitted against it.
    """
    light, frames = Light.steady(len(motion)), np.flatnonzero(motion.placed & survey.usable)
    if len(frames) < 2:
        return light
    thumbnails, motion = survey.thumbnails, survey.on_thumbnails(motion)
    points = grid_of_points(motion.shape)
    tracks = Tracks.of(thumbnails[frames], motion[frames].relative_to(0), points)
    lifts = np.sum(tracks.levelled().values - tracks.values, 1) / tracks.known.sum(1).clip(1)
    if np.median(np.abs(lifts - np.median(lifts))) > FAR_APART:
        light.lift[frames, 2] = lifts
    return light


def with_fitted_light(model: Model, probes: Probes) -> Model:
    free = _varying(model, probes)
    basis = np.c_[fit.terms(fit.BLUR, *TERMS[free]), probes.motion_terms]
    change = probes.equations.solve(basis).change * is_placed(model.status)[:, None]
    light = model.light.advanced(change[:, TERMS[0]], change[:, TERMS[1]])
    fitness = model.weights / model.light.precision(model.noise)
    light = Light(light.log_gain * free[0], light.lift * free[1]).centred(fitness, model.shown)
    return replace(model.weighted(fitness * light.precision(model.noise)), light=light)


def terms_in_use(light: Light) -> np.ndarray:
    """The basis of the fit that frees what differs between the frames."""
    return np.eye(fit.TERMS)[:, TERMS[np.array([light.log_gain.any(0), light.lift.any(0)])]]


def _varying(model: Model, probes: Probes) -> np.ndarray:
    """(2, 3) like `TERMS`: those in which the used frames differ by more than chance."""
    step, used = probes.free_step, model.used & (probes.equations.pixels > 0)
    if not used.any():
        return np.zeros(TERMS.shape, bool)
    after = model.light.advanced(step.change[:, TERMS[0]], step.change[:, TERMS[1]])
    totals, variance = (
        np.stack([after.log_gain, after.lift], 1)[used],
        step.variance[used][:, TERMS],
    )
    precision = np.divide(1, variance, np.zeros_like(totals), where=variance > 0)
    mean = np.sum(totals * precision, 0) / (precision.sum(0) + 1e-30)
    # With few details, the errors at each of them do not average out as noise would.
    chance = (2 + 4 / np.sqrt(used.sum())) * np.sqrt(model.statistics.sparseness)
    differs = np.mean((totals - mean) ** 2 * precision, axis=0) > chance
    if probes.changing > SOME_CHANGE and not _shows_in_contrast(totals[:, 0, 2], probes, used):
        differs[0] = differs[1, :2] = False
    # Until the gains are about right, the parts that only some frames see would pass for tilts.
    pending, tilts = (np.abs(one).max() for one in (step.change[used, fit.GAIN], totals[:, 0, :2]))
    is_early = not model.light.log_gain[:, :2].any() and pending > UNSETTLED * tilts
    is_tilted = differs[:, :2].any() and not is_early
    # A gain turns about the plane's level, not about zero, so it needs an offset beside it.
    return np.array([[0, 0, differs[0, 2]], [0, 0, differs[:, 2].any()]], bool) | is_tilted


def _shows_in_contrast(log_gains: np.ndarray, probes: Probes, used: np.ndarray) -> bool:
    """Whether the contrast of the `used` frames follows at least half of their fitted gains.

    A frame in which things have wandered off matches the estimate less, and so only seems dimmer.
    """
    contrasts = np.log(np.ma.masked_invalid(probes.overviews[used]).std(1).filled(0) + 1e-20)
    fitted = log_gains - log_gains.mean()
    return bool(fitted @ contrasts > 0.5 * fitted @ fitted)
