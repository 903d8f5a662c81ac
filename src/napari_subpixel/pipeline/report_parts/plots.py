"""The report's plots. Figures are made without pyplot, so any thread can draw them."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..evidence import convergence_caption
from .pictures import data_url

if TYPE_CHECKING:
    from ..result import Result


def plots_of(result: "Result") -> dict[str, str]:
    """Data URLs by their captions."""
    plots: dict[str, Callable[[Axes, Result], None]] = {}
    if len(result.resolution.frequencies):
        plots["Ring correlation of two halves of the frames, less what aliases share"] = _rings
    plots["Where the frames fall within one camera pixel"] = _phases
    plots["Drift"] = _drift
    if result.convergence.joint or result.convergence.image:
        plots[f"Convergence. {convergence_caption(result.convergence)}"] = _convergence
    drawn = {}
    for caption, draw in plots.items():
        figure, content = Figure((5.6, 3.6), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot(), result)
        figure.savefig(content, format="png", dpi=160)
        drawn[caption] = data_url("image/png", content)
    return drawn


def _rings(axes: Axes, result: "Result") -> None:
    found = result.resolution
    frequencies = found.frequencies / found.pixel_size
    axes.plot(frequencies, found.correlation, label="correlation")
    axes.plot(frequencies, found.threshold, label="threshold", linewidth=1)
    axes.axvline(found.nyquist / found.pixel_size, color="grey", ls="--", label="camera's limit")
    if found.cutoff:
        axes.axvline(
            found.cutoff / found.pixel_size, color="black", ls=":", label="optical cut-off"
        )
    axes.set(xlabel=f"Cycles per {found.unit.removesuffix('s')}", ylabel="Correlation")
    axes.set(xlim=(0, None), ylim=(-0.2, 1.05))
    axes.legend(framealpha=1)


def _used(result: "Result", *columns: str) -> list[np.ndarray]:
    table = result.frame_table
    return [table[column][table["left_out"] == ""] for column in columns]


def _phases(axes: Axes, result: "Result") -> None:
    # Each cell is centred on a position of the fine grid, with the reference in the first.
    rows, cols = (np.arange(size + 1) / size - 0.5 / size for size in result.scale)
    down, across = _used(result, "shift_rows", "shift_cols")
    axes.scatter(
        (across - cols[0]) % 1 + cols[0], (down - rows[0]) % 1 + rows[0], 18, clip_on=False
    )
    axes.hlines(rows, cols[0], cols[-1], "lightgrey", zorder=0)
    axes.vlines(cols, rows[0], rows[-1], "lightgrey", zorder=0)
    axes.set(xlim=cols[[0, -1]], ylim=rows[[-1, 0]], aspect="equal")
    axes.set(xlabel="x (camera pixels)", ylabel="y (camera pixels)")


def _drift(axes: Axes, result: "Result") -> None:
    frames, *shifts = _used(result, "frame", "shift_rows", "shift_cols")
    style = "." if "position" in result.frame_table else ".-"
    for name, along in zip("yx", shifts, strict=True):
        axes.plot(frames, along, style, label=name, linewidth=1)
    axes.set(xlabel="Frame", ylabel="Shift (camera pixels)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _convergence(axes: Axes, result: "Result") -> None:
    costs = result.convergence
    for name, cost in {"motion and image": costs.joint, "image": costs.image}.items():
        if cost:
            axes.plot(1 + np.arange(len(cost)), np.divide(cost, cost[0] or 1), ".-", label=name)
    axes.set(xlabel="Iteration", ylabel="Cost over its first value")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
