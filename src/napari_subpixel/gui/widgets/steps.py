"""A widget for each step. Each can start from the layer that the step before has made."""

from typing import ClassVar

from magicgui.widgets import Container
from napari.layers import Image, Labels, Layer, Points

from ..forms.fields import names_in
from ..forms.form import ABOUT_AXES
from ..forms.inputs import layer_menu, tooltip
from ..layers.aligned import align
from ..layers.origin import made_by_a_run
from ..layers.run import Run
from ..panels.parts import button
from ..request import STEP_KINDS, RunRequest
from ..worker import Worker
from .base import RunWidget
from .enhance import EnhanceWidget


class RegisterWidget(RunWidget):
    """Finds how the frames moved, and moves other layers in the same way."""

    SECTIONS: ClassVar = {
        "Motion": names_in("Motion"),
        "Dimensions": (*ABOUT_AXES, "pixel_size"),
        "Camera": names_in("Camera"),
    }
    ACTIVITY = "Registering"
    MAKES = ("registered",)
    HAS_SCALE = False
    work = staticmethod(RunRequest.register)

    def build(self) -> None:
        self.target = layer_menu(self.viewer, _can_be_aligned, label="Apply to")
        self.target.tooltip = tooltip("An image, labels or points layer of the same frames.")
        self.apply_button = button("Apply", "Add a registered copy of that layer.", self.apply)
        self._apply_row = Container(widgets=[self.target])
        self._apply_row.margins = (4, 4, 4, 6)
        self.target.native.parentWidget().layout().addWidget(self.apply_button)
        self.form.layout.insertWidget(0, self._apply_row.native)
        self.applier = Worker(self.status.complain, self.native)

    def apply(self) -> None:
        """Add a registered copy of the target layer."""
        if self.last_run is None or self.target.value is None:
            return
        with self.status.complaining():
            job = align(self.last_run, self.target.value)
            self.status.say("")
            self.applier.start(lambda report: job(), lambda make: self.viewer.add_layer(make()))

    def show_run(self, run: Run | None) -> None:
        super().show_run(run)
        self._apply_row.enabled = run is not None
        if run is None:
            self.applier.cancel()

    def reset_choices(self, *_: object) -> None:
        super().reset_choices()
        self.target.reset_choices()


class ResampleWidget(RunWidget):
    """Brings the frames to evenly spaced sub-pixel positions, and fills those that none reached."""

    SECTIONS: ClassVar = {
        "": ("fill_null",),
        "Motion": ("motion", "reference", "exclude"),
        "Dimensions": ABOUT_AXES,
    }
    ACTIVITY = "Resampling"
    MAKES = ("uniform", "fills")
    TAKES = ("registered",)
    work = staticmethod(RunRequest.resample)


class ReconstructWidget(EnhanceWidget):
    """The one-button widget, which here takes the motion and the frames of an earlier step."""

    TAKES = STEP_KINDS


def _can_be_aligned(layer: Layer) -> bool:
    return isinstance(layer, Image | Labels | Points) and not made_by_a_run(layer)
