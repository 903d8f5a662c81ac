"""Where each frame's pixels fall on the reference frame. Lengths are in camera pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from .grid import Region
from .motions import KINDS, kind_named
from .motions.rigid import angles_of


@dataclass(frozen=True, eq=False)
class Motion:
    """The motion of some frames.

    Attributes
    ----------
    transforms : (T, 3, 3) array
        From (row, column, 1) of each frame to the reference; NaN for a frame that has no place.
    shape : (rows, cols) of a frame
    kind : str
        The one of `motions.KINDS` in which it is fitted.
    """

    transforms: np.ndarray
    shape: tuple[int, ...]
    kind: str = KINDS[0]

    @classmethod
    def of(cls, transforms: np.ndarray, shape: tuple[int, ...]) -> "Motion":
        """A motion of the simplest kind that holds these transforms."""
        motion = cls(transforms, shape)
        linear = motion.linear[motion.placed]
        holds = (np.allclose(kind_named(k).nearest(linear), linear, 0, 1e-7) for k in KINDS)
        return replace(motion, kind=KINDS[list(holds).index(True)])

    @classmethod
    def of_shifts(cls, shifts: np.ndarray, shape: tuple[int, ...], linear: Any = None) -> "Motion":
        """From (T, 2) shifts of the centre, and (T, 2, 2) `linear` maps about it."""
        transforms, centre = np.tile(np.eye(3), (len(shifts), 1, 1)), (np.array(shape) - 1) / 2
        transforms[:, :2, 2] = shifts
        if linear is not None:
            transforms[:, :2, :2] = linear
            transforms[:, :2, 2] += centre - linear @ centre
        transforms[~np.isfinite(transforms).all((1, 2))] = np.nan
        return cls(transforms, shape)

    def __len__(self) -> int:
        return len(self.transforms)

    def __getitem__(self, frames: Any) -> "Motion":
        """The motion of the frames that a slice or a list of numbers picks."""
        return replace(self, transforms=self.transforms[frames])

    @cached_property
    def placed(self) -> np.ndarray:
        """(T,) whether each frame has a place."""
        return np.isfinite(self.transforms).all((1, 2))

    @cached_property
    def is_shifted(self) -> bool:
        """Whether all pixels of a frame move alike."""
        return bool(np.abs(self.linear[self.placed] - np.eye(2)).max(initial=0) < 1e-9)

    @property
    def linear(self) -> np.ndarray:
        """(T, 2, 2) from a step in each frame to a step in the reference."""
        return self.transforms[:, :2, :2]

    @property
    def angles(self) -> np.ndarray:
        """(T,) radians that turn each frame on to the reference."""
        return angles_of(self.linear)

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.shape) - 1) / 2

    @property
    def radius(self) -> float:
        """The pixels' rms distance from the centre. The fit's linear terms are in this unit."""
        return float(np.linalg.norm(self.shape) / np.sqrt(12))

    @property
    def basis(self) -> np.ndarray:
        """(6, n) the changes that `advanced` may make."""
        return kind_named(self.kind).BASIS

    @cached_property
    def shifts(self) -> np.ndarray:
        """(T, 2) how far the centre of each frame moves."""
        return self.shifts_at(self.centre)

    def shifts_at(self, points: np.ndarray) -> np.ndarray:
        """(..., T, 2) how far one point, or (..., T, 2) points, of the frames move."""
        return self.to_reference(points) - points

    def to_reference(self, points: np.ndarray) -> np.ndarray:
        """(..., T, 2) where a point, or (..., T, 2) points, of the frames lie on the reference."""
        return (self.linear @ points[..., None])[..., 0] + self.transforms[:, :2, 2]

    def to_frames(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_reference`."""
        return self.inverse().to_reference(points)

    def positions(self, corners: np.ndarray, shape: tuple[int, ...], origin: Any = 0) -> np.ndarray:
        """(T, 2, *shape) where a patch of each frame lies on the reference, counted from `origin`.

        The patches start at the frames' pixels `corners`, a (T, 2) array.
        """
        start = (self.to_reference(corners) - origin)[..., None]
        down = self.linear[..., :1] * np.arange(shape[0]) + start
        across = self.linear[..., 1:] * np.arange(shape[1])
        return down.astype(np.float32)[..., None] + across.astype(np.float32)[:, :, None]

    def footprints(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest (T, 2) frame coordinates of the pixels in a region."""
        top, bottom, left, right = region
        corners = np.array([[(r, c)] for r in (top, bottom - 1) for c in (left, right - 1)], float)
        seen = self.to_frames(corners)
        return seen.min(0), seen.max(0)

    def aligned(self, k: int, image: np.ndarray, **options: Any) -> np.ndarray:
        """An image of frame `k` as it lies on the reference. The options are SciPy's."""
        return ndimage.affine_transform(image, np.linalg.inv(self.transforms[k]), **options)

    def inverse(self) -> "Motion":
        return replace(self, transforms=np.linalg.inv(self.transforms))

    def then(self, other: "Motion") -> "Motion":
        """This motion followed by another, which may be of one frame for all."""
        return replace(self, transforms=other.transforms @ self.transforms)

    def relative_to(self, reference: int) -> "Motion":
        """The same motion, with another frame as the reference."""
        moved = self.then(self[[reference]].inverse())
        moved.transforms[reference] = np.eye(3)
        return moved

    def rescaled(self, step: float, corner: Any, shape: tuple[int, ...]) -> "Motion":
        """The same motion on another grid, on which this one's pixel n is `corner + step · n`."""
        to_new = np.diag([step, step, 1.0])
        to_new[:2, 2] = corner
        return Motion(to_new @ self.transforms @ np.linalg.inv(to_new), shape, self.kind)

    def only(self, frames: np.ndarray) -> "Motion":
        """This motion with no place for the frames where (T,) `frames` is false."""
        return replace(self, transforms=np.where(frames[:, None, None], self.transforms, np.nan))

    def with_frames(self, frames: Any, other: "Motion") -> "Motion":
        """This motion with that of some frames replaced."""
        transforms = self.transforms.copy()
        transforms[frames] = other.transforms
        return replace(self, transforms=transforms)

    def as_kind(self, kind: str) -> "Motion":
        """The nearest motion of a kind, with the same shifts at the centre."""
        nearest = Motion.of_shifts(self.shifts, self.shape, kind_named(kind).nearest(self.linear))
        return replace(self, transforms=nearest.transforms, kind=kind)

    def advanced(self, change: np.ndarray) -> "Motion":
        """After a (T, 6) step of the fit: a shift, and linear terms in pixels at `radius`."""
        linear = kind_named(self.kind).nearest(
            np.eye(2) + change[:, 2:].reshape(-1, 2, 2) / self.radius
        )
        return self.then(Motion.of_shifts(change[:, :2], self.shape, linear))

    def distance_to(self, other: "Motion") -> np.ndarray:
        """(T,) the rms distance between the places that two motions give a frame's pixels."""
        turned = np.sum((self.linear - other.linear) ** 2, (1, 2)) * self.radius**2 / 2
        return np.sqrt(np.sum((self.shifts - other.shifts) ** 2, 1) + turned)
