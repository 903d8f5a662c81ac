"""The part of a residual that stands out from the noise, place by place and size by size.

A residual is split into bands of detail by smoothing it again and again. Each band is kept as far
as its energy nearby passes that of the noise, so nothing has a hard edge.
"""

import numpy as np

from ..stack.threads import kernel

BANDS = 4  # Each smoothing reaches twice as far as the last, and the last band is what is left.
POOLING = np.array([1, 1, 2, 3, 4])  # steps that pool the energy: two, and one more for each band
STANDING = 1.8  # times the noise's energy, which chance seldom passes


def _white_energies() -> np.ndarray:
    """The share of white noise's variance in each band."""
    line, energies = np.ones(1), []
    for step in (2**band for band in range(BANDS - 1)):
        smooth = np.convolve(line, np.bincount([0, step, step, 2 * step]) / 4)
        line = np.pad(line, step)
        energies.append(np.sum((np.outer(line, line) - np.outer(smooth, smooth)) ** 2))
        line = smooth
    return np.array([*energies, np.sum(line**2) ** 2], np.float32)


WHITE = _white_energies()


def significant(
    residuals: np.ndarray, variances: np.ndarray, doubts: np.ndarray, colour: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The significant part of (T, rows, cols) residuals, and its share in their finest detail.

    `colour` is the noise's energy in each band, over that of white noise with these `variances`.
    `doubts` are the variances of the prediction's own error. That error is mostly fine, so it is
    no excuse where coarser detail differs too. Unknown residuals count as zero.
    """
    part, finest = np.empty((2, *residuals.shape), np.float32)
    levels = (WHITE * colour * STANDING).astype(np.float32)
    _shrink(residuals, variances, doubts, levels, part, finest)
    return part, finest


def energies(residuals: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """(BANDS, T, rows, cols) the energy around each pixel, over that of white noise."""
    found = np.empty((BANDS, *residuals.shape), np.float32)
    for k, (residual, variance) in enumerate(zip(residuals, variances, strict=True)):
        found[:, k] = _split(residual)[1] / (_pooled(residual, variance) + np.float32(1e-20))
    return found / WHITE[:, None, None, None]


@kernel()
def _smoothed(image: np.ndarray, step: int) -> np.ndarray:
    """With weights of 1, 2 and 1 at `step` pixels apart, along both axes, in a mirrored image."""
    rows, cols = image.shape
    step = min(step, rows - 1, cols - 1)
    out, line = np.empty_like(image), np.empty(cols + 2 * step, np.float32)
    inner, after = line[step:], line[2 * step :]
    for r in range(rows):
        above, here = image[abs(r - step)], image[r]
        below = image[rows - 1 - abs(rows - 1 - r - step)]
        for c in range(cols):
            inner[c] = above[c] + below[c] + np.float32(2) * here[c]
        for c in range(step):
            line[c], inner[cols + c] = inner[step - c], inner[cols - 2 - c]
        target = out[r]
        for c in range(cols):
            target[c] = (line[c] + after[c] + np.float32(2) * inner[c]) * np.float32(1 / 16)
    return out


@kernel()
def _where_known(residual: np.ndarray, image: np.ndarray) -> np.ndarray:
    out = np.empty(residual.shape, np.float32)
    for r in range(len(out)):
        for c in range(residual.shape[1]):
            out[r, c] = image[r, c] if abs(residual[r, c]) < np.float32(np.inf) else np.float32(0)
    return out


@kernel()
def _split(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bands of one residual, and the energy of each around each pixel."""
    bands, pooled = np.empty((2, BANDS, *residual.shape), np.float32)
    rest = _where_known(residual, residual)
    for band in range(BANDS):
        smooth = _smoothed(rest, 2**band) if band < BANDS - 1 else np.zeros_like(rest)
        for r in range(len(rest)):
            for c in range(rest.shape[1]):
                detail = rest[r, c] - smooth[r, c]
                bands[band, r, c], rest[r, c] = detail, detail * detail
        for step in POOLING[: band + 2]:
            rest = _smoothed(rest, step)
        _copy(rest, pooled[band])
        rest = smooth
    return bands, pooled


@kernel()
def _pooled(residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The variance of the residual's known pixels, pooled as the energy of each band is."""
    pooled = np.empty((BANDS, *residual.shape), np.float32)
    level = _smoothed(_where_known(residual, variance), POOLING[0])
    for band in range(BANDS):
        level = _smoothed(level, POOLING[band + 1])
        _copy(level, pooled[band])
    return pooled


@kernel()
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for r in range(len(source)):
        for c in range(source.shape[1]):
            target[r, c] = source[r, c]


@kernel()
def _shrink(
    residuals: np.ndarray,
    variances: np.ndarray,
    doubts: np.ndarray,
    levels: np.ndarray,
    parts: np.ndarray,
    gains: np.ndarray,
) -> None:
    zero, one = np.float32(0), np.float32(1)
    for k in range(len(residuals)):
        residual, part, gain = residuals[k], parts[k], gains[k]
        bands, energy = _split(residual)
        noise, doubt = _pooled(residual, variances[k]), _pooled(residual, doubts[k])
        part[:], gain[:] = zero, zero
        for band in range(BANDS - 1, -1, -1):
            for r in range(len(part)):
                for c in range(part.shape[1]):
                    expected = noise[band, r, c] + (one - gain[r, c]) * doubt[band, r, c]
                    chance = min(
                        levels[band] * expected / (energy[band, r, c] + np.float32(1e-20)), one
                    )
                    known = abs(residual[r, c]) < np.float32(np.inf)
                    gain[r, c] = one - chance * chance if known else zero
                    part[r, c] += gain[r, c] * bands[band, r, c]
