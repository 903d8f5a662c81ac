"""What our own files carry beside the standard metadata: the array's layout and the record."""

import json
from dataclasses import replace

from ..stack.stack import Stack
from .layout import arrange, squeeze

FORMAT_VERSION = 1
NAMESPACE = "napari-subpixel"


def to_stored(stack: Stack) -> str:
    """The text to keep in a file of `stack`: JSON in plain ASCII."""
    stored = {
        "format_version": FORMAT_VERSION,
        "axes": stack.axes,
        "shape": [int(size) for size in stack.shape],
        "channel_names": [str(name) for name in stack.channel_names],
        "record": stack.record,
    }
    return json.dumps(stored, separators=(",", ":"))


def restore(stack: Stack, text: str | None) -> Stack:
    """The stack with the axes and record that `text` keeps, or as it is if there is no text."""
    stack = squeeze(stack)
    if text is None:
        return stack
    stored = json.loads(text)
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
    )
