"""The Hann window through which patches are seen."""

import numpy as np

SPREAD = 0.141  # the standard deviation of the squared window, over its side
MEAN_SQUARE = 3 / 8


def hann(place: np.ndarray) -> np.ndarray:
    """At places from -0.5 to 0.5, and 0 outside."""
    return np.cos(np.float32(np.pi) * place.clip(-0.5, 0.5).astype(np.float32)) ** 2


def window_power(steps: np.ndarray) -> np.ndarray:
    """The power that the window spreads this many steps of its transform away; 1 at none."""
    return (np.sinc(steps) / (1 - steps**2)) ** 2
