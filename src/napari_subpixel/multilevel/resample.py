"""Wu and Hung's eq. 13: from frames with any motion to frames on uniform sub-pixel shifts.

The uniform frames are held interleaved, as one *mosaic* on the fine grid: pixel (i, j) of the frame
with the shift (a, b) / scale is `mosaic[i * scale + a, j * scale + b]`. NaN marks a null pixel.
"""

from dataclasses import dataclass

import numpy as np

from ..model.grid import Scale
from ..model.sampling import Sampling
from ..stack.threads import kernel

SIGMA = 0.5  # fine pixels; of the Gaussian weights in eq. 13 and 14
# How far a frame reaches, in fine pixels. One that lies on a position gives nothing to the next,
# even with some error in its registration.
FOUR_NEAREST = 0.7
NEAREST_ALONE = 0.5


def reach_of(fill_null: bool) -> float:
    """Zhang's method has neither eq. 13 nor 14: each frame goes to its nearest position."""
    return FOUR_NEAREST if fill_null else NEAREST_ALONE


@dataclass(frozen=True, eq=False)
class Links:
    """The terms of eq. 13 under translation, sorted by the uniform position that they make up.

    Attributes
    ----------
    starts : (scale² + 1,) position p has the terms from `starts[p]` to `starts[p + 1]`
    frames : (L,) the frame of each term
    carries : (L, 2) pixel n of the frame goes to pixel n + carry of the uniform frame
    distances : (L, 2) from the position to the frame, in fine pixels
    weights : (L,)
    """

    starts: np.ndarray
    frames: np.ndarray
    carries: np.ndarray
    distances: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, shifts: np.ndarray, weights: np.ndarray, scale: Scale, reach: float) -> "Links":
        """For (T, 2) `shifts` in camera pixels, (T,) `weights` and a `reach` in fine pixels."""
        frames = np.flatnonzero((weights > 0) & np.isfinite(shifts[:, 0])).repeat(4)
        fine = shifts[frames] * scale
        cells = np.floor(fine).astype(int) + np.resize([[0, 0], [0, 1], [1, 0], [1, 1]], fine.shape)
        shares = _weight(fine - cells, reach).prod(1) * weights[frames]
        carries, phases = np.divmod(cells, scale)
        positions = phases[:, 0] * scale[1] + phases[:, 1]
        kept = np.argsort(positions, kind="stable")
        kept = kept[shares[kept] > 0]
        starts = np.searchsorted(positions[kept], np.arange(scale[0] * scale[1] + 1))
        return cls(starts, frames[kept], carries[kept], (fine - cells)[kept], shares[kept])

    @property
    def is_null(self) -> np.ndarray:
        return np.diff(self.starts) == 0


def to_mosaic(
    block: np.ndarray, sampling: Sampling, weights: np.ndarray, scale: Scale, reach: float
) -> np.ndarray:
    """Eq. 13 on a (T, rows, cols) block, without its NaN. The (T,) `weights` scale the Gaussian."""
    rows, cols = sampling.tile.shape
    shape = rows * scale[0], cols * scale[1]
    if sampling.is_shifted:
        links = Links.of(sampling.corners, weights, scale, reach)
        mosaic, shares = np.empty(shape, np.float32), links.weights.astype(np.float32)
        _gather_shifted(block, links.starts, links.frames, links.carries, shares, mosaic)
        return mosaic
    total, weight = np.zeros((2, *shape), np.float32)
    _scatter_warped(block, sampling.positions(), scale, weights, reach, total, weight)
    with np.errstate(invalid="ignore"):
        return total / weight


def apart(mosaic: np.ndarray, counts: Scale) -> np.ndarray:
    """The (N, rows, cols) images that a mosaic interleaves, in row-major order of their shifts."""
    rows, cols = mosaic.shape[0] // counts[0], mosaic.shape[1] // counts[1]
    images = mosaic.reshape(rows, counts[0], cols, counts[1]).transpose(1, 3, 0, 2)
    return np.ascontiguousarray(images).reshape(-1, rows, cols)


def shifts_of(counts: Scale, scale: Scale) -> np.ndarray:
    """The (N, 2) shifts of the images from `apart`, in camera pixels."""
    return np.indices(counts).reshape(2, -1).T / scale


@kernel()
def _weight(distance: np.ndarray, reach: float) -> np.ndarray:
    return np.exp(-(distance**2) / (2 * SIGMA**2)) * (-reach < distance) * (distance <= reach)


@kernel()
def _gather_shifted(
    block: np.ndarray,
    starts: np.ndarray,
    frames: np.ndarray,
    carries: np.ndarray,
    weights: np.ndarray,
    mosaic: np.ndarray,
) -> None:
    _, rows, cols = block.shape
    down, across = mosaic.shape[0] // rows, mosaic.shape[1] // cols
    total, weight = np.empty(cols, np.float32), np.empty(cols, np.float32)
    for row in range(len(mosaic)):
        i, line = row // down, mosaic[row]
        for phase in range(across):
            position = row % down * across + phase
            for j in range(cols):
                total[j] = weight[j] = 0
            for term in range(starts[position], starts[position + 1]):
                source, carry, share = i - carries[term, 0], carries[term, 1], weights[term]
                if not 0 <= source < rows:
                    continue
                values = block[frames[term], source, max(-carry, 0) :]
                sums, shares = total[max(carry, 0) :], weight[max(carry, 0) :]
                for j in range(cols - abs(carry)):
                    known = abs(values[j]) < np.float32(np.inf)
                    sums[j] += share * values[j] if known else np.float32(0)
                    shares[j] += share if known else np.float32(0)
            for j in range(cols):
                total[j] /= weight[j]
            for j in range(cols):
                line[np.uint64(j * across + phase)] = total[j]


@kernel()
def _scatter_warped(
    block: np.ndarray,
    places: np.ndarray,
    scale: tuple[int, ...],
    weights: np.ndarray,
    reach: float,
    total: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Add to the mosaic's two sums; `places` is (T, 2, rows, cols), in the tile's camera pixels."""
    rows, cols = total.shape
    for k in np.flatnonzero(weights > 0):
        for i in range(block.shape[1]):
            for j in range(block.shape[2]):
                value = block[k, i, j]
                y, x = places[k, 0, i, j] * scale[0], places[k, 1, i, j] * scale[1]
                if not (abs(value) < np.inf and 0 <= y < rows - 1 and 0 <= x < cols - 1):
                    continue
                top, left = int(y), int(x)
                across = _weight(x - left, reach), _weight(x - left - 1, reach)
                for r in range(top, top + 2):
                    down = weights[k] * _weight(y - r, reach)
                    for c in range(2):
                        total[r, left + c] += down * across[c] * value
                        weight[r, left + c] += down * across[c]
