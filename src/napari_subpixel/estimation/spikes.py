"""Pixels that stand out in every frame.

A `history` is (4, rows, cols): each pixel's count of values, their sum, the least and the greatest.
"""

import numpy as np

from ..stack.threads import kernel


def find_stuck(history: np.ndarray, sigma: np.float32) -> np.ndarray:
    """(rows, cols) pixels that never change, and lie over `sigma` off neighbours that do."""
    constant = history[2] == history[3]
    if not 0 < constant.mean() < 0.03:  # Where many never change, the noise is just low.
        return np.zeros_like(constant)
    with np.errstate(invalid="ignore"):
        means = np.pad(np.where(constant, np.nan, history[1] / history[0]), 1, "reflect")
        between = means[1:-1, :-2] + means[1:-1, 2:], means[:-2, 1:-1] + means[2:, 1:-1]
        return constant & np.any(np.abs(np.divide(between, 2) - history[2]) > sigma, axis=0)


def find_spikes(
    history: np.ndarray, standing: np.float32, halos: np.ndarray, ridges: np.ndarray
) -> None:
    """Mark the pixels that are brighter or darker than their neighbours, by `standing`, always.

    A spike stands out from all neighbours but one, as faults come in pairs too. Its `Survey.halos`
    value goes into the (rows, cols) `halos`. The (2, rows, cols) `ridges` mark pixels that stand
    out from those above and below, and from those left and right.
    """
    with np.errstate(invalid="ignore"):
        mean, swing = history[1] / history[0], history[3] - history[2]
    _mark(history, mean, swing, standing, halos, ridges)


@kernel()
def _mark(
    history: np.ndarray,
    mean: np.ndarray,
    swing: np.ndarray,
    standing: np.float32,
    halos: np.ndarray,
    ridges: np.ndarray,
) -> None:
    rows, cols = halos.shape
    for r in range(rows):
        up, down = abs(r - 1), r + 1 if r + 1 < rows else r - 1
        for c in range(cols):
            left, right = abs(c - 1), c + 1 if c + 1 < cols else c - 1
            low, high = history[2, r, c] - standing, history[3, r, c] + standing
            for axis, a, b in ((0, mean[up, c], mean[down, c]), (1, mean[r, left], mean[r, right])):
                ridges[axis, r, c] = (low > a and low > b) or (high < a and high < b)
            if not (ridges[0, r, c] or ridges[1, r, c]):
                continue
            sides = mean[up, c] + mean[down, c], mean[r, left] + mean[r, right]
            beside = sides[0] if ridges[0, r, c] else sides[1]
            sign = 1 if 2 * mean[r, c] > beside else -1
            highest, second, lowest = -np.inf, -np.inf, np.inf
            for i in range(max(r - 1, 0), min(r + 2, rows)):
                for j in range(max(c - 1, 0), min(c + 2, cols)):
                    if i != r or j != c:
                        value = sign * mean[i, j]
                        second, highest = max(second, min(value, highest)), max(highest, value)
                        lowest = min(lowest, value)
            if up == down or left == right:  # A fibre that crosses the rim looks like a pair.
                second = highest
            height = sign * mean[r, c] - lowest
            always = sign * history[2 if sign > 0 else 3, r, c] - second
            # A bead that trembles on its pixel spills light to the sides, hardly to the corners.
            at_sides = swing[up, c] + swing[down, c] + swing[r, left] + swing[r, right]
            at_corners = swing[up, left] + swing[up, right] + swing[down, left] + swing[down, right]
            spills = at_sides > 1.5 * at_corners + 0.02 * height
            if always > max(standing, 0.5 * height, second - lowest) and not spills:
                # The dimmer pair of sides, as a second fault may be in the other.
                halos[r, c] = (
                    2 * min(sign * sides[0], sign * sides[1]) - 4 * lowest + (second - lowest) / 2
                ) / height
