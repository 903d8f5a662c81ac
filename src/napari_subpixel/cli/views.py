"""The images beside a result, each as a stack with its own calibration."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..pipeline.record import plain, record_head
from ..stack.stack import Stack

if TYPE_CHECKING:
    from ..pipeline.result import Result

_OF_FRAMES = ("residuals", "normalised_residuals", "outliers", "registered")
_OF_IMAGE = ("coverage", "moving", "misfit")
VIEWS = (*_OF_FRAMES, *_OF_IMAGE, "control", "uniform", "levels")


def view_stacks(result: "Result", image: Stack, name: str) -> Iterator[tuple[str, Stack]]:
    """The name and the stack of a view; for "levels", of each level."""
    frames = with_pixel_size(result.stack, result.options.pixel_size)
    if name == "uniform":
        yield name, uniform_stack(frames, result.uniform)
    elif name == "levels":
        for number, level in enumerate(result.levels, 1):
            spacing = _without_time(frames)
            spacing |= {
                axis: spacing[axis] / scale
                for axis, scale in zip("YX", level.scale, strict=True)
                if axis in spacing
            }
            stack = derived(frames, level.images, shifts=level.shifts)
            yield f"level{number}", replace(stack, spacing=spacing)
    elif name in _OF_FRAMES:
        yield name, derived(frames, getattr(result.views, name))
    else:
        view = derived(frames, getattr(result.views, name))
        camera = {axis: step for axis, step in frames.spacing.items() if axis in "YX"}
        spacing = image.spacing | (camera if name in _OF_IMAGE else {})
        yield name, replace(view, axes=image.axes, spacing=spacing)


def uniform_stack(frames: Stack, resampled: Any) -> Stack:
    """The uniform frames. The record tells where each lies, and which are fills."""
    stack = derived(
        frames, resampled.lazy_frames, shifts=resampled.shifts, is_null=resampled.is_null
    )
    return replace(stack, spacing=_without_time(frames))


def derived(frames: Stack, data: Any, **facts: Any) -> Stack:
    """Other pixels with the axes and calibration of `frames`, and a record of `facts`."""
    return replace(frames, data=data, source=None, record=record_head(frames) | plain(facts))


def with_pixel_size(frames: Stack, pixel_size: float | None) -> Stack:
    """The stack with the pixel size that was typed, if one was."""
    typed = dict.fromkeys("YX", pixel_size) if pixel_size else {}
    return replace(frames, spacing=frames.spacing | typed)


def _without_time(frames: Stack) -> dict[str, float]:
    return {axis: step for axis, step in frames.spacing.items() if axis != "T"}
