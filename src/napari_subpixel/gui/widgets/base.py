"""What all the widgets share: a layer, a form, Run and Cancel, and the frames' table and plots."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from magicgui.widgets import Container, SpinBox
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.events import disconnect_events
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QSizePolicy, QTabWidget, QWidget

from ...stack.errors import InputError
from ...stack.frame_lists import frames_in, frames_text
from ...stack.progress import Progress, Report
from ..forms.fields import FIELDS
from ..forms.form import Form
from ..forms.inputs import layer_menu, tooltip
from ..layers.catalogue import pictures
from ..layers.origin import made_by_a_run, origin_of
from ..layers.pictures import Picture, add
from ..layers.regions import go_to
from ..layers.run import Run, run_of
from ..panels.frames import FramePanel
from ..panels.opener import Opener
from ..panels.parts import Text, button, column, scrolling
from ..panels.plots import MOTION_CHARTS, PlotPanel
from ..request import RunRequest
from ..worker import Worker

NO_STACK = "Open a stack of frames, or try File > Open Sample > Subpixel."


class RunWidget(Container):
    """A widget that runs one job on a layer. Subclasses name its form, its layers and its job."""

    ACTIVITY: ClassVar[str]  # What napari's activity dock calls the job.
    SECTIONS: ClassVar[dict[str, Sequence[str]]]
    MAKES: ClassVar[tuple[str, ...]]  # The kinds of layer that are shown when the job ends.
    TAKES: ClassVar[tuple[str, ...]] = ()  # Those of earlier steps that it can start from.
    CHARTS: ClassVar = MOTION_CHARTS
    HAS_SCALE: ClassVar = True
    work: Callable[..., Run]  # The job, which a worker calls with the request and a report.

    def __init__(self, napari_viewer: ViewerModel) -> None:
        # napari may hand over a proxy, whose layers would not be identical with the real ones.
        self.viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.last_run: Run | None = None
        self._running_on: list[Image] = []
        self.layer = layer_menu(viewer, self._can_run, name="layer", label="Stack")
        self.layer.tooltip = tooltip("The layer with the slightly shifted frames.")
        self.scale = SpinBox(name="scale", label="Scale", value=2, min=1, max=16)
        self.scale.tooltip = tooltip(FIELDS["scale"].help)
        super().__init__(widgets=[self.layer, self.scale] if self.HAS_SCALE else [self.layer])
        self.status = Text()
        self.worker = Worker(self._failed, self.native)
        self.inspector = Worker(self._not_a_stack, self.native)
        self.form = Form(viewer, self.SECTIONS)
        self.frames, self.plots = FramePanel(), PlotPanel(viewer, self.CHARTS)
        self._lay_out()
        self.build()
        self._connect()
        self.show_run(None)
        self._show_running(False)
        self._start_on_selection()

    def build(self) -> None:
        """Add what is particular to a subclass."""

    def request(self) -> RunRequest:
        """What the widget asks for now."""
        if self.layer.value is None:
            raise InputError(NO_STACK)
        options = self.form.options(self.scale.value if self.HAS_SCALE else None)
        return RunRequest.of(self.viewer, self.form.stack_layers(), options)

    def run(self) -> None:
        """Start the job, as the Run button does."""

        def job(report: Report) -> tuple[Run, list[Picture], list[str]]:
            run = self.work(request, report)
            return run, *pictures(run, self.MAKES)

        with self.status.complaining():
            request = self.request()
            self.status.say("")
            self._show_running(True)
            self.progressed(Progress("Starting", total=0))
            self.worker.start(job, lambda out: self.finished(*out), self.progressed, self.ACTIVITY)

    def cancel(self, why: str = "Cancelled.") -> None:
        """Drop the job, as the Cancel button does."""
        self.worker.cancel()
        self._show_running(False)
        self.status.say(why)

    def progressed(self, progress: Progress) -> None:
        """Show how far the job is."""
        self.progress.setRange(0, max(progress.total, 1))
        self.progress.setValue(progress.done)
        self.progress.setFormat(progress.stage + ("… %p%" if progress.total > 1 else "…"))

    def finished(self, run: Run, found: list[Picture], notes: list[str]) -> None:
        """Add the job's layers."""
        self._show_running(False)
        added = [add(self.viewer, picture) for picture in found]
        self.show_run(run)
        self.viewer.layers.selection = added[:1]
        self.status.say(" ".join(notes))

    def has_layers(self, run: Run) -> bool:
        """Whether any of the run's layers is still in the viewer."""
        return any(run_of(layer) is run for layer in self.viewer.layers)

    def show_run(self, run: Run | None) -> None:
        """Fill the panels with this run."""
        self.last_run = run
        for panel in (self.frames, self.plots):
            panel.show_run(run)
            self.tabs.setTabEnabled(self.tabs.indexOf(panel), run is not None)
        self._show_struck()

    def closed(self) -> None:
        """The widget has been taken out of its dock."""
        disconnect_events(self.viewer.layers.events, self)
        disconnect_events(self.viewer.layers.selection.events, self)
        self.cancel("")
        self.show_run(None)

    def settings_changed(self, name: str) -> None:
        """A field has changed; `name` is "layer" for another stack."""
        if name in ("layer", "axes", "channels"):
            self._inspect()
        if name in ("layer", "exclude"):
            self._show_struck()

    def reset_choices(self, *_: Any) -> None:
        """Follow the viewer's layers."""
        self.layer.reset_choices()
        self.form.reset_choices()
        self._layer_changed()

    def _lay_out(self) -> None:
        self.outlook = Text()
        self.opener = Opener(self.viewer, self.status)
        self.run_button = button("Run", "Start. The stack itself is never changed.", self.run)
        self.cancel_button = button("Cancel", "Stop the run.", self.cancel)
        self.progress = QProgressBar()
        self.tabs = QTabWidget()
        self.tabs.setMinimumSize(300, 120)
        self.settings = scrolling(self.form.native)
        self.tabs.addTab(self.settings, "Settings")
        self.tabs.addTab(self.frames, "Frames")
        self.tabs.addTab(self.plots, "Plots")
        self.layer.native.parentWidget().layout().addWidget(self.opener)
        self.opener.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        row = QHBoxLayout()
        for widget, stretch in ((self.run_button, 1), (self.progress, 1), (self.cancel_button, 0)):
            row.addWidget(widget, stretch)
        body = QWidget()
        layout = column(body, self.outlook, self.status)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.insertLayout(0, row)
        layout.addWidget(self.tabs, stretch=1)
        body.setSizePolicy(self.tabs.sizePolicy())
        self.margins = (6, 6, 6, 2)
        self.native.layout().addWidget(body, stretch=1)

    def _follow_layers(self) -> None:
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            event.connect(self.reset_choices)
        events.inserted.connect(self._layer_inserted, position="last")
        events.removed.connect(self._layer_removed)
        self.viewer.layers.selection.events.active.connect(self._layer_selected)

    def _connect(self) -> None:
        self._follow_layers()
        self.layer.changed.connect(self._layer_changed)
        self.scale.changed.connect(lambda: self.settings_changed("scale"))
        self.form.changed.connect(self.settings_changed)
        self.native_parent_changed.connect(
            lambda: self._follow_layers() if self.native.parent() else self.closed()
        )
        self.opener.opened.connect(self._turn_to)
        self.frames.model.struck.connect(self._strike)
        self.frames.chosen.connect(self._go_to)
        self.plots.chosen.connect(self._go_to)

    def _can_run(self, layer: Layer) -> bool:
        kind = made_by_a_run(layer)
        return isinstance(layer, Image) and (kind in self.TAKES if kind else True)

    def _start_on_selection(self) -> None:
        stacks = [layer for layer in self.viewer.layers if self._can_run(layer) and layer.ndim > 2]
        active = self.viewer.layers.selection.active
        steps = [layer for layer in stacks if made_by_a_run(layer)]
        if stacks:
            self._turn_to(active if active in (steps or stacks) else (steps or stacks)[-1])
        self._layer_changed()
        self._inspect()

    def _turn_to(self, layer: Layer | None) -> None:
        if layer in self.layer.choices:
            self.layer.value = layer

    def _layer_inserted(self, event: Any) -> None:
        """Turn to a new sample or step. Other stacks do not displace one that the user opened."""
        new, current = event.value, self.layer.value
        if self.worker.busy or new.ndim < 3:
            return
        has_none = current is None or current.ndim < 3 or _is_a_sample(current)
        if has_none or _is_a_sample(new) or made_by_a_run(new) in self.TAKES:
            self._turn_to(new)

    def _layer_removed(self, event: Any) -> None:
        if event.value in self._running_on:
            self.cancel("Cancelled, since the stack's layer was deleted.")
        if self.last_run and not self.has_layers(self.last_run):
            self.show_run(None)

    def _layer_selected(self, event: Any) -> None:
        run = run_of(event.value)
        if made_by_a_run(event.value) in self.MAKES and run is not self.last_run:
            self.show_run(run)

    def _layer_changed(self) -> None:
        if (layer := self.layer.value) is self.form.layer:
            return
        origin, run = origin_of(layer), run_of(layer)
        suggested = run.options if run else origin.suggested if origin else {}
        if isinstance(suggested.get("scale"), int):
            self.scale.value = suggested["scale"]
        self.form.choose(layer, suggested)
        self.settings_changed("layer")

    def _inspect(self) -> None:
        self.inspector.cancel()
        self.run_button.setEnabled(self.layer.value is not None)
        self.outlook.say(NO_STACK if self.layer.value is None else "")
        if layers := self.form.stack_layers():
            request = RunRequest.of(self.viewer, layers, {"axes": self.form["axes"].option})
            self.inspector.start(lambda report: request.stack(), self.form.describe)

    def _not_a_stack(self, error: Exception) -> None:
        self.form.describe(None)
        if self.layer.value is not None and self.layer.value.ndim > 2:  # Naming its axes may help.
            self.form.sections["Dimensions"].expand(animate=False)
        self.outlook.complain(error)

    def _strike(self, frames: list[int]) -> None:
        """Turn to the stack that the table is about, and leave these frames out of it."""
        if self.last_run and not self._is_chosen(self.last_run):
            name = self.last_run.source.names_in(self.viewer)[0]
            self._turn_to(next((one for one in self.viewer.layers if one.name == name), None))
        if self.last_run and self._is_chosen(self.last_run):
            self.form["exclude"].value = frames_text(frames)

    def _is_chosen(self, run: Run) -> bool:
        layers = self.form.stack_layers()
        source = RunRequest.of(self.viewer, layers, {}).source if layers else None
        return source is not None and source.arrays[0] is run.source.arrays[0]

    def _show_struck(self) -> None:
        if run := self.last_run:
            with suppress(InputError):  # Half typed; Run will say what is wrong with it.
                typed = self.form["exclude"].value
                self.frames.show_struck(frames_in(typed) if self._is_chosen(run) else ())

    def _go_to(self, row: int) -> None:
        if run := self.last_run:
            columns = {"T": run.table["frame"], "P": run.table.get("position")}
            place = {axis: int(one[row]) for axis, one in columns.items() if one is not None}
            go_to(self.viewer, run.source, run.frames, place)

    def _show_running(self, running: bool) -> None:
        self.run_button.setVisible(not running)
        self.progress.setVisible(running)
        self.cancel_button.setVisible(running)
        self._running_on = self.form.stack_layers() if running else []

    def _failed(self, error: Exception) -> None:
        self.cancel("")
        self.status.complain(error)


def _is_a_sample(layer: Layer) -> bool:
    origin = origin_of(layer)
    return bool(origin and origin.suggested)
