"""Writing OME-Zarr 0.4, the version that most viewers read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array
import ngff_zarr
import numpy as np
import zarr

from ..stack.stack import Stack
from .stored import NAMESPACE

CHUNK_SIDE = 1024


@dataclass(frozen=True)
class ZarrTarget:
    """One Zarr array for each stage position. Blocks are whole chunks, so none is shared."""

    arrays: list[zarr.Array]
    axes: str
    is_shared = True

    def __setitem__(self, spans: tuple[slice, ...], block: np.ndarray) -> None:
        place = tuple(spans["PTCZYX".index(axis)] for axis in self.axes)
        for array, part in zip(self.arrays[spans[0]], block, strict=True):
            array[place] = part.reshape([span.stop - span.start for span in place])


def create_zarr(path: Path, stack: Stack, stored: str) -> ZarrTarget:
    """Lay out the store for a stack whose axes are PTCZYXS, with one colour."""
    sizes = stack.sizes
    axes = "".join(axis for axis in "TCZYX" if axis in "YX" or sizes[axis] > 1)
    tile = getattr(stack.data, "chunksize", (CHUNK_SIDE,) * stack.ndim)[4:6]
    chunks = (1,) * (len(axes) - 2) + (min(tile[0], sizes["Y"]), min(tile[1], sizes["X"]))
    steps = {axis.lower(): stack.spacing.get(axis, 1.0) for axis in axes}
    origin = (stack.record or {}).get("origin", {})
    units: Any = {axis.lower(): "second" if axis == "T" else "micrometer" for axis in stack.spacing}
    image = ngff_zarr.NgffImage(
        dask.array.empty([sizes[axis] for axis in axes], dtype=stack.dtype, chunks=chunks),
        dims=list(steps),
        scale=steps,
        translation={name: origin.get(name.upper(), 0.0) * step for name, step in steps.items()},
        axes_units=units,
    )
    multiscales = ngff_zarr.to_multiscales(image, [], chunks=chunks, cache=False)
    multiscales.metadata.datasets[0].path = "0"
    multiscales.method = multiscales.metadata.type = multiscales.metadata.metadata = None
    if stack.channel_names:
        top = int(np.iinfo(stack.dtype).max) if stack.dtype.kind in "iu" else 65_535
        window = ngff_zarr.OmeroWindow(0, top, 0, top)
        channels = [ngff_zarr.OmeroChannel("FFFFFF", window, name) for name in stack.channel_names]
        multiscales.metadata.omero = ngff_zarr.Omero(channels)
    folders = [path / str(index) for index in range(sizes["P"])] if sizes["P"] > 1 else [path]
    for folder in folders:
        ngff_zarr.to_ome_zarr(
            folder, multiscales, "0.4", metadata_only=True, consolidate_metadata=False
        )
    layout = {"bioformats2raw.layout": 3} if sizes["P"] > 1 else {}
    zarr.open_group(path, zarr_format=2).attrs.update({NAMESPACE: stored, **layout})
    return ZarrTarget([zarr.open_array(folder / "0", mode="r+") for folder in folders], axes)
