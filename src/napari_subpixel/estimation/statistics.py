"""The noise and the specimen's spectrum, from what the probes show."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..model.model import Model
from ..model.noise import Noise
from ..model.statistics import Statistics
from .probes import Probe, Probes
from .rings import Recovery
from .shells import VolumeRecovery

SPARSEST = 30.0  # With a prior weakened more than this, the probes converge slowly and no better.
BACKGROUND = 3.0  # In a sparse field, up to this many times the median steepness is background.
RISING = 1.7, 2.5  # ratios of the two coarsest bands, between which noise turns into change
GROWING = 3.0, 5.0  # likewise, ratios of the coarsest band for far and for near frames
WHITE = 0.93  # Residuals whose finest detail is this share of their size are white noise.
QUIET_ENERGIES = np.array([0.8, 0.8, 0.8, 0.7])  # what white noise gives at the 30th percentile


def with_measured_statistics(model: Model, probes: Probes) -> Model:
    used, before = model.used, model.statistics.averaging_out()
    pixels = probes.equations.pixels[used]
    presence = pixels / max(pixels.max(), 1)
    # The spectrum that the probes' solver assumed, whose shrinkage must be undone.
    assumed = replace(before.spectrum, amplitude=before.spectrum.amplitude * before.sparseness)
    shifts, scale = model.phases[used], probes.tiles[0].scale
    precisions = (model.weights * probes.agreement)[used] * presence / before.variance
    kind: Any = Recovery if len(scale) == 2 else VolumeRecovery
    recovery = kind.of(assumed, model.optics, scale, shifts, precisions)
    leverage = min(recovery.freedom / max(presence.sum(), 1), 0.95)

    pixels = np.hstack([probe.samples.pixels for probe in probes.solved])
    residuals, finest, light, around, steepness, slopes = pixels
    noise = grain = replace(model.noise, misfit=0)  # One frame leaves no residual to tell more.
    if used.sum() > 1 and light.size:
        kept = np.float32(np.sqrt(1 - leverage))
        noise = grain = Noise.fit(residuals / kept, light, steepness)
        known, is_mended = np.isfinite(finest + around), probes.agreement.min() < 1
        # In a still specimen the residuals are nothing but grain. Misfit may be change, though.
        may_change = is_mended or (noise.misfit and not probes.is_rough)
        if known.mean() > 0.1 and (
            may_change or np.abs(finest[known]).mean() < WHITE * np.abs(residuals).mean()
        ):
            grain = Noise.fit(finest[known] / kept, around[known], steepness[known])
            # These are few samples, in which bright spots that change would pass for misfit.
            grain = replace(grain, misfit=min(grain.misfit, noise.misfit))
        if known.any():
            grain = replace(grain, colour=_colour(probes, before.grain.typical / grain.typical))
        if noise.typical < grain.typical and is_mended:
            # Where change was taken out of the residuals, noise went with it.
            noise = replace(grain, misfit=noise.misfit)
    unexplained = np.sum([probe.samples.unexplained for probe in probes.solved], axis=0)
    powers = np.sum([_powers(probe, recovery) for probe in probes.solved], axis=0)
    rings = recovery.rings(powers, assumed)
    sparseness = _sparseness(slopes, noise.variance(light) / noise.typical)
    background = BACKGROUND * float(np.median(steepness)) if steepness.size else 0.0
    statistics = Statistics(
        rings.fit(),
        noise,
        grain,
        model.weights.sum(),
        steepness=float(steepness.mean()) if steepness.size else 0.0,
        freedom=max(recovery.freedom, 1e-4),
        emptiness=emptiness_of(slopes),
        sparseness=sparseness,
        background=background * min((sparseness - 1) / 3, 1),
        leverage=leverage,
        usual_detail=probes.usual_detail,
        changing=probes.changing,
        unexplained=0.0 if probes.is_rough else float(unexplained[0] / (unexplained[1] + 1e-30)),
    )
    return replace(model, statistics=statistics, rings=rings)


def _colour(probes: Probes, ratio: float) -> tuple[float, ...]:
    """The noise's energy in each band, for a grain that is `ratio` times less than was assumed.

    Noise is what consecutive frames differ by everywhere, so the quieter places tell it.
    """
    near, far = map(np.hstack, zip(*(one.samples.energies for one in probes.solved), strict=True))
    if not (near.size and far.size):
        return probes.model.statistics.grain.colour
    near, far = (np.quantile(one, 0.3, axis=1) for one in (near, far))
    excess = np.maximum(near * ratio / QUIET_ENERGIES - 1, 0)
    # Noise that neighbours share levels off at coarse detail. What keeps rising is the specimen.
    levels_off = np.interp((1 + excess[-1]) / (1 + excess[-2]), RISING, (1, 0))
    # Nor does noise grow with the time between two frames, as a layer that slides does.
    levels_off *= np.interp(far[-1] / (near[-1] + 1e-30), GROWING, (1, 0))
    return tuple((1 + levels_off * excess).tolist())


def _powers(probe: Probe, recovery: Recovery) -> np.ndarray:
    tile, coverage = probe.estimate.tile, probe.estimate.problem.fused.coverage
    coverage = coverage[..., :: tile.scale[-2], 1 :: tile.scale[-1]]
    seen_share = float(np.mean(coverage > 1e-3 * coverage.max()))
    return recovery.powers(probe.estimate.spectrum, tile, seen_share)


def emptiness_of(slopes: np.ndarray) -> float:
    """The mean squared slope over its median, as a multiple of that for Gaussian slopes."""
    if not slopes.any():
        return 1.0
    return max(float(np.log(2) * slopes.mean() / (np.median(slopes) + 1e-6 * slopes.mean())), 1.0)


def _sparseness(steepness: np.ndarray, relative_noise: np.ndarray) -> float:
    """How much stronger the detail is, over the noise, where it lies than on average.

    A few bright beads barely raise the mean spectrum, and a prior made from that would blunt just
    what the fit relies on.
    """
    if not steepness.any():
        return 1.0
    where_it_lies = (
        np.average(steepness / relative_noise, weights=steepness.astype(float)) / steepness.mean()
    )
    return float(np.clip(where_it_lies / 3, 1, SPARSEST))  # An even texture gives 2 to 3.
