"""Local motion: a smooth displacement of each frame's pixels, in camera pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..stack.threads import kernel


@dataclass(frozen=True, eq=False)
class Bends:
    """Displacements at the middles of cells, with cubic interpolation between them.

    Attributes
    ----------
    values : (T, 2, rows, cols) float32 array
        Along rows and along columns. Past the outermost cells they stay as they are there.
    cell : (rows, cols)
        The frame's pixels in one cell.
    """

    values: np.ndarray
    cell: tuple[int, ...]

    @classmethod
    def none(cls, count: int, shape: tuple[int, ...], cell: tuple[int, ...]) -> "Bends":
        """No displacement for `count` frames of `shape`."""
        cells = [-(-size // side) for size, side in zip(shape, cell, strict=True)]
        return cls(np.zeros((count, 2, *cells), np.float32), cell)

    def __getitem__(self, frames: Any) -> "Bends":
        return replace(self, values=self.values[frames])

    @cached_property
    def knots(self) -> np.ndarray:
        """(rows, cols, 1, 2) the pixels at which the values hold."""
        cells = np.moveaxis(np.indices(self.values.shape[2:]), 0, -1)[:, :, None]
        return (cells + 0.5) * self.cell - 0.5

    def with_knots_moved(self, moves: np.ndarray) -> "Bends":
        """Other displacements on the same cells, from (rows, cols, T, 2) values."""
        return replace(self, values=np.ascontiguousarray(moves.transpose(2, 3, 0, 1), np.float32))

    def at(self, points: np.ndarray) -> np.ndarray:
        """(..., T, 2) the displacement of a point, or of (..., T, 2) points, of the frames."""
        shape = np.broadcast_shapes(points.shape, (len(self.values), 2))
        cells = np.broadcast_to((points + 0.5) / self.cell - 0.5, shape).reshape(-1, *shape[-2:])
        moves = np.empty(cells.shape)
        _at_points(self.values, np.nan_to_num(cells), moves)
        return moves.reshape(shape)

    def add_to(self, patches: np.ndarray, corners: np.ndarray, step: Any = 1) -> None:
        """Add the displacements to (T, 2, rows, cols) patches of the frames.

        They start at the pixels `corners`, a (T, 2) array, and have `step` pixels between theirs.
        """
        starts = np.broadcast_to((corners + 0.5) / self.cell - 0.5, (len(patches), 2)).copy()
        _add_on_patches(self.values, starts, np.divide(step, self.cell), patches)

    def on_cells(self, cell: tuple[int, ...], shape: tuple[int, ...]) -> "Bends":
        """The same displacements of frames of `shape`, on cells of another size."""
        other = Bends.none(len(self.values), shape, cell)
        self.add_to(other.values, other.knots[0, 0], cell)
        return other


@kernel(inline="always")
def _taps(place: float, count: int) -> tuple:
    """The four cells around a place, and their weights under Keys' cubic convolution."""
    place = min(max(place, 0.0), count - 1.0)
    cell = int(place)
    t, half = np.float32(place - cell), np.float32(0.5)
    bend, lean = half * t * (t - np.float32(1)), np.float32(3) * t
    first, last = bend * (np.float32(1) - t), bend * t
    third = t - bend * (lean - np.float32(1))
    cells = max(cell - 1, 0), cell, min(cell + 1, count - 1), min(cell + 2, count - 1)
    return cells, (first, np.float32(1) - first - third - last, third, last)


@kernel()
def _at_points(values: np.ndarray, cells: np.ndarray, moves: np.ndarray) -> None:
    for n in range(len(cells)):
        for k in range(cells.shape[1]):
            rows, down = _taps(cells[n, k, 0], values.shape[2])
            cols, across = _taps(cells[n, k, 1], values.shape[3])
            for axis in range(2):
                total = 0.0
                for a in range(4):
                    for b in range(4):
                        total += (
                            down[a] * across[b] * values[k % len(values), axis, rows[a], cols[b]]
                        )
                moves[n, k, axis] = total


@kernel()
def _add_on_patches(
    values: np.ndarray, starts: np.ndarray, steps: np.ndarray, patches: np.ndarray
) -> None:
    height, width = patches.shape[2:]
    for k in range(len(patches)):
        # Each row of cells that the patch needs is enlarged once, and its rows then mix four.
        top = _taps(starts[k, 0], values.shape[2])[0][0]
        bottom = _taps(starts[k, 0] + (height - 1) * steps[0], values.shape[2])[0][3]
        lines = np.empty((2, bottom - top + 1, width), np.float32)
        for j in range(width):
            (c0, c1, c2, c3), (a, b, c, d) = _taps(starts[k, 1] + j * steps[1], values.shape[3])
            for axis in range(2):
                for r in range(top, bottom + 1):
                    row = values[k, axis, r]
                    lines[axis, r - top, j] = a * row[c0] + b * row[c1] + c * row[c2] + d * row[c3]
        for i in range(height):
            rows, down = _taps(starts[k, 0] + i * steps[0], values.shape[2])
            for axis in range(2):
                target = patches[k, axis, i]
                for tap in range(4):
                    line, weight = lines[axis, rows[tap] - top], down[tap]
                    for j in range(width):
                        target[j] += weight * line[j]
