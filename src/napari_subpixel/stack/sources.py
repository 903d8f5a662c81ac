"""The files behind the arrays that a run is given, which none of its outputs may replace."""

from pathlib import Path
from typing import Any

import numpy as np


def files_behind(value: Any) -> tuple[Path, ...]:
    """The files of a stack, a measured PSF, a memory map, a Zarr array or a list of those."""
    if isinstance(value, list | tuple):
        return tuple(file for part in value for file in files_behind(part))
    if isinstance(value, np.ndarray):
        return (Path(value.filename),) if isinstance(value, np.memmap) and value.filename else ()
    if isinstance(root := getattr(getattr(value, "store", None), "root", None), Path):
        return (root,)
    return tuple(getattr(value, "inputs", None) or getattr(value, "files", ()))
