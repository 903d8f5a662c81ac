"""The resolution by Fourier ring correlation."""

from dataclasses import dataclass

import numpy as np

from .aliases import NYQUIST
from .findings import Findings


@dataclass(frozen=True, eq=False)
class Resolution:
    """The finest period on which two independent halves of the frames agree.

    The halves are estimated without a prior, and the aliasing and the sensor's pattern that they
    share are taken off. So this is what the frames prove, whichever method made the image.

    Attributes
    ----------
    frequencies : array
        Of the rings, in cycles per camera pixel. Empty if the frames could not be compared.
    correlation, threshold : array
        For each ring. At the threshold, usually 1/7, all frames correlate 0.5 with the truth.
    value : float or None
        The period at which the correlation falls below the threshold, in `unit`.
    unit : str
        "µm" where the pixel size is known, else "camera pixels".
    pixel_size : float
        One camera pixel in `unit`.
    cutoff : float or None
        The limit of the stated objective, in cycles per camera pixel.
    is_limited_by_grid : bool
        The frames hold finer detail than the result's scale does; `value` is the grid's limit.
    plane : str
        Which plane was measured, if there are several: the best of those examined.
    nyquist : float
        The camera's limit, in cycles per camera pixel.
    """

    frequencies: np.ndarray
    correlation: np.ndarray
    threshold: np.ndarray
    value: float | None
    unit: str
    pixel_size: float
    cutoff: float | None
    is_limited_by_grid: bool
    plane: str
    nyquist: float = NYQUIST

    @classmethod
    def of(
        cls, found: Findings, scale: int, pixel_size: float | None, cutoff: float | None, plane: str
    ) -> "Resolution":
        size, curve = pixel_size or 1.0, found.curve
        limit = None if found.is_misplaced else found.limit
        return cls(
            found.frequencies,
            curve.value if curve else np.zeros(0),
            np.maximum(curve.needed, curve.error) if curve else np.zeros(0),
            None if limit is None else size / min(limit, scale * NYQUIST),
            "µm" if pixel_size else "camera pixels",
            size,
            cutoff,
            bool(limit and limit > scale * NYQUIST),
            plane,
        )

    def __str__(self) -> str:
        if self.value is None:
            cause = "the halves of the frames do not agree on the specimen"
            if not len(self.frequencies):
                cause = "too few frames are usable, or they share no unsaturated patch"
            return f"The resolution could not be measured: {cause}."
        limits = [f"the camera's limit is {self.pixel_size / self.nyquist:.3g}"]
        if self.cutoff:
            limits.append(f"the objective's {self.pixel_size / self.cutoff:.3g}")
        where = f" in {self.plane}" if self.plane else ""
        grid = " That is all that this scale can hold." if self.is_limited_by_grid else ""
        return (
            f"Resolution by ring correlation{where}: {self.value:.3g} {self.unit} "
            f"({', '.join(limits)}).{grid}"
        )
