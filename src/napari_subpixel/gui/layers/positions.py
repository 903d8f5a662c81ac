"""Coarse images at their sub-pixel shifts, drawn on the fine grid so that none wobbles.

A layer has one translation for all its slices. So each image is enlarged to blocks of fine pixels
and moved by its own shift, which is a whole number of them.
"""

from typing import Any

import dask.array as da
import numpy as np


def at_true_places(
    images: Any, axes: str, shifts: np.ndarray, block: tuple[int, int], scale: tuple[int, int]
) -> tuple[da.Array, tuple[float, float]]:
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
    corner = np.min(shifts, axis=0)
    moves = np.round((shifts - corner) * scale).astype(int)
    rows, cols, time = (axes.index(axis) for axis in "YXT")
    planes = da.asarray(images).rechunk(tuple(-1 if axis in "YXS" else 1 for axis in axes))
    chunks = list(planes.chunks)
    for axis, size in zip((rows, cols), block, strict=True):
        chunks[axis] = (planes.shape[axis] * size,)

    def enlarge(plane: np.ndarray, block_id: tuple[int, ...]) -> np.ndarray:
        plane = plane.astype(np.float32)
        for axis, size, move in zip((rows, cols), block, moves[block_id[time]], strict=True):
            plane = np.roll(plane.repeat(size, axis), move, axis)
            np.moveaxis(plane, axis, 0)[:move] = np.nan
        return plane

    meta = np.empty((0,) * len(axes), np.float32)
    return planes.map_blocks(enlarge, chunks=tuple(chunks), meta=meta), (corner[0], corner[1])


def only(images: da.Array, axes: str, kept: np.ndarray) -> da.Array:
    """The images with NaN, which napari leaves transparent, at the positions not kept."""
    along_positions = [-1 if axis == "T" else 1 for axis in axes]
    return images * np.where(kept, 1, np.nan).astype(np.float32).reshape(along_positions)
