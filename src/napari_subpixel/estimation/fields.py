"""Fitting a smooth displacement field to each frame, as smooth as the frames show it to be.

A frame's residual r is about gᵀu, for the scene's gradient g and a displacement u. Each cell of the
frame sums the normal equations of that. The field is a Gaussian process whose spectrum is measured
on all frames together, so it is zero at any size of detail at which they prove no motion.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from ..model.bends import Bends
from ..model.optics import cosine_frequencies
from ..stack.threads import evenly, kernel

# The field's spectrum is measured in bands with these upper edges, in cycles per camera pixel.
EDGES = 0.5 * 2 ** (np.arange(-22, 1) / 2)
# Tissue bends no more finely than the first along both axes. A raster scan may tremble from row to
# row, but then hardly along its rows, below the second.
FINEST_BEND, FINEST_ALONG_ROWS = 1 / 12, 1 / 50
FINEST_ACROSS_ROWS = 1 / 7  # for the part of that tremor which points up or down
SURE = 4.0  # standard errors by which a band must pass the noise
CAUCHY = 2.5  # standard deviations at which a residual's weight is halved
COARSE = 5  # camera pixels
ITERATIONS = 12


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

    def add(self, frames: slice, corners: np.ndarray, *images: np.ndarray) -> None:
        """Add patches that start at (T, 2) `corners`: r, gy, gx and the variance, NaN if unused."""
        _accumulate(*images, corners, *self.cell, self.sums[frames])

    def binned(self, cell: tuple[int, ...]) -> "CellSums":
        """The sums on cells that are whole multiples of these."""
        sums = self.sums
        for axis, (new, old) in enumerate(zip(cell, self.cell, strict=True), 2):
            if new > old:
                sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], new // old), axis)
        return CellSums(sums, cell)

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

    def frequencies(self) -> list[np.ndarray]:
        """Those of the cells' cosine transform, in cycles per camera pixel."""
        cosines = cosine_frequencies(self.sums.shape[2:])
        return [along / side for along, side in zip(cosines, self.cell, strict=True)]


@dataclass(frozen=True, eq=False)
class Smoothness:
    """`power[axis, i, j]` of the displacement along an axis, in the bands i and j of `EDGES`.

    It is in camera pixels squared, times the area of a cell.
    """

    power: np.ndarray

    @classmethod
    def of(cls, sums: CellSums, moves: np.ndarray, voters: np.ndarray) -> "Smoothness":
        """As the frames `voters` show it, whose sums were made with the displacements `moves`."""
        firmness = sums.firmness[voters] + np.float32(1e-12)
        # A frame's displacements plus noise, whose power is 1 / firmness at every frequency.
        seen = _to_spectrum(moves[voters] + sums.pulls[voters] / firmness)
        trust = np.minimum(firmness / np.median(firmness, 0), 1) ** 2
        trust /= trust.sum(0)
        rows, cols = (np.equal.outer(np.arange(len(EDGES)), _band(f)) for f in sums.frequencies())
        terms = np.outer(rows.sum(1), cols.sum(1))
        power = rows @ np.sum(trust * seen**2, 0) @ cols.T / np.maximum(terms, 1)

        down, across = EDGES[:, None], EDGES
        may_bend = ((down < FINEST_BEND) & (across < FINEST_BEND)) | (across < FINEST_ALONG_ROWS)
        # What the model misses pulls at the cells too. It is measured where no motion can be.
        is_beside = ~may_bend & (down < 2 * FINEST_BEND) & (across < 2 * FINEST_BEND)
        beside = terms * is_beside
        measured = np.sum(power * beside, (1, 2), keepdims=True) / max(beside.sum(), 1)
        noise = np.maximum(np.sum(trust / firmness, 0), measured)
        # A slow change pulls alike in many frames, which then prove no more than one does.
        alike = _likeness(seen[evenly(np.arange(len(seen)), 16)][..., rows.T @ is_beside @ cols])
        error = noise * np.sqrt(2 * (np.sum(trust**2, 0) + alike) / np.maximum(terms, 1))
        # Rows that jump past each other cannot be told from fine detail, so none may.
        may_bend = may_bend & (down < np.array([FINEST_ACROSS_ROWS, 1])[:, None, None])
        is_proved = may_bend & (power - noise > np.maximum(SURE * error, noise / 2))
        power = is_proved * (power - noise) * np.prod(sums.cell)
        for axis in (1, 2):  # A field that bends finely also bends broadly.
            power = np.flip(np.maximum.accumulate(np.flip(power, axis), axis), axis)
        return cls(power)

    def cell(self, finest: tuple[int, ...]) -> tuple[int, ...]:
        """The largest cells that hold the field: `finest` times powers of two."""
        highest = (EDGES[self.power.any((0, other))].max() for other in (2, 1))
        return tuple(
            side * 2 ** int(np.clip(np.log2(0.36 / (frequency * side)), 0, 6))
            for side, frequency in zip(finest, highest, strict=True)
        )

    def on(self, sums: CellSums) -> np.ndarray:
        """(2, rows, cols) the variance of each term of the cells' cosine transform."""
        rows, cols = map(_band, sums.frequencies())
        return (self.power[:, rows[:, None], cols] / np.prod(sums.cell)).astype(np.float32)


def fitted_fields(
    sums: CellSums, moves: np.ndarray, usual: np.ndarray | float, variance: np.ndarray
) -> np.ndarray:
    """The most probable (T, 2, rows, cols) displacements, by conjugate gradients for each frame.

    The sums were made with `moves`. Beforehand, the cosine terms of a field's departure from
    `usual` have this `variance`.
    """
    spread = np.sqrt(variance)

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sum(a * b, (1, 2, 3), keepdims=True) + np.float32(1e-30)

    # In units of the prior's spread, which makes the prior the identity.
    terms = _to_spectrum(moves - usual) * spread / (variance + np.float32(1e-12))
    pulls = sums.pulls + sums.times(moves - usual - _to_cells(spread * terms))
    downhill, easing = spread * _to_spectrum(pulls) - terms, 1 / (1 + variance * sums.firmness)
    direction = easing * downhill
    slope = dot(direction, downhill)
    for _ in range(ITERATIONS):
        curved = direction + spread * _to_spectrum(sums.times(_to_cells(spread * direction)))
        step = slope / dot(direction, curved)
        terms += step * direction
        downhill -= step * curved
        slope, before = dot(easing * downhill, downhill), slope
        direction = easing * downhill + slope / before * direction
    return usual + _to_cells(spread * terms)


def whitened(residuals: np.ndarray, *slopes: np.ndarray) -> list[np.ndarray]:
    """Residuals and slopes with so much less coarse detail that the residuals are like noise.

    A specimen that changes leaves coarse residuals, which would otherwise pull like motion.
    """
    known = np.isfinite(residuals)
    images = [np.where(known, image, np.float32(0)) for image in (residuals, *slopes)]
    means = [ndimage.uniform_filter(image, COARSE, axes=(1, 2)) for image in images]
    fine, coarse = (np.sum(a**2, (1, 2), keepdims=True) for a in (images[0] - means[0], means[0]))
    excess = 1 - np.sqrt(np.minimum(fine / ((COARSE**2 - 1) * coarse + np.float32(1e-30)), 1))
    return [image - excess * mean for image, mean in zip((residuals, *slopes), means, strict=True)]


def shared_by_cells(*images: np.ndarray) -> np.ndarray:
    """(T, 3) the sign of local motion in patches, which are given as for `CellSums.add`.

    Neighbouring cells share a displacement, but not noise or aliasing. The columns are the product
    of their pulls, the same after an affine fit of the whole patch, and what a displacement of
    one pixel, as an rms, would make of that product.
    """
    count, *shape = images[0].shape
    sums = CellSums.empty(count, tuple(shape), (3, 6))
    sums.add(slice(None), np.zeros((count, 2), int), *images)
    places = np.indices(sums.sums.shape[2:], np.float32)
    basis = np.kron(np.eye(2)[..., None, None], np.array([1 + 0 * places[0], *places])[:, None])
    caused = np.stack([sums.times(field[None]) for field in basis], 1).reshape(count, 6, -1)
    basis, pulls = basis.reshape(6, -1), sums.pulls.reshape(count, 1, -1)
    affine = pulls @ basis.T @ np.linalg.pinv(caused @ basis.T, hermitian=True)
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
    count, rows, cols = residuals.shape
    for k in range(count):
        for i in range(rows):
            row = (corners[k, 0] + i) // height
            cell, within = divmod(corners[k, 1], width)
            for j in range(cols):
                r, gy, gx = residuals[k, i, j], down[k, i, j], across[k, i, j]
                weight = np.float32(1) / (variances[k, i, j] + r * r / np.float32(CAUCHY**2))
                if weight > 0:
                    sums[k, 0, row, cell] += weight * gy * gy
                    sums[k, 1, row, cell] += weight * gx * gx
                    sums[k, 2, row, cell] += weight * gy * gx
                    sums[k, 3, row, cell] += weight * gy * r
                    sums[k, 4, row, cell] += weight * gx * r
                within += 1
                if within == width:
                    cell, within = cell + 1, 0
