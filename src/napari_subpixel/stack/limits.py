"""The stated limits on size. All are checked from shapes, before any pixel is read."""

import math
from collections.abc import Sequence

import psutil

from .allowance import allowed_bytes
from .errors import InputError

MIN_SIDE = 8  # Smaller frames hold too little to be registered.
MAX_SIDE = 65_536
MAX_FRAME_PIXELS = 2**29  # Twice 16,384 x 16,384, and over the largest cameras' sensors.
MAX_FRAMES = 100_000
MAX_PLANES = 100_000  # Channels times z-planes times positions.

# A result shares the memory with the frames, the solver's tiles and the viewer.
RESULT_SHARE_OF_MEMORY = 0.6


def check_size(shape: Sequence[int], axes: str) -> None:
    """Refuse a stack that is past the limits. Axes without a name may be the frames."""
    sides = [size for axis, size in zip(axes, shape, strict=True) if axis in "YX"]
    if max(sides, default=0) > MAX_SIDE or math.prod(sides) > MAX_FRAME_PIXELS:
        raise InputError(
            f"Frames of {describe(sides)} pixels are past the limit of {MAX_SIDE:,} a side and "
            f"{MAX_FRAME_PIXELS:,} in all. Crop them, or work on them in parts."
        )
    others = [size for axis, size in zip(axes, shape, strict=True) if axis not in "YX"]
    frames = shape[axes.index("T")] if "T" in axes else max(others, default=1)
    if frames > MAX_FRAMES:
        raise InputError(
            f"{frames:,} frames are past the limit of {MAX_FRAMES:,}. Use a part of the stack."
        )
    if (planes := math.prod(others) // max(frames, 1)) > MAX_PLANES:
        raise InputError(
            f"{planes:,} planes (channels, z and positions together) are past the limit of "
            f"{MAX_PLANES:,}. Use a part of the stack."
        )


def output_fits(shape: Sequence[int]) -> bool:
    """Whether a float32 array of this shape can be held in memory."""
    return _bytes(shape) <= RESULT_SHARE_OF_MEMORY * memory()


def check_output_fits(shape: Sequence[int]) -> None:
    """Refuse a float32 result that cannot be held in memory."""
    if not output_fits(shape):
        raise InputError(
            f"A result of {describe(shape)} pixels takes {_bytes(shape) / 1e9:,.1f} GB, too much "
            f"for this computer, where {memory() / 1e9:.1f} GB may be used. Choose a smaller scale "
            "or a region, or write it to disk tile by tile: with `subpixel run`, or in Python with "
            "reconstruct(..., lazy=True).save('result.ome.zarr')."
        )


def memory() -> int:
    """The bytes of memory that this process may use: the computer's, or its job's share."""
    return int(min(psutil.virtual_memory().total, allowed_bytes()))


def describe(shape: Sequence[int]) -> str:
    """A shape as people write it, such as "20 x 512 x 512"."""
    return " x ".join(map(str, shape))


def _bytes(shape: Sequence[int]) -> int:
    return 4 * math.prod(map(int, shape))
