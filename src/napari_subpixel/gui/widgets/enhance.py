"""The one-button widget."""

from typing import Any, ClassVar

from superqt.utils import qdebounced

import napari_subpixel as sp

from ...stack.progress import Progress, Report
from ..forms.fields import names_in
from ..layers.catalogue import pictures
from ..layers.pictures import Picture, add
from ..layers.run import Run
from ..panels.estimate import LiveImage
from ..panels.parts import scrolling
from ..panels.planner import Planner
from ..panels.plots import MOTION_CHARTS, RESULT_CHARTS
from ..panels.preview import Preview
from ..panels.result import ResultPanel
from ..request import RunRequest
from ..worker import Worker
from .base import RunWidget

TITLES = ("Image", "Optics", "Dimensions", "Motion", "Camera", "Method", "Layers to add")
DRAGGED = ("strength", "optics", "region")  # The preview keeps the motion when these change.
NOT_FORESEEN = ("strength", "region", "layers")  # These do not bear on the quick look.
OUTLOOKS = {
    True: "Quick look: these frames should gain resolution.",
    False: "Quick look: expect less noise, but no more resolution.",
    None: "Quick look: it takes a run to tell what these frames gain.",
}


class EnhanceWidget(RunWidget):
    """From a stack of frames to a finer image, with the evidence of what was gained."""

    ACTIVITY = "Enhancing"
    SECTIONS: ClassVar = {title: names_in(title) for title in TITLES}
    MAKES = ("result",)
    CHARTS: ClassVar = MOTION_CHARTS | RESULT_CHARTS

    _settings_as_run = False  # Whether the preview can take over the run's motion.

    def build(self) -> None:
        self.estimate = LiveImage(self.viewer)
        self.result = ResultPanel(self.viewer)
        self.result.layer_wanted.connect(self._add_layer)
        self.result_tab = scrolling(self.result)
        self.tabs.insertTab(1, self.result_tab, "Result")
        self.planner = Planner()
        self.tabs.addTab(self.planner, "Plan")
        self.preview = Preview(self.viewer, self.request)
        self.form.layout.insertWidget(0, self.preview)
        self.forecaster = Worker(self.outlook.complain, self.native)
        self.forecast_due = qdebounced(self._forecast, 400, parent=self.native)

    def work(self, request: RunRequest, report: Report) -> Run:
        stack, options = request.resolve(report)
        self.estimate.about = request.source, stack, options
        return request.solve(stack, options, report)

    def run(self) -> None:
        self.preview.box.setChecked(False)
        self.estimate.reset()
        self._settings_as_run = True
        super().run()
        if self.worker.busy:
            self.forecast_due.cancel()
            self.forecaster.cancel()
            self.outlook.say("")

    def cancel(self, why: str = "Cancelled.") -> None:
        super().cancel(why)
        self.estimate.reset()

    def progressed(self, progress: Progress) -> None:
        super().progressed(progress)
        self.estimate.show(progress.image)

    def finished(self, run: Run, found: list[Picture], notes: list[str]) -> None:
        self.estimate.reset()
        super().finished(run, found, notes)
        self.tabs.setCurrentWidget(self.result_tab)
        self._add_layers(run, [box.name for box in self.form["layers"] if box.value], visible=False)
        if self._settings_as_run and "region" not in run.options:
            self.preview.start_from(run)

    def show_run(self, run: Run | None) -> None:
        super().show_run(run)
        self.result.show_run(run)
        self.tabs.setTabEnabled(self.tabs.indexOf(self.result_tab), run is not None)
        if run is None:
            self.tabs.setCurrentWidget(self.settings)

    def closed(self) -> None:
        super().closed()
        self.preview.box.setChecked(False)
        self.forecast_due.cancel()
        self.forecaster.cancel()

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
            self.forecast_due()

    def _add_layer(self, kind: str) -> None:
        if self.last_run:
            self.status.say("")
            self._add_layers(self.last_run, [kind], visible=True)

    def _add_layers(self, run: Run, kinds: list[str], visible: bool) -> None:
        """Add one kind after another, so that the viewer draws in between."""

        def made(found: tuple[list[Picture], list[str]]) -> None:
            if self.has_layers(run):  # Else the user has deleted the result meanwhile.
                for picture in found[0]:
                    add(self.viewer, picture, visible)
                if found[1]:
                    self.status.say(" ".join([self.status.text(), *found[1]]).strip())
                self._add_layers(run, kinds[1:], visible)

        if kinds:
            worker = Worker(self.status.complain, self.native)
            worker.start(lambda report: pictures(run, kinds[:1]), made, title="Adding a layer")

    def _forecast(self) -> None:
        if self.worker.busy or self.preview.box.isChecked() or self.layer.value is None:
            return

        def work(report: Report) -> Any:
            stack, options = request.resolve(report)
            return sp.quick_verdict(stack, **options)

        with self.outlook.complaining():
            request = self.request()
            self.forecaster.start(work, self._show_forecast)

    def _show_forecast(self, verdict: Any) -> None:
        text = OUTLOOKS[verdict.gains_resolution]
        self.outlook.say(text if verdict.gains_resolution else f"{text} {verdict.reason}")
