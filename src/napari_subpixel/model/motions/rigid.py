"""Frames that shift and turn."""

import numpy as np

BASIS = np.c_[np.eye(6, 2), [0, 0, 0, -1, 1, 0]]


def nearest(linear: np.ndarray) -> np.ndarray:
    return turns(angles_of(linear))


def angles_of(linear: np.ndarray) -> np.ndarray:
    """The turn in each of (T, 2, 2) matrices, in radians."""
    return np.arctan2(linear[:, 1, 0] - linear[:, 0, 1], linear[:, 0, 0] + linear[:, 1, 1])


def turns(angles: np.ndarray) -> np.ndarray:
    """(T, 2, 2) matrices that turn by these angles."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)
