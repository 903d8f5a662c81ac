"""What stays with the camera while the specimen moves."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sensor:
    """`faulty` and `pattern` are (rows, cols) images, or None where nothing was found.

    Attributes
    ----------
    faulty : bool array
        Hot and dead pixels, rows and columns, which are ignored.
    pattern : array
        The offset of each pixel, in the plane's units.
    clipped_share : float
        The share of the pixels that are saturated.
    """

    faulty: np.ndarray | None = None
    pattern: np.ndarray | None = None
    clipped_share: float = 0.0

    def correct(self, values: np.ndarray, rows: slice, cols: slice) -> np.ndarray:
        """Correct a (T, rows, cols) patch of the frames in place, and return it."""
        if self.pattern is not None:
            values -= self.pattern[rows, cols]
        if self.faulty is not None:
            values[:, self.faulty[rows, cols]] = np.nan
        return values

    def squared_distance_to(self, other: "Sensor") -> float:
        """The mean squared change of a corrected frame; infinite if other pixels are ignored."""
        mine, theirs = (False if s.faulty is None else s.faulty for s in (self, other))
        if not np.array_equal(mine, theirs):
            return np.inf
        first, second = (0 if s.pattern is None else s.pattern for s in (self, other))
        return float(np.mean(np.square(first - second)))
