"""Edges that stay put while the specimen moves: a field stop, a burnt-in label, or dust.

An edge that moves makes the pixels on it change from frame to frame, the more so the steeper it is.
One that changes far less than the others of its steepness belongs to the camera.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..model.motion import Motion
from ..stack.threads import evenly
from .fixed import Tracks
from .survey import Survey

FEWEST_FRAMES, FRAMES = 4, 12
STILL = 0.12  # share of the expected change, as a variance, below which an edge stays put
STEEP = 12.0  # times the median squared curvature; a sensor's grain stays below it
FARTHEST = 0.7  # thumbnail pixels; further motion changes a pixel no more
LOUD = 6.0  # times the energy that nearly all of the specimen stays below
SAME_INK = 0.15  # share of the energy of the edges that stay
LIVELY = 2.5  # times the noise's variance
EXPLAINED = 0.5  # share of the change that the specimen's motion must explain
STAYS = 2.0  # times as much change, in a mark, once the specimen is aligned
MOVES = 0.2  # share of that, below which a place in a mark belongs to the specimen
LETTER = 6  # pixels; a cluster of faulty ones is smaller
LEAST_LEFT = 0.1  # share of the field in which the specimen must be seen
MANY, NEARLY_ALL = 0.4, 0.9  # shares of the field's parts
ALIKE = 0.5  # a correlation between the frames' detail
PARTS = 4  # The field is judged in this many parts a side.


def still_edges(survey: Survey) -> np.ndarray | None:
    """On the thumbnails' grid, what seems to stay with the camera; None if nothing does."""
    frames = survey.thumbnails[evenly(np.flatnonzero(survey.usable), FRAMES)]
    if len(frames) < FEWEST_FRAMES or min(frames.shape[1:]) < 16:
        return None
    known = np.isfinite(frames).all(0)
    known = known if known.all() else ndimage.minimum_filter(known, 5)
    if known.mean() < LEAST_LEFT:
        return None
    change, curvature = _change_and_curvature(np.nan_to_num(frames, posinf=0, neginf=0))
    steepness = curvature[0] + curvature[1]
    usual, noise = np.median(steepness[known]), np.quantile(change[known], 0.2)
    spread = _spread(change - noise, curvature, known & (steepness > usual))
    expected = np.einsum("i,ijk->jk", spread, curvature)
    is_steep = known & (steepness > STEEP * usual) & (expected > 4 * noise)
    seeds = is_steep & (change - noise < STILL * expected)
    if not seeds.any():
        return None

    # Changing digits, and the flanks of an edge, are told by being louder than any specimen.
    energy, far = steepness + change, known & ~ndimage.maximum_filter(seeds, 9)
    loud = known & (energy > LOUD * np.quantile(energy[far], 0.98)) if far.any() else seeds
    loud &= energy > SAME_INK * np.quantile(energy[seeds], 0.75)
    if far.any():
        loud |= known & (change > LOUD / 2 * np.quantile(change[far], 0.98))
    flanks = is_steep & (change - noise < 3 * STILL * expected)
    groups = ndimage.label(ndimage.maximum_filter(loud | flanks, 3), np.ones((3, 3)))[0]
    edges = np.isin(groups, groups[seeds]) & (loud | flanks)
    edges = ndimage.grey_closing(edges, 3)
    # Digits that change leave gaps in a line of text.
    gaps = ndimage.grey_closing(edges, (3, 7)) & ~edges
    edges |= gaps & ndimage.maximum_filter(edges & (change > expected + LIVELY * noise), 5)
    marks = edges | _enclosed(edges, known & (change > LIVELY * noise))
    return marks if np.mean(known & ~marks) > LEAST_LEFT else None


def _change_and_curvature(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the slopes over time, and the (3, ...) products of their mean's own slopes.

    A shift with the variances and covariance v changes the slopes by `v · products`. Slopes are
    used, and not the light itself, so that a smooth glow does not count.
    """
    slopes = np.array(np.gradient(frames, axis=(1, 2)))
    mean = slopes.mean(1, keepdims=True)
    # Dust dims with the lamp, and a label does not.
    gains = np.sum(slopes * mean, (0, 2, 3)) / (np.sum(mean**2) + np.float32(1e-30))
    change = np.minimum(
        *(np.square(slopes - gain * mean).mean(1).sum(0) for gain in (1, gains[:, None, None]))
    )
    padded = np.pad(frames.mean(0), 1, "reflect", reflect_type="odd")
    down, across = np.diff(padded[:, 1:-1], 2, 0), np.diff(padded[1:-1], 2, 1)
    mixed = np.gradient(mean[0, 0], axis=1)
    products = np.array([down**2 + mixed**2, across**2 + mixed**2, 2 * mixed * (down + across)])
    return ndimage.uniform_filter(change, 3), ndimage.uniform_filter(products, 3, axes=(1, 2))


def _spread(change: np.ndarray, curvature: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The variances and the covariance of the shifts, as most of the pixels `where` show them."""
    size = (curvature[0] + curvature[1])[where]
    terms, ratios = (curvature[:, where] / size).T, np.clip(change[where] / size, 0, FARTHEST**2)
    down, across, both = np.linalg.lstsq(terms, ratios)[0]
    values, axes = np.linalg.eigh([[down, both], [both, across]])
    return ((axes * values.clip(0, FARTHEST**2)) @ axes.T).ravel()[[0, 3, 1]].astype(np.float32)


def _enclosed(edges: np.ndarray, lively: np.ndarray) -> np.ndarray:
    """The areas that the edges cut off, and in which nothing moves."""
    areas, count = ndimage.label(~edges)
    inner = ~ndimage.maximum_filter(np.pad(edges, 1, constant_values=True), 5)[1:-1, 1:-1]
    sizes, moving = (
        np.bincount(areas[part], minlength=count + 1) for part in (~edges, lively & inner)
    )
    is_dead = moving <= 0.01 * sizes
    is_dead[0] = is_dead[moving.argmax()] = False
    return is_dead[areas]


def with_burnt_in(marks: np.ndarray | None, survey: Survey, motion: Motion) -> np.ndarray | None:
    """The `marks`, and labels so thin that they pass for a crowd of faulty pixels."""
    stuck = survey.spikes
    if len(stuck) < LETTER:
        return marks
    strokes = np.zeros(stuck.max(0) + 1, bool)
    strokes[tuple(stuck.T)] = True
    strokes[survey.lines[0][: len(strokes)]] = strokes[:, survey.lines[1][: strokes.shape[1]]] = (
        False
    )
    # Spikes this near each other would seldom be neighbours by chance.
    reach = int(
        np.clip(np.sqrt(0.02 * survey.thumbnails[0].size * survey.binning**2 / len(stuck)), 2, 9)
    )
    groups = ndimage.label(ndimage.maximum_filter(strokes, reach))[0] * strokes
    found = np.zeros(survey.thumbnails.shape[1:], bool)
    for label, box in enumerate(ndimage.find_objects(groups), 1):
        # A faulty piece of a column is one pixel wide.
        if box and min(groups[box].shape) > 2 and np.sum(groups[box] == label) >= LETTER:
            height = box[0].stop - box[0].start  # The rest of the line of text lies beside it.
            near = (
                slice(
                    max(s.start - more, 0) // survey.binning, (s.stop + more) // survey.binning + 1
                )
                for s, more in zip(box, (height // 2, 4 * height), strict=True)
            )
            found[tuple(near)] = True
    if not found.any() or not moves_as_a_whole(survey, motion, found):
        return marks
    return found if marks is None else found | marks


def confirmed(
    survey: Survey, marks: np.ndarray, motion: Motion, ratio: float = STAYS
) -> np.ndarray | None:
    """Those of the `marks` that stay while the specimen beside them moves as a whole, if any."""
    if not moves_as_a_whole(survey, motion, marks):
        # A line of the specimen that crosses the field seems to stay put once bands are taken out.
        unbanded = replace(survey, band_axis=None)
        return confirmed(unbanded, marks, motion, ratio) if survey.band_axis else None
    seen = _sample(survey, motion)
    assert seen is not None
    (images, moving), labels = seen, ndimage.label(marks, np.ones((3, 3)))[0]
    changes = variances_under(_detail(images, np.isfinite(images)), moving, 0)
    aligned, at_rest = (np.bincount(labels.ravel(), one) for one in changes)
    stays = marks & (aligned > ratio * at_rest)[labels]
    # A strong edge of the specimen that touches a mark was loud enough to be taken into it.
    aligned, at_rest = (ndimage.uniform_filter(one.reshape(marks.shape), 3) for one in changes)
    stays &= (aligned >= MOVES * ratio * at_rest) | (at_rest <= np.median(at_rest[~marks]))
    return stays if stays.any() else None


def moves_as_a_whole(survey: Survey, motion: Motion, marks: np.ndarray | None = None) -> bool:
    """Whether the motion explains how the thumbnails change: beside the `marks`, or all over.

    If not, what stays put may be the still part of a specimen in which something else is moving.
    """
    if (seen := _sample(survey, motion)) is None:
        return False
    images, moving = seen
    known = np.isfinite(images) & (True if marks is None else ~marks)
    # Interpolation alone lowers the noise, so the parts are judged against the opposite motion.
    aligned, at_rest, opposite = variances_under(_detail(images, known), moving, 0, -1)
    rows, cols = (np.arange(size) * PARTS // size for size in moving.shape)
    parts = (rows[:, None] * PARTS + cols).ravel()
    right, wrong, area = (
        np.bincount(parts, one, PARTS**2) for one in (aligned, opposite, at_rest > 0)
    )
    explains = (right < (1 - EXPLAINED) * wrong)[area > 0.25 * len(parts) / PARTS**2]
    is_spread = explains.sum() > (NEARLY_ALL if marks is None else MANY) * explains.size
    return bool(is_spread and aligned.sum() < (1 - EXPLAINED) * at_rest.sum())


def agreeing(images: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The places at which (T, rows, cols) images show the same, once aligned by (T, 2) shifts."""
    placed = np.isfinite(shifts[:, 0])
    images, motion = images[placed], Motion.of_shifts(shifts[placed], images.shape[1:])
    points = np.indices(motion.shape).reshape(2, -1).T
    tracks = Tracks.of(_detail(images, np.isfinite(images)), motion, points)
    squares, count = np.sum(tracks.values**2, 0), tracks.known.sum(0)
    shared, whole, count = (
        ndimage.uniform_filter(part.reshape(motion.shape), 5)
        for part in (tracks.values.sum(0) ** 2 - squares, (count - 1) * squares, 1.0 * count)
    )
    return (shared > ALIKE * whole) & (count > len(images) / 2)


def _sample(survey: Survey, motion: Motion) -> tuple[np.ndarray, Motion] | None:
    """Some thumbnails with their motion; None if too few frames have a place."""
    picks = evenly(np.flatnonzero(motion.placed & survey.usable), FRAMES)
    if len(picks) < min(FRAMES, max(FEWEST_FRAMES, survey.usable.sum() / 2)):
        return None
    return survey.without_bands(picks), survey.on_thumbnails(motion)[picks].relative_to(0)


def _detail(images: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The images without their noise and their background, from the `known` pixels alone."""
    filled, weight = np.where(known, images, 0), known.astype(np.float32)
    fine, broad = (
        ndimage.gaussian_filter(filled, sigma, axes=(1, 2))
        / (ndimage.gaussian_filter(weight, sigma, axes=(1, 2)) + np.float32(1e-9))
        for sigma in (1, 2)
    )
    return np.where(known, fine - broad, np.nan)


def variances_under(images: np.ndarray, motion: Motion, *multiples: float) -> list[np.ndarray]:
    """Each pixel's variance, flat, in the images aligned by the motion and by its `multiples`."""
    points, rest = np.indices(motion.shape).reshape(2, -1).T, np.eye(3)
    others = (replace(motion, transforms=rest + n * (motion.transforms - rest)) for n in multiples)
    tracks = [Tracks.of(images, how, points) for how in (motion, *others)]
    seen = np.all([one.known.any(0) for one in tracks], axis=0)
    return [one.mean(one.unexplained_by_light() ** 2) * seen for one in tracks]
