"""Opening whatever a microscope wrote: a file, a folder or a pattern."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..stack.axes import check_plane
from ..stack.errors import InputError
from ..stack.limits import check_size, describe
from ..stack.stack import Stack
from . import czi, leica, nikon
from .damage import reading
from .layout import squeeze
from .numbered import Numbering, number
from .paths import (
    PICTURE_SUFFIXES,
    SUFFIXES,
    TIFF_SUFFIXES,
    VIDEO_SUFFIXES,
    PathLike,
    absolute,
    common_folder,
    find_files,
)
from .series import append, choose_series, join
from .tiff import read_tiff
from .video import read_video

_VENDORS = {".czi": czi.read_images, ".lif": leica.read_images, ".nd2": nikon.read_images}


def read(path: PathLike | Sequence[PathLike], *, series: int | None = None) -> Stack:
    """Open a stack with its axes, calibration and channel names. Pixels are read on demand.

    Parameters
    ----------
    path : path or sequence of paths
        A TIFF (plain, ImageJ, OME, Micro-Manager or ScanImage), OME-Zarr, ND2, CZI, LIF or video;
        numbered images of one frame each, as a folder, a pattern such as ``"run/frame*.png"`` or
        a list; or a list of the numbered files over which one recording was split.
    series : int, optional
        Which image of a file that holds several, counted from 0. By default images that are
        alike become stage positions, and otherwise the first is read.

    Returns
    -------
    Stack
        Without the axes of length 1. A saved result comes back as it was, with its `record`.

    Raises
    ------
    InputError
        If the file is missing, cut off, past the limits, or needs an extra that is not installed.
    """
    if isinstance(path, str | os.PathLike):
        source, is_list = absolute(path), False
        files = find_files(source)
        # A video beside images is a preview of them.
        files = [file for file in files if file.suffix.lower() not in VIDEO_SUFFIXES] or files
    else:
        files = list(dict.fromkeys(file for one in path for file in find_files(absolute(one))))
        if not files:
            raise InputError("The list of files is empty.")
        is_list = {absolute(one) for one in path} == set(files)
        source = (len(files) > 1 and common_folder(files)) or files[0]
    stack = _read_file(files[0], series)
    if len(files) > 1 and not set(files) <= set(stack.files):
        stack = _read_several(files, series, is_list)
    check_size(stack.shape, stack.axes)
    spacing = {axis: step for axis, step in stack.spacing.items() if axis in stack.axes}
    names = stack.channel_names if any(stack.channel_names) else ()
    origin = {
        axis: start for axis, start in stack.origin.items() if axis in stack.axes and np.any(start)
    }
    relative = {axis: step for axis, step in stack.relative_spacing.items() if step != 1}
    return replace(
        stack,
        source=source,
        spacing=spacing,
        origin=origin,
        relative_spacing=relative,
        channel_names=names,
        series=series,
    )


def files_of(stack: Stack) -> list[Path]:
    """The files that hold a stack's pixels, as far as is known."""
    if stack.source is None:
        return []
    return list(stack.files or getattr(stack.data, "files", [stack.source]))


def is_one_frame(stack: Stack) -> bool:
    """Whether this is a single picture, perhaps of several channels."""
    return set(stack.axes) <= set("CYXS")


def _read_file(path: Path, series: int | None) -> Stack:
    stack = _read_format(path, series)
    return replace(stack, files=tuple(getattr(stack.data, "files", [path])))


def _read_format(path: Path, series: int | None) -> Stack:
    suffix = path.suffix.lower()
    if path.is_dir():
        from .ome_zarr import read_zarr

        return read_zarr(path, series)
    if suffix not in SUFFIXES:
        raise InputError(
            f"{path} is not of a known format ({' '.join(SUFFIXES)}). Export it as OME-TIFF."
        )
    if path.exists() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty (0 bytes). Copy or export it again.")
    if suffix in _VENDORS:
        with reading(path):
            stack = choose_series([squeeze(one) for one in _VENDORS[suffix](path)], series)
        check_plane(stack)
        stack[(-1,) * stack.ndim]  # A file that is cut off lacks its last plane.
        return stack
    if suffix in VIDEO_SUFFIXES:
        return choose_series([read_video(path)], series)
    if suffix in PICTURE_SUFFIXES:
        from .picture import read_pictures

        return read_pictures([path])[0]
    return read_tiff(path, series)


def _read_several(files: Sequence[Path], series: int | None, is_list: bool) -> Stack:
    check_size([len(files)], "T")
    if is_list and (parts := _first_part_unnumbered(files, series)):
        return _read_recording(parts, series)
    numbering = number(files)
    stacks: list[Stack] = []
    for file, stack in zip(numbering.files, _each(numbering.files, series), strict=True):
        stacks.append(stack)
        # Numbered z-stacks may be separate specimens, so they are joined only if named by time.
        if is_one_frame(stack) or (numbering.is_timed and set(stack.axes) <= set("ZCYXS")):
            continue
        if not is_list:
            raise InputError(
                f"{file} is a stack itself ({describe(stack.shape)}), not one frame. Open one file "
                "at a time, or give them all to `subpixel run` as a batch. If they are the parts "
                "of one recording, name each of them: as a list, or one after the other."
            )
        if numbering.axes == "T":
            stack = _read_recording(numbering.files, series)
            return replace(stack, notes=(*stack.notes, *numbering.notes))
    return _as_frames(stacks, numbering)


def _first_part_unnumbered(files: Sequence[Path], series: int | None) -> list[Path]:
    """The files in order, if they are named as rec.tif, rec_1.tif and so on; else none."""
    first = min(files, key=lambda file: len(file.name))
    rest = [file for file in files if file != first]
    continued = re.escape(first.name.partition(".")[0]) + r"[-_ .@(]+(x|part|file)?[0-9]+\)?\..*"
    if not all(re.fullmatch(continued, file.name, re.IGNORECASE) for file in rest):
        return []
    if is_one_frame(_read_file(first, series)):
        return []
    return [first, *(number(rest).files if rest[1:] else rest)]


def _each(files: Sequence[Path], series: int | None) -> Iterable[Stack]:
    if all(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
        from .picture import read_pictures

        return read_pictures(files)
    return (_read_file(file, series) for file in files)


def _read_recording(files: Sequence[Path], series: int | None) -> Stack:
    if all(file.suffix.lower() in TIFF_SUFFIXES for file in files):
        stack = read_tiff(files[0], series, continued_in=files[1:])
    else:
        stack = append(list(_each(files, series)), files)
    note = f"{len(files)} files, from {files[0].name} on, were joined as one recording."
    return replace(stack, notes=(*stack.notes, note), record=None, files=tuple(stack.data.files))


def _as_frames(stacks: Sequence[Stack], numbering: Numbering) -> Stack:
    first, files = stacks[0], numbering.files
    for file, stack in zip(files, stacks, strict=True):
        if (stack.shape, stack.axes, stack.dtype) != (first.shape, first.axes, first.dtype):
            raise InputError(
                f"The images are of unequal size or type: {files[0].name} is "
                f"{describe(first.shape)} {first.dtype}, and {file.name} is "
                f"{describe(stack.shape)} {stack.dtype}. Choose the frames with a pattern."
            )
    stack = join(stacks, numbering.shape, numbering.axes)
    notes, held = (*stack.notes, *numbering.notes), getattr(stack.data, "files", files)
    return replace(stack, notes=notes, record=None, files=tuple(held))
