"""The coarse search: following the specimen through the thumbnails by cross-correlation."""

import numpy as np

from ..stack.progress import Progress, report
from .thumbnails import SAME, STAGE, SURE_ANYWHERE, VERY_LIKE, Match, Pictures

HOPELESS = 20  # frames in a row that fail to match the first, before another first is tried
KEY_FRAMES = 8  # A key of this many clear frames gains nothing from more.
MANY = 32  # With fewer frames, the quick match would not repay compiling it.
KEY_REACH = 0.25  # Past this share of the field from the key frame, a new key is taken.


def track(pictures: Pictures, usable: np.ndarray) -> np.ndarray:
    """(T, 2) shifts in thumbnail pixels to a common origin; NaN for frames that match no other."""
    # The first frames may be blank, or resemble only each other; then start further on.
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
    first_key = pictures.spectrum(pictures.images[start])
    reach, surest = KEY_REACH * np.array(pictures.shape), 0.0
    for run in (frames[frames > start], frames[frames < start][::-1]):
        # Spectra with their places, the newest last. Three are kept, in case one is a stray frame.
        keys, last = [(first_key, np.zeros(2))], start
        steady = None  # the newest key as a picture, for as long as it stays the same
        for done, k in enumerate(run):
            report(Progress(STAGE, done, len(run)))
            if last == start and done > HOPELESS:
                break
            if steady is not None:
                shift = pictures.nearby(steady, k, shifts[last] - keys[-1][1])
                if shift is not None and np.all(np.abs(shift) <= reach):
                    shifts[k], last = keys[-1][1] + shift, k
                    continue
            frame, steady = pictures.spectrum(pictures.images[k]), None
            found, chosen = _among(pictures, keys, frame, shifts[last])
            if found and found.likeness > VERY_LIKE:  # Any newer keys were stray frames.
                del keys[chosen + 1 :]
            key, origin = keys[chosen]
            if found is None or found.likeness < VERY_LIKE:
                # The specimen may have changed since the key, but less since the last frame.
                neighbour = pictures.spectrum(pictures.images[last])
                second = pictures.match(neighbour, frame, np.zeros(2))
                if second and second.likeness > max(0.3, 1.5 * found.likeness if found else 0):
                    key, origin, found = neighbour, shifts[last].copy(), second
                    keys = [*keys[-2:], (key, origin)]
            if found is not None:
                shifts[k], last, surest = origin + found.shift, k, max(surest, found.certainty)
                if np.any(np.abs(found.shift) > reach):
                    keys = [*keys[-2:], (frame, shifts[k].copy())]
                elif done < KEY_FRAMES or found.likeness < 0.8:
                    key += pictures.moved(frame, found.shift)
                elif found.likeness > SAME and len(run) > MANY:
                    steady = pictures.picture(keys[-1][0])
    if surest < SURE_ANYWHERE:  # Among many frames of noise, a few match by chance.
        shifts[np.arange(len(shifts)) != start] = np.nan
    return shifts


def _among(
    pictures: Pictures,
    keys: list[tuple[np.ndarray, np.ndarray]],
    frame: np.ndarray,
    expected: np.ndarray,
) -> tuple[Match | None, int]:
    """The match with the newest key that has one, and that key's index.

    A blank or spoiled frame that became a key matches others only faintly, so a faint match gives
    way to a far better one with an older key.
    """
    found, chosen = None, len(keys) - 1
    for n in reversed(range(len(keys))):
        match = pictures.match(keys[n][0], frame, expected - keys[n][1])
        if match and (not found or match.likeness > max(VERY_LIKE, 1.5 * found.likeness)):
            found, chosen = match, n
        if found and found.likeness > VERY_LIKE:
            break
    return found, chosen
