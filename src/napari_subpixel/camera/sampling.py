"""Where the frames' pixels fall on a tile: the operator S of `frame = S (h * x) + noise`."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np

from . import splines
from .tile import Tile

Reader = Callable[[slice, slice, slice], np.ndarray]
Sampler = Callable[..., np.ndarray]
ALL = slice(None)
BATCH_PIXELS = 2**17  # Frames are handled in batches that stay in the second-level cache.
NUDGE = 0.4  # camera pixels; a tile's margin keeps samples that move this far on its grid


def _or_identity(transforms: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(transforms).all((1, 2), keepdims=True), transforms, np.eye(3))


class Sampling:
    """The patch of each frame that lies on a tile. Together the patches form a *block*.

    Parameters
    ----------
    transforms : (T, 3, 3) array
        From each frame's pixels to the reference frame's; NaN for a frame with no place.

    Attributes
    ----------
    shape : (T, rows, cols) of a block
    origins : (T, 2) the frame's pixel at which each patch starts
    windows : (T, 2, 2) for rows and columns, the start and stop of what a patch can use
    cameras : (T, 2, 3) from a patch's pixels to the tile's camera pixels
    maps : (T, 2, 3) from a patch's pixels to the tile's fine pixels
    """

    def __init__(self, tile: Tile, transforms: np.ndarray, frame_shape: tuple[int, int]) -> None:
        self.tile = tile
        placed = np.isfinite(transforms).all((1, 2))
        transforms = _or_identity(transforms)
        linear, shift = transforms[:, :2, :2], transforms[:, :2, 2] - tile.origin
        size, scale, margin = np.array(tile.shape), np.array(tile.scale), tile.margin
        self.is_shifted = bool(np.abs(linear - np.eye(2)).max() < 1e-9)
        if self.is_shifted:
            # Pixel (i, j) of every patch is then within half a pixel of the tile's (i, j).
            self.origins = -np.floor(shift + 0.5).astype(int)
            patch, first, last = size, margin, size - margin
        else:
            corners = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * (size[:, None] - 1)
            reach = np.linalg.solve(linear, corners - shift[:, :, None])
            self.origins = np.floor(reach.min(2)).clip(-1, frame_shape).astype(int)
            ends = np.ceil(reach.max(2)).clip(0, np.add(frame_shape, 1)).astype(int)
            patch = np.maximum((ends - self.origins).max(0), 3)
            first, last = 0, patch
        self.shape = (len(transforms), int(patch[0]), int(patch[1]))
        starts = np.maximum(-self.origins, first)
        stops = np.minimum(np.array(frame_shape) - self.origins, last)
        seen = placed & (stops > starts).all(1)
        self.windows = np.stack([starts, stops], -1) * seen[:, None, None]
        self.bounds = np.c_[margin * scale, (size - margin) * scale].ravel() - 0.5
        if self.is_shifted:  # The windows decide, also after `moved`.
            self.bounds += np.outer(scale, (-NUDGE, NUDGE)).ravel()
        self._place(transforms)

    def _place(self, transforms: np.ndarray) -> None:
        scale, linear = np.array(self.tile.scale), transforms[:, :2, :2]
        corner = (
            transforms[:, :2, 2] - self.tile.origin + np.einsum("kij,kj->ki", linear, self.origins)
        )
        self.cameras = np.concatenate([linear, corner[:, :, None]], 2)
        self.maps = self.cameras * scale[:, None]
        self.maps[:, :, 2] += (scale - 1) / 2

    def moved(self, transforms: np.ndarray) -> "Sampling":
        """The same patches under the same kind of motion, shifted by less than `NUDGE`."""
        moved = Sampling.__new__(Sampling)
        kept = ("tile", "is_shifted", "origins", "shape", "windows", "bounds")
        vars(moved).update({name: getattr(self, name) for name in kept})
        moved._place(_or_identity(transforms))
        return moved

    def batches(self) -> Iterator[slice]:
        count, rows, cols = self.shape
        step = max(1, BATCH_PIXELS // (rows * cols))
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def cut(self, read: Reader) -> np.ndarray:
        """The block of what `read(frames, rows, cols)` gives, with NaN where it is not used."""
        block = np.empty(self.shape, np.float32)
        areas = (self.windows + self.origins[:, :, None]).reshape(-1, 4)
        windows, limit = self.windows.reshape(-1, 4).tolist(), 2 * block[0].size
        batches = list(self.batches())
        while batches:
            batch = batches.pop()
            seen = [k for k in range(batch.start, batch.stop) if windows[k][1]]
            if seen:
                (top, _, left, _), (_, bottom, _, right) = areas[seen].min(0), areas[seen].max(0)
                if (bottom - top) * (right - left) > limit:
                    batches += [slice(k, k + 1) for k in range(batch.start, batch.stop)]
                    continue
            block[batch] = np.nan
            if seen:
                patches = read(batch, slice(top, bottom), slice(left, right))
                sources = (areas[seen] - (top, top, left, left)).tolist()
                for k, (r0, r1, c0, c1) in zip(seen, sources, strict=True):
                    i0, i1, j0, j1 = windows[k]
                    block[k, i0:i1, j0:j1] = patches[k - batch.start, r0:r1, c0:c1]
        return block

    def in_frame(self, k: int) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """The used part of patch `k`, as a place in the patch and as a place in its frame."""
        rows, cols = self.windows[k]
        top, left = self.origins[k]
        return (slice(*rows), slice(*cols)), (slice(*rows + top), slice(*cols + left))

    def sampler(self, spline: np.ndarray) -> Sampler:
        """A function that gives S·spline for some frames. It holds only within `windows`."""
        return self.samplers(spline)[0]

    def samplers(self, spline: np.ndarray) -> list[Sampler]:
        """`sampler`, then the same for the slopes along rows and columns, per camera pixel."""
        if self.is_shifted:
            phases = self._empty_phases()
            self._grid(phases)[:] = spline.reshape(self._grid(phases).shape)

        def with_bases(down: np.ndarray, across: np.ndarray) -> Sampler:
            taps = cache(lambda: self._taps(down, across))

            def sample(frames: slice | np.ndarray = ALL) -> np.ndarray:
                maps = self.maps[frames]
                out = np.empty((len(maps), *self.shape[1:]), np.float32)
                if self.is_shifted:
                    flat = out.reshape(len(out), -1)
                    splines.sample_shifted(phases, self._starts[frames], taps()[frames], flat)
                else:
                    splines.sample_warped(spline, maps, self.bounds, down, across, out)
                return out

            return sample

        value, (down, across) = splines.VALUE, (splines.SLOPE * size for size in self.tile.scale)
        return [with_bases(value, value), with_bases(down, value), with_bases(value, across)]

    def spread_shifted(self, block: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """SᵀW·block under translation, with each frame's count of pixels and sum of squares."""
        phases, sums = self._empty_phases(), np.zeros((len(block), 2))
        taps = self._taps(splines.VALUE, splines.VALUE) * weights[:, None]
        splines.spread_shifted(block.reshape(len(block), -1), self._starts, taps, phases, sums)
        return self._grid(phases).reshape(self.tile.fine_shape), *sums.T

    def axis_taps(self, axis: int, basis: np.ndarray = splines.VALUE) -> tuple[np.ndarray, ...]:
        """Under translation, the first fine pixel that pixel 0 touches, and its four weights."""
        cell, fraction = np.divmod(self.maps[:, axis, 2], 1)
        weights = np.vander(fraction, 4, increasing=True) @ basis.T
        return cell.astype(int) - 1, weights.astype(np.float32)

    def _taps(self, *bases: np.ndarray) -> np.ndarray:
        down, across = (self.axis_taps(axis, bases[axis])[1] for axis in (0, 1))
        return (down[:, :, None] * across[:, None]).reshape(-1, 16)

    @cached_property
    def _starts(self) -> np.ndarray:
        (row, row_phase), (col, col_phase) = (
            np.divmod(self.axis_taps(axis)[0][:, None] + np.arange(4), self.tile.scale[axis])
            for axis in (0, 1)
        )
        rows, cols = self.tile.shape
        down = row_phase * self.tile.scale[1] * rows * cols + row * cols
        across = col_phase * rows * cols + col
        return (down[:, :, None] + across[:, None]).reshape(-1, 16) + self._slack

    @property
    def _slack(self) -> int:
        """Room before and after the phases for the taps of pixels in the margin."""
        return 3 * self.tile.shape[1] + 3

    def _empty_phases(self) -> np.ndarray:
        return np.zeros(np.prod(self.tile.fine_shape) + 2 * self._slack, np.float32)

    def _grid(self, phases: np.ndarray) -> np.ndarray:
        """A view of the phases, with the axes (row, row phase, column, column phase)."""
        shape = (*self.tile.scale, *self.tile.shape)
        return phases[self._slack : -self._slack].reshape(shape).transpose(2, 0, 3, 1)

    def positions(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The tile's camera coordinates of the pixels of patch `k`."""
        i, j = (np.arange(size, dtype=np.float32) for size in self.shape[1:])
        rows, cols = (a * i[:, None] + (b * j + c) for a, b, c in self.cameras[k].tolist())
        return rows, cols

    @cached_property
    def _cells(self) -> np.ndarray:
        """For each pixel of a block, the nearest camera pixel of the flattened tile."""
        cells = np.empty(self.shape, np.int32)
        for k in range(len(cells)):
            nearest = [np.rint(along).astype(np.int32) for along in self.positions(k)]
            cells[k] = np.ravel_multi_index(nearest, self.tile.shape, mode="clip")
        return cells

    def onto_tile(self, patch: np.ndarray, k: int) -> np.ndarray:
        """Patch `k` on the tile's camera grid, to the nearest pixel."""
        if self.is_shifted:
            return patch
        from scipy import ndimage

        to_patch = np.linalg.inv(np.r_[self.cameras[k], [[0, 0, 1]]])
        empty = np.nan if patch.dtype.kind == "f" else 0
        return ndimage.affine_transform(
            patch, to_patch, output_shape=self.tile.shape, order=0, mode="grid-constant", cval=empty
        )

    def onto_block(self, image: np.ndarray, frames: slice | np.ndarray = ALL) -> np.ndarray:
        """An image on the tile's camera grid as seen by every patch, to the nearest pixel."""
        if self.is_shifted:
            return np.broadcast_to(image, (len(self.maps[frames]), *self.shape[1:]))
        return image.ravel()[self._cells[frames]]
