"""Saving a stack as OME-TIFF or OME-Zarr."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..stack.errors import InputError
from ..stack.lazy import as_dask
from ..stack.progress import Report, reporting
from ..stack.stack import Stack
from .atomic import atomic
from .layout import arrange
from .paths import PathLike, absolute
from .pixel_types import checked_dtype, clipping_note
from .stored import to_stored
from .write_tiff import write_tiff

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
    """Save a stack with its calibration, place, channel names and record, whole or not at all.

    Parameters
    ----------
    path : path
        A name that ends in .tif or .tiff for OME-TIFF, or in .zarr for OME-Zarr.
    stack : Stack
        A dask array is written chunk by chunk, and each chunk is computed once.
    dtype : dtype, optional
        By default the stack's own. For an integer type values are rounded and clipped to its
        range, with a warning that says how many, and NaN becomes 0.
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
    with reporting(progress):
        notes = save_image(path, stack, dtype, overwrite=overwrite, inputs=inputs, client=client)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return absolute(path)


def save_image(
    path: PathLike,
    stack: Stack,
    dtype: DTypeLike | None = None,
    *,
    overwrite: bool = False,
    inputs: Sequence[PathLike | None] = (),
    client: Any = None,
) -> list[str]:
    """As `write_image`, but what the user should know is returned as sentences."""
    is_zarr = image_format(path) == "zarr"
    stack, saved_as = _named(stack), checked_dtype(dtype, stack.dtype)
    laid_out, stored = _lay_out(stack, keep_colours=not is_zarr), to_stored(stack)
    protected = [*inputs, *stack.inputs, *recorded_files(stack.record)]
    with atomic(path, overwrite=overwrite, inputs=protected) as partial:
        if is_zarr:
            from .write_zarr import write_zarr

            is_rgb = stack.sizes.get("S") == 3
            clipped = write_zarr(partial, laid_out, saved_as, stored, client, is_rgb=is_rgb)
        else:
            clipped = write_tiff(partial, laid_out, saved_as, stored, client)
    return [clipping_note(clipped, laid_out.data.size, saved_as)] if clipped else []


def recorded_files(record: Any) -> Iterator[str]:
    """Every file that a record names as read: the frames', a dark's, a mask's and so on."""
    if isinstance(record, Mapping):
        yield from record.get("files", ())
        record = [record[key] for key in record if key not in ("transforms", "frame_table")]
    for part in record if isinstance(record, list) else ():
        yield from recorded_files(part)


def image_format(path: PathLike) -> str:
    """The format that a name asks for: "tiff" or "zarr"."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".tif", ".tiff", ".zarr"):
        raise InputError(
            f"The name {Path(path).name!r} tells no format that keeps the calibration. End it in "
            ".ome.tif or .tif for OME-TIFF, or in .ome.zarr or .zarr for OME-Zarr."
        )
    return "zarr" if suffix == ".zarr" else "tiff"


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


def _lay_out(stack: Stack, *, keep_colours: bool) -> Stack:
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
    if not isinstance(data, np.ndarray):
        # Tiles of one size match the Zarr chunks, so no two workers write to the same chunk.
        data = data.rechunk({4: data.chunksize[4], 5: data.chunksize[5], 6: -1})
    spacing = {axis: float(step) for axis, step in stack.spacing.items() if axis in "TZYX"}
    return replace(stack, data=data, axes=_FILE_AXES, spacing=spacing, channel_names=names)
