"""The table of frames, in which frames can be struck out."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtGui import QFont
from qtpy.QtWidgets import QAbstractItemView, QTableView, QVBoxLayout, QWidget

import napari_subpixel as sp

from ..forms.inputs import frames_text
from ..runs import Run
from .parts import Text, ask_where, button

Role = Qt.ItemDataRole

MOST_REASONS = 3  # Above the table, which has them all.

COLUMNS = {  # Heading and tooltip, in the order shown.
    "frame": ("Frame", "Counted from 0. Untick a frame to leave it out of the next run."),
    "position": ("Position", "The stage position."),
    "shift_rows": ("Δy", "The shift that aligns the frame, in camera pixels."),
    "shift_cols": ("Δx", "The shift that aligns the frame, in camera pixels."),
    "uncertainty": ("±", "How well the shift is known, in camera pixels."),
    "weight": ("Weight", "How much the frame counts."),
    "gain": ("Gain", "The frame's brightness, which shows bleaching and flicker."),
    "offset": ("Offset", "The level added to the whole frame."),
    "rotation": ("Rotation", "In degrees."),
    "left_out": ("Left out", "Why the frame was not used."),
}


class FrameModel(QAbstractTableModel):
    """A run's frame table, with a tick for each frame that the next run may use."""

    struck = Signal(list)

    def __init__(self, table: dict[str, Any], parent: QWidget) -> None:
        super().__init__(parent)
        self.table = table
        self.names = [name for name in COLUMNS if name in table]
        self.excluded: set[int] = set()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.table.get("frame", ()))

    def columnCount(self, parent: Any = None) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: Any = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.names):
            return None
        heading, hint = COLUMNS[self.names[section]]
        return {Role.DisplayRole: heading, Role.ToolTipRole: hint}.get(role)

    def flags(self, index: Any) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if index.column() == 0 else flags

    def data(self, index: Any, role: Any = Role.DisplayRole) -> Any:
        row = index.row()
        if role == Role.DisplayRole:
            value = self.table[self.names[index.column()]][row]
            if isinstance(value, float | np.floating):
                return f"{value:z.3f}" if np.isfinite(value) else ""
            return str(value)
        excluded = self.table["frame"][row] in self.excluded
        if role == Role.CheckStateRole and index.column() == 0:
            return Qt.CheckState.Unchecked if excluded else Qt.CheckState.Checked
        reason = str(self.table["left_out"][row]) if "left_out" in self.table else ""
        if role == Role.FontRole and (excluded or reason):
            font = QFont()
            font.setStrikeOut(self.names[index.column()] != "left_out")
            return font
        return reason or None if role == Role.ToolTipRole else None

    def setData(self, index: Any, value: Any, role: Any = Role.EditRole) -> bool:
        if role != Role.CheckStateRole:
            return False
        frame = {int(self.table["frame"][index.row()])}
        ticked = Qt.CheckState(value) == Qt.CheckState.Checked
        self.struck.emit(sorted(self.excluded - frame if ticked else self.excluded | frame))
        return True


class FramePanel(QWidget):
    """The table, and a button that saves it."""

    chosen = Signal(dict)  # The place of the frame that was clicked, such as {"T": 3}.
    struck = Signal(list)  # All frames that are now struck out.

    def __init__(self) -> None:
        super().__init__()
        self._run: Run | None = None
        self.model = FrameModel({}, self)
        self.view = QTableView()
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.view.horizontalHeader().setResizeContentsPrecision(20)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.setModel(self.model)
        self.view.clicked.connect(self._choose)
        self.view.selectionModel().currentRowChanged.connect(self._choose)
        self.model.struck.connect(self.struck)
        self.summary = Text()
        self.save_button = button("Save as CSV…", "Save this table.", self._save)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 4, 2, 2)
        for widget in (self.summary, self.view, self.save_button):
            layout.addWidget(widget)

    def show_run(self, run: Run | None) -> None:
        """Show this run's frames."""
        self._run, table = run, run.table if run else {}
        self.model.beginResetModel()
        self.model.table, self.model.names = table, [name for name in COLUMNS if name in table]
        self.model.endResetModel()
        self.view.resizeColumnsToContents()
        self.summary.say(_summary(table) if table else "")

    def show_struck(self, frames: Iterable[int]) -> None:
        """Untick these frames."""
        self.model.excluded = set(frames)
        self.view.viewport().update()

    def _choose(self, index: Any) -> None:
        if index.isValid():
            self.chosen.emit(place_of(self.model.table, index.row()))

    def _save(self) -> None:
        run = self._run
        if run and (where := ask_where(self, f"{run.source.names[0]} frames", {"CSV": ".csv"})):
            path, overwrite = where
            try:
                sp.write_table(path, run.table, overwrite, inputs=[run.frames.source])
                self.summary.say(f"Saved {path.name}.")
            except (sp.InputError, OSError) as error:
                self.summary.complain(error)


def _summary(table: dict[str, Any]) -> str:
    reasons = np.asarray(table["left_out"])
    lines = [f"{np.sum(reasons == '')} of {len(reasons)} frames were used."]
    for reason in np.unique(reasons[reasons != ""])[:MOST_REASONS]:
        frames = frames_text(table["frame"][reasons == reason].tolist())
        lines.append(f"Left out {shorten(frames, 60)}: {reason}")
    return "\n".join([*lines, "Untick a frame and Run to leave it out."])


def place_of(table: dict[str, Any], row: int) -> dict[str, int]:
    """The frame, and any stage position, that a row of the table is about."""
    columns = {"T": "frame", "P": "position"}
    return {axis: int(table[name][row]) for axis, name in columns.items() if name in table}
