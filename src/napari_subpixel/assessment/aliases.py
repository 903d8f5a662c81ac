"""The specimen's frequencies, arranged by which of them a camera confuses.

A frame cannot tell frequencies apart that differ by whole cycles per camera pixel. Each such
family has one member within the camera's limit, its *base*; the whole number is a member's *order*.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

NYQUIST = 0.5  # cycles per camera pixel
CELLS = 8  # along each side of the base frequencies; a cell's frequencies share their weights
ORDERS = 12  # the lowest members of each family, which include all up to REACH
REACH = 1.75
WIDEST = 4  # Two orders differ by no more than this along an axis.
LAGS = np.indices((2 * WIDEST + 1,) * 2).reshape(2, -1).T - WIDEST


@dataclass(frozen=True, eq=False)
class Aliases:
    """Half of the frequency plane, as the other half mirrors it, for patches of one size.

    Attributes
    ----------
    base : (cells, bins, 2) array
        In cycles per camera pixel, like all frequencies here.
    orders : (cells, ORDERS, 2) array
        From the lowest frequency up, so the first is zero.
    centres : (cells, ORDERS, 2) array
        The frequency in the middle of each cell's members.
    frequencies : (cells, ORDERS, bins, 2) array
    lags : (cells, ORDERS, ORDERS) array
        Where in `LAGS` the step from one order to another is.
    """

    side: int
    base: np.ndarray
    orders: np.ndarray
    centres: np.ndarray
    frequencies: np.ndarray
    lags: np.ndarray

    @property
    def is_base(self) -> np.ndarray:
        """(cells, ORDERS, 1): the members within the camera's limit."""
        return np.abs(self.orders).sum(-1, keepdims=True) == 0

    @property
    def radii(self) -> np.ndarray:
        return np.linalg.norm(self.frequencies, axis=-1)


@cache
def aliases_for(side: int) -> Aliases:
    """For patches of `side` camera pixels, a multiple of `CELLS`."""
    cells = np.indices((CELLS // 2, CELLS)).reshape(2, -1).T / CELLS - (0, NYQUIST)
    bins = (np.indices((side // CELLS,) * 2).reshape(2, -1).T + 0.5) / side
    base = cells[:, None] + bins
    middles = base.mean(1, keepdims=True)
    near = LAGS[np.abs(LAGS).max(1) <= WIDEST // 2]
    orders = near[np.argsort(np.sum((middles + near) ** 2, -1), kind="stable")[:, :ORDERS]]
    steps = orders[:, None] - orders[:, :, None] + WIDEST
    lags = steps[..., 0] * (2 * WIDEST + 1) + steps[..., 1]
    return Aliases(side, base, orders, middles + orders, base[:, None] + orders[:, :, None], lags)
