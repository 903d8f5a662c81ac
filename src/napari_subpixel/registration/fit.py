"""One Gauss-Newton step of every frame against a picture of the scene (He and Kondi, eq. 9).

Each frame's residual is regressed on what a change of its motion, brightness or focus would do to
it. The normal equations of all these terms are kept, so any choice among them is a small solve.
"""

from dataclasses import dataclass

import numpy as np

from ..camera.noise import OUTLYING, Noise
from ..camera.sampling import Sampler, Sampling
from ..stack.threads import kernel

RESIDUAL, OFFSET, GAIN, BLUR = range(4)
SHIFT, LINEAR = slice(4, 6), slice(6, 10)
OFFSET_TILT, GAIN_TILT = slice(10, 12), slice(12, 14)
TERMS = 14
STRIP = 512  # pixels whose terms fit in the first-level cache together
MISFIT_CAP = 9.0  # variances; so that a few wild pixels do not condemn a whole frame


@dataclass(frozen=True, eq=False)
class Equations:
    """For each frame: the terms' Gram matrix, its pixels, and their capped squared residuals."""

    gram: np.ndarray
    pixels: np.ndarray
    misfit: np.ndarray

    def __add__(self, other: "Equations") -> "Equations":
        return Equations(
            self.gram + other.gram, self.pixels + other.pixels, self.misfit + other.misfit
        )

    def solve(self, basis: np.ndarray) -> "Step":
        """The best step within the span of `basis`, a (TERMS, n) matrix."""
        normal = basis.T @ self.gram @ basis
        # A weak prior of one unit on each term holds those that the frame says nothing about.
        normal += np.eye(basis.shape[1]) * (1 + 1e-6 * normal)
        covariance, target = np.linalg.inv(normal), self.gram[:, RESIDUAL] @ basis
        step = np.einsum("kij,kj->ki", covariance, target)
        variance = np.einsum("ai,kij,aj->ka", basis, covariance, basis)
        return Step(step @ basis.T, variance, np.einsum("ki,ki->k", step, target))


@dataclass(frozen=True, eq=False)
class Step:
    """For each frame: the change of each term, its variance, and the chi-square it explains."""

    change: np.ndarray
    variance: np.ndarray
    explained: np.ndarray


def terms(*which: int | slice) -> np.ndarray:
    """A basis that frees these terms."""
    return np.column_stack([np.eye(TERMS)[:, term] for term in which])


def field_coordinates(frame_shape: tuple[int, int]) -> np.ndarray:
    """From the reference's pixels to coordinates about its centre whose mean square is one."""
    radius = np.hypot(*frame_shape) / np.sqrt(12)
    centre = (np.array(frame_shape) - 1) / 2
    return np.r_[np.c_[np.eye(2), -centre] / radius, [[0, 0, 1]]]


def normal_equations(
    block: np.ndarray,
    sampling: Sampling,
    samplers: list[Sampler],
    noise: Noise,
    field: np.ndarray,
    count: int = LINEAR.stop,
    precisions: np.ndarray | None = None,
    steepness: np.ndarray | None = None,
    quiet: float = 0.0,
) -> Equations:
    """The equations of the first `count` terms, from `Sampling.samplers` and `field_coordinates`.

    `precisions` holds each frame's, and `steepness` is on the tile's camera grid. Where that is
    below `quiet` the scene holds only noise, which each frame would recognise as its own.
    """
    to_field = sampling.cameras.copy()
    to_field[:, :, 2] += sampling.tile.origin
    to_field = field[:2, :2] @ to_field
    to_field[:, :, 2] += field[:2, 2]
    to_field = to_field.astype(np.float32)
    gram, sums = np.zeros((len(block), TERMS, TERMS)), np.zeros((len(block), 2))
    noises = np.tile(noise.terms(), (len(block), 1))
    if precisions is not None:
        noises[:, :2] /= precisions[:, None]
    pixels = np.indices(block.shape[1:], np.float32).reshape(2, -1)
    steepness = np.zeros(sampling.tile.shape, np.float32) if steepness is None else steepness
    edges = steepness[None] if sampling.is_shifted else sampling.onto_block(steepness)
    edges = edges.reshape(len(edges), -1)
    for batch in sampling.batches():
        values, predicted, down, across = (
            images.reshape(len(images), -1)
            for images in (block[batch], *(sample(batch) for sample in samplers))
        )
        _accumulate(
            values, predicted, down, across, edges if sampling.is_shifted else edges[batch],
            pixels, block.shape[2], to_field[batch],
            noises[batch], np.float32(quiet), count, gram[batch], sums[batch],
        )  # fmt: skip
    return Equations(gram + np.triu(gram, 1).transpose(0, 2, 1), *sums.T)


@kernel()
def _accumulate(
    values: np.ndarray,
    predicted: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    edges: np.ndarray,
    pixels: np.ndarray,
    width: int,
    to_field: np.ndarray,
    noise: np.ndarray,
    quiet: np.float32,
    count: int,
    gram: np.ndarray,
    sums: np.ndarray,
) -> None:
    # Stores at constant offsets in one array are what lets the long loop vectorise.
    columns = np.zeros(TERMS * STRIP, np.float32)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for k in range(len(values)):
        read, shot, floor, misfit = noise[k, 0], noise[k, 1], noise[k, 2], noise[k, 3]
        for first in range(width, values.shape[1] - width, STRIP):
            length = min(STRIP, values.shape[1] - width - first)
            seen, model = values[k, first:], predicted[k, first:]
            above, below = predicted[k, first - width :], predicted[k, first + width :]
            left, right = predicted[k, first - 1 :], predicted[k, first + 1 :]
            slope_y, slope_x, steep = (
                down[k, first:],
                across[k, first:],
                edges[k % len(edges), first:],
            )
            for n in range(length):
                columns[BLUR * STRIP + n] = (
                    above[n] + below[n] + left[n] + right[n] - np.float32(4) * model[n]
                )
            used, capped = zero, zero
            for n in range(length):
                bend, residual = columns[BLUR * STRIP + n], seen[n] - model[n]
                known = abs(residual) + abs(bend) < np.float32(np.inf)
                residual, bend = (residual if known else zero), (bend if known else zero)
                light = model[n] if known else zero
                gy, gx = (slope_y[n] if known else zero), (slope_x[n] if known else zero)
                variance = read + shot * max(light - floor, zero) + misfit * steep[n]
                # Cauchy weights: outliers lose their pull, yet a misplaced frame still feels one.
                root = one / np.sqrt(variance + residual * residual / np.float32(OUTLYING**2))
                root = root if known else zero
                used += one if known else zero
                capped += min(residual * residual / variance, np.float32(MISFIT_CAP))
                columns[n], columns[STRIP + n] = root * residual, root
                root *= one - quiet / (steep[n] + quiet + np.float32(1e-30))
                columns[2 * STRIP + n], columns[3 * STRIP + n] = root * light, root * bend * half
                columns[4 * STRIP + n], columns[5 * STRIP + n] = root * gy, root * gx
            sums[k, 0] += used
            sums[k, 1] += capped
            rows, cols = pixels[0, first:], pixels[1, first:]
            for axis in range(2 if count > 6 else 0):
                a, b, c = to_field[k, axis, 0], to_field[k, axis, 1], to_field[k, axis, 2]
                for product in range((count - 6) // 2):
                    source = columns[(4, 5, 1, 2)[product] * STRIP :]
                    target = columns[(6 + 2 * product + axis) * STRIP :]
                    for n in range(length):
                        target[n] = source[n] * (a * rows[n] + b * cols[n] + c)
            for i in range(count):
                u = columns[i * STRIP :]
                for j in range(i, count):
                    v, total = columns[j * STRIP :], zero
                    for n in range(length):
                        total += u[n] * v[n]
                    gram[k, i, j] += total
