"""The samples in napari's menu, and the demonstration."""

from typing import TYPE_CHECKING

import napari
from qtpy.QtWidgets import QApplication

from .reader import as_layers
from .worker import wait_for

if TYPE_CHECKING:
    from napari.types import FullLayerData

PLUGIN = "napari-subpixel"
SCREEN_SHARE = 0.9


def show(sample: str = "fluorescence") -> None:
    """Open the viewer on a sample and run it. Returns when the viewer is closed."""
    viewer = napari.Viewer(title="napari-subpixel")
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Enhance")
    # At napari's first size, the docks leave only a sliver for the picture.
    window, screen = dock.window(), dock.screen().availableGeometry()
    window.resize(window.size().expandedTo(screen.size() * SCREEN_SHARE))
    window.move(screen.center() - window.rect().center())
    QApplication.processEvents()  # The sample is fitted to the canvas as it then is.
    viewer.open_sample(PLUGIN, sample)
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
