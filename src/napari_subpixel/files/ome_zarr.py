"""Opening OME-Zarr images and bare Zarr arrays."""

from pathlib import Path

import ngff_zarr
import zarr

from ..stack.axes import axes_from_labels
from ..stack.errors import InputError
from ..stack.stack import Stack
from .damage import reading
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
        attributes: dict = dict(root.attrs)
        is_image = "multiscales" in attributes.get("ome", attributes)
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
    units = image.axes_units or {}
    steps = {axes_from_labels([dim]): (image.scale.get(dim), units.get(dim)) for dim in image.dims}
    # Indexing the Zarr array itself spares a dask graph for every frame.
    data = zarr.open_array(path / multiscales.metadata.datasets[0].path, mode="r")
    channels = getattr(multiscales.metadata.omero, "channels", ())
    names = tuple(channel.label or "" for channel in channels)
    return Stack(data, axes, spacing_from(steps), names)
