"""Fitting a smooth displacement field to each frame, as smooth as the frames show it to be.

A frame's residual r is about gᵀu, for the scene's gradient g and a displacement u. Each cell of the
frame sums the normal equations of that. The field is a Gaussian process whose spectrum is measured
on all frames together, so it is zero at any size of detail at which they prove no motion.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..model.bends import Bends
from ..model.optics import cosine_frequencies
from ..stack.boxes import box_mean, summed
from ..stack.threads import each, evenly, kernel, spans

# The field's spectrum is measured in bands with these upper edges, in cycles per camera pixel.
EDGES = 0.5 * 2 ** (np.arange(-22, 1) / 2)
# Tissue bends no more finely than the first along both axes. A raster scan may tremble from row to
# row, but then hardly along its rows, below the second.
FINEST_BEND, FINEST_ALONG_ROWS = 1 / 12, 1 / 50
FINEST_ACROSS_ROWS = 1 / 7  # for the part of that tremor which points up or down
SURE = 4.0  # standard errors by which a band must pass the noise
CAUCHY = 2.5  # standard deviations at which a residual's weight is halved
COARSE = 5  # camera pixels
MOST_ITERATIONS = 30
SPARE = 3  # cells past each rim, as a sum of cosines must be level at its own
BATCH_CELLS = 2**15
STAGE = "Fitting the local motion"


@dataclass(frozen=True, eq=False)
class CellSums:
    """The weighted sums of gy², gx², gy·gx, gy·r and gx·r in each cell of `cell` pixels.

    `sums` is (T, 5, rows, cols), with weights of 1 / variance.
    """

    sums: np.ndarray
    cell: tuple[int, ...]

    @classmethod
    def empty(cls, count: int, shape: tuple[int, ...], cell: tuple[int, ...]) -> "CellSums":
        cells = Bends.none(0, shape, cell).values.shape[2:]
        return cls(np.zeros((count, 5, *cells), np.float32), cell)

    @classmethod
    def of(cls, corners: np.ndarray, cell: tuple[int, ...], *images: np.ndarray) -> "CellSums":
        """Of patches that start at (T, 2) `corners`: r, gy, gx and the variance, NaN if unused.

        The first cell of each is the one that holds its corner.
        """
        within = corners % cell
        sums = cls.empty(len(corners), tuple(within.max(0) + images[0].shape[1:]), cell)
        _accumulate(*images, within, *cell, sums.sums)
        return sums

    def add(self, k: int, corner: np.ndarray, patch: np.ndarray) -> None:
        """Add the (5, rows, cols) sums `of` a patch of frame `k` that starts at `corner`."""
        top, left = (corner // self.cell).tolist()
        patch = patch[:, max(-top, 0) :, max(-left, 0) :]
        target = self.sums[k, :, max(top, 0) :, max(left, 0) :]
        rows, cols = map(min, patch.shape[1:], target.shape[1:])
        target[:, :rows, :cols] += patch[:, :rows, :cols]

    def __getitem__(self, frames: slice | np.ndarray) -> "CellSums":
        return CellSums(self.sums[frames], self.cell)

    def binned(self, cell: tuple[int, ...]) -> "CellSums":
        """The sums on cells that are whole multiples of these."""
        return CellSums(summed(self.sums, tuple(np.floor_divide(cell, self.cell))), cell)

    @property
    def pulls(self) -> np.ndarray:
        """(T, 2, rows, cols) the sums of g·r."""
        return self.sums[:, 3:]

    @property
    def firmness(self) -> np.ndarray:
        """(T, 2, 1, 1) the mean of g² in a cell, along each axis."""
        return self.sums[:, :2].mean((2, 3), keepdims=True)

    def times(self, moves: np.ndarray) -> np.ndarray:
        """The pulls that (T, 2, rows, cols) displacements would cause."""
        return self.sums[:, :2] * moves + self.sums[:, 2:3] * moves[:, ::-1]

    @property
    def padded(self) -> tuple[int, ...]:
        """The rows and columns of cells, with spare ones, and of a number quick to transform."""
        return tuple(fft.next_fast_len(size + 2 * SPARE, True) for size in self.sums.shape[2:])

    def frequencies(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Those of the cosine transform of so many cells, in cycles per camera pixel."""
        cosines = cosine_frequencies(shape)
        return [along / side for along, side in zip(cosines, self.cell, strict=True)]


@dataclass(frozen=True, eq=False)
class Smoothness:
    """`power[axis, i, j]` of the displacement along an axis, in the bands i and j of `EDGES`.

    It is in camera pixels squared, times the area of a cell.
    """

    power: np.ndarray

    @classmethod
    def of(cls, sums: CellSums, bends: Bends, voters: np.ndarray) -> "Smoothness":
        """As the frames numbered `voters` show it, whose sums were made with `bends`."""
        firmness = sums.firmness[voters] + np.float32(1e-12)
        trust = np.minimum(firmness / np.median(firmness, 0), 1) ** 2
        trust /= trust.sum(0)
        shape = tuple(fft.prev_fast_len(size, True) for size in sums.sums.shape[2:])
        bands = [_band(along) for along in sums.frequencies(shape)]
        rows, cols = (np.equal.outer(np.arange(len(EDGES)), band) for band in bands)
        terms = np.outer(rows.sum(1), cols.sum(1))

        down, across = EDGES[:, None], EDGES
        may_bend = ((down < FINEST_BEND) & (across < FINEST_BEND)) | (across < FINEST_ALONG_ROWS)
        # What the model misses pulls at the cells too. It is measured where no motion can be.
        is_beside = ~may_bend & (down < 2 * FINEST_BEND) & (across < 2 * FINEST_BEND)
        beside, are_beside = terms * is_beside, is_beside[np.ix_(*bands)]

        def spectra(batch: slice) -> tuple[np.ndarray, np.ndarray]:
            # A frame's displacements plus noise, whose power is 1 / firmness at every frequency.
            seen = sums.pulls[voters[batch], :, : shape[0], : shape[1]] / firmness[batch]
            bends[voters[batch]].add_to(seen, np.divide(sums.cell, 2) - 0.5, sums.cell)
            seen = _to_spectrum(seen)
            squares = np.einsum("karc,karc,ka->arc", seen, seen, trust[batch, :, 0, 0])
            for axis, band in enumerate(bands, 1):
                squares = np.add.reduceat(squares, np.unique(band, return_index=True)[1], axis)
            return squares, seen[..., are_beside]

        squares, samples = zip(*each(spectra, batches(len(voters), shape), STAGE), strict=True)
        power = np.zeros((2, *terms.shape))
        power[:, terms > 0] = np.sum(squares, 0).reshape(2, -1) / terms[terms > 0]
        measured = np.sum(power * beside, (1, 2), keepdims=True) / max(beside.sum(), 1)
        # The weights are cautious, so that may also be as little as half of what they expect.
        noise = np.maximum(np.sum(trust / firmness, 0) / 2, measured)
        # A slow change pulls alike in many frames, which then prove no more than one does.
        alike = _likeness(evenly(np.concatenate(samples), 16))
        error = noise * np.sqrt(2 * (np.sum(trust**2, 0) + alike) / np.maximum(terms, 1))
        # Rows that jump past each other cannot be told from fine detail, so none may.
        may_bend = may_bend & (down < np.array([FINEST_ACROSS_ROWS, 1])[:, None, None])
        is_proved = may_bend & (power - noise > np.maximum(SURE * error, noise / 2))
        power = is_proved * (power - noise) * np.prod(sums.cell)
        for axis in (1, 2):  # A field that bends finely also bends broadly.
            power = np.flip(np.maximum.accumulate(np.flip(power, axis), axis), axis)
        return cls(power)

    def cell(self, finest: tuple[int, ...], negligible: float) -> tuple[int, ...]:
        """The largest cells that hold the field, but for a `negligible` rms in camera pixels.

        They are `finest` times powers of two.
        """
        widths = 2 * np.diff(EDGES, prepend=0)
        variances = self.power.mean(0) * np.outer(widths, widths)
        # Along each axis, the variance in each band and in all finer ones.
        finer = (np.cumsum(variances.sum(other)[::-1])[::-1] for other in (1, 0))
        highest = (EDGES[along > negligible**2].max(initial=EDGES[0]) for along in finer)
        return tuple(
            side * 2 ** int(np.clip(np.log2(0.36 / (frequency * side)), 0, 6))
            for side, frequency in zip(finest, highest, strict=True)
        )

    def on(self, sums: CellSums) -> np.ndarray:
        """(2, rows, cols) the variance of each term of the padded cells' cosine transform."""
        rows, cols = map(_band, sums.frequencies(sums.padded))
        return (self.power[:, rows[:, None], cols] / np.prod(sums.cell)).astype(np.float32)


def fitted_fields(
    sums: CellSums, moves: np.ndarray, usual: np.ndarray, variance: np.ndarray, converged: float
) -> np.ndarray:
    """The most probable (T, 2, rows, cols) displacements, by conjugate gradients for each frame.

    The sums were made with `moves`. Beforehand, the cosine terms of a field's departure from
    `usual` have this `variance`, on the `padded` cells. An iteration that adds less than the share
    `converged` to the gain is the last.
    """
    (rows, cols), spread, firmness = moves.shape[2:], np.sqrt(variance), sums.firmness
    top, left = (sums.padded[0] - rows) // 2, (sums.padded[1] - cols) // 2
    more = (0, 0), (0, 0), (top, sums.padded[0] - rows - top), (left, sums.padded[1] - cols - left)
    sums, apart = CellSums(np.pad(sums.sums, more), sums.cell), np.pad(moves - usual, more, "edge")

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("karc,karc->k", a, b)[:, None, None, None] + np.float32(1e-30)

    # In units of the prior's spread, which makes the prior the identity.
    terms = _to_spectrum(apart) * spread / (variance + np.float32(1e-12))
    pulls = sums.pulls + sums.times(apart - _to_cells(spread * terms))
    downhill, easing = spread * _to_spectrum(pulls) - terms, 1 / (1 + variance * firmness)
    direction = easing * downhill
    slope = dot(direction, downhill)
    gained = 0.0
    for _ in range(MOST_ITERATIONS):
        curved = direction + spread * _to_spectrum(sums.times(_to_cells(spread * direction)))
        step = slope / dot(direction, curved)
        terms += step * direction
        gained += (gain := float(np.sum(step * slope)))
        if gain < converged * gained:
            break
        downhill -= step * curved
        slope, before = dot(easing * downhill, downhill), slope
        direction = easing * downhill + slope / before * direction
    return usual + _to_cells(spread * terms)[..., top : top + rows, left : left + cols]


def batches(count: int, cells: tuple[int, ...]) -> list[slice]:
    """Frames that are worked on together: few enough for the cache, and for two threads."""
    return spans(count, min(BATCH_CELLS // (cells[0] * cells[1]), -(-count // 2)))


def whitened(residuals: np.ndarray, *slopes: np.ndarray) -> list[np.ndarray]:
    """Residuals and slopes with so much less coarse detail that the residuals are like noise.

    A specimen that changes leaves coarse residuals, which would otherwise pull like motion.
    """
    means = [box_mean(image, COARSE) for image in (residuals, *slopes)]
    detail = np.where(np.isfinite(residuals), residuals, np.float32(0)) - means[0]
    fine, coarse = (np.einsum("krc,krc->k", part, part) for part in (detail, means[0]))
    excess = 1 - np.sqrt(np.minimum(fine / ((COARSE**2 - 1) * coarse + np.float32(1e-30)), 1))
    for image, mean in zip((residuals, *slopes), means, strict=True):
        mean *= -excess[:, None, None]
        mean += image
    return means


def shared_by_cells(*images: np.ndarray) -> np.ndarray:
    """(T, 3) the sign of local motion in patches, which are given as for `CellSums.of`.

    Neighbouring cells share a displacement, but not noise or aliasing. The columns are the product
    of their pulls, the same after an affine fit of the whole patch, and what a displacement of
    one pixel, as an rms, would make of that product.
    """
    count = len(images[0])
    sums = CellSums.of(np.zeros((count, 2), int), (3, 6), *images)
    places = np.indices(sums.sums.shape[2:], np.float32)
    basis = np.kron(np.eye(2)[..., None, None], np.array([1 + 0 * places[0], *places])[:, None])
    caused = np.stack([sums.times(field[None]) for field in basis], 1).reshape(count, 6, -1)
    basis, pulls = basis.reshape(6, -1), sums.pulls.reshape(count, 1, -1)
    normal = caused @ basis.T
    normal += np.eye(6) * (1e-9 * normal + 1e-20)
    affine = np.linalg.solve(normal, basis @ pulls.mT).mT
    within = (pulls - affine @ caused).reshape(sums.pulls.shape)
    parts = sums.pulls, within, sums.sums[:, [0, 1, 2, 2]]
    return np.array([np.sum(p[..., 1:] * p[..., :-1], (1, 2, 3), float) for p in parts]).T


def _likeness(samples: np.ndarray) -> float:
    """The mean squared correlation between the (T, ...) samples of different frames."""
    flat = samples.reshape(len(samples), -1)
    flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-30)
    return float(np.mean(np.triu(flat @ flat.T, 1) ** 2) * 2)


def _band(frequencies: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDGES, frequencies).clip(0, len(EDGES) - 1)


def _to_spectrum(fields: np.ndarray) -> np.ndarray:
    return fft.dctn(fields, axes=(-2, -1), norm="ortho")


def _to_cells(spectra: np.ndarray) -> np.ndarray:
    return fft.idctn(spectra, axes=(-2, -1), norm="ortho")


@kernel()
def _accumulate(
    residuals: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    variances: np.ndarray,
    corners: np.ndarray,
    height: int,
    width: int,
    sums: np.ndarray,
) -> None:
    (count, rows, cols), cells, zero = residuals.shape, sums.shape[3], np.float32(0)
    lines, weights = np.zeros((5, cells * width), np.float32), np.empty(cols, np.float32)
    ys, xs, rs = np.empty(cols, np.float32), np.empty(cols, np.float32), np.empty(cols, np.float32)
    for k in range(count):
        for i in range(rows):
            for j in range(cols):
                r = residuals[k, i, j]
                weight = np.float32(1) / (variances[k, i, j] + r * r / np.float32(CAUCHY**2))
                weights[j], rs[j] = (weight, r) if weight > 0 else (zero, zero)
            for j in range(cols):
                gy, gx = down[k, i, j], across[k, i, j]
                ys[j], xs[j] = (gy, gx) if weights[j] > 0 else (zero, zero)
            row, within = divmod(corners[k, 0] + i, height)
            for n, (a, b) in enumerate(((ys, ys), (xs, xs), (ys, xs), (ys, rs), (xs, rs))):
                line = lines[n, corners[k, 1] :]
                for j in range(cols):
                    line[j] += weights[j] * a[j] * b[j]
                if within == height - 1 or i == rows - 1:
                    line, target = lines[n], sums[k, n, row]
                    if width == 4:  # A width that the compiler knows lets it use vectors.
                        for c in range(cells):
                            pair = line[4 * c] + line[4 * c + 1]
                            target[c] = pair + line[4 * c + 2] + line[4 * c + 3]
                    else:
                        for c in range(cells):
                            target[c] = zero
                            for j in range(c * width, (c + 1) * width):
                                target[c] += line[j]
                    for j in range(len(line)):
                        line[j] = zero
