"""From the objective and the camera to the frames that are worth taking."""

from typing import Any

from magicgui.widgets import Container, FloatSpinBox
from qtpy.QtWidgets import QPlainTextEdit, QWidget

import napari_subpixel as sp

from ...stack.progress import Report
from ..forms.inputs import tooltip
from ..forms.optics import numbers_in, remembered
from ..request import load_engine
from ..worker import Worker
from .parts import Text, button, column, save_table


class Planner(QWidget):
    """The useful scale, the number of frames and the stage offsets for a microscope."""

    def __init__(self) -> None:
        super().__init__()
        self.plan: Any = None
        optics = remembered()
        self._fields: Container = Container()
        self._fields.margins = (0, 0, 0, 0)
        self.aperture = self._field("NA", optics.numerical_aperture, 0.02, 1.7, 0.05)
        self.aperture.tooltip = tooltip("The numerical aperture, as engraved on the objective.")
        self.magnification = self._field("Magnification", 20, 0.01, 500, 1)
        self.magnification.tooltip = tooltip("From the specimen to the camera, with any adapter.")
        self.wavelength = self._field(
            "Light (nm)", numbers_in(optics.wavelengths, 520)[0], 200, 1700, 10
        )
        self.wavelength.tooltip = tooltip("The emitted light's wavelength.")
        self.wavelength.native.setDecimals(0)
        self.camera_pixel = self._field("Camera pixel (µm)", 6.5, 0.1, 200, 0.05)
        self.camera_pixel.tooltip = tooltip("The side of a pixel on the sensor, times any binning.")
        self._fields.changed.connect(self._update)
        self.text = QPlainTextEdit(readOnly=True)
        self.message = Text()
        self.save_button = button("Save offsets as CSV…", "For the stage's software.", self._save)
        self.worker = Worker(self.message.complain, self)
        column(self, self._fields.native, self.text, self.message, self.save_button)

    def _field(self, label: str, value: float, least: float, most: float, step: float) -> Any:
        value = min(max(value, least), most)
        self._fields.append(FloatSpinBox(value=value, label=label, min=least, max=most, step=step))
        return self._fields[-1]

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
        save_table(self.message, "stage offsets", self.plan.table)
