"""Writing OME-Zarr 0.4, the version that most viewers read.

The metadata are written here, and the tests have ngff-zarr validate them. That library cannot be
imported without a writable home folder, which many containers lack.
"""

from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import zarr

from ..stack.stack import Stack
from .blocks import store
from .pyramid import CHUNK_SIDE, fill_levels, level_count
from .stored import ATTACHMENT_ARRAY, NAMESPACE, Stored

# Green, magenta, cyan, yellow, red and blue, as the plugin's own layers have them.
CHANNEL_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF")
_COMPRESSOR: dict[str, Any] = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
_RGB = ("FF0000", "00FF00", "0000FF")
_KINDS = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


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


def write_zarr(
    path: Path, stack: Stack, dtype: np.dtype, stored: Stored, client: Any, *, is_rgb: bool
) -> int:
    """Write a stack whose axes are PTCZYXS, with one colour. Returns the values clipped."""
    count = stack.sizes["P"]
    axes = "".join(axis for axis in _KINDS if axis in "YX" or stack.sizes[axis] > 1)
    folders = [path / str(index) for index in range(count)] if count > 1 else [path]
    images = [_create(folder, stack, axes, dtype, index) for index, folder in enumerate(folders)]
    clipped = store(stack.data, ZarrTarget([levels[0] for levels in images], axes), dtype, client)
    for folder, levels in zip(folders, images, strict=True):
        channels = _channels(fill_levels(levels, axes, client), stack.channel_names, is_rgb)
        zarr.open_group(folder, mode="r+").attrs["omero"] = {"channels": channels}
    root = zarr.open_group(path, zarr_format=2)
    root.attrs[NAMESPACE] = stored.text
    if stored.attachment:
        content = np.frombuffer(stored.attachment, np.uint8)
        root.create_array(ATTACHMENT_ARRAY, data=content, chunks=content.shape, compressors=None)
    if count > 1:
        root.attrs["bioformats2raw.layout"] = 3
        root.create_group("OME", attributes={"series": [folder.name for folder in folders]})
        _ome_xml(stack, dtype).write(path / "OME" / "METADATA.ome.xml", "utf-8", True)
    return clipped


def _create(
    path: Path, stack: Stack, axes: str, dtype: np.dtype, position: int
) -> list[zarr.Array]:
    """Write one image's metadata, and return its empty levels."""
    group = zarr.create_group(path, zarr_format=2)
    steps = np.array([stack.steps[axis] for axis in axes])
    origin = np.array([stack.origin_at(position).get(axis, 0.0) for axis in axes])
    tile = getattr(stack.data, "chunksize", (CHUNK_SIDE,) * stack.ndim)[4:6]
    levels = []
    datasets: list[Any] = []
    for level in range(level_count(stack.sizes["Y"], stack.sizes["X"])):
        factors = np.array([2**level if axis in "YX" else 1 for axis in axes])
        shape = (np.array([stack.sizes[axis] for axis in axes]) // factors).tolist()
        chunks = (1,) * (len(axes) - 2) + ((CHUNK_SIDE,) * 2 if level else tile)
        # A translation places the first pixel's centre, which moves inwards as pixels grow.
        scale, shift = (steps * factors).tolist(), (origin + steps * (factors - 1) / 2).tolist()
        transforms = [
            {"type": "scale", "scale": scale},
            {"type": "translation", "translation": shift},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
        array = group.create_array(
            str(level),
            shape=shape,
            dtype=dtype,
            chunks=np.minimum(chunks, shape).tolist(),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors=_COMPRESSOR,
            fill_value=0,
        )
        levels.append(array)
    units = {axis: {"unit": "second" if axis == "T" else "micrometer"} for axis in stack.spacing}
    described: Any = [{"name": a.lower(), "type": _KINDS[a], **units.get(a, {})} for a in axes]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": described, "datasets": datasets}]
    return levels


def _channels(ranges: np.ndarray, names: tuple[str, ...], is_rgb: bool) -> list[dict[str, Any]]:
    if is_rgb:  # One window for all three keeps the colours' balance.
        ranges[:] = *ranges[:, :2].min(0), *ranges[:, 2:].max(0)
    colours = _RGB if is_rgb else CHANNEL_COLOURS if len(ranges) > 1 else ("FFFFFF",)
    channels = []
    for (low, start, end, high), colour in zip(ranges.tolist(), cycle(colours)):
        high = high if high > low else low + max(1, abs(low))
        start, end = (start, end) if start < end else (low, high)
        window = {"min": low, "max": high, "start": start, "end": end}
        channels.append({"color": colour, "window": window, "active": True})
    for channel, name in zip(channels, names, strict=False):
        channel["label"] = name
    return channels


def _ome_xml(stack: Stack, dtype: np.dtype) -> ElementTree:
    """The list of a store's images, where readers of bioformats2raw's layout look for it."""
    ome = Element("OME", xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06")
    kind = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    about = {f"Size{axis}": str(stack.sizes[axis]) for axis in _KINDS}
    about |= {f"PhysicalSize{a}": str(step) for a, step in stack.spacing.items() if a in "ZYX"}
    for index in range(stack.sizes["P"]):
        image = SubElement(ome, "Image", ID=f"Image:{index}", Name=f"Position {index}")
        pixels = SubElement(
            image, "Pixels", about, ID=f"Pixels:{index}", DimensionOrder="XYZCT", Type=kind
        )
        SubElement(pixels, "MetadataOnly")
    return ElementTree(ome)
