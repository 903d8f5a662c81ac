"""Wu and Hung's eq. 14: null frames from their 3 x 3 neighbours.

On the mosaic those neighbours are the adjacent pixels, also where they belong to the next camera
pixel. Each pixel is filled by itself, so masked pixels and the gaps between turned frames are too.
"""

import numpy as np

from ..stack.threads import kernel
from .resample import SIGMA

NEIGHBOURS = np.indices((3, 3)).reshape(2, -1).T - 1
WEIGHTS = np.exp(-np.sum(NEIGHBOURS**2, 1) / (2 * SIGMA**2)).astype(np.float32)


def fill_null(mosaic: np.ndarray) -> None:
    """Fill the NaN of a (rows, cols) mosaic in place, ring by ring, unless it has no data."""
    _fill(mosaic, WEIGHTS.reshape(3, 3))


def fill_and_extend(mosaic: np.ndarray) -> None:
    """`fill_null` as far as there are frames; beyond them the last row or column is repeated."""
    empty = np.isnan(mosaic)
    rows, cols = np.flatnonzero(~empty.all(1)), np.flatnonzero(~empty.all(0))
    if not rows.size:
        return
    top, bottom, left, right = rows[0], rows[-1] + 1, cols[0], cols[-1] + 1
    fill_null(mosaic[top:bottom, left:right])
    mosaic[top:bottom, :left] = mosaic[top:bottom, left, None]
    mosaic[top:bottom, right:] = mosaic[top:bottom, right - 1, None]
    mosaic[:top], mosaic[bottom:] = mosaic[top], mosaic[bottom - 1]


@kernel()
def _fill(mosaic: np.ndarray, weights: np.ndarray) -> None:
    rows, cols = mosaic.shape
    # Every null pixel is tried once, and then again when a neighbour of it has been filled.
    ring, next_ring = np.empty((rows * cols, 2), np.int32), np.empty((rows * cols, 2), np.int32)
    values, count = np.empty(rows * cols, np.float32), 0
    for r in range(rows):
        for c in range(cols):
            if np.isnan(mosaic[r, c]):
                ring[count, 0], ring[count, 1] = r, c
                count += 1
    left = count
    while count:
        for n in range(count):
            r, c = ring[n, 0], ring[n, 1]
            total, weight = np.float32(0), np.float32(0)
            for y in range(max(r - 1, 0), min(r + 2, rows)):
                for x in range(max(c - 1, 0), min(c + 2, cols)):
                    value = mosaic[np.uint64(y), np.uint64(x)]
                    if abs(value) < np.inf:
                        share = weights[np.uint64(y - r + 1), np.uint64(x - c + 1)]
                        total += share * value
                        weight += share
            values[n] = total / weight
        for n in range(count):
            mosaic[ring[n, 0], ring[n, 1]] = values[n]
            left -= not np.isnan(values[n])
        queued = 0
        for n in range(count if left else 0):
            if np.isnan(values[n]):
                continue
            r, c = ring[n, 0], ring[n, 1]
            for y in range(max(r - 1, 0), min(r + 2, rows)):
                for x in range(max(c - 1, 0), min(c + 2, cols)):
                    if np.isnan(mosaic[np.uint64(y), np.uint64(x)]):
                        mosaic[y, x] = np.inf  # Still no data, but not to be queued twice.
                        next_ring[queued, 0], next_ring[queued, 1] = y, x
                        queued += 1
        ring, next_ring, count = next_ring, ring, queued
