"""The type in which pixels are saved, and what is lost by it."""

import numpy as np
from numpy.typing import DTypeLike

from ..stack.errors import InputError
from ..stack.stack import Stack
from ..stack.threads import each

DTYPES = ("float32", "float64", "uint8", "uint16", "uint32", "int8", "int16", "int32")
FEWEST_LEVELS = 16  # Fractional values that span fewer whole numbers are ruined by rounding.


def checked_dtype(dtype: DTypeLike | None, own: np.dtype) -> np.dtype:
    """The type to store: the one asked for, else the nearest to `own` that the formats have."""
    if dtype is None:
        fitting = (name for name in ("uint8", "float32") if np.can_cast(own, name))
        return np.dtype(own.name if own.name in DTYPES else next(fitting, "float64"))
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    if name not in DTYPES:
        raise InputError(f"Images cannot be saved as {name}. Choose from {', '.join(DTYPES)}.")
    return np.dtype(name)


def check_holds(dtype: DTypeLike | None, frames: Stack) -> None:
    """Refuse to save a result in an integer type that cannot hold the values of its frames."""
    wanted = checked_dtype(dtype, np.dtype(np.float32))
    if wanted.kind == "f" or np.can_cast(frames.dtype, wanted):
        return

    def extremes(index: tuple[int, ...]) -> tuple[float, float]:
        values = np.asarray(frames[index])
        values = values[np.isfinite(values)]
        return (float(values.min()), float(values.max())) if values.size else (np.inf, -np.inf)

    planes = np.ndindex(frames.shape[: len(frames.axes.rstrip("S")) - 2])
    lows, highs = zip(*each(extremes, planes, "Checking the range"), strict=True)
    low, high, limits = min(lows), max(highs), np.iinfo(wanted)
    found = f"The frames' values run from {low:g} to {high:g}"
    if np.rint(low) < limits.min or np.rint(high) > limits.max:
        raise InputError(
            f"{found}, but {wanted} holds only {limits.min} to {limits.max}. Save as float32, "
            "which is the default, or choose a wider type."
        )
    if frames.dtype.kind == "f" and high - low < FEWEST_LEVELS:
        raise InputError(
            f"{found}, so rounding to {wanted} would leave almost nothing. Save as float32, "
            "which is the default."
        )


def convert(block: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, int]:
    """The block in another type, rounded and with NaN as 0, and how many values were clipped."""
    if dtype.kind == "f" or np.can_cast(block.dtype, dtype):
        return block.astype(dtype, copy=False), 0
    limits = np.iinfo(dtype)
    # float32 rounds the largest 32-bit integers up, to where they would wrap.
    values = block.astype(np.float64 if dtype.itemsize > 2 else np.result_type(block, np.float32))
    np.rint(np.nan_to_num(values, copy=False), out=values)
    clipped = np.count_nonzero((values < limits.min) | (values > limits.max))
    return np.clip(values, limits.min, limits.max, out=values).astype(dtype), int(clipped)


def clipping_note(clipped: int, total: int, dtype: np.dtype) -> str:
    """What to tell the user of the values that did not fit."""
    limits = np.iinfo(dtype)
    share = np.format_float_positional(100 * clipped / total, 2, fractional=False, trim="-")
    return (
        f"{clipped:,} of {total:,} values ({share}%) lay outside {limits.min} to {limits.max}, "
        f"and were clipped to fit {dtype}. float32 would keep them."
    )
