"""Opening OME-Zarr images and bare Zarr arrays."""

from pathlib import Path

import zarr

from ..stack.axes import axes_from_labels
from ..stack.errors import InputError
from ..stack.stack import Stack
from .damage import reading
from .extras import import_extra
from .layout import squeeze
from .series import choose_series
from .stored import NAMESPACE, restore
from .units import spacing_from


def read_zarr(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of the finest level. Numbered images in one store are stage positions."""
    with reading(path):
        root = zarr.open(path, mode="r")
        if isinstance(root, zarr.Array):
            labels = getattr(root.metadata, "dimension_names", None) or "?" * root.ndim
            return squeeze(Stack(root, axes_from_labels(labels)))
        numbered = sorted((name for name in root.group_keys() if name.isdigit()), key=int)
        images = [path] if _is_image(root) else [path / name for name in numbered]
        if not images:
            raise InputError(
                f"{path} is not an OME-Zarr image, or was not written to the end. For a plate or "
                "another collection, give the folder of one image inside it."
            )
        stack = choose_series([_image(image) for image in images], series)
        stored = root.attrs.get(NAMESPACE) if series is None else None
        return restore(stack, None if stored is None else str(stored))


def _is_image(group: zarr.Group) -> bool:
    attributes: dict = dict(group.attrs)
    return "multiscales" in attributes.get("ome", attributes)


def _image(path: Path) -> Stack:
    multiscales = import_extra("ngff_zarr", "zarr", "Reading OME-Zarr").from_ngff_zarr(path)
    image = multiscales.images[0]
    axes = axes_from_labels(image.dims)
    units = image.axes_units or {}
    steps = {
        axis: (image.scale.get(name), units.get(name))
        for axis, name in zip(axes, image.dims, strict=True)
    }
    # Indexing the Zarr array itself spares a dask graph for every frame.
    data = zarr.open_array(path / multiscales.metadata.datasets[0].path, mode="r")
    channels = getattr(multiscales.metadata.omero, "channels", ())
    names = tuple(channel.label or "" for channel in channels)
    return Stack(data, axes, spacing_from(steps), names if any(names) else ())
