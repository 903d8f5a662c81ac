"""What the plugin's own layers remember of where they came from."""

from dataclasses import dataclass, field
from typing import Any

from napari.layers import Layer

from ...stack.stack import Stack

KEY = "subpixel"


@dataclass(frozen=True, eq=False)
class Origin:
    """Kept in a layer's metadata.

    Attributes
    ----------
    shown : array
        The layer's data. A crop inherits the metadata but has other data, and so is told apart.
    stack : Stack
        The same data as it is saved: calibrated, and without axes that only serve the sliders.
    kind : str
        Which of a run's layers it is, such as "result" or "registered".
    suggested : dict
        Options that suit a sample.
    channel_of : Stack or None
        The stack that was split into this layer and others.
    """

    shown: Any
    stack: Stack
    kind: str = ""
    suggested: dict[str, Any] = field(default_factory=dict)
    channel_of: Stack | None = None


def origin_of(layer: Layer | None) -> Origin | None:
    """The layer's origin, if it still shows what the plugin put there."""
    return None if layer is None else origin_in(layer.metadata, layer.data)


def made_by_a_run(layer: Layer | None) -> str:
    """Which of a run's layers this is, or "" for any other layer."""
    origin = origin_of(layer)
    return origin.kind if origin else ""


def origin_in(metadata: dict[str, Any], data: Any) -> Origin | None:
    """The origin in a layer's metadata, if it is that of `data`."""
    origin = metadata.get(KEY)
    return origin if isinstance(origin, Origin) and origin.shown is data else None
