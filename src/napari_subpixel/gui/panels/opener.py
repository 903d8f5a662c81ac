"""A button that opens any stack with its calibration, plain TIFFs and folders included."""

from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.utils.history import get_open_history, update_open_history
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton

from ..forms.inputs import tooltip
from ..reader import read_layers
from ..worker import Worker
from .parts import Text


class Opener(QPushButton):
    """Opens a file or a folder, and tells of its first layer."""

    opened = Signal(object)

    def __init__(self, viewer: ViewerModel, status: Text) -> None:
        super().__init__("Open")
        self._viewer, self._status = viewer, status
        self.worker = Worker(status.complain, self)
        self.setToolTip(tooltip("Open a stack with its axes, pixel size and channel names."))
        menu = QMenu(self)
        menu.addAction("File…", lambda: self._open(folder=False))
        menu.addAction("Folder of images, or Zarr…", lambda: self._open(folder=True))
        menu.addAction("Several files of one recording…", self._open_several)
        self.setMenu(menu)

    def _open(self, folder: bool) -> None:
        dialog = (self, "Open a stack", get_open_history()[0])
        if folder:
            chosen = QFileDialog.getExistingDirectory(*dialog)
        else:
            chosen, _ = QFileDialog.getOpenFileName(*dialog)
        self._read([chosen] if chosen else [])

    def _open_several(self) -> None:
        self._read(QFileDialog.getOpenFileNames(self, "Open a stack", get_open_history()[0])[0])

    def _read(self, chosen: list[str]) -> None:
        if paths := [Path(name) for name in chosen]:
            update_open_history(chosen[0])
            self.worker.start(lambda report: read_layers(*paths), self._add, title="Opening")

    def _add(self, layers: list[Any]) -> None:
        added = [self._viewer.add_image(data, **keywords) for data, keywords, _ in layers]
        self._status.say("")
        self.opened.emit(added[0])
