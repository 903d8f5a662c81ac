"""From the objective and the camera to the frames that are worth taking."""

import math
from dataclasses import dataclass

import numpy as np

from ..assessment.aliases import NYQUIST
from ..model.psf import Airy, check_positive

USABLE = 0.9  # Past this share of its cut-off an objective passes under 4% of the contrast.
LARGEST_USEFUL = 4  # Past 2 cycles per pixel, the pixel's own area passes under 13%.
# Whole pixels are added to the offsets, so that the sensor's faults fall on different parts of the
# specimen, and can be told from it.
WHOLE_PIXELS = 4


@dataclass(frozen=True, eq=False)
class Plan:
    """How to acquire a stack.

    Attributes
    ----------
    scale : int
        The useful scale; 1 if the camera samples the optics well.
    offsets : (frames, 2) array
        Where to put the stage for each frame: y and x from the first position, in micrometres.
    pixel_size : float
        One camera pixel at the specimen, in micrometres.
    cutoff : float
        The objective's limit, in cycles per camera pixel.
    """

    scale: int
    offsets: np.ndarray
    pixel_size: float
    cutoff: float

    @property
    def frames(self) -> int:
        """How many frames to take."""
        return len(self.offsets)

    @property
    def table(self) -> dict[str, np.ndarray]:
        """The offsets as columns for `write_table`; `read_shifts` reads that file."""
        down, across = self.offsets.round(5).T
        return {"frame": np.arange(self.frames), "stage y (um)": down, "stage x (um)": across}

    def __str__(self) -> str:
        lines = [
            f"A pixel is {self.pixel_size:.3g} µm at the specimen, so one frame holds periods down "
            f"to {self.pixel_size / NYQUIST:.3g} µm. The objective passes "
            f"{self.pixel_size / self.cutoff:.3g} µm."
        ]
        if self.scale == 1:
            return (
                f"{lines[0]} The camera samples the optics well: one frame at scale 1 holds their "
                "detail, and more frames only lower the noise."
            )
        lines.append(
            f"Take {self.frames} frames and reconstruct at scale {self.scale}. The stage should be "
            f"good to {self.pixel_size / (4 * self.scale):.2g} µm; its errors are measured from "
            "the frames. If they are noisy, repeat the list."
        )
        if self.cutoff * USABLE > self.scale * NYQUIST:
            lines.append(
                "Pixels this large blur what is finer still: use more magnification for it."
            )
        lines += ["", "frame    y (µm)    x (µm)"]
        decimals = max(0, 2 - math.floor(math.log10(self.pixel_size)))
        lines += [
            f"{k:5}{y:10.{decimals}f}{x:10.{decimals}f}" for k, (y, x) in enumerate(self.offsets)
        ]
        return "\n".join(lines)


def plan(
    numerical_aperture: float, wavelength: float, pixel_size: float, magnification: float = 1.0
) -> Plan:
    """Plan an acquisition: the useful scale, the number of frames and the stage offsets.

    Parameters
    ----------
    numerical_aperture : float
        The objective's NA.
    wavelength : float
        The emitted light in micrometres, such as 0.52.
    pixel_size : float
        A camera pixel in micrometres, binning included: on the sensor if `magnification` is
        given, else at the specimen.
    magnification : float
        From the specimen to the sensor.

    Examples
    --------
    >>> found = plan(0.75, 0.52, 6.5, 20)
    >>> found.scale, found.frames
    (2, 18)
    """
    check_positive(pixel_size, "The pixel size")
    check_positive(magnification, "The magnification")
    pixel_size = pixel_size / magnification
    cutoff = Airy(numerical_aperture, wavelength, pixel_size).cutoff
    scale = min(math.ceil(cutoff * USABLE / NYQUIST), LARGEST_USEFUL)
    if scale == 1:
        return Plan(1, np.zeros((1, 2)), pixel_size, cutoff)
    # Two interleaved grids, so that each half of the frames can be checked against the other.
    side = max(scale, 3)  # On a grid of two, a frequency cannot be told from its mirror image.
    grid = np.indices((side, side)).reshape(2, -1).T
    phases = np.r_[grid, grid + 0.5] / side
    whole = np.random.default_rng(0).integers(0, WHOLE_PIXELS, phases.shape)
    return Plan(scale, (phases + whole - whole[0]) * pixel_size, pixel_size, cutoff)
