"""A run's private copy of its frames, from which any patch can be read quickly.

Tiles need a small patch of every frame, which most files can only give by decoding whole frames.
The copy also keeps a later edit of the input from changing what a result shows.
"""

import math
import shutil
import tempfile
import threading
import weakref
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .threads import each, spans

MEMORY_BYTES = 600 * 2**20  # A larger copy goes to a temporary file.
SLAB_BYTES = 32 * 2**20  # This much is read at a time, which hides the cost of each call.


def own(data: Any, axes: str) -> Any:
    """A private (others..., T, Y, X) copy of an array. `Snapshot.wait` for it before returning."""
    source = Reordered(data, axes)
    if type(data) is np.ndarray and data.dtype.isnative and data.nbytes <= MEMORY_BYTES:
        return Snapshot(source[()])
    return private_copy(source)


class SpilledArray:
    """An array in a temporary file that is mapped only while in use, so it takes no memory."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        needed, folder = math.prod(shape) * dtype.itemsize, Path(tempfile.gettempdir())
        if needed > shutil.disk_usage(folder).free:
            raise InputError(
                f"This stack needs {needed / 1e9:.1f} GB of working space in {folder}, which is "
                "not free. Point the TMPDIR variable at a larger disk."
            )
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(needed)

    def _mapped(self) -> np.ndarray:
        return np.memmap(self._file, self.dtype, "r+", shape=self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        return np.array(self._mapped()[key])

    def __setitem__(self, key: Any, values: np.ndarray) -> None:
        self._mapped()[key] = values


class Reordered:
    """An array of any kind, seen with its axes as (others..., T, Y, X) and read as NumPy."""

    def __init__(self, data: Any, axes: str) -> None:
        self._data = data
        others = [place for place, axis in enumerate(axes) if axis not in "TYX"]
        self._order = others + [axes.index(axis) for axis in "TYX"]
        self.shape = tuple(data.shape[place] for place in self._order)
        self.dtype = np.dtype(data.dtype).newbyteorder("=")

    def __getitem__(self, key: tuple[int | slice, ...]) -> np.ndarray:
        key += (slice(None),) * (len(self.shape) - len(key))
        ranges = [part if isinstance(part, slice) else slice(part, part + 1) for part in key]
        piece = self._data[tuple(ranges[place] for place in np.argsort(self._order))]
        # One thread each: the callers are spread over the cores, or over a cluster, already.
        piece = piece.compute(scheduler="synchronous") if hasattr(piece, "dask") else piece
        kept = tuple(slice(None) if isinstance(part, slice) else 0 for part in key)
        return np.asarray(piece).transpose(self._order)[kept]


class Snapshot:
    """A copy of an array in memory, made beside the run while that still reads the original."""

    def __init__(self, array: np.ndarray) -> None:
        self.shape, self.dtype, self._array = array.shape, array.dtype, array
        self._copying = threading.Thread(target=self._copy, name="subpixel-snapshot")
        self._copying.start()

    def _copy(self) -> None:
        self._array = self._array.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self._array,)

    def wait(self) -> None:
        """Return once the original is no longer needed."""
        self._copying.join()

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._array[key]


def private_copy(source: Any) -> np.ndarray | SpilledArray:
    """A copy of a (..., T, Y, X) array, made slab by slab."""
    shape, dtype = source.shape, source.dtype
    size = math.prod(shape) * dtype.itemsize
    copy = np.empty(shape, dtype) if size <= MEMORY_BYTES else SpilledArray(shape, dtype)
    *others, count = shape[:-2]
    time_point = size // count
    if time_point <= SLAB_BYTES:
        # Files store the planes of one time point together, so they are read together.
        planes: list[tuple[Any, ...]] = [(slice(None),) * len(others)]
        frames = spans(count, min(SLAB_BYTES // time_point, -(-count // 2)))
    else:
        planes, frames = list(np.ndindex(*others)), spans(count, 1)

    def transfer(slab: tuple[slice, tuple[Any, ...]]) -> None:
        key = (*slab[1], slab[0])
        copy[key] = source[key]

    each(transfer, product(frames, planes), "Reading the frames")
    return copy
