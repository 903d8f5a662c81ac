"""The table of frames, in which frames can be struck out."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtGui import QFont
from qtpy.QtWidgets import QAbstractItemView, QTableView, QWidget

from ...stack.frame_lists import frames_text
from ..layers.run import Run
from .parts import Text, button, column, save_table

Role = Qt.ItemDataRole

MOST_REASONS = 3  # For leaving frames out, in the summary. The table has them all.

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
    "zoom": ("Zoom", "How much larger the frame shows the specimen than the reference does."),
    "left_out": ("Left out", "Why the frame was not used."),
}


class FrameModel(QAbstractTableModel):
    """A run's frame table, with a tick for each frame that the next run may use."""

    struck = Signal(list)  # All frames that are now struck out.

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.table: dict[str, Any] = {}
        self.excluded: set[int] = set()

    @property
    def names(self) -> list[str]:
        return [name for name in COLUMNS if name in self.table]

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
        reason = str(self.table["left_out"][row])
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

    chosen = Signal(int)  # The row that was clicked.

    def __init__(self) -> None:
        super().__init__()
        self._run: Run | None = None
        self.model = FrameModel(self)
        self.view = QTableView()
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.view.horizontalHeader().setResizeContentsPrecision(20)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.setModel(self.model)
        self.view.clicked.connect(self._choose)
        self.view.selectionModel().currentRowChanged.connect(self._choose)
        self.summary = Text()
        self.save_button = button("Save as CSV…", "Save this table.", self._save)
        column(self, self.summary, self.view, self.save_button)

    def show_run(self, run: Run | None) -> None:
        self._run, table = run, run.table if run else {}
        self.model.beginResetModel()
        self.model.table = table
        self.model.endResetModel()
        self.view.resizeColumnsToContents()
        self.summary.say(_summary(table, run.registration.has_bends) if run else "")

    def show_struck(self, frames: Iterable[int]) -> None:
        """Untick these frames."""
        self.model.excluded = set(frames)
        self.view.viewport().update()

    def _choose(self, index: Any) -> None:
        if index.isValid():
            self.chosen.emit(index.row())

    def _save(self) -> None:
        if run := self._run:
            save_table(self.summary, f"{run.source.names[0]} frames", run.table, *run.frames.inputs)


def _summary(table: dict[str, Any], has_bends: bool) -> str:
    reasons = np.asarray(table["left_out"])
    lines = [f"{np.sum(reasons == '')} of {len(reasons)} frames were used."]
    for reason in np.unique(reasons[reasons != ""])[:MOST_REASONS]:
        frames = frames_text(table["frame"][reasons == reason].tolist())
        lines.append(f"Left out {shorten(frames, 60)}: {reason}")
    if has_bends:
        lines.append("The frames also bend, which this table and its CSV do not hold.")
    return "\n".join([*lines, "Untick a frame and Run to leave it out."])
