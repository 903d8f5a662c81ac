"""Frames that shift, turn, zoom and shear."""

import numpy as np

BASIS = np.eye(6)


def nearest(linear: np.ndarray) -> np.ndarray:
    return linear
