"""Sums and means over small boxes of float32 images, several times quicker than SciPy's."""

import numpy as np

from .threads import kernel


def summed(images: np.ndarray, box: tuple[int, ...]) -> np.ndarray:
    """The sums of (..., rows, cols) images over boxes side by side. The last may be cut short."""
    sums = _summed(np.ascontiguousarray(images).reshape(-1, *images.shape[-2:]), *box)
    return sums.reshape(*images.shape[:-2], *sums.shape[1:])


@kernel()
def _summed(images: np.ndarray, height: int, width: int) -> np.ndarray:
    count, rows, cols = images.shape
    out = np.zeros((count, -(-rows // height), -(-cols // width)), np.float32)
    line = np.zeros(out.shape[2] * width, np.float32)
    for k in range(count):
        for r in range(out.shape[1]):
            for c in range(cols):
                line[c] = 0
            for i in range(r * height, min((r + 1) * height, rows)):
                source = images[k, i]
                for c in range(cols):
                    line[c] += source[c]
            target = out[k, r]
            for phase in range(width):
                for c in range(len(target)):
                    target[c] += line[np.uint64(c * width + phase)]
    return out


@kernel()
def _or_zero(value: np.float32) -> np.float32:
    return value if abs(value) < np.float32(np.inf) else np.float32(0)


@kernel()
def box_mean(images: np.ndarray, side: int) -> np.ndarray:
    """The mean of the square of an odd `side` around each pixel of (T, rows, cols) images.

    Pixels that are not finite count as zero. Past the rim, the outermost pixels repeat.
    """
    (count, rows, cols), reach, share = images.shape, side // 2, np.float32(1 / side**2)
    out, line = np.empty(images.shape, np.float32), np.empty(cols + 2 * reach, np.float32)
    inner = line[reach:]
    for k in range(count):
        for r in range(rows):
            source, target = images[k, r], out[k, r]
            for c in range(cols):
                inner[c] = _or_zero(source[c])
            for step in range(1, reach + 1):
                above, below = images[k, max(r - step, 0)], images[k, min(r + step, rows - 1)]
                for c in range(cols):
                    inner[c] += _or_zero(above[c]) + _or_zero(below[c])
            for c in range(reach):
                line[c], inner[cols + c] = inner[0], inner[cols - 1]
            for c in range(cols):
                target[c] = share * inner[c]
            for step in range(1, reach + 1):
                left, right = line[reach - step :], line[reach + step :]
                for c in range(cols):
                    target[c] += share * (left[c] + right[c])
    return out
