"""Zeiss CZI, through bioio's reader."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..stack.stack import Stack
from .damage import reading
from .extras import import_extra
from .planes import Planes
from .units import spacing_from

_LETTERS = {"M": "P"} | {letter: letter for letter in "TCZSYX"}


def read_images(path: Path) -> list[Stack]:
    """A lazy stack for each scene."""
    library = import_extra("bioio_czi", "czi", f"Reading {path.name}")
    # Unless a chunk spans A, the colours' axis, the reader gives the first colour three times.
    reader = library.Reader(path, chunk_dims=["Y", "X", "A"])
    return [_scene(reader, scene, path) for scene in reader.scenes]


def _scene(reader: Any, scene: str, path: Path) -> Stack:
    reader.set_scene(scene)
    steps = {axis: (getattr(reader.physical_pixel_sizes, axis), "µm") for axis in "ZYX"}
    steps["T"] = (reader.time_interval and reader.time_interval.total_seconds(), "s")
    axes = "".join(_LETTERS.get(axis, "Q") for axis in reader.dims.order)
    names = tuple(str(name) for name in reader.channel_names or ())
    lazy, y = reader.dask_data, axes.index("Y")
    data = Planes(partial(_read, path, lazy, y), lazy.shape[:y], lazy.shape[y:], lazy.dtype, [path])
    return Stack(data, axes, spacing_from(steps), names)


def _read(path: Path, lazy: Any, y: int, plane: int, rows: slice, cols: slice) -> np.ndarray:
    with reading(path):
        pixels = lazy.blocks[np.unravel_index(plane, lazy.shape[:y])].compute(scheduler="sync")
    pixels = pixels.reshape(lazy.shape[y:])[rows, cols]
    return pixels[..., ::-1] if pixels.ndim == 3 else pixels  # Colours are stored as BGR.
