"""One pass over the frames for thumbnails, stuck pixels, repeats and the clipping level."""

from dataclasses import dataclass

import numpy as np

from ..camera.noise import Noise
from ..camera.sampling import BATCH_PIXELS
from ..stack.plane import Plane
from ..stack.threads import each, kernel, spans

THUMBNAIL_SIDE = 80  # enough to search in, and cheap beside the frames
COARSEST_BINNING = 8  # The fit at full size must start within about a pixel.
BAND_PIXELS = 2**16
# Where this much is clipped, the background was overexposed on purpose: it is part of the picture.
BLOWN_OUT = 0.1


@dataclass(frozen=True, eq=False)
class Survey:
    """What the pass found.

    Attributes
    ----------
    spikes : (N, 2) array
        Pixels that stand above or below their neighbours in every frame. They are faults of the
        sensor if the specimen moved, and may be beads if it did not.
    steady : (N,) bool array
        The spikes whose value hardly changes.
    repeats : dict
        For each frame that is a copy of an earlier one, that frame.
    """

    thumbnails: np.ndarray
    binning: int
    noise: Noise
    spikes: np.ndarray
    steady: np.ndarray
    repeats: dict[int, int]
    ceiling: float | None
    clipped_share: float

    def mask(self, shape: tuple[int, int], which: np.ndarray | slice) -> np.ndarray | None:
        """Some of the spikes, as an image."""
        if not len(self.spikes[which]):
            return None
        image = np.zeros(shape, bool)
        image[tuple(self.spikes[which].T)] = True
        return image


def survey(plane: Plane) -> Survey:
    sample = plane.sample()
    noise, binning = Noise.of_frames(sample), _binning(sample, plane.shape)
    rows, cols = plane.shape
    thumbnails = np.empty((plane.count, rows // binning, cols // binning), np.float32)

    def scan(band: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        # One more row on each side gives every pixel of the band its neighbours.
        top, bottom = max(band.start * binning - 1, 0), band.stop * binning + 1
        bottom = rows if band.stop == thumbnails.shape[1] else bottom
        first = band.start * binning - top
        history = np.zeros((4, bottom - top, cols), np.float32)  # count, sum, least, greatest
        history[2], history[3] = np.inf, -np.inf
        for batch in spans(plane.count, BATCH_PIXELS // history[0].size):
            values = plane.read(batch, slice(top, bottom))
            binned = np.empty_like(thumbnails[batch, band])
            _accumulate(values, first, binning, history, binned)
            thumbnails[batch, band] = binned
        peaks = _raw_peaks(plane, history[3], slice(top, bottom))
        excess = np.zeros_like(history[0])
        _find_spikes(history, np.float32(4 * np.sqrt(noise.typical)), excess)
        excess[:first] = 0
        if bottom < rows:
            excess[-1] = 0
        where = np.nonzero(excess)
        steady = history[3][where] - history[2][where] < 0.04 * np.abs(excess[where])
        return np.c_[where[0] + top, where[1]], excess[where], steady, peaks

    height = min(BAND_PIXELS // (cols * binning), -(-thumbnails.shape[1] // 2))
    bands = each(scan, spans(thumbnails.shape[1], max(height, 2)), "Looking through the frames")
    spikes, excess, steady, peaks = (np.concatenate(parts) for parts in zip(*bands, strict=True))
    stuck = np.zeros((rows // binning + 1, cols // binning + 1), np.float32)
    np.add.at(stuck, tuple(spikes.T // binning), excess / binning**2)
    thumbnails -= stuck[:-1, :-1]
    ceiling, clipped = _ceiling(peaks)
    repeats = _repeats(plane, thumbnails)
    share = clipped / (rows * cols)
    return Survey(thumbnails, binning, noise, spikes, steady, repeats, ceiling, share)


def _binning(sample: np.ndarray, shape: tuple[int, int]) -> int:
    """The coarsest that still shows the specimen; a fine lattice would turn into moiré."""
    binning = round(np.sqrt(shape[0] * shape[1]) / THUMBNAIL_SIDE)
    limit = COARSEST_BINNING if max(shape) > 1500 else COARSEST_BINNING // 2
    binning = max(1, min(binning, limit, min(shape) // 32))
    frames = np.nan_to_num(sample[[0, -1]], posinf=0, neginf=0).clip(-5, 5)
    frames -= frames.mean((1, 2), keepdims=True)

    def variance(size: int) -> float:
        rows, cols = (length // size * size for length in frames.shape[1:])
        lines = sum(frames[:, first:rows:size, :cols] for first in range(size))
        return float(np.var(sum(lines[..., first::size] for first in range(size)))) / size**4

    # Binning by n leaves 1/n² of white noise, and less than that of a lattice that it destroys.
    whole = variance(1)
    noise = min(whole, Noise.of_frames(frames).typical)
    while binning > 1 and variance(binning) - noise / binning**2 < 0.3 * (0.8 * whole - noise):
        binning -= 1
    return binning


def _raw_peaks(plane: Plane, greatest: np.ndarray, rows: slice) -> np.ndarray:
    """The band's two highest levels over time, as rows of (raw value, number of pixels)."""
    top = np.float64(greatest) * plane.unit + plane.level
    if plane.flat is not None:
        top *= plane.flat[rows]
    if plane.dark is not None:
        top += plane.dark[rows]
    # Undoing the corrections is exact only to float32.
    top, peaks = top[np.isfinite(top)], []
    while top.size and len(peaks) < 2:
        level = top.max() - 1e-5 * (abs(top.max() - plane.level) + plane.unit)
        peaks.append((level, np.count_nonzero(top >= level)))
        top = top[top < level]
    return np.array(peaks).reshape(-1, 2)


def _ceiling(peaks: np.ndarray) -> tuple[float | None, int]:
    """A camera that clips piles its brightest pixels on one value."""
    if not len(peaks):
        return None, 0
    levels, counts = peaks.T
    is_top = levels >= levels.max() - 1e-4 * np.ptp(levels)
    if is_top.all():
        return None, 0
    clipped = counts[is_top].sum()
    if clipped < 4 or clipped < 2 * counts[levels == levels[~is_top].max()].sum():
        return None, 0
    return float(levels[is_top].min()), int(clipped)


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
    values: np.ndarray, first: int, binning: int, history: np.ndarray, thumbnails: np.ndarray
) -> None:
    _, rows, cols = values.shape
    zero, one, infinity = np.float32(0), np.float32(1), np.float32(np.inf)
    sums, counts = np.zeros(cols, np.float32), np.zeros(cols, np.float32)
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
                line = values[k, r]
                for c in range(cols):
                    known = abs(line[c]) < infinity
                    sums[c] += line[c] if known else zero
                    counts[c] += one if known else zero
            for j in range(thumbnails.shape[2]):
                light, pixels = zero, zero
                for c in range(np.uint64(j * binning), np.uint64((j + 1) * binning)):
                    light += sums[c]
                    pixels += counts[c]
                thumbnails[k, i, j] = light / pixels


@kernel()
def _find_spikes(history: np.ndarray, least_excess: np.float32, excess: np.ndarray) -> None:
    """Pixels that pass all neighbours but one (faults come in pairs too) in every frame."""
    rows, cols = excess.shape
    mean = history[1] / history[0]
    for r in range(rows):
        above, below = mean[abs(r - 1)], mean[r + 1 if r + 1 < rows else r - 1]
        for c in range(cols):
            low, high = history[2, r, c] - least_excess, history[3, r, c] + least_excess
            if not (low > above[c] or low > below[c] or high < above[c] or high < below[c]):
                continue
            sign = 1 if mean[r, c] > (above[c] + below[c]) / 2 else -1
            highest, second, lowest, total = -np.inf, -np.inf, np.inf, 0.0
            for n in range(9):
                i, j = abs(r + n // 3 - 1), abs(c + n % 3 - 1)
                value = sign * mean[i if i < rows else r - 1, j if j < cols else c - 1]
                if n != 4:
                    second, highest = max(second, min(value, highest)), max(highest, value)
                    lowest, total = min(lowest, value), total + value
            height = sign * mean[r, c] - (total - highest) / 7
            always = sign * history[2 if sign > 0 else 3, r, c] - second
            if always > max(least_excess, 0.5 * height, second - lowest):
                excess[r, c] = sign * height
