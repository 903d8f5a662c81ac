"""The sign of a sensor's pattern: residuals that agree between frames at the same pixel."""

import numpy as np

from ..model.noise import OUTLYING, Noise


def shared_by_pairs(residuals: np.ndarray, origins: np.ndarray, noise: Noise) -> np.ndarray:
    """For pairs of frames at different places, sums over the sensor's pixels that both use.

    They are the product of the two residuals, their mean square, and the count. `residuals` are
    (T, rows, cols) patches, which start at the sensor's pixels `origins`.
    """
    # Differences along the diagonal keep a pattern of pixels, rows or columns, but not a wrong
    # gain.
    residuals = (residuals[:, 1:, 1:] - residuals[:, :-1, :-1]) / np.float32(np.sqrt(2))
    sums, (count, rows, cols) = np.zeros(3), residuals.shape
    limit = np.float32(OUTLYING * np.sqrt(noise.typical))
    for a in range(0, count, 1 + count // 8):
        b = (a + max(1, count // 3)) % count
        down, across = origins[a] - origins[b]
        if max(abs(down), abs(across)) < 1 or abs(down) >= rows or abs(across) >= cols:
            continue
        first = residuals[
            a, max(-down, 0) : rows - max(down, 0), max(-across, 0) : cols - max(across, 0)
        ]
        second = residuals[
            b, max(down, 0) : rows + min(down, 0), max(across, 0) : cols + min(across, 0)
        ]
        first, second = (np.where(np.abs(r) < limit, r, 0) for r in (first, second))
        both = (first != 0) & (second != 0)
        # A wrong shift also leaves like residuals, but those are as like a few pixels aside.
        aside = np.sum(first[2:, 3:] * second[:-2, :-3]) + np.sum(first[:-2, :-3] * second[2:, 3:])
        product = np.sum(first * second) - max(aside / 2, 0)
        sums += product, np.sum((first**2 + second**2) * both) / 2, np.count_nonzero(both)
    return sums
