"""The plots, in napari's theme."""

from collections.abc import Callable
from typing import Any

from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..runs import Run
from ..worker import Worker, import_gently
from .charts import Chart
from .frames import place_of
from .parts import Text

COLOURS = ("#3d9be9", "#e8862c")  # They differ for the colour-blind, and show in both themes.


class PlotPanel(QWidget):
    """One plot at a time, chosen from a list. Nothing is done while the panel is out of sight."""

    chosen = Signal(dict)  # The place of the frame that was clicked, such as {"T": 3}.

    def __init__(self, viewer: ViewerModel, charts: dict[str, Callable[[Run], Chart]]) -> None:
        super().__init__()
        self._viewer, self._charts = viewer, charts
        self._run: Run | None = None
        self._chart: Chart | None = None
        self.plot: Any = None
        self.menu = QComboBox()
        self.menu.addItems(list(charts))
        self.menu.currentIndexChanged.connect(lambda: self._update())
        self.caption = Text()
        self.worker = Worker(self.caption.complain, self)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(2, 4, 2, 2)
        self._layout.addWidget(self.menu)
        self._layout.addWidget(self.caption)
        self._layout.addStretch(1)
        viewer.events.theme.connect(self._update)

    def show_run(self, run: Run | None) -> None:
        """Plot this run."""
        self._run = run
        self._update()

    def showEvent(self, event: Any) -> None:
        self._update()

    def _update(self) -> None:
        self.worker.cancel()
        if self.plot is not None:
            self.plot.clear()
        if (run := self._run) is None or not self.isVisible():
            return
        make = self._charts[self.menu.currentText()]
        self.caption.say("Measuring…")
        self.worker.start(lambda report: make(run), self._made)

    def _made(self, chart: Chart) -> None:
        # Events go on during the import, and may bring a newer chart.
        importing, self._chart = self._chart is not None, chart
        if not importing:
            pg = import_gently("pyqtgraph")
            chart, self._chart = self._chart, None
            self._draw(pg, chart)

    def _draw(self, pg: Any, chart: Chart) -> None:
        if self.plot is None:
            self.plot = pg.PlotWidget(enableMenu=False)
            self.plot.setMinimumHeight(160)
            self.plot.setMaximumHeight(360)
            self.plot.hideButtons()
            legend = self.plot.plotItem.legend = pg.LegendItem(colCount=2, frame=False)
            self.plot.plotItem.layout.addItem(legend, 4, 0, 1, 3)  # Below, where it hides no point.
            self._layout.insertWidget(1, self.plot, stretch=100)
        theme = get_theme(self._viewer.theme)
        ink = theme.text.as_hex()
        self.plot.setBackground(theme.background.as_hex())
        self.plot.plotItem.legend.setLabelTextColor(ink)
        for side, label in (("bottom", chart.x_label), ("left", chart.y_label)):
            axis = self.plot.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(ink)
            axis.setTextPen(ink)
            axis.setLabel(label, color=ink)
        self._draw_series(pg, chart)
        self._draw_guides(pg, chart, ink)
        self.caption.say(chart.caption)

    def _draw_series(self, pg: Any, chart: Chart) -> None:
        for series, colour in zip(chart.series, COLOURS, strict=False):
            item = self.plot.plot(
                series.x,
                series.y,
                name=series.name or None,
                pen=pg.mkPen(colour) if series.joined else None,
                symbol="o" if series.marked else None,
                symbolSize=7,
                symbolBrush=colour,
                symbolPen=None,
                antialias=True,
            )
            if series.rows is not None:
                item.sigPointsClicked.connect(
                    lambda item, points, event, rows=series.rows: self._choose(
                        rows[points[0].index()]
                    )
                )

    def _draw_guides(self, pg: Any, chart: Chart, ink: str) -> None:
        dashes = pg.mkPen(ink, style=Qt.PenStyle.DashLine)
        for name, place in chart.x_marks.items():
            style = {"color": ink, "position": 0.4, "rotateAxis": (1, 0), "anchor": (0.5, 1)}
            self.plot.addItem(pg.InfiniteLine(place, pen=dashes, label=name, labelOpts=style))
        self.plot.invertY(chart.cells is not None)
        if chart.cells is None:
            self.plot.enableAutoRange()
            return
        for count, angle in zip(chart.cells, (0, 90), strict=True):
            for edge in range(count + 1):
                self.plot.addItem(pg.InfiniteLine(edge / count, angle, pen=dashes))
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1))

    def _choose(self, row: int) -> None:
        if self._run is not None:
            self.chosen.emit(place_of(self._run.table, row))
