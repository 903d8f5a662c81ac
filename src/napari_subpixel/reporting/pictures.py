"""The report's pictures: the result beside what it must improve on, and where it fits badly."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.image import imsave

from ..assessment.plane import AssessedPlane
from .plots import data_url
from .reportable import Reportable

LARGEST_SIDE = 900  # fine pixels; of a larger result the middle is shown, pixel for pixel
WORST_MISFIT = 3.0


@dataclass(frozen=True)
class Gallery:
    """One plane's pictures, as data URLs by their captions."""

    plane: str
    caption: str
    pictures: dict[str, str]


def galleries_of(result: Reportable) -> list[Gallery]:
    """One for each plane that the verdict rests on."""
    planes = sorted(result.assessed, key=lambda plane: list(plane.where.values()))
    return [_gallery(result, plane) for plane in planes]


def _gallery(result: Reportable, plane: AssessedPlane) -> Gallery:
    views, model = result.views, plane.imager.model
    starts, sizes = np.array(result.region[::2]), np.diff(result.region)[::2]
    shown = np.minimum(sizes, LARGEST_SIDE // np.array(result.scale))
    first = (sizes - shown) // 2

    def part(array: Any, scale: Any = 1) -> np.ndarray:
        places: dict[str, Any] = dict(plane.where)
        places["Y"], places["X"] = map(slice, first * scale, (first + shown) * scale)
        values = np.asarray(array[tuple(places[axis] for axis in result.axes)], np.float32)
        return values if result.axes.index("Y") < result.axes.index("X") else values.T

    image, control = (part(array, result.scale) for array in (result.image, views.control))
    misfit, coverage = part(views.misfit), part(views.coverage)
    k = model.anchor + (result.windows[plane.where["T"]][0] if result.windows else 0)
    # To the nearest pixel, as interpolation would flatter the frame.
    shift = np.rint(model.motion.shifts[model.anchor]).astype(int)
    corner = np.clip(starts + first - shift, 0, model.plane.shape - shown)
    frame = model.read(slice(model.anchor, model.anchor + 1), *map(slice, corner, corner + shown))
    frame = model.plane.in_own_units(frame[0])

    finite = image[np.isfinite(image)]
    low, high = np.quantile(finite, (0.001, 0.999)) if finite.size else (0, 1)
    most = max(float(np.nanmax(coverage)), 1)
    pixel_size = result.options.pixel_size or result.stack.pixel_size
    width = f" ({shown[1] * pixel_size:.3g} µm wide)" if pixel_size else ""
    where = "The whole field" if (shown == sizes).all() else "The middle of the field"
    # Fine pixels are oblong where the scales differ.
    rows, cols = result.scale
    common = np.gcd(rows, cols)
    image, control = (
        picture.repeat(cols // common, 0).repeat(rows // common, 1) for picture in (image, control)
    )
    return Gallery(
        plane.name,
        f"{where}, {shown[0]} x {shown[1]} camera pixels{width}. The grey pictures all run from "
        f"{low:.4g} to {high:.4g}.",
        {
            f"Frame {k}": _png(frame, "gray", low, high),
            "Control: the frames registered, averaged and enlarged": _png(
                control, "gray", low, high
            ),
            "Result": _png(image, "gray", low, high),
            f"Residuals over all frames, from 0 (black) to {WORST_MISFIT:g} (yellow) times the "
            "noise; up to 1 (purple) fits": _png(misfit, "inferno", 0, WORST_MISFIT),
            f"Frames that count, from 0 (purple) to {most:g} (yellow)": _png(
                coverage, "viridis", 0, most
            ),
        },
    )


def _png(values: np.ndarray, colours: str, low: float, high: float) -> str:
    content = io.BytesIO()
    imsave(content, values, low, high, colours, "png", "upper")
    return data_url("image/png", content)
