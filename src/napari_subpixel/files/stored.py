"""What our own files carry beside the standard metadata: the array's layout and the record.

Local motion can take tens of megabytes, which is more than other programs accept in a header. So it
is kept apart, as an attachment, and the header says only where in that it lies.
"""

import base64
import json
import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..stack.stack import Stack
from .layout import arrange, squeeze

FORMAT_VERSION = 1
NAMESPACE = "napari-subpixel"
ATTACHED = "attached"  # The `kind` of a record's entries whose `packed` goes into the attachment.
ATTACHMENT_TAG = 65123  # of a TIFF's first page, in the range that is free for private use
ATTACHMENT_ARRAY = f"{NAMESPACE}-attachment"  # of a Zarr's root group


@dataclass(frozen=True)
class Stored:
    """JSON in plain ASCII for the header, and the attachment, which is usually empty."""

    text: str
    attachment: bytes = b""


def to_stored(stack: Stack) -> Stored:
    """What to keep in a file of `stack`."""
    attachment = bytearray()
    stored = {
        "format_version": FORMAT_VERSION,
        "axes": stack.axes,
        "shape": [int(size) for size in stack.shape],
        "channel_names": [str(name) for name in stack.channel_names],
        "record": _detached(stack.record, attachment),
    }
    return Stored(json.dumps(stored, separators=(",", ":")), bytes(attachment))


def _detached(entry: Any, attachment: bytearray) -> Any:
    """A record without the bytes that this adds to `attachment`."""
    if not isinstance(entry, dict):
        return entry
    entry = {name: _detached(part, attachment) for name, part in entry.items()}
    if entry.get("kind") == ATTACHED and "packed" in entry:
        content = base64.b64decode(entry.pop("packed"))
        entry["place"] = [len(attachment), len(content), zlib.crc32(content)]
        attachment += content
    return entry


def _attached(attachment: bytes, entry: dict[str, Any]) -> dict[str, Any]:
    """The entry with its bytes again, unless they are lost or damaged."""
    if entry.get("kind") == ATTACHED and "place" in entry:
        start, length, checksum = entry.pop("place")
        if zlib.crc32(content := attachment[start : start + length]) == checksum:
            entry["packed"] = base64.b64encode(content).decode()
    return entry


def restore(stack: Stack, text: str | None, attachment: bytes = b"") -> Stack:
    """The stack with the axes and record that `text` keeps, or as it is if there is no text."""
    stack = squeeze(stack)
    if text is None:
        return stack
    stored = json.loads(text, object_hook=partial(_attached, attachment))
    if stored["format_version"] > FORMAT_VERSION:
        note = "A later napari-subpixel wrote this file. Update to read the record of its run."
        return replace(stack, notes=(*stack.notes, note))

    axes = stored["axes"]
    sizes = dict(zip(axes, stored["shape"], strict=True))
    data, held = stack.data, stack.axes
    found = dict(zip(held, stack.shape, strict=True))
    if sizes.get("S", 1) > 1 and found.get("C") == sizes.get("C", 1) * sizes["S"]:
        data = arrange(data, held, "PTZYXC")
        data = data.reshape(*data.shape[:-1], sizes.get("C", 1), sizes["S"])
        held = "PTZYXCS"
        found = dict(zip(held, data.shape, strict=True))
    if any(found.get(axis, 1) != sizes.get(axis, 1) for axis in held + axes):
        return stack  # Another program has cropped the image and kept the annotation.
    return replace(
        stack,
        data=arrange(data, held, axes),
        axes=axes,
        channel_names=tuple(stored["channel_names"]),
        record=stored["record"],
        origin=stack.origin or _origin_in(stored["record"], stack),
    )


def _origin_in(record: dict | None, stack: Stack) -> dict:
    """The OME-TIFFs of release 0.1 have no position but the record's, which is in fine pixels."""
    first_pixel = (record or {}).get("origin", {})
    return {
        axis: first_pixel[axis] * step
        for axis, step in stack.spacing.items()
        if axis in first_pixel
    }
