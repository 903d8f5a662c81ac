"""Files that hold several images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..stack.errors import InputError
from ..stack.stack import Stack
from .layout import as_dask
from .planes import Planes, concatenate


def choose_series(stacks: Sequence[Stack], series: int | None, axis: str = "P") -> Stack:
    """The chosen image; by default all along a new `axis` if they are alike, else the first."""
    if series is not None:
        if series not in range(len(stacks)):
            raise InputError(
                f"There is no series {series!r}: the file has {len(stacks)}, counted from 0."
            )
        return stacks[series]
    first = stacks[0]
    if len(stacks) == 1:
        return first
    kinds = [(one.shape, one.axes, one.dtype, one.spacing, one.channel_names) for one in stacks]
    if kinds.count(kinds[0]) == len(kinds) and (axis == "Q" or axis not in first.axes):
        return join(stacks, (len(stacks),), axis)
    note = f"The file holds {len(stacks)} series, and the first was read. `series` picks another."
    return replace(first, notes=(*first.notes, note))


def join(stacks: Sequence[Stack], shape: tuple[int, ...], axes: str) -> Stack:
    """Like stacks along new leading axes, in C order. Nothing is read."""
    first = stacks[0]
    data: Any
    if isinstance(first.data, Planes):
        data = concatenate([stack.data for stack in stacks], shape + first.data.outer)
    else:
        data = np.stack([as_dask(stack.data) for stack in stacks]).reshape(shape + first.shape)
    return replace(first, data=data, axes=axes + first.axes)
