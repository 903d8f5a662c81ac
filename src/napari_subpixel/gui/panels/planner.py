"""From the objective and the camera to the frames that are worth taking."""

from typing import Any

from magicgui.widgets import Container, FloatSpinBox, SpinBox
from qtpy.QtWidgets import QPlainTextEdit, QVBoxLayout, QWidget

import napari_subpixel as sp

from ...stack.progress import Report
from ..forms.help import tooltip
from ..forms.optics import numbers_in, remembered
from ..runs import load_engine
from ..worker import Worker
from .parts import Text, ask_where, button


class Planner(QWidget):
    """The useful scale, the number of frames and the stage offsets for a microscope."""

    def __init__(self, viewer: object = None) -> None:
        super().__init__()  # Every dock is handed the viewer, which this one does not need.
        self.plan: Any = None
        optics = remembered()
        self.aperture = FloatSpinBox(
            label="NA", value=optics.numerical_aperture, min=0.02, max=1.7, step=0.05
        )
        self.magnification = FloatSpinBox(
            label="Magnification", value=20, min=0.01, max=500, step=1
        )
        self.wavelength = SpinBox(label="Light (nm)", min=200, max=1700, value=520, step=10)
        self.wavelength.native.setValue(round(numbers_in(optics.wavelengths, 520)[0]))
        self.camera_pixel = FloatSpinBox(
            label="Camera pixel (µm)", value=6.5, min=0.1, max=200, step=0.05
        )
        hints: dict[Any, str] = {
            self.aperture: "The numerical aperture, as engraved on the objective.",
            self.magnification: "From the specimen to the camera, with any adapter.",
            self.wavelength: "The emitted light's wavelength.",
            self.camera_pixel: "The side of a pixel on the sensor, times any binning.",
        }
        for field, hint in hints.items():
            field.tooltip = tooltip(hint)
        self._fields: Container = Container()
        self._fields.extend(hints)
        self._fields.margins = (0, 0, 0, 0)
        self._fields.changed.connect(self._update)
        self.text = QPlainTextEdit()
        self.text.setReadOnly(True)
        self.message = Text()
        self.save_button = button("Save offsets as CSV…", "For the stage's software.", self._save)
        self.worker = Worker(self.message.complain, self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 6, 4, 2)
        for widget in (self._fields.native, self.text, self.message, self.save_button):
            layout.addWidget(widget)

    def showEvent(self, event: Any) -> None:
        self._update()

    def _update(self) -> None:
        aperture, wavelength = self.aperture.value, self.wavelength.value / 1000
        pixel_size, magnification = self.camera_pixel.value, self.magnification.value

        def work(report: Report) -> Any:
            load_engine()
            return sp.plan(aperture, wavelength, pixel_size, magnification)

        self.save_button.setEnabled(False)
        self.worker.start(work, self._show)

    def _show(self, plan: Any) -> None:
        self.plan = plan
        self.text.setPlainText(str(plan))
        self.message.say("")
        self.save_button.setEnabled(True)

    def _save(self) -> None:
        if where := ask_where(self, "stage offsets", {"CSV": ".csv"}):
            path, overwrite = where
            try:
                sp.write_table(path, self.plan.table, overwrite)
                self.message.say(f"Saved {path.name}.")
            except (sp.InputError, OSError) as error:
                self.message.complain(error)
