"""The coarse search: following the specimen through the thumbnails by cross-correlation."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..stack.progress import Progress, report
from ..stack.threads import each, spans

STAGE = "Following the motion"
# In standard deviations of what noise alone would give. A peak next to the last position is one
# chance in a few; a peak anywhere is one in thousands.
SURE_NEARBY, SURE_ANYWHERE = 4.0, 6.0
KEY_REACH = 0.25  # Past this share of the field from the key frame, a new key is taken.
LARGEST_JUMP = 0.6  # share of the field; beyond it too little overlaps


@dataclass(frozen=True)
class Match:
    shift: np.ndarray  # adds to the frame's coordinates to give the key's
    certainty: float
    likeness: float  # the correlation coefficient


class Pictures:
    """Thumbnails made ready for correlation.

    They are band-passed, not whitened, which would lock on to aliasing and the sensor's pattern.
    Their contrast is limited, so that a speck of debris cannot outvote the specimen.
    """

    def __init__(self, thumbnails: np.ndarray) -> None:
        self.shape = thumbnails.shape[1:]
        self.padded = tuple(
            fft.next_fast_len(int(n * (1 + LARGEST_JUMP)), True) for n in self.shape
        )
        self.sigma = _smoothing(thumbnails[:: -(-len(thumbnails) // 4)])
        self._taper = np.outer(*map(_taper, self.shape))
        band = self._band(*(np.arange(n) / (2 * n) for n in self.shape))
        batches = spans(len(thumbnails), min(32, -(-len(thumbnails) // 2)))
        self.images = np.concatenate(each(lambda k: _prepare(thumbnails[k], band), batches, STAGE))
        self._frequencies = fft.fftfreq(self.padded[0]), fft.rfftfreq(self.padded[1])
        self._noise_power = self._band(*self._frequencies) ** 2
        self._noise_power /= self._noise_power.sum()
        self._lags = [np.rint(fft.fftfreq(n) * n) for n in self.padded]
        shares = [1 - np.abs(lags) / n for lags, n in zip(self._lags, self.shape, strict=True)]
        self._overlap = np.outer(*(np.where(s > 1 - LARGEST_JUMP, s, np.inf) for s in shares))
        self._evenness = (self._overlap**-0.5).astype(np.float32)

    def _band(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        exponent = -2 * np.pi**2 * (rows[:, None] ** 2 + cols**2)
        band = np.exp(exponent * self.sigma**2) - np.exp(exponent * (4 * self.sigma) ** 2)
        return np.where(band > 1e-8, band, 0).astype(np.float32)

    def spectrum(self, image: np.ndarray) -> np.ndarray:
        return fft.rfft2(image * self._taper, self.padded)

    def moved(self, spectrum: np.ndarray, shift: np.ndarray) -> np.ndarray:
        rows, cols = (
            np.exp(-2j * np.pi * f * s).astype(np.complex64)
            for f, s in zip(self._frequencies, shift, strict=True)
        )
        return spectrum * rows[:, None] * cols

    def match(self, key: np.ndarray, frame: np.ndarray, expected: np.ndarray) -> Match | None:
        """Where the spectrum `frame` lies on the spectrum `key`, if that can be told."""
        key_power = key.real**2 + key.imag**2
        energy = 2 * float(np.sum(frame.real**2 + frame.imag**2)) / np.prod(self.padded)
        key_energy = 2 * float(key_power.sum()) / np.prod(self.padded)
        if not energy * key_energy > 0:
            return None
        chance = np.sqrt(energy * np.sum(key_power * self._noise_power) / np.prod(self.shape))
        correlation = fft.irfft2(key * frame.conj(), self.padded)
        score = correlation * self._evenness

        def peak(index: tuple[int, ...]) -> Match:
            shift, height = _summit(correlation, index)
            shift += self._lags[0][index[0]], self._lags[1][index[1]]
            overlap = self._overlap[index]
            likeness = height / overlap / np.sqrt(energy * key_energy)
            return Match(shift, float(height / np.sqrt(overlap) / chance), float(likeness))

        best = peak(divmod(int(score.argmax()), self.padded[1]))
        near = peak(_climb(score, expected))
        # On a lattice many peaks are as good; the one that continues the track is right.
        as_good = (
            near.likeness > 0.9 * min(best.likeness, 1) or near.certainty > best.certainty - 1.5
        )
        if as_good and near.certainty > SURE_NEARBY:
            return near
        return best if best.certainty > SURE_ANYWHERE else None


def track(pictures: Pictures, usable: np.ndarray) -> np.ndarray:
    """(T, 2) shifts on to a common origin; NaN for frames that match no other."""
    shifts = _largest_track(pictures, usable)
    if _follows_the_camera(pictures, shifts):
        pictures.images -= np.median(pictures.images[usable][:: -(-usable.sum() // 50)], axis=0)
        shifts = _largest_track(pictures, usable)
    return shifts


def _largest_track(pictures: Pictures, usable: np.ndarray) -> np.ndarray:
    """The first frames may be blank, or resemble only each other; then start further on."""
    best = np.full((len(usable), 2), np.nan)
    frames = untried = np.flatnonzero(usable)
    for attempt in range(4):
        start = untried[0 if attempt == 0 else len(untried) // 2]
        shifts = _track_from(pictures, frames, start)
        placed = np.isfinite(shifts[:, 0])
        if placed.sum() > np.isfinite(best[:, 0]).sum():
            best = shifts
        untried = untried[~placed[untried]]
        if len(untried) <= max(1, np.isfinite(best[:, 0]).sum()):
            break
    return best


def _track_from(pictures: Pictures, frames: np.ndarray, start: int) -> np.ndarray:
    """Match each frame with the sum of those placed before it, whose noise is lower."""
    shifts = np.full((len(pictures.images), 2), np.nan)
    shifts[start] = 0
    first_key, doubtful = pictures.spectrum(pictures.images[start]), []
    for run in (frames[frames > start], frames[frames < start][::-1]):
        key, origin, last, misses = first_key, np.zeros(2), start, 0
        for done, k in enumerate(run):
            report(Progress(STAGE, done, len(run)))
            frame = pictures.spectrum(pictures.images[k])
            found = pictures.match(key, frame, shifts[last] - origin)
            if found is None or (found.likeness < 0.5 and found.certainty > 2 * SURE_ANYWHERE):
                # The specimen may have changed since the key, but less since the last frame.
                neighbour = pictures.spectrum(pictures.images[last])
                second = pictures.match(neighbour, frame, np.zeros(2))
                if second and (found is None or second.likeness > 1.5 * found.likeness):
                    key, origin, found = neighbour, shifts[last], second
            if key is first_key and (found is None or found.certainty < 2 * SURE_ANYWHERE):
                doubtful.append(k)
            if found is None:
                misses += 1
                if misses > 20 and last == start:
                    break
                continue
            shifts[k], last = origin + found.shift, k
            if np.any(np.abs(found.shift) > KEY_REACH * np.array(pictures.shape)):
                key, origin = frame, shifts[k]
            else:
                key += pictures.moved(frame, found.shift)
    placed = np.flatnonzero(np.isfinite(shifts[:, 0]))
    for k in doubtful if len(placed) > 2 else ():
        frame, key = pictures.spectrum(pictures.images[k]), first_key
        if k in placed and np.all(np.abs(shifts[k]) <= KEY_REACH * np.array(pictures.shape)):
            key = key - pictures.moved(frame, shifts[k])
        others = placed[placed != k]
        found = pictures.match(key, frame, shifts[others[np.abs(others - k).argmin()]])
        shifts[k] = np.nan if found is None else found.shift
    return shifts


def _follows_the_camera(pictures: Pictures, shifts: np.ndarray) -> bool:
    """Whether the track holds on to dust or a sensor pattern while the specimen moves under it."""
    placed = np.flatnonzero(np.isfinite(shifts[:, 0]))
    if len(placed) < 5:
        return False
    picks = placed[np.unique(np.linspace(0, len(placed) - 1, 7).astype(int))]
    changes = pictures.images[picks] - np.median(pictures.images[picks], axis=0)
    spectra, votes = [pictures.spectrum(change) for change in changes], 0
    pairs = [(a, a + gap) for a, gap in zip(range(len(picks) - 2), (2, 1, 2, 1, 2), strict=False)]
    for a, b in pairs:
        tracked = shifts[picks[b]] - shifts[picks[a]]
        found = pictures.match(spectra[a], spectra[b], tracked)
        if found is None or np.hypot(*tracked) > 1 or np.hypot(*found.shift) < 3 * pictures.sigma:
            continue
        # Slight motion also leaves changes, but these resemble each other most where they lie.
        agreement = changes[a] * np.roll(changes[b], np.rint(found.shift).astype(int), (0, 1))
        in_place = abs(np.sum(changes[a] * changes[b]))
        parts = [
            p.sum() for rows in np.array_split(agreement, 4) for p in np.array_split(rows, 4, 1)
        ]
        is_one_object = np.sort(parts)[-4:].sum() > 0.7 * agreement.sum()
        votes += bool(agreement.sum() > 1.5 * in_place and not is_one_object)
    return votes >= 2


def _filled(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(thumbnails)
    filled = np.where(known, thumbnails, 0)
    filled -= filled.sum((1, 2), keepdims=True) / np.maximum(known.sum((1, 2), keepdims=True), 1)
    return filled * known, known


def _smoothing(thumbnails: np.ndarray) -> float:
    """A sigma that removes the frequencies at which there is only noise."""
    power = np.mean(fft.dctn(_filled(thumbnails)[0].clip(-10, 10), axes=(1, 2)) ** 2, axis=0)
    rows, cols = (np.arange(n) / (2 * n) for n in power.shape)
    radius = np.hypot(rows[:, None], cols)
    floor = np.median(power[radius > 0.4])
    for sigma in (0.7, 1.0, 1.5, 2.2):
        ring = power[(radius > 0.12 / sigma) & (radius < 0.24 / sigma)]
        if 12 * sigma > min(power.shape) or ring.mean() > 1.5 * floor:
            break
    return sigma


def _prepare(thumbnails: np.ndarray, band: np.ndarray) -> np.ndarray:
    filled, known = _filled(thumbnails)
    images = fft.idctn(fft.dctn(filled, axes=(1, 2)) * band, axes=(1, 2)) * known
    sizes = np.sort(np.abs(images[:, ::2, ::2]).reshape(len(images), -1), axis=1)
    # About five standard deviations of noise, or the specimen's contrast if that is larger.
    limit = np.maximum(7 * sizes[:, sizes.shape[1] // 2], sizes[:, sizes.shape[1] * 9 // 10])
    limit = np.maximum(limit, 0.01 * sizes[:, -1])[:, None, None]
    return images / np.sqrt(images**2 + limit**2 + np.float32(1e-12)) * (limit > 1e-7)


def _taper(length: int) -> np.ndarray:
    from_rim = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(from_rim / (0.06 * length + 1), 1)).astype(np.float32) ** 2


def _around(values: np.ndarray, row: int, col: int) -> np.ndarray:
    rows, cols = values.shape
    return values[[row - 1, row, (row + 1) % rows]][:, [col - 1, col, (col + 1) % cols]]


def _climb(score: np.ndarray, start: np.ndarray) -> tuple[int, int]:
    row, col = (round(at) % size for at, size in zip(start.tolist(), score.shape, strict=True))
    while (patch := _around(score, row, col)).max() > patch[1, 1]:
        down, across = divmod(int(patch.argmax()), 3)
        row, col = (row + down - 1) % score.shape[0], (col + across - 1) % score.shape[1]
    return row, col


def _summit(values: np.ndarray, index: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """The offset and height of the top of the parabolas through a peak."""
    patch = _around(values, *index)
    offset, height = np.zeros(2), float(patch[1, 1])
    for axis, (before, middle, after) in enumerate((patch[:, 1].tolist(), patch[1].tolist())):
        if (bend := 2 * middle - before - after) > 0:
            offset[axis] = min(max((after - before) / (2 * bend), -0.6), 0.6)
            height += (after - before) * offset[axis] / 4
    return offset, height
