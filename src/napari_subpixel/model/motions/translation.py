"""Frames that only shift."""

import numpy as np

BASIS = np.eye(6, 2)


def nearest(linear: np.ndarray) -> np.ndarray:
    return 0 * linear + np.eye(2)
