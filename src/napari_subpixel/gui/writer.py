"""Layers as OME-TIFF and OME-Zarr, for napari's Save."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from napari.layers import Image

import napari_subpixel as sp

from ..stack.progress import Report
from ..stack.stack import Stack
from .layers.origin import Origin, origin_in
from .layers.placement import Placement
from .layers.source import Source
from .worker import wait_for


def write_tiff(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's entry point for OME-TIFF."""
    return _write(path, (".ome.tif", ".tif", ".tiff"), data, attributes)


def write_zarr(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's entry point for OME-Zarr."""
    return _write(path, (".ome.zarr", ".zarr"), data, attributes)


def with_suffix(chosen: str, suffixes: tuple[str, ...]) -> tuple[Path, bool]:
    """The path for a name from a dialog, and whether the dialog has asked about replacing it."""
    if chosen.lower().endswith(suffixes):
        return Path(chosen), True
    return Path(chosen + suffixes[0]), False


def _write(chosen: str, suffixes: tuple[str, ...], data: Any, state: dict[str, Any]) -> list[str]:
    path, overwrite = with_suffix(chosen, suffixes)
    # Writers get a layer's state and not the layer. A hidden twin reads no pixels.
    same = ["rgb", "multiscale", "contrast_limits", *(field.name for field in fields(Placement))]
    source = Source.of([Image(data, visible=False, **{name: state[name] for name in same})])
    origin = origin_in(state["metadata"], data)

    def write(report: Report) -> None:
        sp.write_image(path, _as_saved(source, origin), overwrite=overwrite, progress=report)

    try:
        wait_for(write)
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
    if origin.run is None:
        return replace(saved, spacing=saved.spacing | stack.spacing)
    if origin.kind == "result" and origin.run.result is not None:
        saved = replace(saved, record=origin.run.result.as_stack().record)
    # A pixel size that was given to the run overrules the units that the layer has inherited.
    return replace(saved, spacing=stack.spacing | saved.spacing)
