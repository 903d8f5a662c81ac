"""Saving a stack as OME-TIFF or OME-Zarr."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..stack.errors import InputError
from ..stack.progress import Report, reporting
from ..stack.stack import Stack
from .atomic import atomic
from .blocks import store
from .layout import arrange, as_dask
from .read import PathLike, absolute
from .stored import to_stored
from .write_tiff import create_tiff

DTYPES = ("float32", "float64", "uint8", "uint16", "uint32", "int8", "int16", "int32")
_FILE_AXES = "PTCZYXS"


def write_image(
    path: PathLike,
    stack: Stack,
    *,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
    inputs: Sequence[PathLike | None] = (),
    client: Any = None,
    progress: Report | None = None,
) -> Path:
    """Save a stack with its calibration, channel names and record, whole or not at all.

    Parameters
    ----------
    path : path
        A name that ends in .tif or .tiff for OME-TIFF, or in .zarr for OME-Zarr.
    stack : Stack
        A dask array is written chunk by chunk, and each chunk is computed once.
    dtype : dtype, optional
        By default the stack's own. For an integer type values are rounded and clipped to its
        range, and NaN becomes 0.
    overwrite : bool
        Replace an existing file, unless it is an input.
    inputs : sequence of paths
        Files, folders and patterns that must not be harmed, beside those the record names.
    client : distributed.Client, optional
        The cluster that computes the chunks. Its workers write an OME-Zarr themselves.
    progress : callable, optional
        Called with a `Progress`. It may raise to stop.

    Returns
    -------
    Path
        The absolute path that was written.
    """
    is_zarr = image_format(path) == "zarr"
    stack = _named(stack)
    laid_out = _lay_out(stack, checked_dtype(dtype, stack.dtype), keep_colours=not is_zarr)
    recorded = ((stack.record or {}).get("source") or {}).get("files", ())
    protected = [*inputs, stack.source, *recorded]
    with reporting(progress), atomic(path, overwrite=overwrite, inputs=protected) as partial:
        if is_zarr:
            from .write_zarr import create_zarr
        create = create_zarr if is_zarr else create_tiff
        store(laid_out.data, create(partial, laid_out, to_stored(stack)), client)
    return absolute(path)


def image_format(path: PathLike) -> str:
    """The format that a name asks for: "tiff" or "zarr"."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".tif", ".tiff", ".zarr"):
        raise InputError(
            f"The name {Path(path).name!r} tells no format that keeps the calibration. End it in "
            ".ome.tif or .tif for OME-TIFF, or in .ome.zarr or .zarr for OME-Zarr."
        )
    return "zarr" if suffix == ".zarr" else "tiff"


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


def _named(stack: Stack) -> Stack:
    """The formats know no unnamed axis, so those take the letters that are free."""
    spare = (letter for letter in "TZCP" if letter not in stack.axes)
    axes = "".join(next(spare, "Q") if axis == "Q" else axis for axis in stack.axes)
    are_distinct = stack.ndim == len(set(axes)) == len(axes)
    if not (are_distinct and set("YX") <= set(axes) <= set(_FILE_AXES)):
        raise InputError(
            f"An array of shape {stack.shape} cannot be saved with the axes {stack.axes!r}. "
            f"Give each axis its own letter out of {_FILE_AXES}, with Y and X among them."
        )
    return replace(stack, axes=axes)


def _lay_out(stack: Stack, dtype: np.dtype, *, keep_colours: bool) -> Stack:
    """The stack as a file holds it. Colours that it cannot keep as such become channels."""
    data = stack.data if isinstance(stack.data, np.ndarray) else as_dask(stack.data)
    channels, colours = stack.sizes.get("C", 1), stack.sizes.get("S", 1)
    names = tuple(map(str, stack.channel_names)) if len(stack.channel_names) == channels else ()
    if colours == 1 or (keep_colours and colours in (3, 4)):
        data = arrange(data, stack.axes, _FILE_AXES)
    else:
        data = arrange(data, stack.axes, "PTCSZYX")
        data = data.reshape(*data.shape[:2], channels * colours, *data.shape[4:])[..., None]
        names = ()
    if isinstance(data, np.ndarray):
        data = _convert(data, dtype)
    else:
        # Tiles of one size match the Zarr chunks, so no two workers write to the same chunk.
        data = data.rechunk({4: data.chunksize[4], 5: data.chunksize[5], 6: -1})
        data = data.map_blocks(_convert, dtype, meta=np.empty((0,) * data.ndim, dtype))
    spacing = {axis: float(step) for axis, step in stack.spacing.items() if axis in "TZYX"}
    return replace(stack, data=data, axes=_FILE_AXES, spacing=spacing, channel_names=names)


def _convert(block: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f" or np.can_cast(block.dtype, dtype):
        return block.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    # float32 rounds the largest 32-bit integers up, to where they would wrap.
    values = block.astype(np.float64 if dtype.itemsize > 2 else np.result_type(block, np.float32))
    np.clip(values, limits.min, limits.max, out=values)
    return np.rint(np.nan_to_num(values, copy=False), out=values).astype(dtype)
