"""A lazy array over planes on disk, cheaper to import and to index than dask or zarr."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

# Reads a rectangle of the plane with this number. The slices have a start and a stop, and no step.
# A source pickles small, and may be called from any thread.
PlaneSource = Callable[[int, slice, slice], np.ndarray]


@dataclass(frozen=True, eq=False)
class Planes:
    """An array that reads only what is indexed, and gives it as a NumPy array."""

    source: PlaneSource
    outer: tuple[int, ...]  # The leading axes, along which the planes are counted in C order.
    plane: tuple[int, ...]  # Rows, columns and perhaps colours.
    dtype: np.dtype
    files: Sequence[Path]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outer + self.plane

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1,) * len(self.outer) + self.plane

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<lazy {self.dtype} array of shape {self.shape}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype=dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        if any(part is None or np.asarray(part).dtype == bool for part in key):
            return self[...][key]
        gap = next((place for place, part in enumerate(key) if part is ...), len(key))
        before, after = key[:gap], key[gap + 1 :]
        parts = (*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after)
        if len(parts) > self.ndim:
            raise IndexError(f"too many indices for an array of {self.ndim} axes")

        # Read a block that holds all that is wanted, and let NumPy index that.
        y = len(self.outer)
        needed, within = zip(*map(_narrow, parts, self.shape, range(-y, 3)), strict=True)
        block = np.empty((*map(len, needed[: y + 2]), *self.plane[2:]), self.dtype)
        for index in np.ndindex(block.shape[:y] if block.size else 0):
            place = [along[i] for along, i in zip(needed, index, strict=False)]
            plane = int(np.ravel_multi_index(place, self.outer)) if y else 0
            rows, cols = (slice(run[0], run[-1] + 1) for run in needed[y : y + 2])
            block[index] = self.source(plane, rows, cols)
        return block[(*within[: y + 2], *parts[y + 2 :])]


def concatenate(parts: Sequence[Planes], outer: tuple[int, ...]) -> Planes:
    """The planes of all the parts, one after the other, along the leading axes `outer`."""
    starts = np.cumsum([0, *(math.prod(part.outer) for part in parts)])
    source = partial(_read_joined, [part.source for part in parts], starts)
    files = list(dict.fromkeys(file for part in parts for file in part.files))
    return Planes(source, outer, parts[0].plane, parts[0].dtype, files)


def _read_joined(sources: list, starts: np.ndarray, plane: int, *window: slice) -> np.ndarray:
    part = np.searchsorted(starts, plane, "right") - 1
    return sources[part](int(plane - starts[part]), *window)


def _narrow(part: Any, size: int, axis: int) -> tuple[Any, Any]:
    """The indices to read along an axis, in rising order, and what `part` becomes among them.

    `axis` counts from the rows. Within a plane the indices are an unbroken run.
    """
    wanted = np.arange(size)[part]
    needed: Any = np.unique(wanted).tolist()
    if axis >= 0 and needed:
        needed = range(needed[0], needed[-1] + 1)
    if isinstance(part, slice):
        step = part.step or 1
        return needed, slice(None, None, step if axis >= 0 else np.sign(step))
    return needed, np.searchsorted(needed, wanted)
