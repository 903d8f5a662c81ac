"""Telling a picture that stays on the sensor from a specimen that moves over it.

Each point of the specimen is followed through the frames. What it shows differently from frame to
frame belongs to the places on the sensor that it passes. The unknown specimen drops out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..model.motion import Motion
from ..stack.threads import kernel


@dataclass(frozen=True, eq=False)
class Tracks:
    """N points of the specimen in T images.

    Attributes
    ----------
    places : (T, N, 2) where each image has them
    values : (T, N) what it shows there, or 0 where that is not `known`
    """

    places: np.ndarray
    values: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray, motion: Motion, points: np.ndarray) -> "Tracks":
        """Follow (N, 2) `points` of the reference through (T, rows, cols) images with NaN holes."""
        back = motion.without_bends().inverse().transforms
        places, values = (
            np.empty((len(images), len(points), 2)),
            np.empty((len(images), len(points))),
        )
        _follow(
            np.ascontiguousarray(images, np.float32),
            back,
            np.ascontiguousarray(points, float),
            places,
            values,
        )
        known = np.isfinite(values)
        known &= known.sum(0) > 1
        return cls(places, np.where(known, values, 0), known)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(N,) of (T, N) values over the images."""
        return np.sum(values * self.known, 0) / np.maximum(self.known.sum(0), 1)

    def changes(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean(values)) * self.known

    def levelled(self) -> "Tracks":
        """The tracks with all images at one level.

        A point that only some images see would otherwise have their level in its mean, and so
        would seem to differ in a stack that bleaches as it drifts.
        """
        values, counts = self.values, np.maximum(self.known.sum(1, keepdims=True), 1)
        for _ in range(3):
            values = values - self.known * (self.changes(values).sum(1, keepdims=True) / counts)
        return replace(self, values=values)

    def basis(self, pictures: list[np.ndarray]) -> np.ndarray:
        """(n, T, N) orthonormal terms for a constant and some (N,) pictures, in each image."""
        terms: list[np.ndarray] = []
        for picture in (1.0, *pictures):
            term = picture * self.known
            for other in terms:
                term -= np.einsum("kn,kn->k", term, other)[:, None] * other
            terms.append(term / (np.linalg.norm(term, axis=1, keepdims=True) + 1e-9))
        return np.array(terms)

    def basis_if_misplaced(self, grid: tuple[int, ...]) -> np.ndarray:
        """The `basis` for errors of each image's gain and shift, if the points form this `grid`."""
        mean = self.mean(self.values)
        slopes = np.gradient(np.where(self.known.any(0), mean, np.nan).reshape(grid))
        return self.basis([mean, *(np.nan_to_num(slope).ravel() for slope in slopes)])

    def unexplained(self, values: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """The (T, N) changes that no mix of the `basis` explains."""
        changes = self.changes(values)
        mix = np.einsum("bkn,kn->bk", basis, changes)
        return self.changes(changes - np.einsum("bkn,bk->kn", basis, mix))

    def unexplained_by_light(self) -> np.ndarray:
        """The (T, N) changes that no gain and offset of each image explain."""
        return self.unexplained(self.values, self.basis([self.mean(self.values)]))

    def power(self, values: np.ndarray, basis: np.ndarray) -> float:
        """The mean square of what is `unexplained`."""
        return float(np.sum(self.unexplained(values, basis) ** 2) / max(self.known.sum(), 1))

    def fitter(
        self, design: Any, damping: float, iterations: int = 200, tolerance: float = 1e-4
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From a `basis` to the terms of the fixed picture that explains the rest best.

        The (T·N, terms) `design`, sparse or dense, samples that picture at the places.
        """
        samples, share = np.flatnonzero(self.known), self.known.sum(0).clip(1) ** -0.5
        design, numbers = design[samples], np.arange(len(samples) + 1)
        point = samples % len(share)
        by_point = sparse.csc_array((share[point], point, numbers), (len(share), len(samples)))
        # The normal matrix, in parts that are small however many frames there are.
        whole, means = design.T @ design, by_point.tocsr() @ design
        spread = means.T

        def fitted(basis: np.ndarray) -> np.ndarray:
            starts = np.r_[0, np.cumsum(np.tile(self.known.sum(1), len(basis)))]
            by_frame = sparse.csr_array(
                (basis[:, self.known].ravel(), np.tile(numbers[:-1], len(basis)), starts),
                (len(starts) - 1, len(samples)),
            )
            mixes = by_frame @ design - (basis * self.known * share).reshape(-1, len(share)) @ means
            normal = LinearOperator(
                whole.shape,
                lambda x: whole @ x - spread @ (means @ x) - mixes @ x @ mixes + damping * x,
                dtype=float,
            )
            pull = design.T @ self.unexplained(self.values, basis)[self.known]
            return cg(normal, pull, rtol=tolerance, maxiter=iterations)[0]

        return fitted


@kernel()
def _follow(
    images: np.ndarray, back: np.ndarray, points: np.ndarray, places: np.ndarray, values: np.ndarray
) -> None:
    """Fill in the nearest `places` inside the images, and linear `values` that are NaN outside."""
    count, rows, cols = images.shape
    for k in range(count):
        for n in range(len(points)):
            y = back[k, 0, 0] * points[n, 0] + back[k, 0, 1] * points[n, 1] + back[k, 0, 2]
            x = back[k, 1, 0] * points[n, 0] + back[k, 1, 1] * points[n, 1] + back[k, 1, 2]
            places[k, n, 0], places[k, n, 1] = min(max(y, 0), rows - 1), min(max(x, 0), cols - 1)
            values[k, n] = np.nan
            if 0 <= y <= rows - 1 and 0 <= x <= cols - 1:
                r, c = int(y), int(x)
                below, right = min(r + 1, rows - 1), min(c + 1, cols - 1)
                upper = images[k, r, c] + (x - c) * (images[k, r, right] - images[k, r, c])
                lower = images[k, below, c] + (x - c) * (
                    images[k, below, right] - images[k, below, c]
                )
                values[k, n] = upper + (y - r) * (lower - upper)


def followed(images: np.ndarray, motion: Motion) -> tuple[Tracks, sparse.csr_array]:
    """The tracks of all pixels, and the matrix that samples a fixed picture along them."""
    tracks = Tracks.of(images, motion, np.indices(motion.shape).reshape(2, -1).T)
    (rows, cols), places = motion.shape, tracks.places.reshape(-1, 2)
    corner = np.minimum(places.astype(np.int32), np.array([rows - 2, cols - 2], np.int32))
    (y, x), first = (places - corner).T, corner[:, 0] * cols + corner[:, 1]
    weights = np.column_stack([(1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x])
    pixels = first[:, None] + np.array([0, 1, cols, cols + 1], np.int32)
    starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
    return tracks, sparse.csr_array(
        (weights.ravel(), pixels.ravel(), starts), (len(y), rows * cols)
    )
