"""How much each frame as a whole should count, and why one is left out."""

from dataclasses import replace

import numpy as np

from ..model.model import Model
from ..model.status import Status
from .fit import APPEARANCE, BLUR, GAIN, RESIDUAL
from .probes import Probes

WORST_MISFIT = 4.0  # times that of the usual frame
# Blur beyond that of the sharp frames, as a variance in camera pixels squared, that rules a frame
# out, if it also explains this share of the noise variance.
MOST_BLUR, BLUR_MATTERS = 0.25, 0.005
BLUR_COST = 2.0  # A blur as strong as the noise leaves a frame a third of its weight.


def with_judged_frames(model: Model, probes: Probes) -> Model:
    """The model with each frame's weight and status, from how it fits the probes."""
    equations, step, light = probes.equations, probes.free_step, model.light
    leverage, sparseness = model.statistics.leverage, model.statistics.sparseness
    seen = equations.pixels > 50
    jury = seen & model.used
    if jury.sum() < 2 or probes.show_new_pattern:
        return model
    pixels = np.maximum(equations.pixels, 1)

    gain = light.gain * (1 + step.change[:, GAIN])
    gain_error = light.gain * np.sqrt(step.variance[:, GAIN])
    usual_gain = np.median(gain[jury])
    # What is left of each frame after a free step, in variances for each pixel.
    freed = equations.freed(np.c_[APPEARANCE, probes.motion_terms])
    left = freed.gram[:, RESIDUAL, RESIDUAL] / pixels
    usual = max(np.quantile(left[jury], 0.25) / (1 - leverage), 0.1)
    is_dark = (gain + 3 * gain_error < 0.15 * usual_gain) & (gain < 4 * gain_error)

    blur = step.change[:, BLUR] / np.maximum(1 + step.change[:, GAIN], 0.3)
    # Blur counts from that of the sharpest quarter of the frames. The error is added, so that a dim
    # frame does not count as sharp by chance.
    blur = blur - np.quantile((blur + 2 * np.sqrt(step.variance[:, BLUR]))[jury], 0.25)
    blur_shows = (blur > 0) * blur**2 / step.variance[:, BLUR]
    # A frame that shows something else also lacks the scene's detail, but has detail of its own.
    blur_shows *= blur_shows / pixels > np.maximum(left - usual, 0.3 * (left - 2))
    # A frame in use finds its own noise in the estimate, and so seems the sharper by this much.
    blur_shows = np.maximum(blur_shows - 16 - leverage * pixels / sparseness, 0)
    blurred = seen & (blur > MOST_BLUR) & (blur_shows > np.maximum(20, BLUR_MATTERS * pixels))
    if probes.model.statistics.changing:  # Frames then count for the detail that they share.
        blurred &= model.status == Status.BLURRED

    # A specimen changes by degrees, so only a frame that fits far worse than its neighbours is odd.
    # Even so, a frame whose light belongs to the moment that is shown stays.
    beside = np.pad(left, 1, "reflect")
    odd = left > WORST_MISFIT * np.maximum(np.minimum(beside[2:], beside[:-2]), usual)
    odd &= seen & (not probes.is_rough and not model.shows_mean)
    odd[model.reference] = False
    blank, precision = seen & is_dark & (left < 2 * usual), light.precision(model.noise)

    findings = {
        Status.BLANK: blank,
        Status.BLURRED: blurred,
        Status.DIFFERENT: odd,
    }
    status = np.select(list(findings.values()), list(findings), Status.USED)
    is_ruled_out = np.isin(model.status, (Status.EXCLUDED, Status.REPEATED)) | ~model.motion.placed
    status[is_ruled_out] = model.status[is_ruled_out]
    if status.all():
        return model
    # Blur is the same in every frame that has it, so unlike noise it does not average out.
    fitness = 1 / (1 + BLUR_COST * blur_shows * sparseness / pixels)
    return replace(model.weighted(fitness * precision * (status == Status.USED)), status=status)
