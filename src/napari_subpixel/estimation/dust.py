"""Sorting the marks that stay with the camera into shadows, which are divided out, and covers."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..model.motion import Motion
from ..stack.plane import Plane
from ..stack.threads import each, evenly
from .cover_rim import with_rim_freed
from .fixed import followed
from .marks import STAYS, variances_under
from .overlay import NOTABLE_SHADOW
from .survey import Survey, enlarged

FRAMES = 24
CROWDED = 0.3  # share of the field
NOTHING = 0.07  # share of the light by which the fit of a clear place may be off
SPECK = 4  # pixels
DARKEST = 0.35  # share of the light that a shadow lets through; less leaves mostly noise
SHARPEST = 0.2  # the greatest step between neighbouring pixels of a shadow, which is out of focus
BROAD = 0.35  # share of its depth, which no step in a broad shadow reaches
BRIGHTER = 0.7  # A shadow may seem to add this share of what it takes, by noise and diffraction.


def with_marks_sorted(
    plane: Plane, marks: np.ndarray, may_cover: np.ndarray, motion: Motion, binning: int
) -> Plane:
    """The plane with its (Y, X) `marks` as shadows where the specimen shows through them.

    The others are set aside, as far as they `may_cover` it. `binning` is that of the thumbnails.
    """
    frames = evenly(np.flatnonzero(motion.placed), FRAMES)
    # A shadow reaches further than its steep part, by which it was found.
    wider = ndimage.distance_transform_edt(~marks) <= 2 * binning
    labels, _ = ndimage.label(wider)
    covered, transmission = marks & may_cover, np.ones(plane.shape, np.float32)
    motion, sample = motion[frames].without_bends(), plane.of_frames(frames)

    def sort(item: tuple[int, tuple[slice, slice]]) -> None:
        label, box = item
        part = _surroundings(box, motion)
        own = labels[part] == label
        light = sample.in_own_units(sample.read(slice(None), *part))
        known = np.isfinite(light)
        mean = np.where(known, light, 0).sum(0) / np.where(known.any(0) & own, known.sum(0), np.nan)
        on_part = motion.rescaled(1, (-part[0].start, -part[1].start), own.shape).relative_to(0)
        if np.isnan(mean).all() or (_is_speck(mean) and not _more_stays(light, own, on_part)):
            covered[part][own] = False
        if np.isnan(mean).all() or np.nanmin(mean) <= max(DARKEST / 2 * np.nanmax(mean), 0):
            return
        light[:, wider[part] & ~own] = np.nan
        passed = _transmission(light, own, on_part, max(binning // 2, 1))
        if (glow := plane.fixtures.glow) is not None:  # The light that was read lacks the glow.
            usual = np.nanmean(mean)
            passed = 1 + (passed - 1) * usual / np.maximum(usual + glow[part], 0.1 * usual)
        if _is_shadow(passed):
            covered[part][own], transmission[part][own] = False, passed[own]
        elif np.abs(passed - 1).max() < NOTHING:
            covered[part][own] = False

    each(sort, list(enumerate(ndimage.find_objects(labels), 1)), "Looking at dust and labels")
    covered = with_rim_freed(sample, covered, motion, binning)
    return plane.with_fixtures(
        covered=covered if covered.any() else None,
        transmission=transmission if (transmission != 1).any() else None,
    )


def with_dust_all_over(plane: Plane, survey: Survey, fixed: np.ndarray) -> Plane:
    """The plane with shadows straight from its `faint_marks`, if they are too many to part."""
    if np.mean(fixed < 0) < CROWDED or not _lies_on_what_moves(fixed < 0, survey):
        return plane
    clear = plane.in_own_units(np.nanquantile(survey.thumbnails[survey.usable.argmax()], 0.7))
    if plane.fixtures.glow is not None:
        clear = clear + plane.fixtures.glow
    passed = (
        1
        + np.minimum(enlarged(fixed, survey.binning, plane.shape, order=3), 0) * plane.unit / clear
    )
    if not (np.min(clear) > 0 and passed.min() > DARKEST):
        return plane
    found = plane.fixtures.transmission
    return plane.with_fixtures(
        transmission=(passed if found is None else passed * found).astype(np.float32)
    )


def _lies_on_what_moves(shadows: np.ndarray, survey: Survey) -> bool:
    """Dust falls anywhere. What lies only where the frames stay the same is a still specimen."""
    frames = survey.thumbnails[evenly(np.flatnonzero(survey.usable), FRAMES)]
    change = ndimage.uniform_filter(np.ma.masked_invalid(frames).var(0).filled(0), 7)
    return bool(shadows[change >= np.quantile(change, 0.7)].mean() > 0.3 * shadows.mean())


def _surroundings(box: tuple[slice, slice], motion: Motion) -> tuple[slice, ...]:
    """The part of the sensor in which the specimen under a box is also seen."""
    reach = np.minimum(np.ceil(np.ptp(motion.shifts, axis=0)).astype(int) + 2, 64)
    return tuple(
        slice(max(along.start - more, 0), along.stop + more)
        for along, more in zip(box, reach.tolist(), strict=True)
    )


def _is_speck(mean: np.ndarray) -> bool:
    """Whether a mark is only a few faulty pixels, which are bridged and not shown."""
    heights = np.abs(mean - np.nanmedian(mean))
    standing = heights > np.nanmax(heights) / 2
    return bool(
        np.bincount(ndimage.label(standing, np.ones((3, 3)))[0][standing]).max(initial=0) <= SPECK
    )


def _more_stays(light: np.ndarray, own: np.ndarray, motion: Motion) -> bool:
    """Whether a mark stays put even without its specks. A hot pixel may lie in a label."""
    picks = evenly(np.arange(len(light)), FRAMES // 4)
    cleared = ndimage.median_filter(light[picks], 3, axes=(1, 2))
    aligned, at_rest = (
        one[own.ravel()].sum() for one in variances_under(cleared, motion[picks], 0)
    )
    return bool(aligned > STAYS * at_rest)


def _is_shadow(passed: np.ndarray) -> bool:
    """Whether a fitted transmission is soft, lets light through, and mostly darkens."""
    darkens = passed.max() - 1 < BRIGHTER * (1 - passed.min()) + 0.01
    return bool(
        _steepest(passed) < SHARPEST and DARKEST < passed.min() < NOTABLE_SHADOW and darkens
    )


def _steepest(image: np.ndarray) -> float:
    return float(max(np.abs(np.diff(image, axis=axis)).max(initial=0) for axis in (0, 1)))


def _transmission(light: np.ndarray, own: np.ndarray, motion: Motion, step: int) -> np.ndarray:
    """The share of the light that passes each pixel, which is 1 outside the mark `own`.

    A broad shadow is fitted to squares of `step` pixels a side, which is faster and surer.
    """
    if step > 1:
        rows, cols = (size // step for size in own.shape)
        binned, inside = (
            part[..., : rows * step, : cols * step].reshape(-1, rows, step, cols, step).mean((2, 4))
            for part in (light, own)
        )
        coarse = motion.rescaled(1 / step, (1 / step - 1) / 2, (rows, cols))
        passed = _transmission(binned, inside[0] > 0, coarse, 1)
        if _steepest(passed) < BROAD * np.ptp(passed):
            return np.where(own, enlarged(passed, step, own.shape, order=3), 1)
    tracks, design = followed(np.log(np.where(light > 0, light, np.nan)), motion)
    design, shadow = design[:, own.ravel()], np.zeros(own.shape)
    fitted = tracks.fitter(design, 1e-3, tolerance=2e-3)
    first = (design @ fitted(tracks.basis([]))).reshape(tracks.known.shape)
    # An error of the shifts would put some of the specimen into the shadow.
    clear = replace(tracks, values=tracks.values - first)
    shadow[own] = fitted(clear.basis_if_misplaced(own.shape))
    return np.exp(shadow)
