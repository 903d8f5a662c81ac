"""Writing OME-Zarr 0.4, the version that most viewers read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..stack.stack import Stack
from .stored import NAMESPACE

CHUNK_SIDE = 1024
_COMPRESSOR: dict[str, Any] = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
_KINDS = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


@dataclass(frozen=True)
class ZarrTarget:
    """One Zarr array for each stage position. Blocks are whole chunks, so none is shared."""

    arrays: list[zarr.Array]
    axes: str
    is_shared = True

    def put(self, corner: tuple[int, ...], block: np.ndarray) -> None:
        spans = [slice(low, low + size) for low, size in zip(corner, block.shape, strict=True)]
        place = tuple(spans["PTCZYX".index(axis)] for axis in self.axes)
        for array, part in zip(self.arrays[spans[0]], block, strict=True):
            array[place] = part.reshape([span.stop - span.start for span in place])


def create_zarr(path: Path, stack: Stack) -> ZarrTarget:
    """Make the arrays for a stack whose axes are PTCZYXS, with one colour."""
    sizes = stack.sizes
    axes = _axes(stack)
    tile = getattr(stack.data, "chunksize", (CHUNK_SIDE,) * stack.ndim)[4:6]
    tile = (min(tile[0], sizes["Y"]), min(tile[1], sizes["X"]))
    zarr.create_group(path, zarr_format=2)
    arrays = [
        image.create_array(
            "0",
            shape=[sizes[axis] for axis in axes],
            dtype=stack.dtype,
            chunks=(1,) * (len(axes) - 2) + tile,
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors=_COMPRESSOR,
            fill_value=0,
        )
        for image in _images(path, sizes["P"])
    ]
    return ZarrTarget(arrays, axes)


def finish_zarr(path: Path, stack: Stack, stored: str) -> None:
    """Add the metadata. It comes last, so that no reader takes an unfinished store for an image."""
    for image in _images(path, stack.sizes["P"]):
        image.attrs.update(_metadata(stack))
    layout = {"bioformats2raw.layout": 3} if stack.sizes["P"] > 1 else {}
    zarr.open_group(path, mode="r+").attrs.update({NAMESPACE: stored, **layout})


def _images(path: Path, positions: int) -> list[zarr.Group]:
    root = zarr.open_group(path, mode="r+")
    return (
        [root.require_group(str(index)) for index in range(positions)] if positions > 1 else [root]
    )


def _axes(stack: Stack) -> str:
    return "".join(axis for axis in _KINDS if axis in "YX" or stack.sizes[axis] > 1)


def _metadata(stack: Stack) -> dict[str, Any]:
    axes = _axes(stack)
    described = [{"name": axis.lower(), "type": _KINDS[axis]} for axis in axes]
    for axis, entry in zip(axes, described, strict=True):
        if axis in stack.spacing:
            entry["unit"] = "second" if axis == "T" else "micrometer"
    steps = [stack.spacing.get(axis, 1.0) for axis in axes]
    origin = (stack.record or {}).get("origin", {})
    offsets = [origin.get(axis, 0.0) * step for axis, step in zip(axes, steps, strict=True)]
    transforms = [
        {"type": "scale", "scale": steps},
        {"type": "translation", "translation": offsets},
    ]
    datasets = [{"path": "0", "coordinateTransformations": transforms}]
    metadata: dict[str, Any] = {
        "multiscales": [{"version": "0.4", "axes": described, "datasets": datasets}]
    }
    if stack.channel_names:
        # The format wants a display range beside each name. A result's own is not known here.
        top = int(np.iinfo(stack.dtype).max) if stack.dtype.kind in "iu" else 65_535
        window = {"min": 0, "max": top, "start": 0, "end": top}
        metadata["omero"] = {
            "channels": [
                {"label": name, "color": "FFFFFF", "window": window} for name in stack.channel_names
            ]
        }
    return metadata
