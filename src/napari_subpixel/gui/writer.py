"""Layers as OME-TIFF and OME-Zarr, for napari's Save."""

from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image

import napari_subpixel as sp

from ..stack.progress import Report
from ..stack.stack import Stack
from .layers.origin import Origin, origin_in
from .layers.placement import Placement
from .layers.run import RunOrigin
from .layers.source import Source
from .worker import wait_for


def with_suffix(chosen: str, suffixes: tuple[str, ...]) -> tuple[Path, bool]:
    """The path for a name from a dialog, and whether the dialog has asked about replacing it."""
    if chosen.lower().endswith(suffixes):
        return Path(chosen), True
    return Path(chosen + suffixes[0]), False


def _write(suffixes: tuple[str, ...], chosen: str, data: Any, state: dict[str, Any]) -> list[str]:
    path, overwrite = with_suffix(chosen, suffixes)
    # napari gives writers only a layer's state, so we rebuild it. Hidden, it reads no pixels.
    same = ["rgb", "multiscale", "contrast_limits", *(field.name for field in fields(Placement))]
    source = Source.of([Image(data, visible=False, **{name: state[name] for name in same})])
    origin = origin_in(state["metadata"], data)

    def write(report: Report) -> None:
        sp.write_image(path, _as_saved(source, origin), overwrite=overwrite, progress=report)

    try:
        wait_for(write, "Saving")
    except sp.InputError as error:  # napari would take a ValueError to mean "no such writer".
        raise OSError(str(error)) from error
    return [str(path)]


def _as_saved(source: Source, origin: Origin | None) -> Stack:
    axes = source.axes
    if not set("YX") <= set(axes):
        plane = source.placement.ndim - 2
        axes = axes[:plane] + "YX" + axes[plane + 2 :]
    stack = source.measured(Stack(source.arrays[0], axes))
    if origin is None:
        return stack
    saved = origin.stack
    if isinstance(origin, RunOrigin):
        if origin.kind == "result":
            image = origin.run.result.as_stack()
            saved = replace(saved, record=image.record, side_files=image.inputs)
        if saved.pixel_size:  # One that was given to the run overrules the layer's units.
            return replace(saved, spacing=stack.spacing | saved.spacing)
    if saved.axes == stack.axes:
        return source.measured(saved)
    return replace(saved, spacing=saved.spacing | stack.spacing)


# The manifest names one function for each format.
write_tiff = partial(_write, (".ome.tif", ".tif", ".tiff"))
write_zarr = partial(_write, (".ome.zarr", ".zarr"))
