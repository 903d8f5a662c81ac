"""The coarser levels of an OME-Zarr image, and the range in which to display each channel."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..stack.threads import each

CHUNK_SIDE = 1024
SMALLEST_SIDE = 256  # Levels are halved until the longer side is at most this.
OUTSIDE = 0.001  # The share of a tile's pixels that may be darker, and brighter, than the window.


def level_count(rows: int, cols: int) -> int:
    """The number of levels, with the full image. Each halves the one before, rounding down."""
    count = 1
    while max(rows, cols) >> (count - 1) > SMALLEST_SIDE and min(rows, cols) >> count:
        count += 1
    return count


def fill_levels(levels: Sequence[Any], axes: str, client: Any) -> np.ndarray:
    """Fill each level from the one before it.

    Returns
    -------
    (channels, 4) array
        Each channel's least value, the start and end of its display window, and its greatest value.
    """
    channels = levels[0].shape[axes.index("C")] if "C" in axes else 1
    ranges = np.tile([np.inf, np.inf, -np.inf, -np.inf], (channels, 1))
    for fine, coarse in zip(levels, levels[1:] or (None,), strict=False):
        corners = [range(0, size, 2 * CHUNK_SIDE) for size in fine.shape[-2:]]
        tiles = list(itertools.product(*map(range, fine.shape[:-2]), *corners))
        found = each(partial(_halve, fine, coarse), tiles, "Building the pyramid", client=client)
        for tile, one in zip(tiles, found, strict=True) if fine is levels[0] else ():
            known = ranges[tile[axes.index("C")] if "C" in axes else 0]
            known[:] = *np.fmin(known[:2], one[:2]), *np.fmax(known[2:], one[2:])
    return np.nan_to_num(ranges, posinf=0, neginf=0)


def _halve(fine: Any, coarse: Any, tile: tuple[int, ...]) -> np.ndarray:
    """Write the 2 x 2 means of a tile, which are one chunk, and return the range of its values."""
    *index, top, left = tile
    side = 2 * CHUNK_SIDE
    pixels = np.asarray(fine[(*index, slice(top, top + side), slice(left, left + side))])
    rows, cols = pixels.shape[0] // 2, pixels.shape[1] // 2
    if coarse is not None and rows and cols:
        corners = [pixels[y : 2 * rows : 2, x : 2 * cols : 2] for y in (0, 1) for x in (0, 1)]
        means: Any = sum(one * np.result_type(one, np.float32).type(0.25) for one in corners)
        place = (*index, slice(top // 2, top // 2 + rows), slice(left // 2, left // 2 + cols))
        coarse[place] = means if pixels.dtype.kind == "f" else np.rint(means)
    values = pixels[np.isfinite(pixels)]
    if not values.size:
        return np.full(4, np.nan)
    window = np.quantile(values[:: 1 + 2 * (values.size // 200_000)], [OUTSIDE, 1 - OUTSIDE])
    return np.array([values.min(), *window, values.max()])
