"""A first look at a few smoothed, aligned frames. A clean stack pays for no more than this."""

import numpy as np
from scipy import ndimage

from ..model.motion import Motion
from ..stack.threads import evenly
from .fixed import Tracks
from .survey import IN_LINES, Survey

FEWEST_FRAMES, FRAMES = 5, 8
POINTS = 24  # along each side of the field
ABOVE_NOISE = 2.0  # Aligned frames must differ by this many times the noise's variance.
ALIASED = 0.012  # share of the thumbnails' finest detail that does not move with the rest
CLOSE = 0.4  # share of the points' spacing, within which two frames pass the same marks
ALIKE = 0.6  # share of the usual difference that is left between such frames, under a fixture
HELPS = 0.85  # share of the difference at rest that a true motion leaves


def glance(survey: Survey, motion: Motion) -> tuple[bool, int | None]:
    """Whether the aligned frames differ by more than noise, and their `Survey.band_axis`.

    Differences that are plainly the specimen's own do not count.
    """
    frames = np.flatnonzero(motion.placed & survey.usable)
    if len(frames) < FEWEST_FRAMES or min(survey.thumbnails.shape[1:]) < POINTS:
        return False, survey.band_axis
    motion, frames = survey.on_thumbnails(motion), evenly(frames, FRAMES)
    tracks, noise = smooth_tracks(survey, motion, frames)
    left = tracks.unexplained_by_light().reshape(-1, POINTS, POINTS)
    known = tracks.known.reshape(left.shape)
    if (energy := np.sum(left**2)) <= ABOVE_NOISE * noise * known.sum():
        return False, survey.band_axis
    in_lines, axis = max(
        (np.sum(left.sum(axis) ** 2 / np.maximum(known.sum(axis), 1)), axis) for axis in (1, 2)
    )
    band_axis = survey.band_axis or (axis if in_lines > IN_LINES * energy else None)
    if band_axis or _depends_on_place(tracks, noise):
        return True, band_axis
    # If the motion is no better than none, the camera may have held the search.
    at_rest = Motion.of_shifts(np.zeros((len(motion), 2)), motion.shape)
    still = smooth_tracks(survey, at_rest, frames)[0]
    return energy > HELPS * np.sum(still.unexplained_by_light()[tracks.known] ** 2), None


def _depends_on_place(tracks: Tracks, noise: float) -> bool:
    """Whether frames that lie close together may differ less than others do.

    They do if the cause stays on the sensor. A specimen bends and changes wherever it lies.
    """
    left, (a, b) = tracks.unexplained_by_light(), np.triu_indices(len(tracks.known), 1)
    both = tracks.known[a] & tracks.known[b]
    squares = (left[a] - left[b]) ** 2, np.sum((tracks.places[a] - tracks.places[b]) ** 2, -1)
    unlike, apart = (np.sum(one * both, 1) / np.maximum(both.sum(1), 1) for one in squares)
    close = np.argsort(apart)[: len(apart) // 4]
    if np.sqrt(apart[close].mean()) > CLOSE * np.ptp(tracks.places, (0, 1)).min() / POINTS:
        return True
    return unlike[close].mean() - 2 * noise < ALIKE * (unlike.mean() - 2 * noise)


def grid_of_points(shape: tuple[int, ...]) -> np.ndarray:
    """(`POINTS`², 2) places, evenly spread over an image."""
    along = (np.linspace(0, size - 1, POINTS) for size in shape)
    return np.stack(np.meshgrid(*along, indexing="ij"), -1).reshape(-1, 2)


def smooth_tracks(survey: Survey, motion: Motion, frames: np.ndarray) -> tuple[Tracks, float]:
    """Tracks of a grid of points in the smoothed thumbnails, and the variance of their error."""
    thumbnails = survey.without_bands(frames)
    side = max(min(motion.shape) // POINTS, 1) + 1
    known = np.isfinite(thumbnails)
    smooth, share = np.where(known, thumbnails, 0), known.astype(np.float32)
    for _ in range(2):
        smooth, share = (
            ndimage.uniform_filter(part, side | 1, mode="constant", axes=(1, 2))
            for part in (smooth, share)
        )
    # Beside a hole or the rim, the smoothing would stay with the sensor too.
    smooth = np.where(share > 0.9, smooth / np.maximum(share, 0.9), np.nan)
    points = grid_of_points(motion.shape)
    finest = np.nan_to_num(np.abs(np.diff(thumbnails[0], 2, axis=1))).mean() ** 2
    noise = (survey.noise.typical / survey.binning**2 + ALIASED * finest) / (1.5 * (side | 1)) ** 2
    return Tracks.of(smooth, motion[frames].relative_to(0), points).levelled(), noise
