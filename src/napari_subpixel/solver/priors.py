"""Priors, each as a series of quadratic penalties for the one solver.

A penalty is in units of the noise variance, so it adds to the squared residuals as it stands.
"""

from dataclasses import dataclass, replace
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
LASTING_MISFIT = 0.4


@dataclass(frozen=True)
class Evidence:
    """What is known of the specimen and the noise, the same for all tiles.

    `frames` is the sum of the frames' weights, `steepness` their mean squared gradient, and
    `freedom` the number of unknowns that they determine for each camera pixel. `emptiness` is 1
    for an even texture, and tens where most of the field is background.
    """

    spectrum: Spectrum
    noise: Noise
    frames: float
    steepness: float
    freedom: float = 1.0
    emptiness: float = 1.0

    def averaging_out(self) -> "Evidence":
        """As if all misfit were noise. The frames are then followed as closely as they allow."""
        return replace(self, steepness=self.steepness / (1 + LASTING_MISFIT * self.frames))

    @property
    def variance(self) -> float:
        """Of one sample, with the model's misfit."""
        return self.noise.typical + self.noise.misfit * self.steepness * (
            1 + LASTING_MISFIT * self.frames
        )


@dataclass(frozen=True)
class Prior:
    """A prior gives a `first` penalty, and then `rounds` more, each from the estimates so far."""

    evidence: Evidence
    strength: float = 1.0
    rounds: ClassVar[int] = 0

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        raise NotImplementedError

    def reweighted(
        self, fused: Fused, blur: Blur, first: Penalty, history: list[np.ndarray]
    ) -> Penalty:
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


@dataclass(frozen=True)
class Lenient(Prior):
    """Follows whatever the frames agree on, however unlike the rest of the specimen it is.

    Outliers are judged against this, so that a lone bead in a smooth field is not taken for one.
    """

    def first(self, fused: Fused, blur: Blur) -> Penalty:
        rows, cols = (f.astype(np.float32) ** 2 for f in fused.tile.frequencies())
        # It gives way to the frames up to about one cycle per camera pixel.
        return Penalty(np.float32(0.6 * fused.density) * (rows[:, None] + cols) ** 2)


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
    # More rounds lower the cost a little further, but only by growing spikes that the frames
    # cannot see. The paper stops early too.
    rounds: ClassVar[int] = 2

    def reweighted(
        self, fused: Fused, blur: Blur, first: Penalty, history: list[np.ndarray]
    ) -> Penalty:
        """The parabolas that touch the Huber function at the estimate, from above."""
        estimate, response = history[-1], clique_response(*fused.tile.frequencies(), self.scale)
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


def frequency_grid(optics: Optics, scale: Scale) -> tuple[np.ndarray, ...]:
    """For integrals over a grid's band: row and column frequencies, their cells' areas, and |H|."""
    edges = [size / 2 * np.linspace(0, 1, 33) ** 2 for size in scale]
    rows, cols = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    transfer = np.outer(optics.pixel_transfer(rows), optics.pixel_transfer(cols))
    area = np.outer(*map(np.diff, edges))
    return rows, cols, area, np.abs(transfer * optics.psf_transfer(rows, cols))


def best_weight(evidence: Evidence, optics: Optics, scale: Scale, about_mean: bool) -> float:
    """The weight of the `Mean` or `Gaussian` prior with the least expected squared error."""
    rows, cols, area, transfer = frequency_grid(optics, scale)
    squared = rows[:, None] ** 2 + cols**2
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
