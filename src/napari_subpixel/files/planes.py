"""A lazy array over planes on disk, cheaper to import and to index than dask or zarr."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np


class PlaneSource(Protocol):
    """Numbered planes of one size. A source pickles small and may be read from any thread."""

    @property
    def files(self) -> Sequence[Path]:
        """Every file that holds a plane."""

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        """A rectangle of one plane. The slices have a start and a stop, and no step."""


@dataclass(frozen=True, eq=False)
class Planes:
    """An array that reads only what is indexed, and gives it as a NumPy array.

    Attributes
    ----------
    source : PlaneSource
    outer : tuple of int
        The leading axes, along which the planes are counted in C order.
    plane : tuple of int
        Rows, columns and perhaps colours.
    dtype : numpy.dtype
    """

    source: PlaneSource
    outer: tuple[int, ...]
    plane: tuple[int, ...]
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outer + self.plane

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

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
        parts = _one_for_each_axis(key, self.ndim)
        first = len(self.outer)
        picks = [_pick(part, size) for part, size in zip(parts, self.outer, strict=False)]
        spans = [_span(part, size) for part, size in zip(parts[first:], self.plane, strict=True)]
        rows, cols = spans[0][0], spans[1][0]

        wanted = [indices for indices, _ in picks]
        window = (rows.stop - rows.start, cols.stop - cols.start, *self.plane[2:])
        block = np.empty((*map(len, wanted), *window), self.dtype)
        if block.size:
            for out, index in zip(
                block.reshape(-1, *window), itertools.product(*wanted), strict=True
            ):
                plane = int(np.ravel_multi_index(index, self.outer)) if index else 0
                out[...] = self.source.read(plane, rows, cols)
        return block[(*(rest for _, rest in picks + spans[:2]), *parts[first + 2 :])]


@dataclass(frozen=True, eq=False)
class Joined:
    """Several sources of equally many planes, one after the other."""

    sources: Sequence[PlaneSource]
    planes_each: int

    @property
    def files(self) -> Sequence[Path]:
        return [file for source in self.sources for file in source.files]

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        source, within = divmod(plane, self.planes_each)
        return self.sources[source].read(within, rows, cols)


def _one_for_each_axis(key: tuple[Any, ...], ndim: int) -> tuple[Any, ...]:
    gap = next((place for place, part in enumerate(key) if part is ...), len(key))
    before, after = key[:gap], key[gap + 1 :]
    if len(before) + len(after) > ndim:
        raise IndexError(f"too many indices for an array of {ndim} axes")
    return (*before, *[slice(None)] * (ndim - len(before) - len(after)), *after)


def _pick(part: Any, size: int) -> tuple[Sequence[int], Any]:
    """The planes to read along one axis, and the index that then applies to those."""
    if isinstance(part, slice):
        return range(size)[part], slice(None)
    if np.ndim(part) == 0:
        return [range(size)[part]], 0
    indices, places = np.unique(np.arange(size)[part], return_inverse=True)
    return indices.tolist(), places


def _span(part: Any, size: int) -> tuple[slice, Any]:
    """The unbroken run to read along one axis, and the index that then applies to it."""
    indices, rest = _pick(part, size)
    if not indices:
        return slice(0, 0), rest
    low, high = sorted((indices[0], indices[-1]))
    if isinstance(part, slice):
        rest = slice(None, None, part.step)
    elif np.ndim(part):
        rest = np.array(indices)[rest] - low
    return slice(low, high + 1), rest
