"""Opening whatever a microscope wrote: a file, a folder or a pattern."""

import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..stack.errors import InputError
from ..stack.limits import check_size, describe
from ..stack.stack import Stack
from .numbered import natural_key, number
from .planes import Planes
from .series import join
from .tiff import read_tiff

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".stk", ".lsm")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
VENDOR_SUFFIXES = (".nd2", ".czi", ".lif")
SUFFIXES = (*TIFF_SUFFIXES, *PICTURE_SUFFIXES, *VENDOR_SUFFIXES, ".zarr")

PathLike = str | os.PathLike[str]


def read(path: PathLike | Sequence[PathLike], *, series: int | None = None) -> Stack:
    """Open a stack with its axes, calibration and channel names. Pixels are read on demand.

    Parameters
    ----------
    path : path or sequence of paths
        A TIFF (plain, ImageJ, OME or Micro-Manager), OME-Zarr, ND2, CZI or LIF; or numbered
        images of one frame each, as a folder, a pattern such as ``"run/frame*.png"`` or a list.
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
        source = absolute(path)
        files = find_files(source)
    else:
        files = [file for one in path for file in find_files(absolute(one))]
        if not files:
            raise InputError("The list of files is empty.")
        source = files[0] if len(files) == 1 else Path(os.path.commonpath(files))
    stack = _read_file(files[0], series)
    if len(files) > 1 and not set(files) <= set(files_of(stack)):
        stack = _read_numbered(files, series)
    check_size(stack.shape, stack.axes)
    spacing = {axis: step for axis, step in stack.spacing.items() if axis in stack.axes}
    names = stack.channel_names if any(stack.channel_names) else ()
    return replace(stack, source=source, spacing=spacing, channel_names=names, series=series)


def absolute(path: PathLike) -> Path:
    """A path that means the same in any folder, with no ~ or .. left in it."""
    full = Path(path).expanduser().absolute()
    return full.resolve() if ".." in full.parts else full


def find_files(path: Path) -> list[Path]:
    """The image files that a path stands for, in natural order."""
    if path.is_file() or is_zarr(path):
        return [path]
    if path.is_dir():
        candidates = list(path.iterdir())
    elif glob.has_magic(str(path)):
        candidates = [Path(name) for name in glob.glob(_pattern(path))]  # noqa: PTH207
    else:
        raise InputError(f"There is no file or folder {path}.")
    # Names that start with a dot are macOS's side files, and our own unfinished ones.
    files = [
        file
        for file in candidates
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(f"No images were found at {path}. Known are: {' '.join(SUFFIXES)}.")
    return sorted(files, key=natural_key)


def files_of(stack: Stack) -> list[Path]:
    """The files that hold a stack's pixels, as far as is known."""
    if isinstance(stack.data, Planes):
        return list(stack.data.files)
    return [] if stack.source is None else [stack.source]


def is_zarr(path: Path) -> bool:
    """Whether `path` is a Zarr store, whatever its name."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_one_frame(stack: Stack) -> bool:
    """Whether this is a single picture, perhaps of several channels."""
    return set(stack.axes) <= set("CYXS")


def _pattern(path: Path) -> str:
    """The path as a glob pattern, with brackets in the names of existing folders escaped."""
    folder = next(parent for parent in path.parents if parent.is_dir())
    return str(Path(glob.escape(str(folder))) / path.relative_to(folder))


def _read_file(path: Path, series: int | None) -> Stack:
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
    if suffix in VENDOR_SUFFIXES:
        from .vendor import read_vendor

        return read_vendor(path, series)
    if suffix in PICTURE_SUFFIXES:
        from .picture import read_pictures

        return read_pictures([path])[0]
    return read_tiff(path, series)


def _read_numbered(files: Sequence[Path], series: int | None) -> Stack:
    check_size([len(files)], "T")
    numbering = number(files)
    files = numbering.files
    opened: Iterable[Stack] = (_read_file(file, series) for file in files)
    if all(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
        from .picture import read_pictures

        opened = read_pictures(files)
    stacks: list[Stack] = []
    for file, stack in zip(files, opened, strict=True):
        stacks.append(stack)
        first = stacks[0]
        # Numbered z-stacks may be separate specimens, so they are joined only if named by time.
        if not (is_one_frame(stack) or (numbering.is_timed and set(stack.axes) <= set("ZCYXS"))):
            raise InputError(
                f"{file} is a stack itself ({describe(stack.shape)}), not one frame. Open one file "
                "at a time, or give them all to `subpixel run` as a batch."
            )
        if (stack.shape, stack.axes, stack.dtype) != (first.shape, first.axes, first.dtype):
            raise InputError(
                f"The images are of unequal size or type: {files[0].name} is "
                f"{describe(first.shape)} {first.dtype}, and {file.name} is "
                f"{describe(stack.shape)} {stack.dtype}. Choose the frames with a pattern."
            )
    stack = join(stacks, numbering.shape, numbering.axes)
    return replace(stack, notes=(*stack.notes, *numbering.notes), record=None)
