"""The one-button widget."""

from collections.abc import Sequence
from typing import Any, ClassVar

from napari.components import ViewerModel
from napari.layers import Image

import napari_subpixel as sp

from ...stack.errors import InputError
from ...stack.progress import Progress, Report
from ...stack.stack import Stack
from ..layers.pictures import Picture
from ..layers.source import Source
from ..panels.charts import CHARTS
from ..panels.estimate import Estimate
from ..panels.parts import delayed, scrolling
from ..panels.planner import Planner
from ..panels.preview import Preview
from ..panels.result import ResultPanel
from ..runs import Request, Run
from ..worker import Worker
from .base import RunWidget

MOTION = ("motion", "reference", "exclude", "registration_channel", "registration", "shift_unit")
CAMERA = ("dark", "dark_level", "flat", "mask", "saturation")
AXES = ("frame_axis", "axes", "channels")

DRAGGED = ("strength", "optics", "region")  # What the preview follows without starting anew.
NOT_FORESEEN = ("strength", "region", "layers")  # What does not bear on the quick verdict.
OUTLOOKS = {
    True: "Quick look: these frames should gain resolution.",
    False: "Quick look: expect less noise, but no more resolution.",
    None: "Quick look: it takes a run to tell what these frames gain.",
}


class EnhanceWidget(RunWidget):
    """From a stack of frames to a finer image, with the evidence of what was gained."""

    SECTIONS: ClassVar[dict[str, Sequence[str]]] = {
        "Image": ("strength", "region"),
        "Optics": ("optics", "pixel_size"),
        "Dimensions": (*AXES, "column_scale", "window", "window_step"),
        "Motion": (*MOTION, "refine"),
        "Camera": CAMERA,
        "Method": ("method", "fill_null", "prior", "cutoff_ratio", "threshold", "solver"),
        "Layers to add": ("layers",),
    }
    MAKES = ("result",)
    CHARTS: ClassVar = CHARTS

    def __init__(self, viewer: ViewerModel) -> None:
        self._solving: tuple[Source, Stack, dict[str, Any]] | None = None
        self._settings_as_run = False
        super().__init__(viewer)

    def build(self) -> None:
        self.estimate = Estimate(self.viewer)
        self.result = ResultPanel(self.viewer)
        self.result.layer_wanted.connect(self._add_layer)
        self.result_tab = scrolling(self.result)
        self.tabs.insertTab(1, self.result_tab, "Result")
        self.planner = Planner()
        self.tabs.addTab(self.planner, "Plan")
        self.preview = Preview(self.viewer, self.request)
        self.form.put_first(self.preview)
        self.forecaster = Worker(self.outlook.complain, self.native)
        self.forecast_due = delayed(self.native, 400, self._forecast)

    def work(self, request: Request, report: Report) -> Run:
        stack, options = request.resolve(report)
        self._solving = request.source, stack, options
        return request.solve(stack, options, report)

    def run(self) -> None:
        self.preview.box.setChecked(False)
        self.forecast_due.stop()
        self.estimate.reset()
        self._settings_as_run = True
        super().run()
        if self.worker.busy:
            self.forecaster.cancel()
            self.outlook.say("")

    def cancel(self, why: str = "Cancelled.") -> None:
        super().cancel(why)
        self.estimate.reset()
        self._solving = None

    def progressed(self, progress: Progress) -> None:
        super().progressed(progress)
        if progress.image is not None and self._solving:
            self.estimate.show(progress.image, *self._solving)

    def finished(self, run: Run, found: list[Picture], notes: list[str]) -> None:
        self._solving = None
        super().finished(run, found, notes)
        self.tabs.setCurrentWidget(self.result_tab)
        self.queue.extend(run, self.form.kinds(), visible=False)
        if self._settings_as_run and "region" not in run.options:
            self.preview.start_from(run)

    def add_layers(self, found: list[Picture]) -> list[Image]:
        return self.estimate.shown.hand_over(found) or super().add_layers(found)

    def show_run(self, run: Run | None) -> None:
        super().show_run(run)
        self.result.show_run(run)
        self.tabs.setTabEnabled(self.tabs.indexOf(self.result_tab), run is not None)
        if run is None:
            self.tabs.setCurrentWidget(self.settings)

    def closed(self) -> None:
        super().closed()
        self.preview.box.setChecked(False)
        self.forecast_due.stop()
        self.forecaster.cancel()

    def inspected(self, stack: Stack) -> None:
        super().inspected(stack)
        self.forecast_due.start()

    def settings_changed(self, name: str) -> None:
        super().settings_changed(name)
        if name in DRAGGED:
            self.preview.refresh()
        elif name != "layers":
            self._settings_as_run = False
            self.preview.start_from(None)
        if name == "layer":
            self.preview.box.setChecked(False)
        if name not in NOT_FORESEEN:
            self.forecaster.cancel()
            self.forecast_due.start()

    def _add_layer(self, kind: str) -> None:
        if self.last_run:
            self.status.say("")
            self.queue.extend(self.last_run, [kind], visible=True)

    def _forecast(self) -> None:
        if self.worker.busy or self.preview.box.isChecked() or self.layer.value is None:
            return
        try:
            request = self.request()
        except InputError as error:
            self.outlook.complain(error)
            return

        def work(report: Report) -> Any:
            stack, options = request.resolve(report)
            return sp.quick_verdict(stack, **options)

        self.forecaster.start(work, self._show_forecast)

    def _show_forecast(self, verdict: Any) -> None:
        text = OUTLOOKS[verdict.gains_resolution]
        self.outlook.say(text if verdict.gains_resolution else f"{text} {verdict.reason}")
