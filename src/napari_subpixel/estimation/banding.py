"""Bands along the rows that differ in each frame: lamp flicker under a rolling shutter, or hum.

Stripes of the specimen move with the rest of it, so they leave nothing in the residuals.
Bands along the columns are handled as rows of the transposed frames.
"""

import threading
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ..model.model import Model
from ..stack.threads import evenly
from .mosaic import fitting_patterns
from .outliers import Cleaned
from .probes import Probes
from .sweep import sweep

FEWEST_FRAMES, MOST_FRAMES = 3, 64
SHARED = 0.7  # how far the residuals of a row's left and right half must correlate
# Bands with a smaller share of the residuals' variance than this do not show in the result.
FAINTEST = 0.02
ONE, RESIDUAL, LIGHT = range(3)  # the first of the terms that are summed along rows
STAYS = 0.6  # share of the bands' power that is the same in all frames
EVERYWHERE = 0.4  # share of the bands' power that the calmest rows must have
FEWEST_TO_EVEN, EQUALLY_STRONG = 6, 0.1  # frames, and the relative scatter of their bands' power
ONLY_LINES = 0.2  # the specimen's variance along the rows, over that of the noise
WILD = 4.0  # times the variance along the rows that the usual frame has in its residuals
MISPLACED = 0.5  # camera pixels by which the search may be wrong


def with_fitted_banding(model: Model, probes: Probes) -> Model:
    """The model with the bands of a plane that has none yet, if its residuals show any."""
    plane, used, axis = model.plane, model.used, probes.survey.band_axis
    # The rows of a colour mosaic that is run as grey differ as well.
    if axis is None or used.sum() < FEWEST_FRAMES or fitting_patterns(plane):
        return model
    halves, products, picture = _row_sums(model, probes, axis)
    calm = _calm_frames(products, used)
    if FEWEST_FRAMES <= calm.sum() < used.sum():
        without_wild = model.weighted(model.weights * calm)
        return replace(model, plane=with_fitted_banding(without_wild, probes).plane)
    seen = used[:, None] & (halves[..., ONE].min(0) > 0.1 * halves[..., ONE].max())
    means = halves / np.maximum(halves[..., :1], 1)
    whole = halves.sum(0) / np.maximum(products[..., ONE, :1], 1)
    # Along a row, bands change nothing. So how the residuals vary there tells a frame's gain and
    # the error of its shift, which make rows differ too.
    along = (products - halves.sum(0)[..., None] * whole[..., None, :]) * seen[..., None, None]
    normal = along.sum(1)
    if normal[:, LIGHT, LIGHT].sum() < ONLY_LINES * normal[:, RESIDUAL, RESIDUAL].sum():
        return model  # A ruling along the rows holds nothing else by which to tell it from bands.
    errors = np.linalg.pinv(normal[:, LIGHT:, LIGHT:]) @ normal[:, LIGHT:, RESIDUAL, None]
    errors, scene = errors[:, None, :, 0].clip(-MISPLACED, MISPLACED), whole[..., LIGHT]
    left, right = means[..., RESIDUAL] - np.sum(means[..., LIGHT:] * errors, -1)
    left, right = (_beyond_shift(half, whole[..., 5 - axis], seen) for half in (left, right))
    shared, power = np.sum(left * right), np.sum(left**2 + right**2) / 2
    squares = products[..., RESIDUAL, RESIDUAL] / np.maximum(products[..., ONE, ONE], 1)
    if shared <= max(SHARED * power, FAINTEST * np.sum(squares * seen)):
        return model
    if np.sum((left + right).sum(0) ** 2 / np.maximum(seen.sum(0), 1)) > STAYS * 4 * power:
        return model  # That is the sensor's fixed pattern.
    edges = ndimage.maximum_filter1d(products[..., 5 - axis, 5 - axis], 9)[seen]
    if (
        np.mean((left * right)[seen][edges <= np.quantile(edges, 0.3)])
        < EVERYWHERE * shared / seen.sum()
    ):
        return model  # Bands are not drawn to the specimen's own edges, as errors of the model are.

    gains = errors[..., 0]
    offsets = _centred(whole[..., RESIDUAL] - gains * scene, seen) * (2 * shared / (shared + power))
    # Bands that do not fit the frame a whole number of times make it a little brighter as well.
    brighter = (whole[..., RESIDUAL] - _centred(whole[..., RESIDUAL], seen)) * seen
    offsets += brighter.clip(*np.multiply((-0.3, 0.3), offsets[seen].std()))
    # Flicker grows with the light along a row, and hum does not.
    is_lit = scene.min(initial=np.inf, where=seen) > 0.05 * scene.max()
    shares, contrast = offsets / np.where(seen & is_lit, scene, 1), along[..., LIGHT, LIGHT]
    following = along[..., LIGHT, RESIDUAL] - gains * contrast
    grows = np.sum(shares * following) > 0.5 * np.sum(shares**2 * contrast)
    common = _left_in_the_scene(model, offsets, picture, axis) * seen
    offsets += _left_in_each(model, offsets, means[..., LIGHT], common, seen)
    multiply = bool(is_lit and grows)
    bands = offsets / np.where(seen, scene * (1 + gains), 1) if multiply else offsets * plane.unit
    bands = np.expand_dims(bands, axis).astype(np.float32)
    plane = plane.with_fixtures(bands=bands, bands_multiply=multiply)
    return replace(model, plane=plane)


def _calm_frames(products: np.ndarray, used: np.ndarray) -> np.ndarray:
    """(T,) the frames without a flash or the like, which would pass into the bands of all."""
    pixels, sums = products[..., ONE, ONE], products[..., ONE, RESIDUAL]
    along_rows = products[..., RESIDUAL, RESIDUAL] - sums**2 / np.maximum(pixels, 1)
    variances = along_rows.sum(1) / np.maximum(pixels.sum(1), 1)
    return used & (variances <= WILD * np.median(variances[used]))


def _row_sums(model: Model, probes: Probes, axis: int) -> tuple[np.ndarray, ...]:
    """Sums along the frames' rows, and the estimate as the anchor frame sees it.

    The five terms are 1, the residual, the light and its two slopes. They are summed over each half
    of a row, as (2, T, rows, 5), and their products over all of it, as (T, rows, 5, 5).
    """
    lines = model.plane.count, model.plane.shape[2 - axis]
    halves, products = np.zeros((2, *lines, 5)), np.zeros((*lines, 5, 5))
    picture = np.full(model.plane.shape, np.nan, np.float32)
    zero, lock = np.float32(model.plane.level / model.plane.unit), threading.Lock()
    middle = np.reshape(probes.scope.region, (2, 2))[axis - 1].mean()

    def add(cleaned: Cleaned, in_core: np.ndarray) -> None:
        sampling = cleaned.sampling
        samplers = sampling.samplers(cleaned.estimate.spline)
        for k in np.flatnonzero(model.used).tolist():
            window, on_sensor = sampling.in_frame(k)
            predicted, *slopes = (sample(slice(k, k + 1))[0][window] for sample in samplers)
            residual = cleaned.block[k][window] - predicted
            known = np.isfinite(residual) & in_core[k][window]
            terms = np.where(
                known, np.array([known, residual, predicted + zero, *slopes], float), 0
            )
            terms, (rows, cols) = np.swapaxes(terms, axis, 2), on_sensor[:: 2 * axis - 3]
            cut = int(max(middle - model.motion.shifts[k, axis - 1] - cols.start, 0))
            with lock:
                if k == model.anchor:
                    np.copyto(picture[on_sensor], predicted, where=known)
                halves[:, k, rows] += terms[..., :cut].sum(2).T, terms[..., cut:].sum(2).T
                products[k, rows] += np.einsum("irc,jrc->rij", terms, terms)

    sweep(model, probes, add, "Looking for bands", harmless=np.inf)
    return halves, products, np.swapaxes(picture, axis - 1, 1)


def _centred(profiles: np.ndarray, seen: np.ndarray) -> np.ndarray:
    mean = np.sum(profiles * seen, 1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1)
    return (profiles - mean) * seen


def _beyond_shift(profiles: np.ndarray, slopes: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(T, rows) profiles, less what the specimen's own stripes give to a misplaced frame."""
    profiles, slopes = _centred(profiles, seen), _centred(slopes, seen)
    shifts = np.sum(profiles * slopes, 1) / (np.sum(slopes**2, 1) + 1e-30)
    return profiles - shifts.clip(-MISPLACED, MISPLACED)[:, None] * slopes


def _left_in_each(
    model: Model, offsets: np.ndarray, halves: np.ndarray, common: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """(T, rows) `common`, and what else the estimate has taken in of bands that are like noise.

    `halves` are the estimate's (2, T, rows) profiles, which differ by the specimen alone.
    """
    both = seen[:, 1:] & seen[:, :-1]
    bands, profile, apart = (
        fft.dct(np.diff(part) * both)
        for part in (offsets, halves.mean(0) - common, (halves[0] - halves[1]) / 2)
    )
    # The median passes over the narrow peak of regular bands, which `common` has dealt with.
    chance = ndimage.median_filter(np.mean(bands**2, 0), 31, mode="mirror") / model.used.sum()
    specimen = ndimage.uniform_filter1d(np.mean(apart**2, 0), 15, mode="mirror")
    chance[: len(chance) // 6] = 0  # Summed steps would wander.
    steps = fft.idct(profile * chance / (chance + specimen + 1e-20)) * both
    return common + _centred(np.cumsum(np.pad(steps, ((0, 0), (1, 0))), 1), seen)


def _left_in_the_scene(
    model: Model, offsets: np.ndarray, picture: np.ndarray, axis: int
) -> np.ndarray:
    """(T, rows) the mean of all frames' bands, which the residuals cannot show.

    It is the part of the estimate's `picture` on the anchor that runs through whole rows and looks
    like the bands, as far as the specimen is unlikely to have that much of it.
    """
    rows, shifts = np.arange(len(picture)), np.nan_to_num(model.motion.shifts[:, 2 - axis])
    shifts -= shifts[model.anchor]
    frames = evenly(np.flatnonzero(offsets.any(1)), MOST_FRAMES)
    aligned = np.array([np.interp(rows - shifts[k], rows, offsets[k]) for k in frames])
    # Median steps from row to row are blind to the specimen's own edges.
    halves = np.array_split(np.ma.masked_invalid(np.diff(picture, axis=0)), 2, axis=1)
    steps = np.ma.stack([np.ma.median(part, axis=1) for part in (np.ma.hstack(halves), *halves)])
    inside = ~np.ma.getmaskarray(steps).any(0)
    if inside.sum() < 16:
        return np.zeros_like(offsets)
    bands, (whole, left, right) = (
        fft.dct(part[:, inside]) for part in (np.diff(aligned), steps.data)
    )
    specimen = ndimage.uniform_filter1d((left - right) ** 2 / 4, 15, mode="mirror")
    weighted, chance = bands / (specimen + 1e-12), len(frames) * model.used.sum()
    mix = np.linalg.solve(weighted @ bands.T + chance * np.eye(len(frames)), weighted @ whole)
    common = mix @ aligned
    common += _evening_out(aligned + common)
    return np.array([np.interp(rows + shift, rows, common) for shift in shifts])


def _evening_out(bands: np.ndarray) -> np.ndarray:
    """The (rows,) profile that makes all (T, rows) bands equally strong, or 0 if none does.

    Mains flicker differs only in its phase. That tells its mean from the specimen's own stripes.
    """
    window = np.hanning(bands.shape[1])
    if len(bands) < FEWEST_TO_EVEN:
        return 0 * window
    shapes = np.linalg.svd(bands - bands.mean(0), full_matrices=False)[2][:2]
    energies, design = bands**2 @ window, np.c_[2 * bands * window @ shapes.T, np.ones(len(bands))]
    inverse = np.linalg.pinv(design)
    amounts = -inverse @ energies
    scatter = np.sum((energies + design @ amounts) ** 2) / (len(bands) - 3)
    if scatter > (EQUALLY_STRONG * energies.mean()) ** 2:
        return 0 * window
    size, doubt = amounts[:2] @ amounts[:2], scatter * np.sum(inverse[:2] ** 2)
    return amounts[:2] @ shapes * size / (size + 2 * doubt + 1e-30)
