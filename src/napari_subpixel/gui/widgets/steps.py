"""A widget for each step. Each can start from the layer that the step before has made."""

from collections.abc import Sequence
from typing import ClassVar

from magicgui.widgets import Container
from napari.layers import Image, Labels, Layer, Points

from ...stack.errors import InputError
from ...stack.progress import Report
from ..forms.help import tooltip
from ..forms.inputs import layer_menu
from ..layers.aligned import align
from ..layers.origin import made_by_a_run
from ..panels.parts import button
from ..runs import STEP_KINDS, Request, Run
from ..worker import Worker
from .base import RunWidget
from .enhance import AXES, CAMERA, MOTION, EnhanceWidget


class RegisterWidget(RunWidget):
    """Finds how the frames moved, and moves other layers in the same way."""

    SECTIONS: ClassVar[dict[str, Sequence[str]]] = {
        "Motion": (*MOTION, "refine"),
        "Dimensions": (*AXES, "pixel_size"),
        "Camera": CAMERA,
    }
    MAKES = ("registered",)
    HAS_SCALE = False

    def build(self) -> None:
        self.target = layer_menu(self.viewer, _can_be_aligned, label="Apply to")
        self.target.tooltip = tooltip("An image, labels or points layer of the same frames.")
        self.apply_button = button("Apply", "Add a registered copy of that layer.", self.apply)
        self._apply_row = Container(widgets=[self.target])
        self._apply_row.margins = (4, 4, 4, 6)
        self.target.native.parentWidget().layout().addWidget(self.apply_button)
        self.form.put_first(self._apply_row.native)
        self.applier = Worker(self.status.complain, self.native)

    def work(self, request: Request, report: Report) -> Run:
        return request.register(report)

    def apply(self) -> None:
        """Add a registered copy of the target layer."""
        if self.last_run is None or self.target.value is None:
            return
        try:
            job = align(self.last_run, self.target.value)
        except InputError as error:
            self.status.complain(error)
            return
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

    SECTIONS: ClassVar[dict[str, Sequence[str]]] = {
        "": ("fill_null",),
        "Motion": ("motion", "reference", "exclude"),
        "Dimensions": AXES,
    }
    MAKES = ("uniform", "fills")
    TAKES = ("registered",)

    def work(self, request: Request, report: Report) -> Run:
        return request.resample(report)


class ReconstructWidget(EnhanceWidget):
    """The one-button widget, which here takes the motion and the frames of an earlier step."""

    TAKES = STEP_KINDS


def _can_be_aligned(layer: Layer) -> bool:
    return isinstance(layer, Image | Labels | Points) and not made_by_a_run(layer)
