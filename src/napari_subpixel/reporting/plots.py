"""The report's plots. Figures are made without pyplot, so any thread can draw them."""

import base64
import io
from itertools import cycle

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import charts
from .reportable import Reportable


def plots_of(result: Reportable) -> dict[str, str]:
    """Data URLs by their captions. A chart with no points is left out."""
    wanted = (
        charts.ring_correlation(result.resolution),
        charts.coverage(result.frame_table, result.scale),
        charts.drift(result.frame_table),
        charts.convergence(result.convergence.joint, result.convergence.image),
    )
    return {one.caption: _drawn(one) for one in wanted if any(len(s.x) for s in one.series)}


def data_url(kind: str, content: io.BytesIO) -> str:
    """A file of this media type, in a form that a page can hold."""
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _drawn(chart: charts.Chart) -> str:
    figure, content = Figure((5.6, 3.6), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(xlabel=chart.x_label, ylabel=chart.y_label)
    for series in chart.series:
        style = "o" * series.marked + "-" * series.joined
        axes.plot(series.x, series.y, style, label=series.name, markersize=4, linewidth=1)
    for (name, place), dashes in zip(chart.x_marks.items(), cycle(("--", ":"))):
        axes.axvline(place, color="grey", linestyle=dashes, label=name)
    axes.set_ylim(chart.y_range)
    if chart.series[0].x.dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if chart.cells:
        for count, line in zip(chart.cells, (axes.axhline, axes.axvline), strict=True):
            for edge in range(1, count):
                line(edge / count, color="lightgrey", zorder=0)
        axes.set(xlim=(0, 1), ylim=(1, 0), aspect="equal")
    if chart.series[0].name:
        axes.legend(framealpha=1)
    figure.savefig(content, format="png", dpi=160)
    return data_url("image/png", content)
