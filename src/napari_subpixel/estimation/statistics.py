"""The noise and the specimen's spectrum, from what the probes show."""

from dataclasses import dataclass, replace

import numpy as np

from ..camera.noise import LEAST_VARIANCE, Noise
from ..camera.optics import Optics
from ..camera.tile import Scale
from ..registration.motion import shifts_at
from ..solver.priors import Evidence
from ..solver.spectrum import Recovery
from .model import Model
from .probes import Reading

MOST_BOOST = 30.0  # With a weaker prior still, the probes converge slowly and fit no better.
QUIET = 3.0  # In a sparse field, up to this many times the median steepness is background.


@dataclass(frozen=True)
class Following:
    """How closely the probes' estimate follows the frames.

    Attributes
    ----------
    leverage, edge_leverage : the share of a frame's own noise that it follows, and that at edges
    boost : how much weaker its prior is than the mean spectrum calls for
    quiet : the steepness below which it holds only noise
    """

    leverage: float = 0.0
    edge_leverage: float = 0.0
    boost: float = 1.0
    quiet: float = 0.0


def measured(
    model: Model, readings: list[Reading], boost: float, optics: Optics, scale: Scale
) -> tuple[Model, Following]:
    """The model with new evidence, from probes that were solved with its old one and `boost`."""
    used, before = model.used, model.evidence.averaging_out()
    pixels = np.sum([reading.equations.pixels[used] for reading in readings], axis=0)
    presence = pixels / max(pixels.max(), 1)
    assumed = replace(before.spectrum, amplitude=before.spectrum.amplitude * boost)
    # Off the centre, so that frames which only turn show different phases too.
    shifts = shifts_at(model.transforms[used], model.centre / 2)
    recovery = Recovery.of(
        assumed, optics, scale, shifts, model.weights[used] * presence / before.variance
    )
    count = max(presence.sum(), 1)
    leverage = min((recovery.freedom + recovery.half_free * (1 - 1 / boost)) / count, 0.95)

    residuals, light, steepness, slopes = np.hstack([reading.samples for reading in readings])
    noise = replace(model.noise, misfit=0)  # One frame alone leaves no residual to tell more.
    if used.sum() > 1 and light.size:
        noise = Noise.fit(residuals / np.float32(np.sqrt(1 - leverage)), light, steepness)
        if noise.typical < 10 * LEAST_VARIANCE * float(np.ptp(light)) ** 2:
            # Without noise the model's own error is all there is, and it lies with the details.
            noise = replace(noise, read=noise.read * boost, typical=noise.typical * boost)
    powers = np.sum([reading.powers for reading in readings], axis=0)
    rings = recovery.rings(powers, assumed, optics.fill_factor)
    evidence = Evidence(
        rings.fit(),
        noise,
        model.weights.sum(),
        float(steepness.mean()) if steepness.size else 0.0,
        max(recovery.freedom, 1e-4),
        _emptiness(slopes),
    )
    boost = _boost(slopes, noise.variance(light) / noise.typical)
    quiet = QUIET * float(np.median(steepness)) * min((boost - 1) / 3, 1) if boost > 1 else 0.0
    following = Following(leverage, min(recovery.edge_freedom / count, 0.5), boost, quiet)
    return replace(model, evidence=evidence, rings=rings), following


def _emptiness(slopes: np.ndarray) -> float:
    """The mean squared slope over its median, as a multiple of that for Gaussian slopes."""
    if not slopes.any():
        return 1.0
    return max(float(np.log(2) * slopes.mean() / (np.median(slopes) + 1e-6 * slopes.mean())), 1.0)


def _boost(steepness: np.ndarray, relative_noise: np.ndarray) -> float:
    """How much stronger the detail is, over the noise, where it lies than on average.

    A few bright beads barely raise the mean spectrum, and a prior made from that would blunt just
    what the fit relies on.
    """
    if not steepness.any():
        return 1.0
    where_it_lies = (
        np.average(steepness / relative_noise, weights=steepness.astype(float)) / steepness.mean()
    )
    return float(np.clip(where_it_lies / 3, 1, MOST_BOOST))  # An even texture gives 2 to 3.
