"""Where an array lies in the viewer's world."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pint
from napari.layers import Layer
from scipy.linalg import block_diag


@dataclass(frozen=True, eq=False)
class Placement:
    """A layer's geometry: world = affine(rotate @ shear @ (scale * index) + translate)."""

    scale: np.ndarray
    translate: np.ndarray
    rotate: np.ndarray
    shear: np.ndarray
    affine: np.ndarray
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer) -> "Placement":
        """The layer's geometry as it is now."""
        shear = np.array(layer.shear, float)
        if shear.ndim == 1:
            above_diagonal, shear = shear, np.eye(layer.ndim)
            shear[np.triu_indices(layer.ndim, 1)] = above_diagonal
        return cls(
            np.array(layer.scale, float),
            np.array(layer.translate, float),
            np.array(layer.rotate, float),
            shear,
            np.array(layer.affine.affine_matrix, float),
            tuple(layer.units),
            tuple(layer.axis_labels),
        )

    @property
    def ndim(self) -> int:
        """The number of the layer's axes, which does not count the colours of an RGB image."""
        return len(self.scale)

    @property
    def _linear(self) -> np.ndarray:
        return self.rotate @ self.shear * self.scale

    @property
    def matrix(self) -> np.ndarray:
        """The homogeneous transform from array indices to the world."""
        physical = block_diag(self._linear, 1)
        physical[:-1, -1] = self.translate
        return self.affine @ physical

    def to_world(self, indices: np.ndarray) -> np.ndarray:
        """World coordinates of (N, ndim) array indices."""
        matrix = self.matrix
        return indices @ matrix[:-1, :-1].T + matrix[:-1, -1]

    def to_indices(self, world: np.ndarray) -> np.ndarray:
        """Array indices of world points. Axes align from the right, as they do in the viewer."""
        missing = max(self.ndim - world.shape[1], 0)
        world = np.pad(world, ((0, 0), (missing, 0)))[:, -self.ndim :]
        inverse = np.linalg.inv(self.matrix)
        return world @ inverse[:-1, :-1].T + inverse[:-1, -1]

    def step_in(self, unit: str, axis: int) -> float | None:
        """One step along an axis, in `unit`; None if the axis is not measured in that kind."""
        step = np.linalg.norm(self.matrix[:-1, axis])
        quantity = pint.get_application_registry().Quantity(step, self.units[axis])
        return float(quantity.m_as(unit)) if quantity.is_compatible_with(unit) else None

    def regridded(self, axis: int, step: float, start: float) -> "Placement":
        """For an array whose index `i` along `axis` lies at this one's `start + step * i`."""
        scale = self.scale.copy()
        scale[axis] *= step
        return replace(self, scale=scale, translate=self.translate + self._linear[:, axis] * start)

    def without_first_axis(self) -> "Placement":
        """For an array that shows at every place of the first axis's slider."""
        return Placement(
            self.scale[1:],
            self.translate[1:],
            self.rotate[1:, 1:],
            self.shear[1:, 1:],
            self.affine[1:, 1:],
            self.units[1:],
            self.axis_labels[1:],
        )

    def with_first_axis(self, label: str) -> "Placement":
        """For an array with one more axis, which gets a slider of its own."""
        return Placement(
            np.r_[1, self.scale],
            np.r_[0, self.translate],
            block_diag(1, self.rotate),
            block_diag(1, self.shear),
            block_diag(1, self.affine),
            ("pixel", *self.units),
            (label, *self.axis_labels),
        )
