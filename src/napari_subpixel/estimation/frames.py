"""How much each frame as a whole should count, and why one is left out."""

from dataclasses import replace

import numpy as np

from ..model.model import Model
from ..model.status import Status
from .fit import BLUR, GAIN, MISFIT_CAP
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
    blank = (
        seen
        & (gain + 3 * gain_error < 0.15 * usual_gain)
        & (gain < 0.05 * usual_gain + 4 * gain_error)
    )

    blur = step.change[:, BLUR] / np.maximum(1 + step.change[:, GAIN], 0.3)
    # Blur counts from that of the sharpest quarter of the frames. The error is added, so that a dim
    # frame does not count as sharp by chance.
    blur = blur - np.quantile((blur + 2 * np.sqrt(step.variance[:, BLUR]))[jury], 0.25)
    blur_shows = blur**2 / step.variance[:, BLUR]
    # A frame in use finds its own noise in the estimate, and so seems the sharper by this much.
    blur_shows -= 16 + leverage * pixels / sparseness
    blurred = seen & (blur > MOST_BLUR) & (blur_shows > np.maximum(20, BLUR_MATTERS * pixels))

    usual, precision = np.median(equations.scatter[jury]), light.precision(model.noise)
    excess = equations.scatter / max(usual / (1 - leverage), 0.1)
    excess[~seen | probes.is_rough] = 1
    different = excess > WORST_MISFIT
    alien = different & ((gain < 0.3 * usual_gain) | (equations.scatter > 0.7 * MISFIT_CAP))

    findings = {
        Status.BLANK: blank,
        Status.BLURRED: blurred,
        Status.UNMATCHED: alien,
        Status.DIFFERENT: different,
    }
    status = np.select(list(findings.values()), list(findings), Status.USED)
    is_ruled_out = np.isin(model.status, (Status.EXCLUDED, Status.REPEATED)) | ~model.motion.placed
    status[is_ruled_out] = model.status[is_ruled_out]
    if status.all():
        return model
    # Blur is the same in every frame that has it, so unlike noise it does not average out.
    fitness = 1 / (1 + BLUR_COST * (blur > 0) * np.maximum(blur_shows, 0) * sparseness / pixels)
    return replace(model.weighted(fitness * precision * (status == Status.USED)), status=status)
