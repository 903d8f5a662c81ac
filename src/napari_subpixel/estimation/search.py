"""The coarse search: following the specimen through the thumbnails by cross-correlation."""

import numpy as np

from ..stack.progress import Progress, report
from ..stack.threads import evenly
from .thumbnails import STAGE, SURE_ANYWHERE, VERY_LIKE, Pictures, follow_slopes

HOPELESS = 20  # frames in a row that fail to match the first, before another first is tried
KEY_FRAMES = 8  # A key of this many clear frames gains nothing from more.
KEY_REACH = 0.25  # Past this share of the field from the key frame, a new key is taken.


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
    reach, surest = KEY_REACH * np.array(pictures.shape), 0.0
    for run in (frames[frames > start], frames[frames < start][::-1]):
        # Keys with their places, the newest last. One made from a stray frame is soon passed over.
        keys, last, usual = [(first_key, np.zeros(2))], start, 0.0
        for done, k in enumerate(run):
            report(Progress(STAGE, done, len(run)))
            if last == start and done > HOPELESS:
                break
            frame = pictures.spectrum(pictures.images[k])
            for key, origin in keys[:-4:-1]:
                if found := pictures.match(key, frame, shifts[last] - origin):
                    break
            if found is None or found.likeness < VERY_LIKE:
                # The specimen may have changed since the key, but less since the last frame.
                neighbour = pictures.spectrum(pictures.images[last])
                second = pictures.match(neighbour, frame, np.zeros(2))
                if second and second.likeness > max(0.3, 1.5 * found.likeness if found else 0):
                    key, origin, found = neighbour, shifts[last].copy(), second
                    keys = [*keys[-2:], (key, origin)]
            if (
                found
                and np.hypot(*origin + found.shift - shifts[last]) > 3
                and found.likeness < usual / 2
            ):
                found = None  # A jump to a poor match is one bright bead mistaken for another.
            if key is first_key and (found is None or found.certainty < 2 * SURE_ANYWHERE):
                doubtful.append(k)
            if found is not None:
                shifts[k], last, surest = origin + found.shift, k, max(surest, found.certainty)
                usual = min(found.likeness, 1)
                if np.any(np.abs(found.shift) > reach):
                    keys = [*keys[-2:], (frame, shifts[k].copy())]
                elif done < KEY_FRAMES or found.likeness < 0.8:
                    key += pictures.moved(frame, found.shift)
    if surest < SURE_ANYWHERE:  # Among many frames of noise, a few match by chance.
        shifts[np.arange(len(shifts)) != start] = np.nan
    placed, first_pass = np.flatnonzero(np.isfinite(shifts[:, 0])), shifts.copy()
    for k in doubtful if len(placed) > 2 else ():
        frame, key = pictures.spectrum(pictures.images[k]), first_key
        if k in placed and np.all(np.abs(shifts[k]) <= reach):
            key = key - pictures.moved(frame, shifts[k])
        others = placed[placed != k]
        found = pictures.match(key, frame, first_pass[others[np.abs(others - k).argmin()]])
        if found is not None or np.all(np.abs(shifts[k]) <= reach):
            shifts[k] = np.nan if found is None else found.shift
    return shifts


def _follows_the_camera(pictures: Pictures, shifts: np.ndarray) -> bool:
    """Whether the track holds on to dust or a sensor pattern while the specimen moves under it."""
    placed = np.flatnonzero(np.isfinite(shifts[:, 0]))
    still = np.hypot(*(shifts[placed] - np.median(shifts[placed], axis=0)).T) < 0.3
    if len(placed) < 5 or still.mean() < 0.5:
        return False
    picks = evenly(placed[still], 7)
    static = np.median(pictures.images[picks], axis=0)
    changes = pictures.images[picks] - static
    if follow_slopes(changes, static):
        return False
    spectra, votes = [pictures.spectrum(change) for change in changes], 0

    def by_parts(image: np.ndarray) -> np.ndarray:
        return np.array(
            [p.sum() for rows in np.array_split(image, 4) for p in np.array_split(rows, 4, 1)]
        )

    for a in range(len(picks) - 2):
        b = a + 1 + a % 2
        found = pictures.match(spectra[a], spectra[b], np.zeros(2))
        if found is None or np.hypot(*found.shift) < 3 * pictures.sigma:
            continue
        moved = np.roll(changes[b], np.rint(found.shift).astype(int), (0, 1))
        agreement = by_parts(changes[a] * moved)
        # Slight motion also leaves changes, but these resemble each other most where they lie.
        # Debris and moiré move too, but only in a part of the field.
        widely = np.mean(agreement > 0.3 * np.sqrt(by_parts(changes[a] ** 2) * by_parts(moved**2)))
        votes += bool(
            agreement.sum() > 1.5 * abs(np.sum(changes[a] * changes[b])) and widely > 0.55
        )
    return votes >= 2
