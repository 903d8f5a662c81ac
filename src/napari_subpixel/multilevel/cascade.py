"""All levels at once, where each of them is a filter.

A whole group samples every pixel of its level once, so A is the identity. Under a Gaussian prior
the solver's preconditioner is then the exact inverse, and conjugate gradients end after one step.
That step is a product in the mosaic's spectrum, for all groups together, and so is the next
level's. One transform of the mosaic then serves every level.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..model.grid import Grid, Scale
from ..solver.priors.base import Prior
from ..solver.problem import dot
from ..stack.threads import kernel
from .rungs import Rung
from .strength import response_of


@dataclass(frozen=True, eq=False)
class Cascade:
    """The (rows, cols) gain of all levels on a tile's spectrum, and each term's cost per power."""

    scale: Scale
    gain: np.ndarray
    cost: np.ndarray

    @classmethod
    def of(cls, rungs: list[Rung], priors: list[Prior], tile: Grid) -> "Cascade":
        """For the frequencies of `tile`, whose grid may be coarser than the mosaic's."""
        scale, frequencies = rungs[-1].scale, tile.frequencies()
        averaged = (
            np.cos(np.pi * f / size * (size % 2 == 0)).astype(np.float32)
            for f, size in zip(frequencies, scale, strict=True)
        )
        gain = 1 / np.outer(*averaged)  # This undoes the blur of the averaging in `_centred`.
        for rung, prior in zip(rungs, priors, strict=True):
            response = response_of(rung, prior, *frequencies)
            weight = np.array(prior.strength * prior.weight, np.float32)
            before, own = gain, response.gain(weight)
            gain = before * own
        cost = (1 - response.transfer * own) ** 2
        cost += weight * response.stiffness * (own - response.mean) ** 2
        return cls(scale, gain, cost * before**2 / np.float32(2 * prior.statistics.variance))

    def solve(self, mosaic: np.ndarray) -> tuple[np.ndarray, float]:
        """The last level's spectrum, shaped like `gain`, and its cost in noise variances."""
        rows, cols = self.gain.shape
        spectrum = fft.dct(_centred(mosaic, *self.scale), axis=1, norm="ortho", overwrite_x=True)
        spectrum = fft.dct(spectrum[:, :cols], axis=0, norm="ortho")[:rows]
        return spectrum * self.gain, dot(spectrum * self.cost, spectrum)


@kernel()
def _centred(mosaic: np.ndarray, down: int, across: int) -> np.ndarray:
    """The mosaic at the fine pixels' centres, which at an even scale lie between its own."""
    rows, cols = mosaic.shape
    centred, line = np.empty_like(mosaic), np.empty(cols + across // 2, np.float32)
    inner, beside = line[across // 2 :], line[1 - across % 2 :]
    for r in range(rows):
        above, below = mosaic[max(r - down // 2, 0)], mosaic[max(r - (down - 1) // 2, 0)]
        for c in range(cols):
            inner[c] = above[c] + below[c]
        line[: across // 2] = inner[0]
        for c in range(cols):
            centred[r, c] = np.float32(0.25) * (line[c] + beside[c])
    return centred
