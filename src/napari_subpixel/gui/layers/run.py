"""A finished job, and the layers that it has made."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer

from ...stack.stack import Stack
from .origin import Origin, origin_of
from .source import Source

if TYPE_CHECKING:
    from ...assessment.resolution import Resolution
    from ...estimation.registration import Registration


@dataclass(frozen=True, eq=False)
class Run:
    """A registration, a resampling or a whole reconstruction."""

    source: Source
    frames: Stack
    options: dict[str, Any]  # Those that a later step takes over.
    registration: "Registration"
    resampled: Any = None
    result: Any = None
    option_layers: dict[str, Source] = field(default_factory=dict)  # Such as the dark frame's.

    @property
    def products(self) -> dict[str, Any]:
        """What scripts find in the metadata of the run's layers."""
        named = {name: getattr(self, name) for name in ("result", "registration", "resampled")}
        return {name: product for name, product in named.items() if product is not None}

    @property
    def scale(self) -> tuple[int, int]:
        """Fine pixels per camera pixel, along rows and along columns."""
        return self.result.scale if self.result else scale_pair(self.options.get("scale", 2))

    @property
    def uniform(self) -> Any:
        """The frames on uniform sub-pixel positions."""
        return self.result.uniform if self.result else self.resampled

    @property
    def table(self) -> dict[str, Any]:
        """The frame table's columns."""
        return self.result.frame_table if self.result else self.registration.table

    def resolution(self) -> "Resolution":
        """The result's resolution, in the layer's unit of length if it has one."""
        found = self.result.resolution
        unit = self.source.placement.units[self.source.layer_axes(self.frames).index("X")]
        if not unit.is_compatible_with("micrometer"):
            return found
        factor = 1 / (1 * unit).m_as("micrometer")
        value, pixel_size = found.value and found.value * factor, found.pixel_size * factor
        symbol = f"{unit:~P}".replace(
            "\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}"
        )  # pint has both.
        return replace(found, value=value, unit=symbol, pixel_size=pixel_size)


@dataclass(frozen=True, eq=False, kw_only=True)
class RunOrigin(Origin):
    """The origin of a layer that a run has made."""

    run: Run


def run_of(layer: Layer | None) -> Run | None:
    """The run that made the layer."""
    origin = origin_of(layer)
    return origin.run if isinstance(origin, RunOrigin) else None


def scale_pair(scale: Any) -> tuple[int, int]:
    """One scale or two, as one for rows and one for columns."""
    rows, cols = np.broadcast_to(scale, 2)
    return int(rows), int(cols)
