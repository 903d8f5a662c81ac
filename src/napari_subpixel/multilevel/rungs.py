"""The levels of a scale, and what each of them undoes.

A level makes one image from each group of images that lie evenly within one of their own pixels:
four for a doubling. Its pixels subdivide theirs, so it undoes a box, and the last level undoes the
optics too. Frequencies are in cycles per camera pixel at every level.
"""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from ..model.grid import Grid, Scale
from ..model.optics import Blur, Optics

PRIMES = (2, 3, 5, 7, 11, 13)
# A level's samples lie half-way between its pixels, and so lose its highest frequency. Pixels with
# a low fill factor do pass it, so the factor that makes up for the loss is capped, to stay finite.
SHARPEST = 2.0


def level_scales(scale: Scale) -> list[Scale]:
    """The scale after each level, by prime factors. Scale 1 has one level, for the optics."""

    def factors(number: int) -> list[int]:
        prime = next((p for p in PRIMES if number % p == 0), None)
        return [prime, *factors(number // prime)] if prime else []

    pairs = list(zip_longest(*map(factors, scale), fillvalue=1)) or [(1, 1)]
    return [(rows, cols) for rows, cols in np.cumprod(pairs, axis=0).tolist()]


def ratio(fine: Scale, coarse: Scale) -> Scale:
    return fine[0] // coarse[0], fine[1] // coarse[1]


@dataclass(frozen=True)
class Rung:
    """One level, from images at the scale `before` to images at `scale`.

    The last one also undoes the PSF of `optics`, and a Gaussian of the variances `blur`.
    """

    before: Scale
    scale: Scale
    optics: Optics
    is_last: bool
    blur: tuple[float, ...] = (0.0, 0.0)

    @property
    def factor(self) -> Scale:
        return ratio(self.scale, self.before)

    def area(self, axis: int, frequency: np.ndarray) -> np.ndarray:
        """The transfer of a pixel of this level's images."""
        shrunk = frequency / self.scale[axis]
        return np.sinc(shrunk) if self.is_last else self.optics.pixel_transfer(shrunk)

    def gaussian(self, axis: int, frequency: np.ndarray) -> np.ndarray:
        return np.exp(-2 * np.pi**2 * self.blur[axis] * frequency**2)

    def transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The (rows, cols) transfer from this level's image to its interleaved group."""
        between = np.outer(self._between(0, rows), self._between(1, cols))
        return between * self.smooth(rows, cols)

    def spline(self, axis: int, frequency: np.ndarray) -> np.ndarray:
        """The transfer of the cubic B-spline, at the places where the group samples it."""
        cosine = np.cos(2 * np.pi * frequency / self.scale[axis])
        if self.factor[axis] == 2:
            return self._between(axis, frequency) * (11 + cosine) / 12
        return (2 + cosine) / 3

    def blur_on(self, tile: Grid) -> Blur:
        """A blur whose spline samples are exactly `transfer`, with the power to match."""
        blur = Blur(Optics(_Sampled(self), fill_factor=0), tile)  # type: ignore[arg-type]
        blur.power = (np.abs(self.transfer(*tile.frequencies())) ** 2).astype(np.float32)
        return blur

    def _between(self, axis: int, frequency: np.ndarray) -> np.ndarray:
        """A doubling's samples lie half-way between its pixels, and are the mean of two of them."""
        halfway = self.factor[axis] == 2
        return np.cos(np.pi * frequency / self.scale[axis] * halfway)

    def smooth(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """`transfer` without the averaging of two pixels that `_between` stands for."""
        along = []
        for axis, frequency in enumerate((rows, cols)):
            # At the highest frequency this is 0 / 0, so it is taken just below.
            frequency = np.minimum(np.abs(frequency), 0.49999 * self.scale[axis])
            box = self.optics.pixel_transfer(frequency / self.before[axis])
            box = box / self.area(axis, frequency) / self._between(axis, frequency)
            along.append(np.minimum(box, SHARPEST) * self.gaussian(axis, frequency))
        smooth = np.outer(*along)
        return smooth * self.optics.psf_transfer(rows, cols) if self.is_last else smooth


@dataclass(frozen=True)
class _Sampled:
    """A rung's PSF, less what `Blur` and the spline's samples add to it."""

    rung: Rung

    def transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        along = []
        for axis, frequency in enumerate((rows, cols)):
            shrunk = frequency / self.rung.scale[axis]
            cosine = np.cos(2 * np.pi * shrunk)
            halfway = 4 * (2 + cosine) / (11 + cosine) if self.rung.factor[axis] == 2 else 1
            along.append(np.sinc(shrunk) * halfway)
        return np.outer(*along) * self.rung.smooth(rows, cols)
