"""One Gauss-Newton step of every frame against a picture of the scene (He and Kondi, eq. 9).

Each frame's residual is regressed on what a change of its motion, brightness or focus would do to
it. The normal equations of all these terms are kept, so any choice among them is a small solve.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..model.grid import Grid, whole
from ..model.model import Model
from ..model.motion import Motion
from ..model.motions import KINDS, kind_named
from ..model.noise import OUTLYING, Noise
from ..model.sampling import Sampling
from ..solver.solve import Estimate
from ..stack.threads import kernel

RESIDUAL, OFFSET, GAIN, BLUR = range(4)
SHIFT, LINEAR, MOTION = slice(4, 6), slice(6, 10), slice(4, 10)
OFFSET_TILT, GAIN_TILT = slice(10, 12), slice(12, 14)
TERMS = 14
STRIP = 512  # pixels whose terms fit in the first-level cache together
MISFIT_CAP = 9.0  # variances; so that a few wild pixels do not condemn a whole frame
SIGNIFICANT = 4.0  # times the variance that noise alone would give a turn or a strain


@dataclass(frozen=True, eq=False)
class Step:
    """(T, TERMS) the change of each frame's terms, and its variance."""

    change: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True, eq=False)
class Equations:
    """Sums over each frame's pixels, in units of the noise.

    Attributes
    ----------
    gram : (T, TERMS, TERMS) the products of the terms
    pixels : (T,) how many there are
    misfit : (T,) their squared residuals, capped
    """

    gram: np.ndarray
    pixels: np.ndarray
    misfit: np.ndarray

    @property
    def scatter(self) -> np.ndarray:
        """(T,) the mean squared residual; 1 for a frame that fits."""
        return self.misfit / np.maximum(self.pixels, 1)

    @property
    def firmness(self) -> np.ndarray:
        """(T,) how firmly the frame's detail fixes its shift, in 1 / camera pixels²."""
        return np.einsum("kii->k", self.gram[:, SHIFT, SHIFT])

    @property
    def likeness(self) -> np.ndarray:
        """(T,) the correlation of the frame with its prediction."""
        scene, mixed = self.gram[:, GAIN, GAIN], self.gram[:, RESIDUAL, GAIN]
        frame = scene + 2 * mixed + self.gram[:, RESIDUAL, RESIDUAL]
        return (scene + mixed) / np.sqrt(scene * frame + 1e-30)

    def only(self, frames: np.ndarray) -> "Equations":
        """With nothing known of the frames where (T,) `frames` is false."""
        return Equations(
            self.gram * frames[:, None, None], self.pixels * frames, self.misfit * frames
        )

    def solve(self, basis: np.ndarray) -> Step:
        """The best step within the span of `basis`, a (TERMS, n) matrix."""
        covariance = self._covariance(basis)
        change = covariance @ self.gram[:, RESIDUAL, :, None]
        return Step(change[..., 0], np.einsum("kii->ki", covariance))

    def freed(self, basis: np.ndarray) -> "Equations":
        """The equations of the other terms, if those of `basis` always take their best values."""
        gram = self.gram - self.gram @ self._covariance(basis) @ self.gram
        return Equations(gram, self.pixels, self.misfit)

    def _covariance(self, basis: np.ndarray) -> np.ndarray:
        normal = basis.T @ self.gram @ basis
        # A weak prior of one unit on each term holds those that the frame says nothing about.
        normal += np.eye(basis.shape[1]) * (1 + 1e-6 * normal)
        return basis @ np.linalg.inv(normal) @ basis.T


def total(parts: Iterable[Equations]) -> Equations:
    """The equations of several patches or planes together."""
    gram, pixels, misfit = zip(*((p.gram, p.pixels, p.misfit) for p in parts), strict=True)
    return Equations(np.sum(gram, 0), np.sum(pixels, 0), np.sum(misfit, 0))


def terms(*which: int | slice) -> np.ndarray:
    """A basis that frees these terms."""
    return np.column_stack([np.eye(TERMS)[:, term] for term in which])


def motion_terms(basis: np.ndarray) -> np.ndarray:
    """The (6, n) basis of a motion as a basis of the fit."""
    return terms(MOTION) @ basis


APPEARANCE = terms(OFFSET, GAIN, BLUR)


def normal_equations(
    block: np.ndarray,
    sampling: Sampling,
    spline: np.ndarray,
    noise: Noise,
    count: int = LINEAR.stop,
    precisions: np.ndarray | None = None,
    steepness: np.ndarray | None = None,
    background: float = 0.0,
) -> Equations:
    """The equations of the first `count` terms, for a block against the scene `spline`.

    `precisions` holds each frame's, and `steepness` is on the tile's camera grid. Where that is
    below `background` the scene holds only noise, which each frame would recognise as its own.
    """
    gram, sums = np.zeros((len(block), TERMS, TERMS)), np.zeros((len(block), 2))
    noises, samplers = np.tile(noise.terms(), (len(block), 1)), sampling.samplers(spline)
    if precisions is not None:
        noises[:, :2] /= precisions[:, None]
    steepness = np.zeros(sampling.tile.shape, np.float32) if steepness is None else steepness
    for batch in sampling.batches():
        # Patches that only shift lie within half a pixel of each other, so one stands for all.
        apart = slice(1) if sampling.is_shifted else batch
        edges = np.array(sampling.onto_block(steepness, apart))
        values, predicted, down, across, edges = (
            images.reshape(len(images), -1)
            for images in (block[batch], *(sample(batch) for sample in samplers), edges)
        )
        field = sampling.field_coordinates(apart).reshape(len(edges), 2, -1)
        _accumulate(
            values, predicted, down, across, edges, field, block.shape[2],
            noises[batch], np.float32(background), count, gram[batch], sums[batch],
        )  # fmt: skip
    return Equations(gram + np.triu(gram, 1).transpose(0, 2, 1), *sums.T)


def against_estimate(
    model: Model, sampling: Sampling, block: np.ndarray, estimate: Estimate, count: int
) -> Equations:
    """`normal_equations` against an estimate, under the model's noise."""
    noise, background = model.noise, model.statistics.background
    precisions, steepness = model.light.precision(noise), estimate.steepness
    return normal_equations(
        block, sampling, estimate.spline, noise, count, precisions, steepness, background
    )


def against_picture(key: np.ndarray, pictures: np.ndarray, motion: Motion) -> Equations:
    """`normal_equations` of (T, rows, cols) pictures against one, all with a contrast near 1."""
    tile = Grid.around(whole(key.shape), (1, 1))
    spline, sampling = np.full(tile.shape, np.nan, np.float32), Sampling(tile, motion)
    spline[tile.inner()] = key
    block = sampling.cut(lambda *part: pictures[part])
    return normal_equations(block, sampling, spline, Noise.uniform(0.1))


def converged(
    motion: Motion, equations_for: Callable[[Motion], Equations], tolerance: float
) -> tuple[Motion, Equations]:
    """The motion after steps against a fixed scene, until one is under `tolerance` pixels."""
    for _ in range(8):
        equations = equations_for(motion)
        change = equations.solve(np.c_[APPEARANCE, motion_terms(motion.basis)]).change[:, MOTION]
        motion = motion.advanced(change.clip(-1.5, 1.5))
        if np.abs(change).max() < tolerance:
            break
    return motion, equations


def simplest_kind(
    motion: Motion,
    equations: Equations,
    votes: np.ndarray,
    least: float,
    kinds: tuple[str, ...] = KINDS,
) -> str:
    """The first of `kinds` that holds the frames after a free step, or else the last.

    What a kind cannot hold counts if it is beyond chance, and moves pixels by `least` (as an rms).
    (T,) `votes` say how far each frame is trusted.
    """
    voters = (votes > 0) & (equations.pixels > 50)
    if voters.sum() < 2:
        return Motion.of(motion.transforms, motion.shape).kind
    step = equations.solve(terms(MOTION))
    linear = motion.as_kind(KINDS[-1]).advanced(step.change[:, MOTION]).linear[voters]
    spread = step.variance[voters, LINEAR].mean(1)
    variance = spread * np.maximum(equations.scatter[voters], 0.2)
    # Frames that barely overlap the probes tell little, and no single frame may decide.
    trust = np.minimum(votes[voters], 1) ** 2 / (variance + np.median(variance))
    # A turn matters by how far it moves the detail. If that is one bead, it moves it little.
    lever = min(4 / np.median(spread * equations.firmness[voters] + 1e-30), 1)
    limit = max(least**2 / lever, SIGNIFICANT * np.average(variance, weights=trust))
    for kind in kinds:
        beyond = np.linalg.inv(kind_named(kind).nearest(linear)) @ linear * motion.radius
        beyond -= np.average(beyond, 0, trust)
        if np.average(beyond**2, 0, trust).max() <= limit:
            break
    return kind


@kernel()
def _accumulate(
    values: np.ndarray,
    predicted: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    edges: np.ndarray,
    field: np.ndarray,
    width: int,
    noise: np.ndarray,
    background: np.float32,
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
                # With Cauchy weights outliers hardly pull, yet a misplaced frame is still moved.
                root = one / np.sqrt(variance + residual * residual / np.float32(OUTLYING**2))
                root = root if known else zero
                used += one if known else zero
                capped += min(residual * residual / variance, np.float32(MISFIT_CAP))
                root *= np.sqrt(one - background / (steep[n] + background + np.float32(1e-30)))
                columns[n], columns[STRIP + n] = root * residual, root
                columns[2 * STRIP + n], columns[3 * STRIP + n] = root * light, root * bend * half
                columns[4 * STRIP + n], columns[5 * STRIP + n] = root * gy, root * gx
            sums[k, 0] += used
            sums[k, 1] += capped
            for axis in range(2 if count > 6 else 0):
                lever = field[k % len(field), axis, first:]
                for product in range((count - 6) // 2):
                    source = columns[(4, 5, 1, 2)[product] * STRIP :]
                    target = columns[(6 + 2 * product + axis) * STRIP :]
                    for n in range(length):
                        target[n] = source[n] * lever[n]
            for i in range(count):
                u = columns[i * STRIP :]
                for j in range(i, count):
                    v, total = columns[j * STRIP :], zero
                    for n in range(length):
                        total += u[n] * v[n]
                    gram[k, i, j] += total
