"""How far the uniform frames are from frames really taken at their shifts, from the motion alone.

A uniform frame is a weighted mean of the scene at nearby places, so it has a transfer function of
its own. What all of them share is a blur and a shift, which can be undone. What differs between
them repeats with the camera's pixels, and so moves power by whole cycles per camera pixel.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..model.grid import Region, Scale
from ..model.motion import Motion
from ..model.optics import Optics
from ..model.statistics import Statistics
from .fill import NEIGHBOURS, WEIGHTS
from .resample import Links

STEPS = 16  # frequencies for each cycle per camera pixel
# The scene has little power beyond one cycle per camera pixel once the pixel has averaged it.
SOURCES = np.arange(-STEPS, STEPS) / STEPS


def local_shifts(motion: Motion, region: Region, count: int) -> np.ndarray:
    """(places, T, 2) shifts in camera pixels, with NaN where a frame does not see the place.

    There are `count` places in the region, or one if the frames only shift, and not far.
    """
    if motion.is_shifted and np.all(4 * abs(motion.shifts[motion.placed]) < motion.shape):
        return motion.shifts[None]
    # On a square lattice all places of a turned frame could share a phase; golden steps avoid it.
    n = np.arange(count) + 0.5
    shares = np.c_[n / count, n * (np.sqrt(5) - 1) / 2 % 1]
    places = np.floor(region[::2] + shares * np.subtract(region[1::2], region[::2]))[:, None]
    pixels = np.rint(motion.to_frames(places))
    seen = np.all((pixels >= 0) & (pixels < motion.shape), -1, keepdims=True)
    return np.where(seen, motion.to_reference(pixels) - places, np.nan)


def null_positions(
    motion: Motion, weights: np.ndarray, region: Region, scale: Scale, reach: float
) -> np.ndarray:
    """(scale²,) the uniform frames that no frame reaches, in more than half of the region."""
    places = local_shifts(motion, region, 55)
    return np.mean([Links.of(at, weights, scale, reach).is_null for at in places], axis=0) > 0.5


@dataclass(frozen=True, eq=False)
class Errors:
    """The mosaic's departure from the scene as the camera's pixels see it.

    Attributes
    ----------
    power : of what cannot be undone, in a `Spectrum`'s units, at frequencies `arange(n) / STEPS`
    blur : (2,) variance along rows and columns, in camera pixels squared
    offset : (2,) the mosaic shows the scene this many camera pixels further on
    """

    power: np.ndarray
    blur: np.ndarray
    offset: np.ndarray

    @classmethod
    def expected(
        cls,
        links: list[Links],
        weights: np.ndarray,
        statistics: Statistics,
        optics: Optics,
        scale: Scale,
    ) -> "Errors":
        """The mean over the `links` of some places, for frames with these (T,) `weights`."""
        area = optics.pixel_transfer(SOURCES)
        seen = np.abs(np.outer(area, area) * optics.psf_transfer(SOURCES, SOURCES)) ** 2
        seen *= statistics.spectrum.at(SOURCES[:, None] ** 2 + SOURCES**2)
        power, common = np.zeros((STEPS * scale[0], STEPS * scale[1])), []
        for here in links:
            transfers, shares = _transfers(here, scale, len(weights))
            harmonics = fft.fft2(transfers, axes=(0, 1), norm="forward")
            common.append(harmonics[0, 0].copy())
            noise = statistics.variance * np.sum(shares[weights > 0] ** 2 / weights[weights > 0])
            power += (_thrown(harmonics, seen) + noise) / len(links)
        # The cosine transform has one term for a frequency and its mirror image, so average them.
        power = (power + np.roll(power[::-1], 1, 0)) / 2
        probe = STEPS // 4
        at_probe = np.mean(common, axis=0)[[STEPS + probe, STEPS], [STEPS, STEPS + probe]]
        turn = 2 * np.pi * probe / STEPS
        blur = -2 * np.log(np.abs(at_probe).clip(0.3, 1)) / turn**2
        return cls(power, blur, np.angle(at_probe) / turn)


def _transfers(links: Links, scale: Scale, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each uniform frame's transfer, (*scale, SOURCES, SOURCES), and the frames' (T,) shares."""

    def waves(distances: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * (distances / scale).T[..., None] * SOURCES).astype(np.complex64)

    null, size = links.is_null, len(links.is_null)
    position = np.repeat(np.arange(size), np.diff(links.starts))
    shares = links.weights / np.bincount(position, links.weights)[position]
    down, across = waves(links.distances)
    down *= shares[:, None]
    transfers = np.zeros((size, len(SOURCES), len(SOURCES)), np.complex64)
    for p in np.flatnonzero(~null):
        terms = slice(links.starts[p], links.starts[p + 1])
        transfers[p] = down[terms].T @ across[terms]

    # Null positions are filled as in eq. 14. `made_of[p, q]` is measured position q's share in p.
    steps, made_of = np.einsum("nr,nc->nrc", *waves(NEIGHBOURS)), np.diag(~null).astype(float)
    near = np.indices(scale).reshape(2, -1, 1) + NEIGHBOURS.T[:, None]
    near = np.ravel_multi_index(tuple(near), scale, mode="wrap")
    while (ring := np.flatnonzero(null & ~null[near].all(1))).size:
        weights = WEIGHTS * ~null[near[ring]]
        weights /= weights.sum(1, keepdims=True)
        transfers[ring] = np.sum(weights[..., None, None] * steps * transfers[near[ring]], 1)
        made_of[ring] = np.einsum("pn,pnq->pq", weights, made_of[near[ring]])
        null[ring] = False
    of_frames = np.bincount(links.frames, shares * made_of.mean(0)[position], count)
    return transfers.reshape(*scale, *transfers.shape[1:]), of_frames


def _thrown(harmonics: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The power that aliasing adds at each frequency of the mosaic, `STEPS * scale` a side."""
    down, across = harmonics.shape[:2]
    power = (harmonics.real**2 + harmonics.imag**2) * seen.astype(np.float32)
    power[0, 0] *= (np.abs(SOURCES[:, None]) > down / 2) | (np.abs(SOURCES) > across / 2)
    parts = power.reshape(down, across, 2, STEPS, 2, STEPS)
    landed = np.sum(
        [np.roll(parts[:, :, a, :, b], (a - 1, b - 1), (0, 1)) for a, b in np.ndindex(2, 2)], axis=0
    )
    return landed.transpose(0, 2, 1, 3).reshape(down * STEPS, across * STEPS)
