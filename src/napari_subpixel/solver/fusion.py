"""Fusing the frames into `b = Σ SᵀW y` and `A = Σ SᵀW S`, which is all the solver needs of them.

`A` ties each fine pixel to its 7 x 7 neighbours, for any motion and any weights, so an iteration
costs the same however many frames there are. It is symmetric, so only the ties to the same and
the next three rows are stored. Under translation most rows repeat, and each is stored once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..model import splines
from ..model.grid import Grid, Scale, outer
from ..model.optics import gaussian, to_image, to_spectrum
from ..model.sampling import Sampling
from ..model.volume_sampling import VolumeSampling
from ..stack.threads import kernel
from .holes import Holes

# Past this share of missing pixels it is quicker, and more exact, to add up those that are there
# than to subtract those that are not.
MOST_HOLES = 0.3
FEW_HOLES = 0.5  # for each camera pixel of the tile, in all frames together
INTERPOLATION_SIGMA = 0.4  # camera pixels; just wide enough to bridge the gaps of a single frame


@dataclass(frozen=True, eq=False)
class Fused:
    """The frames on a tile's fine grid: `data` is b, `apply` is A, and `energy` is Σ yᵀW y."""

    tile: Grid
    data: np.ndarray
    energy: float

    def apply(self, spline: np.ndarray) -> np.ndarray:
        """A·spline."""
        raise NotImplementedError

    @cached_property
    def coverage(self) -> np.ndarray:
        """The weight of the samples at each fine pixel."""
        return self.apply(np.ones_like(self.data))

    @cached_property
    def _cell_coverage(self) -> np.ndarray:
        return _cells(self.coverage, self.tile.scale)

    @cached_property
    def density(self) -> float:
        """The coverage around a typical sample."""
        cells = self._cell_coverage
        return float(np.sum(cells**2) / cells.sum()) if cells.sum() > 0 else 1.0

    @cached_property
    def interpolated(self) -> np.ndarray:
        """The spectrum of the frames' weighted average, continued smoothly where there are none."""
        return self._average(self.data, self.coverage, INTERPOLATION_SIGMA)

    @cached_property
    def rough(self) -> np.ndarray:
        """Like `interpolated`, but quickly made on the camera's grid: a start for the solver."""
        spectrum, scale = np.zeros_like(self.data), self.tile.scale
        coarse = self._average(_cells(self.data, scale), self._cell_coverage, 0)
        spectrum[*map(slice, self.tile.shape)] = coarse * np.float32(np.sqrt(np.prod(scale)))
        return spectrum

    def enlarged(self) -> np.ndarray:
        """The spectrum of the frames' mean, with each enlarged by cubic spline interpolation."""
        # The interpolating spline's response, less the fine spline that fusion has applied.
        response = outer(
            (np.sinc(f) / np.sinc(f / size)) ** 4 * 3 / (2 + np.cos(2 * np.pi * f))
            for f, size in zip(self.tile.frequencies(), self.tile.scale, strict=True)
        ).astype(np.float32)
        rough = to_image(self.rough.copy())
        missed, weight = (
            to_image(to_spectrum(image) * response)
            for image in (self.data - self.coverage * rough.mean(), self.coverage.copy())
        )
        # Where few frames reach, the spline's negative lobes would divide by nothing.
        nearby = ndimage.maximum_filter(np.abs(weight), [4 * size + 1 for size in self.tile.scale])
        lacking = np.maximum(0.25 * nearby + np.float32(1e-3 * self.density) - weight, 0)
        mean = (missed + lacking * (rough - rough.mean())) / (weight + lacking) + rough.mean()
        return to_spectrum(mean)

    def _average(self, data: np.ndarray, coverage: np.ndarray, sigma: float) -> np.ndarray:
        frequencies = [
            f[:size].astype(np.float32)
            for f, size in zip(self.tile.frequencies(), data.shape, strict=True)
        ]
        window = gaussian(frequencies, sigma) + np.float32(0.003) * gaussian(frequencies, 3)
        total, weight = (to_image(to_spectrum(image.copy()) * window) for image in (data, coverage))
        trace = np.float32(2e-5 * self.density)
        mean = data.sum() / max(coverage.sum(), trace)
        return to_spectrum((total + trace * mean) / (np.maximum(weight, 0) + trace))


@dataclass(frozen=True, eq=False)
class FusedPlane(Fused):
    """Sums over the frames, so that those of separate frames add.

    `stencil[rows[r], dr, dc + 3, c]` is A for the fine pixels (r, c) and (r + dr, c + dc).
    """

    stencil: np.ndarray
    rows: np.ndarray

    def __add__(self, other: "FusedPlane") -> "FusedPlane":
        stencil = self.stencil[self.rows] + other.stencil[other.rows]
        data, energy = self.data + other.data, self.energy + other.energy
        return FusedPlane(self.tile, data, energy, stencil, np.arange(len(self.rows)))

    def apply(self, spline: np.ndarray) -> np.ndarray:
        out = np.empty_like(spline)
        _apply_stencil(self.stencil, self.rows, spline, out)
        return out


@dataclass(frozen=True, eq=False)
class FusedWithHoles(Fused):
    """The `whole` frames, less a few pixels."""

    whole: FusedPlane
    holes: Holes

    def apply(self, spline: np.ndarray) -> np.ndarray:
        out = self.whole.apply(spline)
        self.holes.subtract(spline, out)
        return out


@dataclass(frozen=True, eq=False)
class FusedVolume(Fused):
    """A stencil would take 172 numbers for each voxel, so A is applied as SᵀW S."""

    sampling: VolumeSampling
    weights: np.ndarray  # W, as `VolumeSampling.as_columns` orders it

    def apply(self, spline: np.ndarray) -> np.ndarray:
        return self.sampling.pressed(spline, self.weights)


def fuse(
    block: np.ndarray, sampling: Sampling, weights: np.ndarray, trust: np.ndarray | None = None
) -> Fused:
    """Fuse a (T, rows, cols) block, in which NaN marks the pixels to ignore.

    A pixel counts by the (T,) `weights` of its frame, times its own `trust` if that is given.
    """
    tile, weights = sampling.tile, weights.astype(np.float32)
    if isinstance(sampling, VolumeSampling):
        return _fuse_volumes(block, sampling, weights, trust)
    used = np.flatnonzero(weights)
    if sampling.is_shifted:
        data, counts, squares = sampling.spread_shifted(block, weights)
        expected = np.diff(sampling.windows).prod((1, 2))
        lacking = expected - counts + (0 if trust is None else np.sum(trust != 1, (1, 2)))
        if lacking[used].sum() <= MOST_HOLES * expected[used].sum():
            energy = float(weights[used] @ squares[used])
            fused = FusedPlane(tile, data, energy, *_shifted_stencil(sampling, weights))
            frames = used[lacking[used] > 0]
            if not len(frames):
                return fused
            if trust is None and lacking[frames].sum() <= FEW_HOLES * block[0].size:
                holes = Holes.of(block, sampling, weights, frames)
                return FusedWithHoles(tile, data, energy, fused, holes)
            known = np.isfinite(block[frames])
            excess = known * (np.float32(1) if trust is None else trust[frames]) - np.float32(1)
            excess *= sampling.within(frames) * weights[frames, None, None]
            return fused + _fuse_each_pixel(
                np.where(known, block[frames], 0), sampling, excess, frames
            )
    shares = weights[used, None, None] * (
        np.ones_like(block[used]) if trust is None else trust[used]
    )
    return _fuse_each_pixel(block[used], sampling, shares, used)


def _fuse_volumes(
    block: np.ndarray, sampling: VolumeSampling, weights: np.ndarray, trust: np.ndarray | None
) -> FusedVolume:
    """`weights` may be those of the volumes or of their slices."""
    known = np.isfinite(block) & sampling.within()
    shares = np.repeat(weights, len(block) // len(weights))[:, None, None]
    shares = np.where(known, shares if trust is None else shares * trust, np.float32(0))
    values = np.where(known, block, np.float32(0))
    weighted = shares * values
    energy = float(np.sum(weighted * values, dtype=float))
    data = sampling.spread(weighted)
    return FusedVolume(sampling.tile, data, energy, sampling, sampling.as_columns(shares))


def _fuse_each_pixel(
    values: np.ndarray, sampling: Sampling, weights: np.ndarray, frames: np.ndarray
) -> FusedPlane:
    (rows, cols), scale = sampling.tile.fine_shape, sampling.tile.scale
    data, ties = np.zeros((rows, cols), np.float32), np.zeros((rows, cols, 32), np.float32)
    places = sampling.positions(frames)
    energy = splines.fuse_warped(values, places, sampling.bounds, scale, weights, data, ties)
    stencil = np.ascontiguousarray(ties.reshape(rows, cols, 4, 8)[..., :7].transpose(0, 2, 3, 1))
    return FusedPlane(sampling.tile, data, energy, stencil, np.arange(rows))


def _shifted_stencil(sampling: Sampling, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's SᵀS is a band along the rows times a band along the columns."""
    used, tile = np.flatnonzero(weights), sampling.tile

    def band(axis: int) -> tuple[np.ndarray, np.ndarray]:
        first, taps = (part[used] for part in sampling.axis_taps(axis))
        ends = first[:, None] + tile.scale[axis] * sampling.windows[used, axis]
        is_new, kinds = np.zeros(tile.fine_shape[axis], bool), np.zeros(tile.fine_shape[axis], int)
        return _band(ends, taps, tile.scale[axis], is_new, kinds), kinds

    (down, rows), (across, cols) = band(0), band(1)
    down = down[:, 3:] * weights[used, None, None]
    ties = np.zeros((down.shape[2], 4, *across.shape[1:]), np.float32)
    factors = np.ascontiguousarray(down.T).reshape(4 * len(ties), len(used))
    _combine(factors, across.reshape(-1, ties[0, 0].size), ties.reshape(len(factors), -1))
    return ties.take(cols, -1), rows


def _cells(image: np.ndarray, scale: Scale) -> np.ndarray:
    """The mean of a fine image over each camera pixel."""
    cells = _binned(image.reshape(-1, image.shape[-1]), *scale[-2:])
    if len(scale) == 2:
        return cells
    return cells.reshape(len(image) // scale[0], scale[0], -1, cells.shape[1]).mean(1)


@kernel()
def _binned(image: np.ndarray, down: int, across: int) -> np.ndarray:
    out = np.zeros((image.shape[0] // down, image.shape[1] // across), np.float32)
    share = np.float32(1 / (down * across))
    for r in range(len(image)):
        source, target = image[r], out[r // down]
        for phase in range(across):
            for c in range(len(target)):
                target[c] += share * source[np.uint64(c * across + phase)]
    return out


@kernel()
def _band(
    ends: np.ndarray, taps: np.ndarray, step: int, is_new: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Along one axis, the (T, 7, kinds) ties of each kind of fine pixel. It fills in the `kinds`.

    The (T, 4) `taps` start at every `step` between the (T, 2) `ends`. So a fine pixel is of the
    same kind as the one a step before it, unless some frame starts or ends there.
    """
    size, count = len(kinds), 0
    for end in ends.ravel():
        for place in range(max(end, 0), min(end + 4, size)):
            is_new[place] = True
    for place in range(size):
        is_new[place] |= place < step
        kinds[place] = count if is_new[place] else kinds[place - step]
        count += is_new[place]
    band = np.zeros((len(taps), 7, count), np.float32)
    for place in range(size):
        for k in range(len(taps) if is_new[place] else 0):
            for a in range((place - ends[k, 0]) % step, 4, step):
                if ends[k, 0] <= place - a < ends[k, 1]:
                    for b in range(4):
                        band[k, 3 + b - a, kinds[place]] += taps[k, a] * taps[k, b]
    return band


@kernel()
def _combine(factors: np.ndarray, bands: np.ndarray, out: np.ndarray) -> None:
    """`out += factors @ bands`, without BLAS, whose threads would fight with the tiles'."""
    for row in range(len(out)):
        for k in range(len(bands)):
            factor = factors[row, k]
            if factor != 0:
                for n in range(out.shape[1]):
                    out[row, n] += factor * bands[k, n]


@kernel()
def _apply_stencil(stencil: np.ndarray, rows: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    # A tile's margin keeps all samples off its rim, so the ties that would leave it are zero.
    height, width = x.shape
    padded = np.zeros(width + 6, np.float32)
    inner = padded[3:]
    for r in range(height):
        # Rows are cleared just before their first use, which leaves them in the cache.
        for fresh in range(r + 3 if r else 0, min(r + 4, height)):
            for c in range(width):
                out[fresh, c] = 0
        source = x[r]
        for c in range(width):
            inner[c] = source[c]
        for dr in range(min(4, r + 1)):
            ties, target = stencil[rows[r - dr], dr], out[r - dr]
            for c in range(width):
                total = target[c]
                for dc in range(7):
                    total += ties[dc, c] * padded[c + dc]
                target[c] = total
        # The mirror image of the stored ties: from this row to the three below.
        for dr in range(1, min(4, height - r)):
            ties, target = stencil[rows[r], dr], out[r + dr]
            for c in range(width - 6):
                total = target[c + 3]
                for dc in range(7):
                    total += ties[6 - dc, c + dc] * source[c + dc]
                target[c + 3] = total
            for edge in range(6):
                c = edge if edge < 3 else width - 6 + edge
                for other in range(max(0, c - 3), min(width, c + 4)):
                    target[c] += ties[3 + c - other, other] * source[other]
