"""The motion of a stack, as users get it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..stack.axes import as_stack
from ..stack.errors import InputError
from .motion import angles_of, shifts_at


@dataclass(frozen=True, eq=False)
class Registration:
    """Where each frame lies on the reference frame.

    Where stage positions are registered apart, all arrays have a leading axis for them.

    Attributes
    ----------
    transforms : (T, 3, 3) array
        From (row, column, 1) of each frame to the reference frame; NaN if it could not be placed.
    frame_shape : (rows, cols)
    reference : int
    motion : {"translation", "rigid", "affine"}
    uncertainty : (T,) array
        The standard error of each shift in camera pixels; NaN where it was not measured.
    reasons : (T,) array of str
        Why a frame is left out; empty for a frame in use.
    """

    transforms: np.ndarray
    frame_shape: tuple[int, int]
    reference: int
    motion: str
    uncertainty: np.ndarray
    reasons: np.ndarray

    @property
    def shifts(self) -> np.ndarray:
        """(T, 2) rows and columns at the centre: `ndimage.shift(frame, shift)` aligns it."""
        return shifts_at(self.transforms, (np.array(self.frame_shape) - 1) / 2)

    @property
    def rotations(self) -> np.ndarray:
        """(T,) degrees that turn each frame on to the reference, anticlockwise as displayed."""
        return np.degrees(angles_of(self.transforms))

    @property
    def table(self) -> dict[str, np.ndarray]:
        """A row for each frame, or for each position and frame."""
        places = np.indices(self.reasons.shape)
        columns = dict(zip(("position", "frame")[-len(places) :], places, strict=True)) | {
            "shift_rows": self.shifts[..., 0],
            "shift_cols": self.shifts[..., 1],
            "rotation": self.rotations,
            "uncertainty": self.uncertainty,
            "left_out": self.reasons,
        }
        return {name: column.ravel() for name, column in columns.items()}

    def apply(self, frames: Any, axes: str | None = None, order: int = 3) -> Any:
        """Align any stack of the same frames with the reference.

        Parameters
        ----------
        frames : array or Stack
            Such as another channel, or labels.
        axes : str, optional
            As for `reconstruct`.
        order : int
            Of the spline. 0 takes the nearest pixel and keeps the dtype, as labels need.

        Returns
        -------
        dask array
            Of the same shape. Places that a frame does not see are NaN, or 0 in whole-number
            labels.
        """
        import dask.array as da

        stack = as_stack(frames, axes)
        sizes = stack.sizes
        found = (sizes["T"], sizes["Y"], sizes["X"])
        expected = (self.transforms.shape[-3], *self.frame_shape)
        if found != expected:
            raise InputError(
                "This registration is for {} frames of {} x {} pixels, not {} of {} x {}. Choose "
                "a stack of the same size.".format(*expected, *found)
            )
        if self.transforms.ndim == 4 and sizes.get("P") != len(self.transforms):
            raise InputError(
                f"This registration is for {len(self.transforms)} stage positions. Choose a stack "
                "with as many along its P axis."
            )
        chunks = tuple(-1 if axis in "YX" else 1 for axis in stack.axes)
        data = stack.data
        data = (
            data.rechunk(chunks)
            if isinstance(data, da.Array)
            else da.from_array(data, chunks, name=False)
        )
        dtype = stack.dtype if order == 0 else np.dtype(np.float32)
        align = partial(_aligned, self.transforms, stack.axes, order)
        return da.map_blocks(align, data, dtype=dtype, meta=np.empty((0,) * data.ndim, dtype))

    def apply_to_points(self, points: Any) -> np.ndarray:
        """Move (N, 3) points (frame, row, column) on to the reference; NaN if a frame has no place.

        With stage positions the points are (N, 4), with the position first.
        """
        moved, leading = np.array(points, float), self.reasons.shape
        if moved.ndim != 2 or moved.shape[1] != len(leading) + 2:
            names = ("position", "frame")[-len(leading) :]
            raise InputError(f"Each point needs its {', '.join(names)}, row and column.")
        frames = np.rint(moved[:, :-2]).astype(int)
        if np.any((frames < 0) | (frames >= leading)):
            raise InputError(f"Some points lie outside the {leading[-1]} registered frames.")
        transforms = self.transforms[tuple(frames.T)]
        moved[:, -2:] = (
            np.einsum("nij,nj->ni", transforms[:, :2, :2], moved[:, -2:]) + transforms[:, :2, 2]
        )
        return moved


def _aligned(
    transforms: np.ndarray, axes: str, order: int, chunk: np.ndarray, block_id: tuple[int, ...] = ()
) -> np.ndarray:
    from scipy import ndimage

    at = dict(zip(axes, block_id, strict=True))
    transform = transforms[(at["P"], at["T"]) if transforms.ndim == 4 else at["T"]]
    frame = chunk.reshape(
        [size for axis, size in zip(axes, chunk.shape, strict=True) if axis in "YX"]
    )
    if axes.index("Y") > axes.index("X"):
        transform = transform[[1, 0, 2]][:, [1, 0, 2]]
    dtype = frame.dtype if order == 0 else np.dtype(np.float32)
    aligned = np.full(frame.shape, np.nan if dtype.kind == "f" else 0, dtype)
    if np.isfinite(transform).all():
        inverse, known = np.linalg.inv(transform), np.isfinite(frame)
        # Pixels are moved by their numbers, as large labels would not survive a trip through
        # floats.
        numbers = np.arange(1, frame.size + 1).reshape(frame.shape) * known
        source = ndimage.affine_transform(numbers, inverse, order=0, mode="grid-constant")
        if order == 0:
            values = frame.ravel()[source - 1]
        else:
            filled = np.where(known, frame, frame[known].mean() if known.any() else 0).astype(float)
            values = ndimage.affine_transform(filled, inverse, order=order, mode="reflect")
        aligned[source > 0] = values[source > 0]
    return aligned.reshape(chunk.shape)
