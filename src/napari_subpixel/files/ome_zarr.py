"""Opening OME-Zarr images and bare Zarr arrays."""

from pathlib import Path
from typing import Any

import ngff_zarr
import numpy as np
import zarr

from ..stack.axes import axes_from_labels
from ..stack.errors import InputError
from ..stack.stack import Stack
from .damage import reading
from .layout import squeeze
from .series import choose_series
from .stored import NAMESPACE, restore
from .units import factor, spacing_from


def read_zarr(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of the finest level. Numbered images in one store are stage positions."""
    with reading(path):
        root = zarr.open(path, mode="r")
        if isinstance(root, zarr.Array):
            labels = getattr(root.metadata, "dimension_names", None) or "?" * root.ndim
            return squeeze(Stack(root, axes_from_labels(labels)))
        is_image = "multiscales" in _attributes(path)
        numbered = sorted((name for name in root.group_keys() if name.isdigit()), key=int)
        images = [path] if is_image else [path / name for name in numbered]
        if not images:
            raise InputError(
                f"{path} is not an OME-Zarr image, or was not written to the end. For a plate or "
                "another collection, give the folder of one image inside it."
            )
        stack = choose_series([_image(image) for image in images], series)
        stored = root.attrs.get(NAMESPACE) if series is None else None
        return restore(stack, None if stored is None else str(stored))


def _image(path: Path) -> Stack:
    multiscales = ngff_zarr.from_ngff_zarr(path)
    image = multiscales.images[0]
    axes = axes_from_labels(image.dims)
    scale = np.array([image.scale.get(dim, 1) for dim in image.dims], float)
    shift = np.array([image.translation.get(dim, 0) for dim in image.dims], float)
    # The whole image's transforms apply after the level's own, and ngff-zarr leaves them out.
    for transform in _attributes(path)["multiscales"][0].get("coordinateTransformations") or ():
        if "input" not in transform:  # From version 0.6 on, they lead to other coordinate systems.
            factors = np.asarray(transform.get("scale", 1))
            scale, shift = scale * factors, shift * factors + transform.get("translation", 0)
    units = [(image.axes_units or {}).get(dim) for dim in image.dims]
    spacing = spacing_from(dict(zip(axes, zip(scale, units, strict=True), strict=True)))
    relative, origin = {}, {}
    for axis, step, start, unit in zip(axes, scale, shift, units, strict=True):
        if axis in "ZYX":
            origin[axis] = float(start * (factor(unit) or 1))
        if axis in "ZYX" and axis not in spacing and 0 < step != 1:
            relative[axis] = float(step)
    # Indexing the Zarr array itself spares a dask graph for every frame.
    data = zarr.open_array(path / multiscales.metadata.datasets[0].path, mode="r")
    channels = getattr(multiscales.metadata.omero, "channels", ())
    names = tuple(channel.label or "" for channel in channels)
    return Stack(data, axes, spacing, names, origin=origin, relative_spacing=relative)


def _attributes(path: Path) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(zarr.open_group(path, mode="r").attrs)
    return attributes.get("ome", attributes)
