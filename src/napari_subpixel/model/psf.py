"""Point-spread functions, as transfer functions of frequency in cycles per camera pixel."""

from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path

import numpy as np

from ..stack.errors import InputError
from ..stack.sources import files_behind

# A PSF that is too wide rings, while one that is too narrow is merely soft, and the frames cannot
# prove a blur that they all share. So an unknown one is taken as narrow as real optics get.
ASSUMED_SIGMA = 0.18  # camera pixels


def check_positive(value: object, name: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}.")


@dataclass(frozen=True)
class GaussianPSF:
    """A Gaussian spot whose `sigma` is in camera pixels."""

    sigma: float

    def transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The transfer at every pair of a row frequency and a column frequency."""
        decay = -2 * (np.pi * self.sigma) ** 2
        return np.outer(np.exp(decay * rows**2), np.exp(decay * cols**2))


@dataclass(frozen=True)
class Airy:
    """The in-focus spot of an ideal widefield objective.

    Parameters
    ----------
    numerical_aperture : float
        The objective's NA.
    wavelength : float
        The emitted light's wavelength in micrometres, such as 0.52.
    pixel_size : float, optional
        One camera pixel at the specimen, in micrometres. By default the stack's own.
    """

    numerical_aperture: float
    wavelength: float
    pixel_size: float | None = None

    def __post_init__(self) -> None:
        check_positive(self.numerical_aperture, "The numerical aperture")
        check_positive(self.wavelength, "The wavelength")
        if self.pixel_size is not None:
            check_positive(self.pixel_size, "The pixel size")
        if self.numerical_aperture > 2:
            raise InputError(
                f"No objective has a numerical aperture of {self.numerical_aperture:g}. "
                "Give the NA first, not the magnification, as in Airy(0.75, 0.52)."
            )
        if not 0.1 <= self.wavelength <= 20:
            raise InputError(
                f"The wavelength is in micrometres, and {self.wavelength:g} is not light. "
                "For 520 nm give 0.52."
            )

    def calibrated(self, pixel_size: float | None) -> "Airy":
        """This PSF with the stack's pixel size, unless it has its own."""
        if self.pixel_size is not None:
            return self
        if pixel_size is None:
            raise InputError(
                "The Airy PSF needs the pixel size, and this stack has none. Give the size of one "
                "camera pixel at the specimen, in micrometres, as `pixel_size`."
            )
        return replace(self, pixel_size=pixel_size)

    @property
    def cutoff(self) -> float:
        """The highest frequency that the objective passes, in cycles per camera pixel."""
        pixel_size = self.calibrated(None).pixel_size
        assert pixel_size is not None
        return 2 * self.numerical_aperture * pixel_size / self.wavelength

    def transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The transfer at every pair of a row frequency and a column frequency."""
        radius = np.minimum(np.hypot(rows[:, None], cols) / self.cutoff, 1)
        return 2 / np.pi * (np.arccos(radius) - radius * np.sqrt(1 - radius**2))


@dataclass(frozen=True, eq=False)
class MeasuredPSF:
    """A picture of one point source. Its background is removed and its centroid is its centre.

    Parameters
    ----------
    image : (rows, cols) array
        The spot, with some background around it.
    oversampling : float
        Pixels of `image` per camera pixel. At 1 or less the picture is taken to come from the
        same camera, so that it holds the pixel's area already; above 1 it is the optics alone.
    """

    image: np.ndarray
    oversampling: float = 1.0
    files: tuple[Path, ...] = field(init=False, repr=False)  # Those that `image` came from.

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", files_behind(self.image))
        image = np.array(self.image, dtype=float)
        check_positive(self.oversampling, "The PSF's oversampling")
        if image.ndim != 2 or min(image.shape) < 3 or max(image.shape) > 1024:
            raise InputError(
                f"A measured PSF is one 2D picture, 3 to 1024 pixels a side, not {image.shape}. "
                "Crop the plane in focus around one bead."
            )
        if not np.isfinite(image).all():
            raise InputError("The measured PSF holds NaN or infinity. Replace them by background.")
        object.__setattr__(self, "image", image)
        if self._spot().sum() <= 0:
            raise InputError("The measured PSF shows no bright spot above its background.")

    def _spot(self) -> np.ndarray:
        rim = np.r_[self.image[[0, -1]].ravel(), self.image[1:-1, [0, -1]].ravel()]
        return self.image - np.median(rim)

    def transfer(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The complex transfer at every pair of a row frequency and a column frequency."""
        spot = self._spot()
        spot = spot / spot.sum()
        waves = []
        for frequency, profile in ((rows, spot.sum(1)), (cols, spot.sum(0))):
            place = np.arange(len(profile))
            # The picture says nothing past its own Nyquist limit, so the value there is held.
            per_pixel = np.clip(frequency / self.oversampling, -0.5, 0.5)
            wave = np.exp(-2j * np.pi * np.outer(per_pixel, place - profile @ place))
            waves.append(wave / np.sinc(per_pixel)[:, None] if self.oversampling <= 1 else wave)
        return waves[0] @ spot @ waves[1].T


PSF = GaussianPSF | Airy | MeasuredPSF
