"""What a run gained, and what can be done with its result."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QApplication, QGridLayout, QMenu, QVBoxLayout, QWidget

from ...stack.progress import Report
from ..forms.help import tooltip
from ..layers.catalogue import KINDS
from ..runs import Run
from ..worker import Worker
from .charts import resolution_sentence
from .compare import Compare
from .parts import Text, ask_where, button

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
        self.exporter = Worker(self._not_exported, self)
        self.compare = Compare(viewer)
        self.add_button = button("Add layer", "Inspect the frames, the fit or the steps between.")
        self.add_button.setMenu(self._layer_menu())
        self.save_button = button(
            "Save…", "Save the image, calibrated, with its record.", self._save
        )
        self.report_button = button(
            "Report…", "Save pictures, plots, table and methods in one HTML file.", self._report
        )
        self.script_button = button(
            "Copy as script", "Copy Python that makes this result again.", self._copy_script
        )
        self._exports = (self.save_button, self.report_button, self.script_button)
        buttons = QGridLayout()
        for index, widget in enumerate((self.add_button, *self._exports)):
            buttons.addWidget(widget, *divmod(index, 2))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 6, 4, 2)
        layout.addWidget(self.compare)
        layout.addLayout(buttons)
        for text in (self.message, self.headline, self.reason, self.resolution, self.notes):
            layout.addWidget(text)
        layout.addStretch()

    def show_run(self, run: Run | None) -> None:
        """Show this run, and start to measure what it gained."""
        self._run = run
        self.compare.show_run(run)
        self.assessor.cancel()
        for text in (self.message, self.reason, self.resolution):
            text.say("")
        if run and (result := run.result):
            self.headline.say("Measuring what was gained…")
            self.notes.say("\n".join(f"• {note}" for note in result.notes))
            self.assessor.start(lambda report: result.verdict, partial(self._show_verdict, run))

    def _show_verdict(self, run: Run, verdict: Any) -> None:
        self.headline.say(verdict.headline)
        self.reason.say(" ".join(filter(None, [verdict.reason, verdict.advice])))
        self.assessor.start(lambda report: resolution_sentence(run), self.resolution.say)

    def _not_assessed(self, error: Exception) -> None:
        if not self.reason.text():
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

    def _save(self) -> None:
        self._save_as(IMAGE_FORMATS, lambda result: result.save)

    def _report(self) -> None:
        self._save_as({"HTML": ".html"}, lambda result: result.report)

    def _save_as(self, formats: dict[str, str], method: Callable[[Any], Any]) -> None:
        run = self._run
        if run and (where := ask_where(self, f"{run.source.names[0]} enhanced", formats)):
            path, overwrite = where

            def write(report: Report) -> Path:
                method(run.result)(path, overwrite=overwrite)
                return path

            self._export(f"Saving {path.name}…", write, lambda path: f"Saved {path.name}.")

    def _copy_script(self) -> None:
        def copy(script: str) -> str:
            QApplication.clipboard().setText(script)
            return "Copied. Paste it into napari's console."

        if (run := self._run) is None or (result := run.result) is None:
            return
        names = run.source.names_in(self._viewer)
        # A mask is written out, since it packs well and its layer may be painted on further.
        expressions = {
            option: f"viewer.layers[{layer.names_in(self._viewer)[0]!r}]"
            for option, layer in run.option_layers.items()
            if option != "mask"
        }

        def write(report: Report) -> str:
            from ...pipeline.script import as_script

            layers = names if run.source.split else names[0]
            return as_script(result, layer_name=layers, expressions=expressions)

        self._export("Writing the script…", write, copy)

    def _export(
        self, doing: str, work: Callable[[Report], Any], done: Callable[[Any], str]
    ) -> None:
        self._exporting(doing)
        self.exporter.start(work, lambda made: self._exporting(done(made), over=True))

    def _exporting(self, text: str, over: bool = False) -> None:
        self.message.say(text)
        for action in self._exports:
            action.setEnabled(over)

    def _not_exported(self, error: Exception) -> None:
        self._exporting("", over=True)
        self.message.complain(error)
