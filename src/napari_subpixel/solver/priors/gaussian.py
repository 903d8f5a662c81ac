"""He and Kondi's Gauss-Markov prior: `Σ (dᵀx)²`, with the Laplacian clique d of their eq. 7."""

from dataclasses import dataclass

import numpy as np

from ...model.grid import Scale
from .base import Prior


@dataclass(frozen=True)
class Gaussian(Prior):
    description = "a Gauss-Markov prior"
    source = "He and Kondi"

    def stiffness(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        return clique_response((rows, cols), self.scale) ** 2


PRIOR = Gaussian


def clique_response(frequencies: tuple[np.ndarray, ...], scale: Scale) -> np.ndarray:
    """The clique (1 at the centre, -1/4 at its four neighbours) at cycles per camera pixel."""
    down, across = (np.sin(np.pi * f / n) ** 2 for f, n in zip(frequencies, scale, strict=True))
    return down.astype(np.float32)[:, None] + across.astype(np.float32)
