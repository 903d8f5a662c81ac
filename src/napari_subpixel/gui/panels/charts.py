"""What each plot shows, as plain data. Charts are made in a worker, since some take long."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...stack.errors import InputError
from ..runs import Run


@dataclass(frozen=True)
class Series:
    """Points with a name for the legend. `rows` are their rows in the frame table, if any."""

    name: str
    x: Any
    y: Any
    joined: bool = True
    marked: bool = True
    rows: Any = None


@dataclass(frozen=True)
class Chart:
    """One plot."""

    caption: str
    x_label: str
    y_label: str
    series: list[Series]
    x_marks: dict[str, float] = field(default_factory=dict)  # Named vertical lines.
    cells: tuple[int, int] | None = None  # Show the unit square, in this many rows and columns.


def _used(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table's rows for the frames that count, and their shifts along rows and columns."""
    table = run.table
    down, across = np.asarray(table["shift_rows"]), np.asarray(table["shift_cols"])
    left_out = [bool(reason) for reason in table.get("left_out", [""] * len(down))]
    rows = np.flatnonzero(np.isfinite(down) & ~np.array(left_out))
    return rows, down[rows], across[rows]


def drift(run: Run) -> Chart:
    """The shifts against the frame number."""
    rows, down, across = _used(run)
    frames, joined = np.asarray(run.table["frame"])[rows], "position" not in run.table
    series = [
        Series(name, frames, shifts, joined, rows=rows)
        for name, shifts in (("y", down), ("x", across))
    ]
    return Chart("Click a point to go to its frame.", "Frame", "Shift (camera pixels)", series)


def coverage(run: Run) -> Chart:
    """Where the frames fall within one camera pixel."""
    rows, down, across = _used(run)
    scale = np.broadcast_to(run.result.scale if run.result else run.options.get("scale", 2), 2)
    # Each cell is centred on a position of the fine grid, with the reference in the first.
    y, x = (np.array([down, across]) + 0.5 / scale[:, None]) % 1
    return Chart(
        "Where the frames fall within one camera pixel. They should reach every cell.",
        "x (camera pixels)",
        "y (camera pixels)",
        [Series("", x, y, joined=False, rows=rows)],
        cells=(int(scale[0]), int(scale[1])),
    )


def convergence(run: Run) -> Chart:
    """The costs, each scaled to its own range."""
    from ...pipeline.evidence import convergence_caption  # The engine loads only for a run.

    costs = _result(run).convergence
    named = {"with motion": costs.joint, "final solve": costs.image}
    series = [
        Series(name, 1 + np.arange(len(cost)), _remaining(np.asarray(cost, float)))
        for name, cost in named.items()
        if len(cost)
    ]
    return Chart(convergence_caption(costs), "Step", "Cost, from most (1) to least (0)", series)


def _remaining(cost: np.ndarray) -> np.ndarray:
    return (cost - cost.min()) / (np.ptp(cost) or 1)


def ring_correlation(run: Run) -> Chart:
    """The agreement of two halves of the frames, against frequency."""
    resolution = _result(run).resolution
    unit, factor = _layers_unit(run)
    pixel_size = resolution.pixel_size * factor
    curves = {"correlation": resolution.correlation, "threshold": resolution.threshold}
    marks = {"camera's limit": resolution.nyquist, "optical cut-off": resolution.cutoff}
    return Chart(
        "Two halves of the frames, reconstructed apart, agree on real detail. "
        + resolution_sentence(run),
        f"Cycles per {unit.removesuffix('s')}",
        "Ring correlation",
        [
            Series(name, resolution.frequencies / pixel_size, curve, marked=False)
            for name, curve in curves.items()
        ],
        {name: at / pixel_size for name, at in marks.items() if at is not None},
    )


def resolution_sentence(run: Run) -> str:
    """The resolution figure in words, in the layer's unit."""
    resolution = _result(run).resolution
    unit, factor = _layers_unit(run)
    value = resolution.value and resolution.value * factor
    return str(
        replace(resolution, value=value, unit=unit, pixel_size=resolution.pixel_size * factor)
    )


def _layers_unit(run: Run) -> tuple[str, float]:
    """The layer's unit of length if it has one, and how many of it make the resolution's own."""
    unit = run.source.placement.units[run.source.layer_axes(run.frames).index("X")]
    if unit.is_compatible_with("micrometer"):
        return f"{unit:~P}", 1 / (1 * unit).m_as("micrometer")
    return _result(run).resolution.unit, 1


def threshold_curve(run: Run) -> Chart:
    """The Huber threshold against the cut-off ratio."""
    result = _result(run)
    ratios, thresholds = result.threshold_curve()
    caption, marks = "The threshold that the Huber prior would take for each cut-off ratio.", {}
    if result.threshold is not None:
        caption += f" This run used {result.threshold:.3g}."
        marks = {"this run": float(np.interp(result.threshold, thresholds, ratios))}
    series = [Series("", ratios, thresholds, marked=False)]
    return Chart(caption, "Cut-off ratio ρ", "Threshold T", series, marks)


def _result(run: Run) -> Any:
    if run.result is None:
        raise InputError("This plot needs a reconstruction.")
    return run.result


MOTION_CHARTS: dict[str, Callable[[Run], Chart]] = {"Drift": drift, "Sub-pixel coverage": coverage}
CHARTS = MOTION_CHARTS | {
    "Ring correlation": ring_correlation,
    "Convergence": convergence,
    "Huber threshold": threshold_curve,
}
