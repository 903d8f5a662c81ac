"""Putting axes into the order that a format wants, and back, without reading anything."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..stack.lazy import as_dask
from ..stack.stack import Stack
from .planes import Planes


def arrange(data: Any, axes: str, wanted: str) -> Any:
    """`data` with the `wanted` axes. Those that are added or dropped have length 1."""
    if axes == wanted:
        return data
    data = data if isinstance(data, np.ndarray) else as_dask(data)
    kept = [axis for axis in axes if axis in wanted]
    data = data[tuple(slice(None) if axis in wanted else 0 for axis in axes)]
    data = data.transpose([kept.index(axis) for axis in wanted if axis in kept])
    return data[tuple(slice(None) if axis in kept else None for axis in wanted)]


def squeeze(stack: Stack) -> Stack:
    """The stack without its axes of length 1, rows and columns apart."""
    keep = [axis in "YX" or size > 1 for axis, size in zip(stack.axes, stack.shape, strict=True)]
    data = stack.data
    if isinstance(data, Planes):
        keep[len(data.outer) :] = [True] * len(data.plane)
        outer = tuple(size for size, kept in zip(data.outer, keep, strict=False) if kept)
        data = replace(data, outer=outer)
    elif not all(keep):
        data = as_dask(data)[tuple(slice(None) if kept else 0 for kept in keep)]
    axes = "".join(axis for axis, kept in zip(stack.axes, keep, strict=True) if kept)
    return replace(stack, data=data, axes=axes)
