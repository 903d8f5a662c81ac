"""The plots, in napari's theme."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QWidget

from ...reporting import charts
from ..layers.run import Run
from ..worker import Worker
from .parts import Text, column

COLOURS = ("#3d9be9", "#e8862c")  # They differ for the colour-blind, and show in both themes.

Charts = dict[str, Callable[[Run], charts.Chart]]  # They are made in a worker, as some take long.
MOTION_CHARTS: Charts = {
    "Drift": lambda run: charts.drift(run.table),
    "Sub-pixel coverage": lambda run: charts.coverage(run.table, run.scale),
}
RESULT_CHARTS: Charts = {
    "Ring correlation": lambda run: charts.ring_correlation(run.resolution()),
    "Convergence": lambda run: charts.convergence(*astuple(run.result.convergence)),
    "Huber threshold": lambda run: charts.huber_threshold(
        run.result.threshold_curve(), run.result.threshold
    ),
}


class PlotPanel(QWidget):
    """One plot at a time, chosen from a list. Nothing is done while the panel is out of sight."""

    chosen = Signal(int)  # The frame table's row for the point that was clicked.

    def __init__(self, viewer: ViewerModel, offered: Charts) -> None:
        super().__init__()
        self._viewer, self._charts = viewer, offered
        self._run: Run | None = None
        self.plot: Any = None
        self.menu = QComboBox()
        self.menu.addItems(list(offered))
        self.menu.currentIndexChanged.connect(lambda: self._update())
        self.caption = Text()
        self.worker = Worker(self.caption.complain, self)
        self._layout = column(self, self.menu, self.caption)
        self._layout.addStretch(1)
        viewer.events.theme.connect(self._update)

    def show_run(self, run: Run | None) -> None:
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
        self.worker.start(lambda report: make(run), self._draw)

    def _draw(self, chart: charts.Chart) -> None:
        import pyqtgraph as pg  # Only now, so that the widget opens sooner.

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
        clickable = any(series.rows is not None for series in chart.series)
        self.caption.say(chart.caption + " Click a point to go to its frame." * clickable)

    def _draw_series(self, pg: Any, chart: charts.Chart) -> None:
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
                item.sigPointsClicked.connect(partial(self._choose, series.rows))

    def _draw_guides(self, pg: Any, chart: charts.Chart, ink: str) -> None:
        dashes = pg.mkPen(ink, style=Qt.PenStyle.DashLine)
        for name, place in chart.x_marks.items():
            style = {"color": ink, "position": 0.4, "rotateAxis": (1, 0), "anchor": (0.5, 1)}
            self.plot.addItem(pg.InfiniteLine(place, pen=dashes, label=name, labelOpts=style))
        self.plot.invertY(chart.cells is not None)
        if chart.cells is None:
            self.plot.enableAutoRange()
            if chart.y_range:
                self.plot.setYRange(*chart.y_range)
            return
        for count, angle in zip(chart.cells, (0, 90), strict=True):
            for edge in range(count + 1):
                self.plot.addItem(pg.InfiniteLine(edge / count, angle, pen=dashes))
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1))

    def _choose(self, rows: Any, item: Any, points: Any, event: Any) -> None:
        self.chosen.emit(int(rows[points[0].index()]))
