"""How much each frame as a whole should count, and why one is left out."""

import numpy as np

from ..camera.noise import Noise
from ..registration.fit import BLUR, GAIN, MISFIT_CAP, Equations, Step
from .light import Light

EXCLUDED = "excluded by you"
REPEATED = "a copy of frame {}"
UNMATCHED = "could not be placed: blank, or unlike the other frames"
NOT_GIVEN = "could not be placed: no shift was given"
BLANK = "could not be placed: blank"
DIFFERENT = "does not fit the other frames"
BLURRED = "blurred"

TOLERATED_MISFIT = 1.3  # times the noise variance; chance and uneven phases reach about this
WORST_MISFIT = 4.0  # Such a frame would have a tenth of the weight, and is left out.
# Blur beyond that of the sharp frames, as a variance in camera pixels squared, that rules a frame
# out, if it also explains this share of the noise variance.
MOST_BLUR, BLUR_MATTERS = 0.25, 0.005
BLUR_COST = 2.0  # A blur as strong as the noise leaves a frame a third of its weight.


def is_placed(reason: str) -> bool:
    return not reason.startswith("could not be placed")


def judge(
    equations: Equations,
    step: Step,
    light: Light,
    noise: Noise,
    weights: np.ndarray,
    leverage: float,
    sparseness: float,
    settled: bool,
) -> tuple[np.ndarray, list[str]]:
    """Fitness from 0 to 1, and reasons. Misfit counts only once the motion has `settled`.

    `leverage` is the share of a frame's own noise that the estimate follows. One pixel in
    `sparseness` holds detail.
    """
    seen = equations.pixels > 50
    jury = seen & (weights > 0)
    reasons = np.full(len(weights), "", object)
    if jury.sum() < 2:
        return np.ones(len(weights)), list(reasons)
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
    # Against the sharp quarter of the frames, which a dim one must not join by chance.
    blur = blur - np.quantile((blur + 2 * np.sqrt(step.variance[:, BLUR]))[jury], 0.25)
    blur_shows = blur**2 / step.variance[:, BLUR]
    # A frame in use finds its own noise in the estimate, and so seems the sharper by this much.
    blur_shows -= 16 + leverage * pixels / sparseness
    blurred = seen & (blur > MOST_BLUR) & (blur_shows > np.maximum(20, BLUR_MATTERS * pixels))

    misfit = equations.misfit / pixels
    usual = np.median(misfit[jury]) / (1 - leverage)
    # A frame that counts less is followed less, so its residuals are larger though it is no worse.
    odds = leverage / (1 - leverage)
    expected = np.maximum((1 + odds) / (1 + odds * weights / light.precision(noise)) ** 2, 1)
    excess = np.where(seen & settled, misfit / (max(usual, 0.1) * expected), 1)
    different = excess > WORST_MISFIT

    alien = different & ((gain < 0.3 * usual_gain) | (misfit > 0.7 * MISFIT_CAP))
    reasons[different], reasons[alien & ~blurred], reasons[blurred] = DIFFERENT, UNMATCHED, BLURRED
    reasons[blank] = BLANK
    fitness = np.minimum(TOLERATED_MISFIT / np.maximum(excess, 1), 1) ** 2
    # Blur is the same in every frame that has it, so unlike noise it does not average out.
    fitness /= 1 + BLUR_COST * np.where(
        seen & (blur > 0), np.maximum(blur_shows, 0) * sparseness / pixels, 0
    )
    return fitness * (reasons == ""), list(reasons)
