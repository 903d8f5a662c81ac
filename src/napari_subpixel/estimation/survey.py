"""One pass over the frames for thumbnails, stuck pixels, repeats and the clipping level."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model.motion import Motion
from ..model.noise import Noise
from ..model.sampling import BATCH_PIXELS
from ..stack.plane import Plane
from ..stack.threads import each, evenly, kernel, spans
from .lattice import repeats_in
from .spikes import find_spikes, find_stuck

THUMBNAIL_SIDE = 64  # enough to search in, and cheap beside the frames
COARSEST_BINNING = 8  # The fit at full size must start within about a pixel.
THUMBNAIL_PIXELS = 40_000_000  # of all frames together, which are held in memory
FEW_LINES = 0.08  # share of a thumbnail's rows or columns; more are stripes of the specimen
LINES_ALIKE = 0.4  # a correlation that the halves of lines do not reach by chance
IN_LINES = 0.6  # share of the frames' differences that whole rows or columns have, under bands
BLANK = 0.2  # share of the usual frame's contrast
STUCK_FRAMES = 12  # With fewer, a sound pixel may repeat its value by chance.
BOTH_CORES = 2**19  # pixels; fewer are scanned before a second thread has started
BAND_PIXELS = 2**16  # Frames are scanned in bands this large, so that the sums stay in the cache.


@dataclass(frozen=True, eq=False)
class Survey:
    """What the pass found.

    Attributes
    ----------
    thumbnails : (T, rows, cols) array
        The frames, averaged over squares of `binning` pixels a side.
    spikes : (N, 2) array
        Pixels that stand above or below their neighbours in every frame. They are faults of the
        sensor if the specimen moved, and may be beads if it did not.
    halos : (N,) array
        For each spike, the most light that it may spill on its neighbours, as a share of its own.
    lines : (rows,) and (cols,) bool arrays
        Whole rows and columns that stand out in every frame.
    repeats : dict
        For each frame that is a copy of an earlier one, that frame.
    band_axis : 1, 2 or None
        The axis of the frames along which whole lines change together, as bands or stripes do.
    closeups : (T, rows, cols) array or None
        The middle of the frames at full size, if the specimen repeats.
    peaks : (N, 2) array
        The frequencies of sines at a slant, which may be the specimen's or interference.
    """

    thumbnails: np.ndarray
    binning: int
    noise: Noise
    spikes: np.ndarray
    halos: np.ndarray
    lines: tuple[np.ndarray, np.ndarray]
    repeats: dict[int, int]
    ceiling: float | None
    clipped_share: float
    band_axis: int | None
    closeups: np.ndarray | None
    peaks: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        """(T,) whether a frame has any pixel with data."""
        return np.isfinite(self.thumbnails).any((1, 2))

    def without_bands(self, frames: np.ndarray) -> np.ndarray:
        """The thumbnails of some frames, with their mean's bands in all of them."""
        thumbnails = self.thumbnails[frames]
        if self.band_axis is None:
            return thumbnails
        changes = np.nan_to_num(thumbnails - thumbnails[0])
        changes -= changes.mean(0)
        return thumbnails - np.median(changes, self.band_axis, keepdims=True)

    def on_thumbnails(self, motion: Motion) -> Motion:
        """The frames' motion in the thumbnails' pixels."""
        step = 1 / self.binning
        return motion.without_bends().rescaled(step, (step - 1) / 2, self.thumbnails.shape[1:])


def enlarged(image: np.ndarray, binning: int, shape: tuple[int, ...], order: int) -> np.ndarray:
    """A binned image, brought back to `shape` by a spline."""
    step = 1 / binning
    return ndimage.affine_transform(
        image.astype(np.float32), [step] * 2, (step - 1) / 2, shape, order=order, mode="nearest"
    )


def survey_of(plane: Plane) -> Survey:
    sample = plane.sample()
    noise, binning = Noise.of_frames(sample), _binning(plane.count, plane.shape)
    standing = np.float32(4 * np.sqrt(noise.typical))
    rows, cols = plane.shape
    thumbnails = np.empty((plane.count, rows // binning, cols // binning), np.float32)

    def scan(band: slice) -> tuple[np.ndarray, ...]:
        start = band.start * binning
        stop = rows if band.stop == thumbnails.shape[1] else band.stop * binning
        # One more row on each side gives every pixel of the band its neighbours.
        read = slice(max(start - 1, 0), min(stop + 1, rows))
        own = slice(start - read.start, stop - read.start)
        history = np.zeros((4, read.stop - read.start, cols), np.float32)  # count, sum, least, most
        history[2], history[3] = np.inf, -np.inf
        for batch in spans(plane.count, BATCH_PIXELS // history[0].size):
            binned = np.empty_like(thumbnails[batch, band])
            _accumulate(plane.read(batch, read), own.start, binning, standing, history, binned)
            thumbnails[batch, band] = binned
        halos, ridges = np.full_like(history[0], np.inf), np.zeros((2, *history.shape[1:]), bool)
        find_spikes(history, standing, halos, ridges)
        if plane.count >= STUCK_FRAMES:
            halos[find_stuck(history, standing / 4)] = -np.inf
        too_few = history[0] < 0.7 * plane.count
        halos[too_few], ridges[:, too_few] = np.inf, False
        where = np.nonzero(halos[own] < np.inf)
        return (
            np.c_[where[0] + start, where[1]],
            halos[own][where],
            ridges[0, own].sum(1),
            ridges[1, own].sum(0, keepdims=True),
            _raw_peaks(plane, history[3, own], slice(start, stop)),
        )

    shares = 2 if plane.count * rows * cols > BOTH_CORES else 1
    height = min(BAND_PIXELS // (cols * binning), -(-thumbnails.shape[1] // shares))
    bands = each(scan, spans(thumbnails.shape[1], max(height, 2)), "Looking through the frames")
    spikes, halos, in_rows, in_cols, peaks = map(np.concatenate, zip(*bands, strict=True))
    lines = in_rows > cols / 2, in_cols.sum(0) > rows / 2
    ceiling = _ceiling(peaks)
    share = 0.0 if ceiling is None else max(float(np.mean(plane.raw_sample() >= ceiling)), 1e-6)
    repeats, contrast = (
        _repeats(plane, thumbnails),
        np.nan_to_num(thumbnails[:, ::2, ::2]).std((1, 2)),
    )
    if (is_lit := contrast >= BLANK * np.median(contrast)).mean() < 1:
        # A frame that the software has dropped lacks even the sensor's faults.
        lit = survey_of(plane.of_frames(np.flatnonzero(is_lit)))
        spikes, halos, lines = lit.spikes, lit.halos, lit.lines
    for axis, line in enumerate(lines, 1):  # A few faulty lines would hold the search in place.
        size = thumbnails.shape[axis]
        if len(spoilt := np.unique(np.flatnonzero(line) // binning)) < FEW_LINES * size:
            np.moveaxis(thumbnails, axis, 0)[spoilt[spoilt < size]] = np.nan
    found = spikes, halos, lines, repeats, ceiling, share, _band_axis(thumbnails)
    return Survey(thumbnails, binning, noise, *found, *repeats_in(plane, sample))


def _band_axis(thumbnails: np.ndarray) -> int | None:
    """The axis along which a line's two halves change alike, far more than along the other."""
    picks = evenly(np.arange(len(thumbnails) - 1), 6)
    changes = np.nan_to_num(thumbnails[picks + 1] - thumbnails[picks], posinf=0, neginf=0)
    if min(changes.shape[1:]) < 16 or not changes.any():
        return None
    changes = changes.clip(*np.multiply((-5, 5), np.abs(changes).mean()))

    def shared(axis: int) -> float:
        # Differences between lines leave out what a change of the whole frame's brightness does.
        first, second = (np.diff(half.mean(axis)) for half in np.array_split(changes, 2, axis))
        return float(np.sum(first * second) / (np.sum(first**2 + second**2) / 2 + 1e-30))

    (less, _), (more, axis) = sorted((shared(axis), axis) for axis in (1, 2))
    if more > LINES_ALIKE + max(less, 0):
        return axis
    # Fibres across the bands make the other axis alike too, but hold little of the whole change.
    changes -= changes.mean((1, 2), keepdims=True)
    power, axis = max((np.mean(changes.mean(axis) ** 2), axis) for axis in (1, 2))
    is_banded = power > IN_LINES * np.mean(changes**2) and shared(axis) > LINES_ALIKE
    return axis if is_banded else None


def _binning(count: int, shape: tuple[int, ...]) -> int:
    """How many camera pixels a side are averaged into one pixel of a thumbnail."""
    area = math.prod(shape)
    limit = COARSEST_BINNING if max(shape) > 800 else COARSEST_BINNING // 2 + 1
    binning = max(1, min(round(math.sqrt(area) / THUMBNAIL_SIDE), limit, min(shape) // 32))
    return max(binning, min(math.ceil(math.sqrt(count * area / THUMBNAIL_PIXELS)), min(shape) // 8))


def _raw_peaks(plane: Plane, greatest: np.ndarray, rows: slice) -> np.ndarray:
    """The band's two highest levels over time, as rows of (raw value, number of pixels)."""
    top = greatest.astype(float) * plane.unit + plane.level
    if plane.fixtures.transmission is not None:
        top *= plane.fixtures.transmission[rows]
    if plane.flat is not None:
        top *= plane.flat[rows]
    if plane.dark is not None:
        top += plane.dark[rows]
    # Undoing the corrections is exact only to float32.
    top = top[np.isfinite(top)]
    peaks: list[tuple[float, int]] = []
    while top.size and len(peaks) < 2:
        level = top.max() - 1e-5 * (abs(top.max() - plane.level) + plane.unit)
        peaks.append((level, int(np.count_nonzero(top >= level))))
        top = top[top < level]
    return np.array(peaks).reshape(-1, 2)


def _ceiling(peaks: np.ndarray) -> float | None:
    """The raw level at which the camera clips, if (N, 2) `peaks` pile up on the highest value."""
    levels, counts = peaks.T
    is_top = levels >= levels.max(initial=-np.inf) - 1e-4 * (np.ptp(levels) if len(levels) else 0)
    if is_top.all():
        return None
    below = counts[levels == levels[~is_top].max()].sum()
    return float(levels[is_top].min()) if counts[is_top].sum() >= max(4, 2 * below) else None


def _repeats(plane: Plane, thumbnails: np.ndarray) -> dict[int, int]:
    first_with: dict[int, int] = {}
    repeats = {}
    for k, thumbnail in enumerate(thumbnails):
        first = first_with.setdefault(hash(thumbnail.tobytes()), k)
        if first != k and np.array_equal(
            plane.frames[(slice(k, k + 1),)], plane.frames[(slice(first, first + 1),)], True
        ):
            repeats[k] = first
    return repeats


@kernel()
def _accumulate(
    values: np.ndarray,
    first: int,
    binning: int,
    standing: np.float32,
    history: np.ndarray,
    thumbnails: np.ndarray,
) -> None:
    """Add (T, rows, cols) `values` to the history, and bin them from row `first` on."""
    _, rows, cols = values.shape
    zero, one, infinity = np.float32(0), np.float32(1), np.float32(np.inf)
    sums, counts, tamed = np.zeros((3, cols), np.float32)
    inner = tamed[1:]
    for k in range(len(values)):
        for r in range(rows):
            line, count, total = values[k, r], history[0, r], history[1, r]
            least, greatest = history[2, r], history[3, r]
            for c in range(cols):
                known = abs(line[c]) < infinity
                count[c] += one if known else zero
                total[c] += line[c] if known else zero
            for c in range(cols):
                value, low, high = line[c], least[c], greatest[c]
                least[c] = value if value < low else low
                greatest[c] = value if value > high else high
        for i in range(thumbnails.shape[1]):
            for c in range(cols):
                sums[c], counts[c] = zero, zero
            for r in range(first + i * binning, first + (i + 1) * binning):
                above, line = values[k, abs(r - 1)], values[k, r]
                below = values[k, r + 1 if r + 1 < rows else r - 1]
                # A hot pixel or a cosmic ray would outshine the specimen in the search.
                for c in range(cols - 2):
                    high = max(max(above[c + 1], below[c + 1]), max(line[c], line[c + 2]))
                    low = min(min(above[c + 1], below[c + 1]), min(line[c], line[c + 2]))
                    # Two corners widen the range around a bead, so it is not taken for a spike.
                    high = max(high, max(above[c], below[c + 2]))
                    low = min(low, min(above[c], below[c + 2]))
                    value, room = line[c + 1], np.float32(4) * (high - low) + standing
                    inner[c] = high if value > high + room else low if value < low - room else value
                tamed[0], tamed[-1] = tamed[1], tamed[-2]
                for c in range(cols):
                    known = abs(tamed[c]) < infinity
                    sums[c] += tamed[c] if known else zero
                    counts[c] += one if known else zero
            for j in range(thumbnails.shape[2]):
                light, pixels = zero, zero
                for c in range(np.uint64(j * binning), np.uint64((j + 1) * binning)):
                    light += sums[c]
                    pixels += counts[c]
                thumbnails[k, i, j] = light / pixels
