"""The samples in napari's menu, and the demonstration."""

from typing import TYPE_CHECKING

import napari

from .reader import as_layers
from .worker import wait_for

if TYPE_CHECKING:
    from napari.types import FullLayerData

PLUGIN = "napari-subpixel"


def show(sample: str = "fluorescence") -> None:
    """Open the viewer on a sample and run it. Returns when the viewer is closed."""
    viewer = napari.Viewer(title="napari-subpixel")
    viewer.open_sample(PLUGIN, sample)
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Enhance")
    widget.result.compare.button.setChecked(True)
    widget.run()
    napari.run()


def fluorescence() -> list["FullLayerData"]:
    """The fluorescence field."""
    return _layers("fluorescence")


def histology() -> list["FullLayerData"]:
    """The histology picture."""
    return _layers("histology")


def target() -> list["FullLayerData"]:
    """The resolution target."""
    return _layers("target")


def nine_frames() -> list["FullLayerData"]:
    """The nine frames for 4x."""
    return _layers("nine_frames")


def _layers(key: str) -> list["FullLayerData"]:
    def simulate(report: object) -> list["FullLayerData"]:
        from ..samples import SAMPLES  # SciPy is too slow to import on the viewer's thread.

        sample = SAMPLES[key]()
        return as_layers(sample.stack, sample.name, **sample.options)

    return wait_for(simulate)
