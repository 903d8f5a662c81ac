"""Cutting a field into overlapping tiles, and turning a solved tile into its part of the image."""

import math

import numpy as np

from ..camera.optics import to_image
from ..camera.tile import Region, Scale, Tile

TILE_SIDE = 400  # fine pixels; the solver's arrays then stay in the processor's caches
BLOCK_PIXELS = 2**25  # Patches of all frames are held for one tile, so long stacks get small ones.
WIDEST_OVERLAP = 32  # camera pixels


def tile_side(scale: Scale, frames: int, wanted: int | None = None) -> int:
    """The largest side of a tile's core, in camera pixels."""
    if wanted:
        return max(1, wanted // max(scale))
    return max(32, min(TILE_SIDE // max(2, *scale), math.isqrt(BLOCK_PIXELS // frames) - 16))


def cut_up(region: Region, side: int) -> list[list[Region]]:
    """Rows of cores that are equal but for the last; at least two, for two cores, unless tiny."""
    top, bottom, left, right = region
    counts = [-(-size // side) for size in (bottom - top, right - left)]
    if counts == [1, 1] and 64 <= right - left <= side <= TILE_SIDE:
        counts[1] = 2
    height, width = -(-(bottom - top) // counts[0]), -(-(right - left) // counts[1])
    return [
        [(r, min(r + height, bottom), c, min(c + width, right)) for c in range(left, right, width)]
        for r in range(top, bottom, height)
    ]


def tile_for(core: Region, scale: Scale, blur: float, spacing: float = 1.0) -> Tile:
    """A tile that overlaps its neighbours until its rim stops mattering.

    That takes the reach of a PSF of sigma `blur`, and a few of the finest details that the frames
    determine, which are `spacing` camera pixels apart.
    """
    return Tile.around(core, scale, math.ceil(4 * blur + min(4 * spacing, WIDEST_OVERLAP)), blur)


def core_image(spectrum: np.ndarray, tile: Tile, scale: Scale) -> np.ndarray:
    """The tile's core at `scale`, which need not be that of the grid that it was solved on."""
    rows, cols = (old if new == 1 else new for old, new in zip(tile.scale, scale, strict=True))
    if (rows, cols) != scale:
        image, height = core_image(spectrum, tile, (rows, cols)), rows // scale[0]
        return image.reshape(len(image) // height, height, -1, cols // scale[1]).mean((1, 3))
    if scale == tile.scale:
        return to_image(spectrum.copy())[tile.inner(scale)]
    # The same cosines on more pixels, each of which averages over a smaller area.
    down, across = (
        (np.sinc(f / new) / np.sinc(f / old) * np.sqrt(new / old)).astype(np.float32)
        for f, old, new in zip(tile.frequencies(), tile.scale, scale, strict=True)
    )
    finer = np.zeros((tile.shape[0] * scale[0], tile.shape[1] * scale[1]), np.float32)
    finer[: len(down), : len(across)] = spectrum * down[:, None] * across
    return to_image(finer)[tile.inner(scale)]
