"""The blur between the specimen and a pixel's value: the PSF times the pixel's area.

Images are held as cosine transforms. There a symmetric blur is a product, and the rim of a tile
acts as a mirror, so nothing wraps around.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from .grid import Grid, Scale
from .psf import PSF, GaussianPSF


def to_spectrum(image: np.ndarray) -> np.ndarray:
    """The orthonormal cosine transform; `image` may be overwritten."""
    return fft.dctn(image, norm="ortho", overwrite_x=True)


def to_image(spectrum: np.ndarray) -> np.ndarray:
    """The inverse and the adjoint of `to_spectrum`; `spectrum` may be overwritten."""
    return fft.idctn(spectrum, norm="ortho", overwrite_x=True)


def cosine_frequencies(shape: Sequence[int]) -> list[np.ndarray]:
    """Those of an array's cosine transform along each axis, in cycles per pixel."""
    return [np.arange(size) / (2 * size) for size in shape]


def gaussian(frequencies: Sequence[np.ndarray], sigma: float) -> np.ndarray:
    """The response of a Gaussian filter at every pair of a row and a column frequency."""
    # Cut off before the numbers get so small that the processor slows down on them.
    exponents = (np.maximum(-2 * (np.pi * sigma * f) ** 2, -20) for f in frequencies)
    down, across = (np.exp(exponent).astype(np.float32) for exponent in exponents)
    return np.outer(down, across)


@dataclass(frozen=True)
class Optics:
    """A PSF, shrunk to `narrowing` times its stated width, on pixels with a `fill_factor`."""

    psf: PSF = field(default_factory=lambda: GaussianPSF(0))
    fill_factor: float = 1.0
    narrowing: float = 1.0

    def psf_transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(rows, cols) for frequencies in cycles per camera pixel."""
        return self.psf.transfer(rows * self.narrowing, cols * self.narrowing)

    def pixel_transfer(self, frequency: np.ndarray) -> np.ndarray:
        """That of a pixel's area along one axis, at cycles per camera pixel."""
        return np.sinc(np.sqrt(self.fill_factor) * frequency)

    def band(self, scale: Scale) -> tuple[np.ndarray, ...]:
        """Points for integrals over the frequencies that a grid at `scale` holds.

        Returns the row and the column frequencies in cycles per camera pixel, and for each pair
        of them the area that it stands for and the size of the whole transfer, |H|.
        """
        edges = [size / 2 * np.linspace(0, 1, 33) ** 2 for size in scale]
        rows, cols = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
        transfer = np.outer(self.pixel_transfer(rows), self.pixel_transfer(cols))
        area = np.outer(*map(np.diff, edges))
        return rows, cols, area, np.abs(transfer * self.psf_transfer(rows, cols))

    def radial(self, frequency: np.ndarray) -> np.ndarray:
        """The PSF's transfer at (N,) cycles per camera pixel, as the rms along rows and columns."""
        zero = np.zeros(1)
        along = self.psf_transfer(frequency, zero)[:, 0], self.psf_transfer(zero, frequency)[0]
        return np.sqrt(np.mean(np.abs(along) ** 2, axis=0))

    @cached_property
    def width(self) -> float:
        """In camera pixels, the sigma of a Gaussian whose contrast halves at the same frequency."""
        frequency = np.geomspace(0.005, 8, 200)
        halved = frequency[self.radial(frequency) < 0.5]
        return float(np.sqrt(np.log(2) / 2) / (np.pi * halved[0])) if halved.size else 0.0


class Blur:
    """From the spectrum of a tile's image to the B-spline that the frames sample.

    Attributes
    ----------
    power : array
        The squared transfer function |H|², for each term of the spectrum.
    """

    def __init__(self, optics: Optics, tile: Grid) -> None:
        frequencies = tile.frequencies()
        # A fine pixel is itself an average over its area, so that much blur is in the image.
        area, spline = [], []
        for frequency, scale in zip(frequencies, tile.scale, strict=True):
            area.append(optics.pixel_transfer(frequency) / np.sinc(frequency / scale))
            spline.append(3 / (2 + np.cos(2 * np.pi * frequency / scale)))
        transfer = np.outer(*(factor.astype(np.float32) for factor in area))
        psf = optics.psf_transfer(*frequencies)
        self._lopsided = None
        if np.iscomplexobj(psf):
            mirrored = optics.psf_transfer(-frequencies[0], frequencies[1])
            self.power = (transfer**2 * (abs(psf) ** 2 + abs(mirrored) ** 2) / 2).astype(np.float32)
            rows, cols = tile.fine_shape
            self._lopsided = optics.psf_transfer(
                fft.fftfreq(2 * rows, 1 / tile.scale[0]), fft.rfftfreq(2 * cols, 1 / tile.scale[1])
            ).astype(np.complex64)
        else:
            transfer *= psf.astype(np.float32)
            self.power = transfer**2
        self._gain = transfer * np.outer(*(factor.astype(np.float32) for factor in spline))

    def apply(self, spectrum: np.ndarray) -> np.ndarray:
        """The spline's coefficients on the fine grid, from a spectrum of the same shape."""
        image = to_image(spectrum * self._gain)
        if self._lopsided is None:
            return image
        # A PSF without mirror symmetry is no product of cosines; convolve the mirrored image.
        rows, cols = image.shape
        whole = np.pad(image, ((0, rows), (0, cols)), "symmetric")
        return fft.irfft2(fft.rfft2(whole) * self._lopsided)[:rows, :cols].copy()

    def adjoint(self, image: np.ndarray) -> np.ndarray:
        """The transpose of `apply`; `image` may be overwritten."""
        if self._lopsided is not None:
            rows, cols = image.shape
            whole = fft.irfft2(fft.rfft2(image, (2 * rows, 2 * cols)) * self._lopsided.conj())
            whole = whole[:rows] + whole[: rows - 1 : -1]
            image = whole[:, :cols] + whole[:, : cols - 1 : -1]
        spectrum = to_spectrum(image)
        spectrum *= self._gain
        return spectrum


def blur_on(optics: Optics, tile: Grid) -> Blur:
    """A `Blur` that tiles of one size share."""
    return _shared_blur(optics, Grid((0, 0, 0, 0), (0, 0), tile.shape, tile.scale, 0))


_shared_blur = lru_cache(8)(Blur)
