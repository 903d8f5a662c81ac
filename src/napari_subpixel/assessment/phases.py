"""Where the frames fall within a camera pixel."""

import numpy as np

_LOW_ORDERS = np.array([[1, 0], [0, 1], [1, 1], [1, -1], [2, 0], [0, 2]])
_IMPORTANCE = np.array([1, 1, 0.5, 0.5, 0.2, 0.2])
# With less `dither` than this, phases scatter by under 0.065 pixels. Errors of the shifts, or of
# the camera's linearity, would then pass for detail.
LEAST_DITHER = 0.15
CANDIDATES = 200
SPLIT_FRAMES = 48  # Few frames are split in several ways, up to this many frames in all.


def dither(places: np.ndarray) -> np.ndarray:
    """(2,) for (T, 2) places in camera pixels: 0 if they share a phase, 1 if they spread evenly."""
    return 1 - np.abs(np.exp(2j * np.pi * places).mean(0)) ** 2


def balanced_splits(places: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """A few ways to halve frames at (T, 2) `places` so that each half has varied phases."""
    count = len(places)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (CANDIDATES, 1)), axis=1)
    sides = orders < count // 2
    sides = np.unique(sides ^ sides[:, :1], axis=0)
    carriers = np.exp(2j * np.pi * places @ _LOW_ORDERS.T)
    bunching = sum(
        np.abs(half @ carriers / half.sum(1, keepdims=True)) ** 2 @ _IMPORTANCE
        for half in (sides, ~sides)
    )
    best = np.argsort(bunching, kind="stable")[: np.clip(SPLIT_FRAMES // count, 1, 4)]
    return [(np.flatnonzero(side), np.flatnonzero(~side)) for side in sides[best]]
