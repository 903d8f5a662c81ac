"""A rectangle of the reference frame, with the fine grid that it is solved on."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

Scale = tuple[int, int]
Region = tuple[int, int, int, int]  # top, bottom, left, right, in camera pixels


@dataclass(frozen=True)
class Tile:
    """The `core` that is wanted, inside a larger solved area that starts at `origin`.

    All in camera pixels. Frames' pixels within `margin` of the solved area's rim are not used,
    because their light comes partly from outside it.
    """

    core: Region
    origin: tuple[int, int]
    shape: tuple[int, int]
    scale: Scale
    margin: int

    @classmethod
    def around(cls, core: Region, scale: Scale, overlap: int = 0, blur: float = 0) -> "Tile":
        """A tile that uses data at least `overlap` past its core, of a size quick to transform.

        `blur` is the width of the optics, as a sigma.
        """
        margin = max(3 if min(scale) == 1 else 2, int(np.ceil(0.5 + 2.5 * blur)))
        sizes = core[1] - core[0], core[3] - core[2]
        rows, cols = (fft.next_fast_len(size + 2 * (margin + overlap), True) for size in sizes)
        origin = core[0] - (rows - sizes[0]) // 2, core[2] - (cols - sizes[1]) // 2
        return cls(core, origin, (rows, cols), scale, margin)

    @property
    def fine_shape(self) -> tuple[int, int]:
        return self.shape[0] * self.scale[0], self.shape[1] * self.scale[1]

    def inner(self, scale: Scale = (1, 1)) -> tuple[slice, slice]:
        """The core, in an array of the solved area at `scale`."""
        return place(self.core, self.origin, scale)

    def frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the fine grid's cosine transform, in cycles per camera pixel."""
        rows, cols = (
            np.arange(n) / (2 * m) for n, m in zip(self.fine_shape, self.shape, strict=True)
        )
        return rows, cols


def place(region: Region, origin: tuple[int, int], scale: Scale) -> tuple[slice, slice]:
    """Where `region` lies in an array at `scale` that starts at `origin`."""
    top, bottom, left, right = region
    return (
        slice((top - origin[0]) * scale[0], (bottom - origin[0]) * scale[0]),
        slice((left - origin[1]) * scale[1], (right - origin[1]) * scale[1]),
    )
