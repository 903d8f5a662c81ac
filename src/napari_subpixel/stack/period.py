"""Finding pages that repeat, as they do when channels or z-planes are stored in turn."""

from collections.abc import Callable

import numpy as np

from .stack import Stack

PAGES = 48  # The first pages are compared, so the longest period found is a third of this.
FIRST_PAGES = 7  # If these are all alike, no more are read.
SIDE = 96  # The pixels of a page's sketch, along each axis.
MOST_BINNED = 4  # Camera pixels in one of those.
# Pages one period apart must correlate at least this well, once they are aligned.
ALIKE = 0.5
# Within the period some must correlate less than this share of that. Sub-pixel shifts that recur,
# as in a pixel-shift series, stay above it because the sketches are smoothed.
UNLIKE = 0.75


def find_period(stack: Stack, most_binned: int = MOST_BINNED) -> int | None:
    """After how many steps along T the picture plainly recurs, if those between show others."""
    count = min(stack.sizes["T"], PAGES)
    if count < 6:
        return None
    for some in dict.fromkeys((min(count, FIRST_PAGES), count)):
        sketches = _sketches(stack, some, most_binned)
        likeness = _comparison(sketches)
        to_middle = np.sort(likeness(slice(None), slice(some // 2, some // 2 + 1)))
        if to_middle[some // 8] > UNLIKE:  # Nearly all pages are alike, as in most stacks.
            return None
    lags = np.arange(1, count // 3 + 2)
    pairs = {int(lag): likeness(slice(lag, None), slice(-lag)) for lag in lags}
    # The upper quartile, because a channel or a plane that is empty is like nothing.
    typical = [np.quantile(one, 0.75) for one in pairs.values()]
    best = lags[np.argmax(typical)]
    period = next(lag for lag in pairs if not best % lag and typical[lag - 1] >= 0.9 * max(typical))
    if not 1 < period < lags[-1]:
        return None
    # Spoiled frames make some lags look better by chance, but not in every cycle. With many
    # cycles to go by, half of a period's steps are enough, since the others may be empty.
    cycles = count // period
    steps = [pairs[period][step::period] for step in range(period)]
    worst = sorted(np.sort(likenesses)[cycles // 8] for likenesses in steps)
    recurring = worst[period // 2 if cycles >= 6 else 0]
    unlike = min(np.quantile(pairs[lag], 0.9) for lag in range(1, period))
    chance = 8 / np.sqrt(sketches[0].size)  # Small sketches differ this much by noise alone.
    is_plain = recurring >= ALIKE and unlike < min(UNLIKE * recurring, recurring - chance)
    return period if is_plain else None


def _comparison(sketches: np.ndarray) -> Callable[[slice, slice], np.ndarray]:
    """A function for pairs' correlation at their best shift, lowered where contrasts differ."""
    from scipy import fft

    shape = [fft.next_fast_len(size + size // 2, real=True) for size in sketches.shape[1:]]
    contrasts = np.sqrt((sketches**2).sum((1, 2))) + np.finfo(float).tiny
    spectra = fft.rfft2((sketches / contrasts[:, None, None]).astype(np.float32), shape)

    # A shifted page overlaps the other only in part, which must not count against it.
    shifts = [np.abs(fft.fftfreq(size) * size) for size in shape]
    overlap = np.outer(1 - shifts[0] / sketches.shape[1], 1 - shifts[1] / sketches.shape[2])
    boost = 1 / np.maximum(overlap, 0.7).astype(np.float32)

    def likeness(some: slice, others: slice) -> np.ndarray:
        best = (boost * fft.irfft2(spectra[some] * spectra[others].conj(), shape)).max((1, 2))
        pair = np.broadcast_arrays(contrasts[some], contrasts[others])
        return best * np.sqrt(np.minimum(*pair) / np.maximum(*pair))

    return likeness


def _sketches(stack: Stack, count: int, most_binned: int) -> np.ndarray:
    """Small, band-passed pictures, (count, rows, columns), of the pages' middles."""
    from scipy import ndimage

    bins = max(1, min(stack.sizes["Y"], stack.sizes["X"], most_binned * SIDE) // SIDE)
    key: list[slice] = []
    for axis, size in zip(stack.axes, stack.shape, strict=True):
        length = min(size // bins, SIDE) * bins if axis in "YX" else 1
        key.append(slice((size - length) // 2, (size + length) // 2))
    key[stack.axes.index("T")] = slice(count)
    order = [stack.axes.index(axis) for axis in "TYX"]
    pages = np.moveaxis(np.asarray(stack[tuple(key)]), order, (0, 1, 2))
    pages = np.where(np.isfinite(pages), pages, np.float32(0))
    # A cosmic ray must not outshine the picture, so the brightest pixels are levelled.
    pages = np.minimum(pages, np.quantile(pages[:, ::bins, ::bins], 0.99, (1, 2), keepdims=True))
    pages = pages.reshape(count, pages.shape[1] // bins, bins, -1).sum(2, float)
    pages = pages.reshape(*pages.shape[:2], -1, bins) @ np.ones(bins)
    pages = ndimage.gaussian_filter(pages, (0, 1.5, 1.5))
    return pages - ndimage.uniform_filter(pages, (1, 21, 21))
