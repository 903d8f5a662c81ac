"""The specimen's power spectrum, from which every prior takes its strength.

Powers are per camera pixel of area and frequencies are in cycles per camera pixel, so they do not
depend on the scale of the grid.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..camera.optics import Optics
from ..camera.tile import Scale, Tile

EDGES = np.r_[0.008, 0.016, 0.03, 0.05, 0.075, np.arange(0.1, 0.96, 0.05)]
RADII = (EDGES[1:] + EDGES[:-1]) / 2
NOISE_MARGIN = 1.15  # A ring's noise is known about this well; less than that is no specimen.
# The shapes that are tried, from white beads to smooth blobs.
_SHAPES = np.array(
    np.meshgrid(
        np.arange(0, 5.1, 0.25),
        [0.01, 0.05, 0.15],
        [0, 1, 2, 4, 6, 9, 14, 20, 30, 45, 70, 100, 150, 220, 320, 450, 650, 900],
    )
).reshape(3, -1, 1)
# The fall-off holds this far, then goes on as a power law, so that no detail is ruled out.
_DEEPEST_FALL = 18.0


def _shape(
    squared: np.ndarray, slope: np.ndarray, knee: np.ndarray, fall: np.ndarray
) -> np.ndarray:
    fallen = np.minimum(fall * squared, _DEEPEST_FALL)
    return np.exp(-slope / 2 * np.log(squared + knee**2) - fallen)


_SHAPE_POWERS = _shape(RADII**2, *_SHAPES)


@dataclass(frozen=True)
class Spectrum:
    """`amplitude · (f² + knee²)^(-slope / 2) · exp(-fall · f²)`; the default is a typical scene."""

    amplitude: float = 0.005
    slope: float = 3.0
    knee: float = 0.03
    fall: float = 0.0

    def at(self, squared_frequency: np.ndarray) -> np.ndarray:
        kind = squared_frequency.dtype.type
        shape = _shape(squared_frequency, kind(self.slope), kind(self.knee), kind(self.fall))
        # Past the last ring nothing was measured, so the specimen is not given the benefit.
        return (
            kind(self.amplitude) * shape / np.maximum(squared_frequency / kind(EDGES[-1] ** 2), 1)
        )

    def on(self, tile: Tile) -> np.ndarray:
        """The variance of each term of a tile's cosine transform."""
        rows, cols = (f.astype(np.float32) ** 2 for f in tile.frequencies())
        return self.at(rows[:, None] + cols) * np.float32(tile.scale[0] * tile.scale[1])


@dataclass(frozen=True, eq=False)
class Rings:
    """In each ring of frequencies: the power seen, the part of it that is noise, and its terms.

    `typical` is like `power`, but from the median, which the peaks of a lattice do not move.
    """

    power: np.ndarray
    typical: np.ndarray
    noise: np.ndarray
    terms: np.ndarray
    fill_factor: float = 1.0  # that of the pixel area which has been undone

    def transfer(self, optics: Optics) -> np.ndarray:
        """What lies between the specimen and these rings, if `optics` are right."""
        angles = (np.arange(8) + 0.5) * np.pi / 8
        undone, ratios = Optics(fill_factor=self.fill_factor), []
        for rows, cols in zip(
            np.outer(np.cos(angles), RADII), np.outer(np.sin(angles), RADII), strict=True
        ):
            area, assumed = (
                o.pixel_transfer(rows) * o.pixel_transfer(cols) for o in (optics, undone)
            )
            ratios.append(np.abs(np.diagonal(optics.psf_transfer(rows, cols)) * area / assumed))
        return np.median(ratios, axis=0)

    def fit(self, optics: Optics | None = None) -> Spectrum:
        """The most likely spectrum of the specimen, seen through the PSF of `optics`."""
        seen = 1 if optics is None else self.transfer(optics) ** 2
        # No specimen follows the formula closely, so a ring's many terms count for only so much.
        weight = 1 / (1 / np.maximum(self.terms, 1e-9) + 1 / 60) * np.minimum(RADII / 0.15, 1)
        noise = NOISE_MARGIN * self.noise
        power = self.power + 1e-3 * noise

        def amplitudes(shapes: np.ndarray) -> np.ndarray:
            excess = np.maximum(power - noise, 0.02 * noise)
            trust = weight * (excess / (excess + noise)) ** 2
            amplitude = np.exp(np.log(excess / (shapes + 1e-30)) @ trust / trust.sum())[:, None]
            for _ in range(3):
                signal = amplitude * shapes
                share = weight * signal / (signal + noise) + 1e-30
                ratio = np.sum(share * power / (signal + noise), 1) / share.sum(1)
                amplitude *= ratio.clip(0.1, 10)[:, None]
            return amplitude

        expected = amplitudes(_SHAPE_POWERS * seen) * _SHAPE_POWERS * seen + noise
        unlikely = (np.log(expected) + power / expected) @ weight / 2
        # The shapes near the best are averaged, so that the result does not jump between them.
        shape = np.average(_SHAPES, 1, np.exp(unlikely.min() - unlikely))
        amplitude = amplitudes(_shape(RADII[None] ** 2, *shape) * seen)
        return Spectrum(amplitude.item(), *shape.ravel().tolist())


@lru_cache(16)
def _ring_members(shape: tuple[int, int], fine_shape: tuple[int, int]) -> list[np.ndarray]:
    rows, cols = (
        np.arange(min(n, 2 * m)) / (2 * m) for n, m in zip(fine_shape, shape, strict=True)
    )
    ring = np.searchsorted(EDGES, np.hypot(rows[:, None], cols)).astype(np.uint8).ravel()
    order = np.argsort(ring, kind="stable")
    flat = order // len(cols) * fine_shape[1] + order % len(cols)
    members = np.split(flat, np.cumsum(np.bincount(ring, minlength=len(EDGES))))[1 : len(EDGES)]
    return members


def ring_powers(spectrum: np.ndarray, tile: Tile, seen_share: float) -> np.ndarray:
    """For each ring of a tile's spectrum: its terms, and their summed and typical power."""
    squares = spectrum.ravel() ** 2
    rings = np.zeros((3, len(RADII)))
    for ring, members in enumerate(_ring_members(tile.shape, tile.fine_shape)):
        if len(members):
            values = squares[members]
            few = np.sort(values[:: len(values) // 300 + 1])
            # 0.455 is the median of a squared standard normal variable.
            rings[:, ring] = (
                len(values) * seen_share,
                values.sum(),
                few[len(few) // 2] / 0.455 * len(values),
            )
    rings[1:] /= tile.scale[0] * tile.scale[1]
    return rings


_BASE = (np.indices((8, 16)).reshape(2, -1).T + 0.5) / 16 - (0, 0.5)
_LOW = np.outer(RADII[:5], (0.6, 0.8))


@dataclass(frozen=True, eq=False)
class Recovery:
    """How much of the specimen a Wiener estimate recovers, given the frames' sub-pixel phases.

    Attributes
    ----------
    noise : for each ring, the power of what hides the specimen: noise and its own aliases
    freedom : the unknowns that the frames determine, per camera pixel
    half_free : those of them that are also partly left to the prior, Σ share·(1 - share)
    edge_freedom : the freedom, counted where it shapes the gradient
    """

    noise: np.ndarray
    freedom: float
    half_free: float
    edge_freedom: float

    @classmethod
    def of(
        cls,
        spectrum: Spectrum,
        optics: Optics,
        scale: Scale,
        shifts: np.ndarray,
        precisions: np.ndarray,
    ) -> "Recovery":
        """`precisions` holds each frame's weight over the noise variance.

        Frequencies a whole cycle per camera pixel apart alias on to each other, and only on to
        each other, so the problem falls into one small system for each camera frequency.
        """
        orders = np.indices(scale).reshape(2, -1).T
        base = np.r_[_BASE, _LOW][:, None]
        half = np.array(scale) / 2
        frequencies = (base + orders + half) % scale - half
        aliases = np.rint(frequencies - base).astype(int)
        lags = np.indices([2 * size + 1 for size in scale]).reshape(2, -1).T - scale
        moments = np.einsum("lk,k", np.exp(2j * np.pi * lags @ shifts.T), precisions)
        apart = aliases[:, :, None] - aliases[:, None] + scale
        lag = apart[..., 0] * (2 * scale[1] + 1) + apart[..., 1]
        squared = np.sum(frequencies**2, -1)
        gain = optics.pixel_transfer(frequencies).prod(-1) * np.sqrt(spectrum.at(squared))
        system = gain[:, :, None] * moments[lag] * gain[:, None] + np.eye(len(orders))
        doubt = np.linalg.inv(system)
        share = (1 - np.einsum("nii->ni", doubt).real).clip(1e-13, 1 - 1e-13)
        hidden = np.log(spectrum.at(squared) * (1 - share) / share).ravel()
        ring = np.searchsorted(EDGES, np.sqrt(squared)).ravel()
        counts, sums = (np.bincount(ring, w, len(EDGES))[1 : len(EDGES)] for w in (None, hidden))
        rings = np.exp(
            np.interp(RADII, RADII[counts > 0], (sums / np.maximum(counts, 1))[counts > 0])
        )
        even = slice(len(_BASE))
        steepness = (squared * gain**2 * share)[even]
        return cls(
            rings,
            float(share[even].sum(1).mean()),
            float((share * (1 - share))[even].sum(1).mean()),
            float(np.sum(steepness * share[even].sum(1)[:, None]) / (steepness.sum() + 1e-300)),
        )

    def rings(self, powers: np.ndarray, spectrum: Spectrum, fill_factor: float = 1.0) -> Rings:
        """Undo the estimate's shrinkage in `ring_powers`, which was made with `spectrum`."""
        terms, power, typical = powers
        within = spectrum.at(np.linspace(EDGES[:-1], EDGES[1:], 9)[1::2] ** 2)
        expected = np.maximum(terms, 1e-9) * np.mean(within**2 / (within + self.noise), axis=0)
        undo = (spectrum.at(RADII**2) + self.noise) / expected
        # Where the estimate kept next to nothing, what is left is the solver's own error.
        most = np.where(within[0] > 0.01 * self.noise, np.inf, self.noise)
        return Rings(
            np.minimum(power * undo, most),
            np.minimum(typical * undo, most),
            self.noise,
            terms,
            fill_factor,
        )
