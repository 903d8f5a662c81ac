"""The widgets as the manifest names them.

napari imports a widget on its own thread, and ours need most of a second for dask and SciPy. So
these classes import nothing, and calling one gives the real widget.
"""

from importlib import import_module
from typing import Any, ClassVar

from napari.settings import get_plugin_settings
from qtpy.QtWidgets import QWidget

from .worker import import_gently, let_viewer_draw, wait_for


def _prepare(report: object) -> None:
    get_plugin_settings()  # The first call reads every plugin's manifest.
    import_module(".layers.catalogue", __package__)  # It brings in dask and SciPy.


class _Dock(QWidget):
    WIDGET: ClassVar[str]

    def __new__(cls, napari_viewer: Any) -> Any:
        wait_for(_prepare)
        module, name = cls.WIDGET.split(":")
        widget = getattr(import_gently(f"{__package__}.{module}"), name)
        let_viewer_draw()
        # napari may hand over a proxy, whose layers would not be identical with the real ones.
        return widget(getattr(napari_viewer, "__wrapped__", napari_viewer))

    def __init__(self, napari_viewer: Any) -> None:
        """Never called. Its signature tells napari to pass the viewer."""


class Enhance(_Dock):
    """The one-button widget."""

    WIDGET = "widgets.enhance:EnhanceWidget"


class Register(_Dock):
    """The first step."""

    WIDGET = "widgets.steps:RegisterWidget"


class Resample(_Dock):
    """The second step."""

    WIDGET = "widgets.steps:ResampleWidget"


class Reconstruct(_Dock):
    """The third step."""

    WIDGET = "widgets.steps:ReconstructWidget"


class Plan(_Dock):
    """The planner, on its own."""

    WIDGET = "panels.planner:Planner"
