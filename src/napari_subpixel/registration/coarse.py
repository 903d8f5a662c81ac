"""First transforms from the thumbnails: shifts by search, then turns and zoom where they show."""

import numpy as np

from ..camera.noise import Noise
from ..camera.sampling import Sampling
from ..camera.tile import Tile
from ..stack.progress import Progress, report
from .fit import GAIN, RESIDUAL, Equations, field_coordinates, normal_equations
from .motion import APPEARANCE, MODELS, advanced, simplest, translations, turns
from .pictures import STAGE, Pictures
from .search import track
from .survey import Survey

# The fit at full size finds slighter turns by itself. In thumbnail pixels, as root mean square.
VISIBLE_TURN = 0.12
SUDDEN_TURNS = np.radians([sign * degrees for degrees in range(6, 91, 6) for sign in (1, -1)])
_PICTURE_NOISE = Noise.uniform(0.1)  # Pictures have a contrast of about 1 or less.


def coarse_transforms(found: Survey, usable: np.ndarray, motion: str) -> tuple[np.ndarray, str]:
    """Transforms to a common origin, NaN for frames that match no other, and their model."""
    pictures = Pictures(found.thumbnails)
    transforms = translations(track(pictures, usable))
    kind = "translation" if motion == "auto" else motion
    if motion != "translation" and _fits_better(pictures, transforms, usable, "translation"):
        for richer in ("rigid", "affine") if motion == "auto" else (motion,):
            followed = _follow(pictures, transforms, usable, richer)
            # A freer track can also lose its way, among a few faint beads.
            if _agreement(pictures, followed, usable) > _agreement(pictures, transforms, usable):
                transforms, kind = followed, richer
            if richer != "rigid" or not _fits_better(pictures, transforms, usable, richer):
                break
    to_frame = np.diag([found.binning, found.binning, 1.0])
    to_frame[:2, 2] = (found.binning - 1) / 2
    return to_frame @ transforms @ np.linalg.inv(to_frame), kind


def _equations(key: np.ndarray, images: np.ndarray, transforms: np.ndarray) -> Equations:
    rows, cols = key.shape
    tile = Tile.around((0, rows, 0, cols), (1, 1))
    spline = np.full(tile.shape, np.nan, np.float32)
    spline[tile.inner()] = key
    sampling = Sampling(tile, transforms, key.shape)
    block = sampling.cut(lambda *part: images[part])
    field = field_coordinates(key.shape)
    return normal_equations(block, sampling, sampling.samplers(spline), _PICTURE_NOISE, field)


def _fits_better(pictures: Pictures, transforms: np.ndarray, usable: np.ndarray, kind: str) -> bool:
    """Whether a few frames, set against the first, call for a richer model than `kind`."""
    first, *placed = np.flatnonzero(np.isfinite(transforms[:, 0, 0]))
    key, suspects = pictures.images[first], []
    if placed:
        picks = np.array([first, *placed])[np.unique(np.linspace(0, len(placed), 8).astype(int))]
        relative = np.linalg.inv(transforms[first]) @ transforms[picks]
        equations = _equations(key, pictures.images[picks], relative)
        votes = 1.0 * (equations.pixels > 0.4 * key.size)
        # Neighbouring pixels of a smoothed picture share their noise.
        shared = 4 * np.pi * pictures.sigma**2
        independent = Equations(*(part / shared for part in vars(equations).values()))
        shown = simplest(relative, independent, votes, field_coordinates(key.shape), VISIBLE_TURN)
        if list(MODELS).index(shown) > list(MODELS).index(kind):
            return True
        # A large turn is beyond one linear step, and shows only as a poor fit.
        gram, picks, relative = equations.gram[1:], picks[1:], relative[1:]
        common = gram[:, GAIN, GAIN] + gram[:, RESIDUAL, GAIN]
        likeness = common / np.sqrt(
            gram[:, GAIN, GAIN] * (common + gram[:, RESIDUAL, [RESIDUAL, GAIN]].sum(1)) + 1e-30
        )
        if likeness.min() < 0.8 * likeness.max() or likeness.max() < 0.7:
            worst = np.argsort(likeness)[: len(picks) // 2 + 1]
            suspects = [(picks[n], relative[n]) for n in dict.fromkeys(worst[[0, -1]])]
    missing = np.flatnonzero(usable & np.isnan(transforms[:, 0, 0]))
    suspects += [(k, np.eye(3)) for k in dict.fromkeys(missing[[0, -1]] if len(missing) else ())]
    for k, guess in suspects:
        image = pictures.images[k]
        hope = 1.1 * _likeness(key, image, guess) + 0.7 * pictures.chance_likeness
        found, likeness = _place(pictures, key, image, guess, "affine", hope)
        if found is not None and likeness > hope:
            turned = (
                np.abs(found[:2, :2] - guess[:2, :2]).max() / field_coordinates(key.shape)[0, 0]
            )
            if turned > 3 * VISIBLE_TURN:
                return True
    return False


def _agreement(pictures: Pictures, transforms: np.ndarray, usable: np.ndarray) -> float:
    """The summed likeness of some pairs of frames that lie well apart in time."""
    frames = np.flatnonzero(usable)
    picks = frames[np.unique(np.linspace(0, len(frames) - 1, 9).astype(int))]
    gap = -(-len(picks) // 3)
    return sum(
        _likeness(
            pictures.images[a], pictures.images[b], np.linalg.inv(transforms[a]) @ transforms[b]
        )
        for a, b in zip(picks, picks[gap:], strict=False)
        if np.isfinite(transforms[[a, b]]).all()
    )


def _likeness(key: np.ndarray, image: np.ndarray, transform: np.ndarray) -> float:
    """The correlation coefficient of the two where they overlap."""
    from scipy import ndimage

    seen = ndimage.affine_transform(key, transform, order=1)
    energy = np.sum(seen**2) * np.sum(image[seen != 0] ** 2)
    return float(np.sum(seen * image) / np.sqrt(energy + 1e-30))


def _follow(pictures: Pictures, shifted: np.ndarray, usable: np.ndarray, kind: str) -> np.ndarray:
    """Fit frame after frame to a key frame, each starting from the one before."""
    frames, start = np.flatnonzero(usable), int(np.isfinite(shifted[:, 0, 0]).argmax())
    transforms = np.full_like(shifted, np.nan)
    transforms[start] = np.eye(3)
    for run in (frames[frames > start], frames[frames < start][::-1]):
        key, last, usual = start, start, pictures.chance_likeness
        for done, k in enumerate(run):
            report(Progress(STAGE, done, len(run)))
            best, best_likeness = None, 0.0
            for anchor in dict.fromkeys((key, last)):
                guess = np.linalg.inv(transforms[anchor]) @ transforms[last]
                images = pictures.images[anchor], pictures.images[k]
                found, likeness = _place(pictures, *images, guess, kind, 0.7 * usual)
                if found is not None and likeness > 1.1 * best_likeness:
                    best, best_likeness, key = transforms[anchor] @ found, likeness, anchor
                if best_likeness > 0.8 * usual:
                    break
            if best is not None and best_likeness > 0.5 * usual:
                transforms[k], last = best, k
                usual = max(best_likeness, 0.97 * usual)
    return transforms


def _place(
    pictures: Pictures,
    key: np.ndarray,
    image: np.ndarray,
    guess: np.ndarray,
    kind: str,
    hope: float,
) -> tuple[np.ndarray | None, float]:
    """The transform from `image` to `key` and their likeness. Below `hope`, turns are tried."""
    from scipy import ndimage

    field, key_spectrum = field_coordinates(key.shape), pictures.spectrum(key)
    centre = (np.array(key.shape) - 1) / 2
    expected = guess[:2, :2] @ centre + guess[:2, 2] - centre

    def search(linear: np.ndarray) -> tuple[np.ndarray | None, float]:
        turn = np.r_[np.c_[linear, centre - linear @ centre], [[0, 0, 1]]]
        turned = ndimage.affine_transform(image, np.linalg.inv(turn), order=1)
        found = pictures.match(key_spectrum, pictures.spectrum(turned), expected)
        if found is None:
            return None, 0.0
        return translations(found.shift[None])[0] @ turn, found.certainty

    def polish(transform: np.ndarray | None) -> tuple[np.ndarray | None, float]:
        if transform is None:
            return None, 0.0
        for _ in range(8):
            equations = _equations(key, image[None], transform[None])
            change = equations.solve(np.c_[APPEARANCE, MODELS[kind]]).change.clip(-1.5, 1.5)
            transform = advanced(transform[None], change, kind, field)[0]
            if np.abs(change[0] @ MODELS[kind]).max() < 0.03:
                break
        if equations.pixels[0] < 0.2 * key.size or not 0.3 < np.linalg.det(transform) < 3:
            return None, 0.0
        return transform, _likeness(key, image, transform)

    best = polish(search(guess[:2, :2])[0])
    if best[1] < hope:
        tries = (search(turn @ guess[:2, :2]) for turn in turns(SUDDEN_TURNS))
        turned = polish(max(tries, key=lambda found: found[1])[0])
        if turned[1] > max(1.2 * best[1], pictures.chance_likeness):
            return turned
    return best
