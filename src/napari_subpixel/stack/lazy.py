"""Lazy arrays of any kind as dask arrays, which can be sliced and reshaped without reading."""

from typing import Any

import numpy as np


def as_dask(data: Any) -> Any:
    """Any lazy array as a dask array, in its own chunks."""
    import dask.array  # Half a second, which most runs need not spend.

    if isinstance(data, dask.array.Array):
        return data
    meta = np.empty((0,) * len(data.shape), data.dtype)
    return dask.array.from_array(data, chunks=getattr(data, "chunks", "auto"), meta=meta)
