"""Giving back the specimen around a field stop or a label, which thumbnails outline only coarsely.

A point of the specimen whose track crosses the cover's edge differs between the aligned frames.
The rim is freed from the outside in, up to the pixels that such points pass.
"""

import numpy as np
from scipy import ndimage

from ..model.motion import Motion
from ..stack.boxes import box_mean
from ..stack.plane import Plane
from ..stack.threads import evenly
from .fixed import Tracks

FRAMES = 8
FINE_ENOUGH = 2  # With this binning or less, the thumbnails' outline is close already.
WIDEST = 4  # thumbnail pixels by which an outline may be too wide
UNUSUAL = 2.0  # times the variance that nearly all points beside the cover stay below
PLAIN = 10.0  # times that again; a fainter edge cannot be followed at full size
MISPLACED = 0.1  # share of a pixel's change that is left once the frames are roughly aligned


def with_rim_freed(plane: Plane, covered: np.ndarray, motion: Motion, binning: int) -> np.ndarray:
    """The (Y, X) `covered` pixels, less those at their rim that show nothing but the specimen."""
    if binning <= FINE_ENOUGH or covered.all() or not covered.any():
        return covered
    width = 2 * WIDEST * binning + 1
    rim = covered & ndimage.maximum_filter(~covered, width)
    looked_at = rim | (~covered & ndimage.maximum_filter(covered, width))
    (part,) = ndimage.find_objects(looked_at.astype(np.uint8))
    frames = evenly(np.flatnonzero(motion.placed), FRAMES)
    images = plane.of_frames(frames).read(slice(None), *part)
    with np.errstate(invalid="ignore"):
        images = box_mean(images, 3) / box_mean(np.isfinite(images).astype(np.float32), 3)
    on_part = motion[frames].rescaled(1, (-part[0].start, -part[1].start), images.shape[1:])
    tracks = Tracks.of(images, on_part.relative_to(0), np.argwhere(looked_at[part]))
    variance = tracks.mean(tracks.unexplained_by_light() ** 2)
    variance -= MISPLACED * np.nan_to_num(images[:, looked_at[part]].var(0))
    limit = UNUSUAL * np.quantile(variance[~rim[looked_at]], 0.99)

    crossed = np.zeros_like(covered)
    crossed[part][*np.rint(tracks.places[:, variance > limit]).astype(int).T] = True
    crossed[part][looked_at[part]] |= ~tracks.known.all(0)
    has_plain_edge = np.zeros_like(covered)
    has_plain_edge[looked_at] = variance > PLAIN * limit
    marks = ndimage.label(covered)[0]
    may_go = rim & np.isin(marks, marks[has_plain_edge]) & ~crossed
    return ~ndimage.binary_dilation(~covered, np.ones((3, 3)), WIDEST * binning, may_go)
