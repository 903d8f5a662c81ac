"""The microscope makers' own formats, through bioio's readers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..stack.axes import check_plane
from ..stack.stack import Stack
from .damage import reading
from .extras import import_extra
from .layout import squeeze
from .planes import Planes
from .series import choose_series
from .units import spacing_from

_LETTERS = {"M": "P"} | {letter: letter for letter in "TCZSYX"}


def read_vendor(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of an ND2, CZI or LIF file."""
    name = path.suffix.lower().removeprefix(".")
    library = import_extra(f"bioio_{name}", name, f"Reading {name.upper()} files")
    with reading(path):
        reader = library.Reader(path)
        stack = choose_series([_scene(reader, scene, path) for scene in reader.scenes], series)
    check_plane(stack)
    stack[(-1,) * stack.ndim]  # A file that is cut off lacks its last plane.
    return stack


def _scene(reader: Any, scene: str, path: Path) -> Stack:
    reader.set_scene(scene)
    steps = {axis: (getattr(reader.physical_pixel_sizes, axis), "µm") for axis in "ZYX"}
    steps["T"] = (reader.time_interval and reader.time_interval.total_seconds(), "s")
    axes = "".join(_LETTERS.get(axis, "Q") for axis in reader.dims.order)
    names = tuple(str(name) for name in reader.channel_names or ())
    lazy, y = reader.dask_data, axes.index("Y")
    data = Planes(partial(_read, path, lazy, y), lazy.shape[:y], lazy.shape[y:], lazy.dtype, [path])
    return squeeze(Stack(data, axes, spacing_from(steps), names))


def _read(path: Path, lazy: Any, y: int, plane: int, rows: slice, cols: slice) -> np.ndarray:
    part = lazy[(*np.unravel_index(plane, lazy.shape[:y]), rows, cols)]
    with reading(path):
        return np.asarray(part.compute(scheduler="synchronous"))
