"""What a run gained, and what can be done with its result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QApplication, QGridLayout, QMenu, QWidget

from ..forms.inputs import tooltip
from ..layers.catalogue import KINDS
from ..layers.run import Run
from ..worker import Worker
from .compare import Compare
from .parts import Text, ask_where, button, column

IMAGE_FORMATS = {"OME-TIFF": ".ome.tif", "OME-Zarr": ".ome.zarr"}


class ResultPanel(QWidget):
    """The verdict, the resolution and the notes, under the actions on the result."""

    layer_wanted = Signal(str)

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._run: Run | None = None
        self.headline, self.resolution = Text(bold=True), Text()
        self.reason, self.notes, self.message = Text(), Text(), Text()
        self.assessor = Worker(self._not_assessed, self)
        self.compare = Compare(viewer)
        self.add_button = button("Add layer", "Inspect the frames, the fit or the steps between.")
        self.add_button.setMenu(self._layer_menu())
        save = partial(self._save, IMAGE_FORMATS, lambda result: result.save)
        report = partial(self._save, {"HTML": ".html"}, lambda result: result.report)
        self.save_button = button("Save…", "Save the image, calibrated, with its record.", save)
        self.report_button = button("Report…", "Save pictures, plots and methods as HTML.", report)
        self.script_button = button("Copy as script", "Python to repeat the run.", self._script)
        actions = self.add_button, self.save_button, self.report_button, self.script_button
        buttons = QGridLayout()
        for index, widget in enumerate(actions):
            buttons.addWidget(widget, *divmod(index, 2))
        texts = self.message, self.headline, self.reason, self.resolution, self.notes
        layout = column(self, self.compare, *texts)
        layout.insertLayout(1, buttons)
        layout.addStretch()

    def show_run(self, run: Run | None) -> None:
        """Show this run, and start to measure what it gained."""
        self._run = run
        self.compare.show_run(run)
        self.assessor.cancel()
        for text in (self.message, self.reason, self.resolution):
            text.say("")
        if run:
            self.headline.say("Measuring what was gained…")
            self.notes.say("\n".join(f"• {note}" for note in run.result.notes))
            self.assessor.start(lambda report: (run.result.verdict, run.resolution()), self._show)

    def _show(self, found: tuple[Any, Any]) -> None:
        verdict, resolution = found
        self.headline.say(verdict.headline)
        self.reason.say(" ".join(filter(None, [verdict.reason, verdict.advice])))
        self.resolution.say(str(resolution))

    def _not_assessed(self, error: Exception) -> None:
        self.headline.say("The gain could not be measured.")
        self.resolution.complain(error)

    def _layer_menu(self) -> QMenu:
        menu = QMenu(self)
        menu.setToolTipsVisible(True)
        for key, kind in KINDS.items():
            action = menu.addAction(kind.label)
            action.setToolTip(tooltip(kind.tooltip))
            action.triggered.connect(lambda checked=False, key=key: self.layer_wanted.emit(key))
        return menu

    def _save(self, formats: dict[str, str], method: Callable[[Any], Any]) -> None:
        run = self._run
        if run and (where := ask_where(self, f"{run.source.names[0]} enhanced", formats)):
            path, overwrite = where
            self.message.say(f"Saving {path.name}…")
            # Each file has its own worker, so that saving one does not cancel another.
            Worker(self.message.complain, self).start(
                lambda report: method(run.result)(path, overwrite=overwrite),
                lambda _: self.message.say(f"Saved {path.name}."),
                title="Saving",
            )

    def _script(self) -> None:
        if (run := self._run) is None:
            return
        names = run.source.names_in(self._viewer)
        # A mask's pixels go into the script, since its layer may be painted on further.
        expressions = {
            option: f"viewer.layers[{layer.names_in(self._viewer)[0]!r}]"
            for option, layer in run.option_layers.items()
            if option != "mask"
        }
        layers = names if run.source.split else names[0]
        write = partial(run.result.script, layers, expressions)
        Worker(self.message.complain, self).start(lambda report: write(), self._copy)

    def _copy(self, script: str) -> None:
        QApplication.clipboard().setText(script)
        self.message.say("Copied. Paste it into napari's console.")
