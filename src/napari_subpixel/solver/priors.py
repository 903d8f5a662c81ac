"""Priors, each as a series of quadratic penalties for the one solver.

A penalty is in units of the noise variance, so it adds to the squared residuals as it stands.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..camera.noise import Noise
from ..camera.optics import Blur, Optics, to_image, to_spectrum
from ..camera.tile import Scale, Tile
from .fusion import INTERPOLATION_SIGMA, Fused
from .iterate import Penalty, dot
from .spectrum import Spectrum

# What the model cannot explain does not average out over frames. This share of its variance
# counts as noise in the fused image, however many frames there are.
LASTING_MISFIT = 0.12


@dataclass(frozen=True)
class Evidence:
    """What is known of the specimen and the noise, the same for all tiles.

    `frames` is the sum of the frames' weights, and `steepness` the frames' mean squared gradient.
    """

    spectrum: Spectrum
    noise: Noise
    frames: float
    steepness: float

    @property
    def variance(self) -> float:
        """Of one sample, with the model's misfit."""
        return self.noise.typical + self.noise.misfit * self.steepness * (
            1 + LASTING_MISFIT * self.frames
        )


@dataclass(frozen=True)
class Prior:
    """A prior gives a `first` penalty, and then `rounds` more, each from the estimate before."""

    evidence: Evidence
    strength: float = 1.0
    rounds: ClassVar[int] = 0

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        raise NotImplementedError

    def reweighted(self, fused: Fused, blur: Blur, first: Penalty, estimate: np.ndarray) -> Penalty:
        return first


@dataclass(frozen=True)
class Wiener(Prior):
    """A Gaussian field with the specimen's own spectrum."""

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        stationary = np.float32(self.strength * self.evidence.variance) / (
            self.evidence.spectrum.on(fused.tile) + np.float32(1e-20)
        )
        stationary[0, 0] = 0  # The mean brightness is the frames' alone.
        return Penalty(stationary)


@dataclass(frozen=True, kw_only=True)
class Gaussian(Prior):
    """He and Kondi's GMRF: `weight · Σ (dᵀx)²` with the Laplacian clique d of their eq. 7.

    `scale` is that of the result, on whose grid the clique lies.
    """

    weight: float
    scale: Scale

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        response = clique_response(*fused.tile.frequencies(), self.scale)
        return Penalty(
            np.float32(self.strength * self.weight * _thinning(fused.tile, self.scale))
            * response**2
        )


@dataclass(frozen=True, kw_only=True)
class Huber(Gaussian):
    """He and Kondi's HMRF (eq. 5 to 8): as the GMRF, but linear where |dᵀx| passes `threshold`."""

    threshold: float
    rounds: ClassVar[int] = 4

    def reweighted(self, fused: Fused, blur: Blur, first: Penalty, estimate: np.ndarray) -> Penalty:
        """The parabolas that touch the Huber function at the estimate and lie above it elsewhere."""
        response = clique_response(*fused.tile.frequencies(), self.scale)
        size = np.abs(to_image(estimate * response))
        weight = np.float32(self.strength * self.weight)
        softness = np.float32(self.threshold) / np.maximum(size, np.float32(self.threshold))
        weights = weight * softness
        return Penalty(
            np.zeros_like(estimate),
            local=lambda x: response * to_spectrum(weights * to_image(response * x)),
            typical=weights.mean() * response**2,
            constant=float(weight * huber(size, self.threshold).sum(dtype=float))
            - dot(weights, size**2),
        )


@dataclass(frozen=True, kw_only=True)
class Mean(Prior):
    """Wu and Hung's eq. 6: `weight · Σ (x - μ)²`, with μ the interpolated average of the frames."""

    weight: float
    scale: Scale

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        weight = self.strength * self.weight * _thinning(fused.tile, self.scale)
        mean = fused.interpolated
        pull = np.float32(weight) * mean
        return Penalty(np.full_like(mean, weight), pull=pull, constant=dot(pull, mean))


def huber(size: np.ndarray, threshold: float) -> np.ndarray:
    """He and Kondi's eq. 5, for `size` = |x|."""
    inside = np.minimum(size, threshold)
    return inside * (2 * size - inside)


def clique_response(rows: np.ndarray, cols: np.ndarray, scale: Scale) -> np.ndarray:
    """The Laplacian clique (1 at the centre, -1/4 at its four neighbours) at these frequencies."""
    down, across = (
        np.sin(np.pi * f / size) ** 2 for f, size in zip((rows, cols), scale, strict=True)
    )
    return down.astype(np.float32)[:, None] + across.astype(np.float32)


def _thinning(tile: Tile, scale: Scale) -> float:
    """Pixels of the result for each pixel of a tile that is solved on a coarser grid."""
    return scale[0] * scale[1] / (tile.scale[0] * tile.scale[1])


def best_weight(evidence: Evidence, optics: Optics, scale: Scale, about_mean: bool) -> float:
    """The weight of the `Mean` or `Gaussian` prior with the least expected squared error."""
    rows, cols = (np.geomspace(0.004, size / 2, 28) for size in scale)
    area, squared = np.outer(rows, cols), rows[:, None] ** 2 + cols**2
    transfer = np.outer(optics.pixel_transfer(rows), optics.pixel_transfer(cols))
    transfer = np.abs(transfer * optics.psf_transfer(rows, cols))
    if about_mean:
        stiffness = np.ones_like(area)
        kept = transfer * np.exp(-2 * (np.pi * INTERPOLATION_SIGMA) ** 2 * squared)
    else:
        stiffness, kept = clique_response(rows, cols, scale).astype(float) ** 2, 0 * area
    weights = np.geomspace(1e-7, 1e7, 113)[:, None, None]
    prior, data = weights * stiffness * scale[0] * scale[1], evidence.frames * transfer**2
    missed = evidence.spectrum.at(squared) * (1 - kept) ** 2
    errors = (data * evidence.variance + prior**2 * missed) / (data + prior) ** 2
    return float(weights[np.sum(errors * area, (1, 2)).argmin(), 0, 0])
