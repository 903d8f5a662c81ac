"""A two-way scan, whose odd rows lie to one side of the even rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import fft

from ..model.model import Model
from ..model.motion import sides_of_rows
from ..model.noise import OUTLYING
from ..stack.plane import Plane
from ..stack.threads import evenly
from .mosaic import fitting_patterns
from .probes import Probes

LEAST_STAGGER = 0.06  # camera pixels; less does not show in the result
TRIED = np.arange(-12, 12.01, 0.02)
HIGHEST_FREQUENCY = 0.25  # cycles per pixel; finer detail is aliased, and does not move as it seems
BLOCKS = 8  # of rows, which must agree
SURE = 6.0  # standard errors
FRAMES = 12


def stagger_of(planes: Collection[Plane]) -> float:
    """`Motion.stagger`, from single frames; 0 unless all parts of the field agree on it.

    A slanting specimen moves by the same step from each row to the next. A stagger adds to the step
    from even to odd rows, and takes from the other, so the two steps differ by twice its size.
    """
    samples = np.concatenate([plane.sample() for plane in planes])
    if samples.shape[1] < 4 * BLOCKS or samples.shape[2] < 32:
        return 0.0
    slopes = np.nan_to_num(np.diff(np.where(np.isfinite(samples), samples, np.nan)))
    limit = 10 * np.abs(slopes).mean()  # Hot pixels would outshine the specimen.
    frequencies = fft.rfftfreq(samples.shape[2])
    frequencies = frequencies[frequencies < HIGHEST_FREQUENCY]
    rows = fft.rfft(slopes.clip(-limit, limit), samples.shape[2])[..., : len(frequencies)]
    steps = np.sum(rows[:, 1:] * rows[:, :-1].conj(), axis=0)
    steps = steps[: len(steps) // (2 * BLOCKS) * 2 * BLOCKS].reshape(
        BLOCKS, -1, 2, len(frequencies)
    )
    to_odd, to_even = steps.sum(1).transpose(1, 0, 2)
    turns = to_odd * to_even.conj()
    turns /= np.sqrt(np.abs(turns)) + 1e-30

    def best(turned: np.ndarray, tried: np.ndarray) -> np.ndarray:
        waves = np.exp(-4j * np.pi * np.outer(frequencies, tried).astype(np.float32))
        return tried[np.einsum("...f,fd->...d", turned, waves).real.argmax(-1)]

    near = best(turns.sum(0), TRIED[::25]) + TRIED[np.abs(TRIED) < 0.7]
    found, error = float(best(turns.sum(0), near)), best(turns, near).std() / np.sqrt(BLOCKS - 1)
    agreement = np.real(turns @ np.exp(-4j * np.pi * frequencies * found))
    without, sizes = turns.real.sum(1), np.abs(turns).sum(1)
    is_plain = agreement.sum() > 0.5 * sizes.sum()
    # Each block with a clear picture has one vote, or the letters of a label would decide.
    is_plain &= np.sign(agreement - without)[np.maximum(agreement, without) > 0.5 * sizes].sum() > 0
    is_plain &= abs(found) > max(LEAST_STAGGER, SURE * error)
    # The rows of a colour mosaic that is run as grey differ as well.
    return found if is_plain and not any(map(fitting_patterns, planes)) else 0.0


def with_fitted_stagger(models: list[Model], probes: list[Probes]) -> list[Model]:
    """The models after one step of the stagger that they share, if they have one."""
    motion = models[0].motion
    if not motion.stagger:
        return models
    pull = firmness = 1e-30
    for model, one in zip(models, probes, strict=True):
        picks = evenly(np.flatnonzero(model.used), FRAMES)
        for probe in one.solved:
            sampling = probe.cleaned.sampling
            predicted, _, across = (s(picks) for s in sampling.samplers(probe.estimate.spline))
            residuals = probe.cleaned.block[picks] - predicted
            known = np.isfinite(residuals)
            effect = across * sides_of_rows(sampling.origins[picks], across.shape[1])[..., None]
            residuals, effect = residuals[known], effect[known]
            weights = 1 / (model.noise.variance(predicted[known]) + (residuals / OUTLYING) ** 2)
            pull += float(np.sum(weights * effect * residuals))
            firmness += float(np.sum(weights * effect**2))
    stagger = motion.stagger + float(np.clip(pull / firmness, -0.5, 0.5))
    motion = replace(motion, stagger=stagger if abs(stagger) > LEAST_STAGGER / 2 else 0.0)
    return [replace(model, motion=motion) for model in models]
