"""The microscope makers' own formats, through bioio's readers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..stack.axes import check_plane
from ..stack.errors import InputError
from ..stack.stack import Stack
from .damage import reading
from .extras import import_extra
from .layout import squeeze
from .series import choose_series
from .units import spacing_from

_LETTERS = {"M": "P"} | {letter: letter for letter in "TCZSYX"}


@dataclass(frozen=True, eq=False)
class VendorArray:
    """A reader's dask array, read as NumPy. A cut in the file shows only when it is reached."""

    lazy: Any
    path: Path

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lazy.shape

    @property
    def ndim(self) -> int:
        return self.lazy.ndim

    @property
    def dtype(self) -> np.dtype:
        return self.lazy.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.lazy.chunksize

    def __getitem__(self, key: Any) -> np.ndarray:
        part = self.lazy[key]
        with reading(self.path):
            return np.asarray(part.compute(scheduler="synchronous"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype=dtype)


def read_vendor(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of an ND2, CZI or LIF file."""
    name = path.suffix.lower().removeprefix(".")
    library = import_extra(f"bioio_{name}", name, f"Reading {name.upper()} files")
    with reading(path):
        reader = library.Reader(path)
        stack = choose_series([_scene(reader, scene) for scene in reader.scenes], series)
    check_plane(stack)
    try:
        stack.data[(-1,) * stack.ndim].compute(scheduler="synchronous")
    except Exception as error:
        raise InputError(
            f"The last plane of {path} cannot be read ({error}). The file is cut off, or its "
            "planes are not stored as YX. Copy it again, or export it as OME-TIFF."
        ) from error
    return replace(stack, data=VendorArray(stack.data, path))


def _scene(reader: Any, scene: str) -> Stack:
    reader.set_scene(scene)
    steps = {axis: (getattr(reader.physical_pixel_sizes, axis), "µm") for axis in "ZYX"}
    steps["T"] = (reader.time_interval and reader.time_interval.total_seconds(), "s")
    axes = "".join(_LETTERS.get(axis, "Q") for axis in reader.dims.order)
    names = tuple(str(name) for name in reader.channel_names or ())
    return squeeze(Stack(reader.dask_data, axes, spacing_from(steps), names))
