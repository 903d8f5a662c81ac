"""Writing OME-TIFF: the header first, then the pixels into their places."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..stack.stack import Stack
from .blocks import store
from .stored import ATTACHMENT_TAG, NAMESPACE, Stored

# A classic TIFF ends at 4 GiB. The rest is room for the pages' headers and the record.
LARGEST_CLASSIC = 3 * 2**30
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class TiffTarget:
    """The pixels of an uncompressed TIFF, with one unbroken run for each stage position."""

    path: Path
    shape: tuple[int, ...]
    offsets: list[int]
    is_shared = False  # Network file systems mix up writes to one file from several computers.

    def __setitem__(self, spans: tuple[slice, ...], block: np.ndarray) -> None:
        # Plain writes, since a memory map answers a full disk by killing the process.
        whole_rows = block.shape[-2:] == self.shape[-2:]
        with self.path.open("rb+") as file:
            for index in np.ndindex(block.shape[: 4 if whole_rows else 5]):
                position, *place = np.add([span.start for span in spans], (*index, 0, 0, 0)[:7])
                start = int(np.ravel_multi_index(place, self.shape[1:]))
                file.seek(self.offsets[position] + start * block.itemsize)
                file.write(np.ascontiguousarray(block[index]).data)


def write_tiff(path: Path, stack: Stack, dtype: np.dtype, stored: Stored, client: Any) -> int:
    """Write a stack whose axes are PTCZYXS. Returns the number of values that were clipped."""
    return store(stack.data, _create(path, stack, dtype, stored), dtype, client)


def _create(path: Path, stack: Stack, dtype: np.dtype, stored: Stored) -> TiffTarget:
    """Lay out the file. Each stage position is an OME image."""
    positions, *shape, colours = stack.shape
    metadata = _metadata(stack) | {"axes": "TCZYXS" if colours > 1 else "TCZYX"}
    annotation = {"CommentAnnotation": {"Namespace": NAMESPACE, "Value": stored.text}}
    attachment = ATTACHMENT_TAG, tifffile.DATATYPE.UNDEFINED, None, stored.attachment, True
    # ImageJ's own reader knows no OME, and takes the pixel size from the resolution.
    sides = [stack.spacing.get(axis) for axis in "XY"]
    per_cm = [1e4 / side for side in sides if side]
    per_step = [1 / stack.steps[axis] for axis in "XY"]  # With no unit, only the ratio is kept.
    offsets = []
    is_big = stack.data.size * dtype.itemsize > LARGEST_CLASSIC
    with tifffile.TiffWriter(path, ome=True, bigtiff=is_big) as tiff:
        for position in range(positions):
            place = tiff.write(
                shape=(*shape, colours) if colours > 1 else shape,
                dtype=dtype,
                photometric="rgb" if colours > 1 else "minisblack",
                resolution=(per_cm[0], per_cm[-1]) if per_cm else (per_step[0], per_step[1]),
                resolutionunit="centimeter" if per_cm else "none",
                metadata=metadata | _places(stack, position) | ({} if position else annotation),
                extratags=[attachment] if stored.attachment and not position else [],
                returnoffset=True,
            )
            assert place is not None
            offsets.append(place[0])
    return TiffTarget(path, stack.shape, offsets)


def _metadata(stack: Stack) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for axis, step in stack.spacing.items():
        name, unit = ("TimeIncrement", "s") if axis == "T" else (f"PhysicalSize{axis}", "µm")
        metadata |= {name: step, f"{name}Unit": unit}
    if stack.channel_names:
        metadata["Channel"] = {"Name": [_NOT_IN_XML.sub(" ", name) for name in stack.channel_names]}
    return metadata


def _places(stack: Stack, position: int) -> dict[str, Any]:
    """Where each plane's first pixel lies, as OME's Plane elements."""
    origin = stack.origin_at(position)
    if "origin" in (stack.record or {}):  # A place of 0 must be stated, to overrule the record.
        origin = {"Y": 0.0, "X": 0.0} | origin
    elif not any(origin.values()):
        return {}
    depths = np.indices([stack.sizes[axis] for axis in "TCZ"])[-1].ravel()
    planes: dict[str, list] = {}
    for axis, start in origin.items():
        step = stack.steps.get(axis, 1) if axis == "Z" else 0
        planes[f"Position{axis}"] = (start + step * depths).tolist()
        planes[f"Position{axis}Unit"] = ["µm" if axis in stack.spacing else "pixel"] * len(depths)
    return {"Plane": planes}
