"""Lining up the colours of an RGB camera.

Its filters lie side by side and lenses shift colours, so red and blue are often a quarter of a
pixel off green. That passes unseen in a frame, but makes fringes in a finer image. Fluorescence
channels are never moved: their offsets may be the finding.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..estimation.image import Imager
from ..registration.motion import translations
from .job import Job
from .stages import Fit

SIDE = 96  # camera pixels in the middle of the field, on which the offset is measured
ALIKE = 0.8  # Colours whose detail correlates less than this show different things.
OFFSETS = 0.05, 0.7  # camera pixels; less does not show, and more is no mere fringe


def with_aligned_colours(job: Job, fits: list[Fit]) -> tuple[list[Fit], float]:
    """The fits with every colour moved on to green, and the largest such move."""
    if job.stack.sizes.get("S", 0) < 3:
        return fits, 0.0
    colours = [job.layout.along(fit.index, "S") for fit in fits]
    firsts = {
        c: fit.imager for c, fit in reversed(list(zip(colours, fits, strict=True))) if fit.imager
    }
    if not firsts.keys() >= {0, 1, 2}:
        return fits, 0.0
    rows, cols = job.stack.sizes["Y"], job.stack.sizes["X"]
    top, left = max(0, (rows - SIDE) // 2), max(0, (cols - SIDE) // 2)
    middle = top, min(rows, top + SIDE), left, min(cols, left + SIDE)
    images = [
        Imager(firsts[c].model, firsts[c].solver, (2, 2), (2, 2)).image(middle) for c in range(3)
    ]
    offsets = {c: _offset(images[c], images[1]) / 2 for c in (0, 2)}
    offsets = {c: d for c, d in offsets.items() if OFFSETS[0] < np.hypot(*d) < OFFSETS[1]}

    def moved(fit: Fit, colour: int) -> Fit:
        if fit.imager is None or colour not in offsets:
            return fit
        model = fit.imager.model
        model = replace(model, transforms=translations(offsets[colour][None]) @ model.transforms)
        return replace(fit, imager=replace(fit.imager, model=model))

    return list(map(moved, fits, colours)), max(
        (float(np.hypot(*d)) for d in offsets.values()), default=0.0
    )


def _offset(image: np.ndarray, green: np.ndarray) -> np.ndarray:
    """Where green shows what `image` shows at a pixel, from that pixel; zero if they are unlike."""
    image, green = (
        ndimage.gaussian_filter(one, 0.8, output=float)
        - ndimage.gaussian_filter(one, 2.5, output=float)
        for one in (image, green)
    )
    terms = np.array([green, *np.gradient(green)]).reshape(3, -1).T
    found = np.linalg.lstsq(terms, image.ravel())[0]
    is_alike = found[0] > 0 and np.sum((terms @ found) ** 2) > ALIKE**2 * np.sum(image**2)
    return found[1:] / found[0] if is_alike else np.zeros(2)
