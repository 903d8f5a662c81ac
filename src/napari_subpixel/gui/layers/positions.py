"""Coarse images at their sub-pixel shifts, drawn on the fine grid so that none wobbles.

A layer has one translation for all its slices. So each image is enlarged to blocks of fine pixels
and moved by its own shift, which is a whole number of them.
"""

from functools import lru_cache
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np

from ...files.layout import arrange

PLANES_KEPT = 4  # Enough for channels that show together.


def at_true_places(
    images: Any, axes: str, shifts: np.ndarray, block: tuple[int, int], scale: tuple[int, int]
) -> tuple[Any, tuple[float, float]]:
    """The images on one fine grid, with NaN where they do not reach, and that grid's corner.

    Parameters
    ----------
    images : array
        With one image for each shift along T.
    axes : str
    shifts : (N, 2) array
        In camera pixels; they differ by whole fine pixels.
    block : (int, int)
        Fine pixels per pixel of the images.
    scale : (int, int)
        Fine pixels per camera pixel.
    """
    import dask.array as da  # Too slow to import while a widget opens.

    corner = np.min(shifts, axis=0)
    moves = np.round((shifts - corner) * scale).astype(int)
    time, enlarged = axes.index("T"), dict(zip("YX", block, strict=True))
    chunks = [
        (size * enlarged.get(axis, 1),) if axis in "YXS" else (1,) * size
        for axis, size in zip(axes, images.shape, strict=True)
    ]
    one_at_a_time = Lock()

    @lru_cache(PLANES_KEPT)
    def all_positions(*place: int) -> np.ndarray:
        """A plane's images are made together, so they are kept for the slider's next step."""
        at = iter(place)
        key = [slice(None) if axis in "TYXS" else slice(i := next(at), i + 1) for axis in axes]
        return np.asarray(images[tuple(key)], np.float32)

    def enlarge(block_id: tuple[int, ...]) -> np.ndarray:
        place = [index for axis, index in zip(axes, block_id, strict=True) if axis not in "TYXS"]
        with one_at_a_time:
            plane = all_positions(*place).take([block_id[time]], time)
        for letter, move in zip("YX", moves[block_id[time]], strict=True):
            axis = axes.index(letter)
            plane = np.roll(plane.repeat(enlarged[letter], axis), move, axis)
            np.moveaxis(plane, axis, 0)[:move] = np.nan
        return plane

    meta = np.empty((0,) * len(axes), np.float32)
    name = f"at-true-places-{uuid4().hex}"
    spread = da.map_blocks(enlarge, name=name, chunks=chunks, dtype=np.float32, meta=meta)
    return spread, (corner[0], corner[1])


def only(images: Any, axes: str, kept: np.ndarray) -> Any:
    """The images with NaN, which napari leaves transparent, at the positions not kept.

    `kept` has one value for each position, or a row of them for each stage position.
    """
    order = "PT"[-kept.ndim :]
    factors = np.where(kept, 1, np.nan).astype(np.float32)
    return images * arrange(factors, order, axes)
