"""Each level's prior, with the strength that gives its images the least expected error.

The uniform frames are guesses in part, so this is usually far stronger than the noise calls for.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..camera.noise import Noise
from ..camera.tile import Scale
from ..solver.fusion import INTERPOLATION_SIGMA
from ..solver.priors import Evidence, Gaussian, Huber, Mean, Prior, best_weight, clique_response
from ..solver.spectrum import Spectrum
from .errors import STEPS, Errors
from .steps import Step

WEIGHTS = np.geomspace(1e-6, 1e6, 49, dtype=np.float32)[:, None, None]
# The frames end at a tile's rim, and a level whose prior is too weak rings from there. As much
# noise as this share of the frames' squared gradient keeps that within the tiles' overlap.
RIM_ERROR = 3e-4


@dataclass(frozen=True, eq=False)
class Response:
    """A level's answer to a whole group under a Gaussian prior, at some frequencies of the mosaic.

    There A is the identity, so the MAP estimate is the group times `gain`.

    Attributes
    ----------
    transfer : from the level's image to its group
    stiffness : the prior's penalty on each frequency, at a weight of 1
    mean : from the group to the prior's mean
    """

    transfer: np.ndarray
    stiffness: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, step: Step, prior: Prior, rows: np.ndarray, cols: np.ndarray) -> "Response":
        # A level's grid is coarser than the mosaic, and sees its higher frequencies as aliases.
        folded, signs, means = [], [], []
        for axis, frequency in enumerate((rows, cols)):
            turns = np.rint(frequency / step.scale[axis])
            alias = np.abs(frequency - turns * step.scale[axis])
            sign = np.where((turns % 2 == 1) & (step.factor[axis] == 2), -1, 1)
            window = np.exp(-2 * (np.pi * INTERPOLATION_SIGMA * alias) ** 2)
            folded.append(alias)
            signs.append(sign.astype(np.float32))
            means.append((sign * window * step.spline(axis, alias)).astype(np.float32))
        transfer = step.transfer(*folded)
        transfer = np.abs(transfer) if np.iscomplexobj(transfer) else transfer
        transfer = transfer.astype(np.float32) * np.outer(*signs)
        if isinstance(prior, Mean):
            return cls(transfer, np.ones((1, 1), np.float32), np.outer(*means))
        if isinstance(prior, Gaussian):
            stiffness = clique_response(folded[0], folded[1], step.scale) ** 2
        else:
            squared = folded[0][:, None] ** 2 + folded[1] ** 2
            power = prior.evidence.spectrum.at(squared) * np.prod(step.scale)
            stiffness = ((squared > 0) / (power + 1e-20)).astype(np.float32)
        return cls(transfer, stiffness, np.zeros((1, 1), np.float32))

    def gain(self, weight: np.ndarray) -> np.ndarray:
        penalty = weight * self.stiffness
        return (self.transfer + penalty * self.mean) / (self.transfer**2 + penalty)


def level_priors(
    steps: list[Step], prior: Prior, delivered: Spectrum, errors: Errors, grid: Scale
) -> list[Prior]:
    """`prior` for each step. `delivered` is the scene's spectrum behind the optics."""
    last, evidence = steps[-1], prior.evidence
    rows, cols = (np.arange(STEPS * size // 2) / STEPS for size in grid)
    counts = np.outer(1 + (rows > 0), 1 + (cols > 0))
    scene = (counts * evidence.spectrum.at(rows[:, None] ** 2 + cols**2)).astype(np.float32)
    noise = errors.power[: len(rows), : len(cols)] + RIM_ERROR * evidence.steepness
    noise = (counts * noise).astype(np.float32)
    psf = np.abs(last.optics.psf_transfer(rows, cols))
    blurred = psf * np.outer(
        *(np.exp(-2 * np.pi**2 * v * f**2) for v, f in zip(last.blur, (rows, cols), strict=True))
    )
    shown = blurred * np.outer(*map(last.optics.pixel_transfer, (rows, cols)))
    shown = shown.astype(np.float32)

    found = []
    for step in steps:
        wanted = np.outer(step.area(0, rows), step.area(1, cols)) * (1 if step.is_last else blurred)
        own = replace(evidence, spectrum=evidence.spectrum if step.is_last else delivered)
        gains = Response.of(step, replace(prior, evidence=own), rows, cols).gain(WEIGHTS)
        missed = scene * (gains * shown - wanted.astype(np.float32)) ** 2 + noise * gains**2
        best = missed.sum((1, 2)).argmin()
        variance = float(noise.mean() / counts.mean()) * step.scale[0] * step.scale[1]
        shown, noise = shown * gains[best], noise * gains[best] ** 2
        roughness = clique_response(rows, cols, step.scale) ** 2 * (scene * shown**2 + noise)
        found.append((own, float(WEIGHTS[best, 0, 0]), variance, np.sqrt(roughness.sum() + 1e-30)))
    return [
        _for_level(prior, step, own, weight, variance, float(roughness / found[-1][3]))
        for step, (own, weight, variance, roughness) in zip(steps, found, strict=True)
    ]


def _for_level(
    prior: Prior, step: Step, own: Evidence, weight: float, variance: float, roughness: float
) -> Prior:
    """`roughness` is the size of the level's Laplacian over that of the last level's."""
    frames = step.scale[0] * step.scale[1]
    if not isinstance(prior, Mean | Gaussian):
        # A prior that takes its weight from the noise is told of as much noise as gives `weight`.
        return replace(prior, evidence=replace(own, noise=Noise.uniform(weight), frames=frames))
    evidence = replace(own, noise=Noise.uniform(variance), frames=frames)
    if isinstance(prior, Huber):
        weight *= prior.weight / best_weight(prior.evidence, step.optics, prior.scale, False)
        prior = replace(prior, threshold=prior.threshold * roughness)
    return replace(prior, evidence=evidence, weight=weight, scale=step.scale)
