"""Before and after, on either side of a line."""

from contextlib import suppress

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QSlider, QWidget

from ...stack.errors import InputError
from ...stack.lazy import as_dask
from ..forms.inputs import tooltip
from ..layers.pictures import View, lay_out
from ..layers.regions import Outline, go_to
from ..layers.run import Run
from ..layers.temporary import TemporaryLayers
from .parts import button


class Compare(QWidget):
    """Lays the camera's frame over the left part of the result."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._run: Run | None = None
        self.before = TemporaryLayers(viewer)
        self.button = button("Compare", "Show a frame on the left, and the result on the right.")
        self.button.setCheckable(True)
        self.button.toggled.connect(lambda: self.show_run(self._run))
        self.divide = QSlider(Qt.Orientation.Horizontal)
        self.divide.setToolTip(tooltip("Where in the view the frame ends and the result begins."))
        self.divide.setRange(0, 100)
        self.divide.setValue(50)
        self.divide.valueChanged.connect(lambda: self._draw())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.divide, stretch=1)

    def show_run(self, run: Run | None) -> None:
        """Compare this run's result, if the button is down."""
        self._run = run
        self.before.clear()
        self.divide.setEnabled(self.button.isChecked())
        if run and self.button.isChecked():
            # Only the reference frame lies exactly under the result.
            go_to(self._viewer, run.source, run.frames, {"T": int(np.min(run.result.reference))})
            self._draw()

    def _draw(self) -> None:
        if (run := self._run) is None or not self.button.isChecked():
            return
        frames = run.frames
        left, right = 0, frames.sizes["X"]
        with suppress(InputError):  # The stack is out of sight.
            left, right = Outline.of_view(self._viewer).region(run.source, frames)[2:]
        edge = max(round(left + (right - left) * self.divide.value() / 100), 1)
        data = frames.data if isinstance(frames.data, np.ndarray) else as_dask(frames.data)
        part = data[(slice(None),) * frames.axes.index("X") + (slice(edge),)]
        self.before.show(lay_out(View("before", part, frames.axes), run.source, frames))
