"""Each level's prior, with the strength that gives its images the least expected error.

The uniform frames are guesses in part, so this is usually far stronger than the noise calls for.
"""

import math
from dataclasses import replace
from itertools import cycle

import numpy as np

from ..model.grid import Scale
from ..model.optics import Optics
from ..model.spectrum import Spectrum
from ..solver.fusion import INTERPOLATION_SIGMA
from ..solver.priors.base import Prior
from ..solver.priors.gaussian import clique_response
from ..solver.priors.huber import Huber
from ..solver.strength import Response
from .errors import STEPS, Errors
from .rungs import Rung

SWEEPS = 2


def response_of(rung: Rung, prior: Prior, rows: np.ndarray, cols: np.ndarray) -> Response:
    """A level as a filter on a whole group, at (rows,) and (cols,) cycles per camera pixel."""
    # A level's grid is coarser than the mosaic, and sees its higher frequencies as aliases.
    folded, signs, means = [], [], []
    for axis, frequency in enumerate((rows, cols)):
        turns = np.rint(frequency / rung.scale[axis])
        alias = np.abs(frequency - turns * rung.scale[axis])
        sign = np.where((turns % 2 == 1) & (rung.factor[axis] == 2), -1, 1)
        window = np.exp(-2 * (np.pi * INTERPOLATION_SIGMA * alias) ** 2)
        folded.append(alias)
        signs.append(sign.astype(np.float32))
        means.append((sign * window * rung.spline(axis, alias)).astype(np.float32))
    transfer = rung.transfer(*folded)
    transfer = (np.abs(transfer) if np.iscomplexobj(transfer) else transfer).astype(np.float32)
    stiffness = replace(prior, scale=rung.scale).stiffness(*folded)
    return Response(transfer * np.outer(*signs), stiffness, np.outer(*means) * prior.is_about_mean)


def level_priors(
    rungs: list[Rung], prior: Prior, delivered: Spectrum, errors: Errors, grid: Scale
) -> list[Prior]:
    """`prior` for each rung. `delivered` is the scene's spectrum behind the optics."""
    last, statistics = rungs[-1], prior.statistics
    rows, cols = (np.arange(STEPS * size // 2) / STEPS for size in grid)
    counts = np.outer(1 + (rows > 0), 1 + (cols > 0))  # Each stands for its mirror images too.
    scene = (counts * statistics.spectrum.at(rows[:, None] ** 2 + cols**2)).astype(np.float32)
    noise = (counts * errors.power[: len(rows), : len(cols)]).astype(np.float32)
    psf = np.abs(last.optics.psf_transfer(rows, cols))
    camera = psf * np.outer(*map(last.optics.pixel_transfer, (rows, cols)))
    resampling = np.outer(last.gaussian(0, rows), last.gaussian(1, cols))
    shown = (camera * resampling).astype(np.float32)

    def roughness(rung: Rung, power: np.ndarray) -> float:
        return float(np.sum(clique_response((rows, cols), rung.scale) ** 2 * power) + 1e-30) ** 0.5

    levels = [replace(prior, statistics=replace(statistics, spectrum=delivered)) for _ in rungs[1:]]
    levels.append(prior)
    responses = [response_of(*pair, rows, cols) for pair in zip(rungs, levels, strict=True)]

    # Each level's weight is first chosen to suit its own images. The levels act in series, so
    # further sweeps choose each weight again to suit the last level's image.
    weights: dict[int, float] = {}
    goals = [*rungs, *[last] * SWEEPS * len(rungs) * (len(rungs) > 1)]
    for n, goal in zip(cycle(range(len(rungs))), goals):
        others = math.prod(responses[m].gain(w) for m, w in weights.items() if m != n)
        wanted = np.outer(goal.area(0, rows), goal.area(1, cols))
        wanted = (wanted if goal.is_last else wanted * psf * resampling).astype(np.float32)
        weights[n] = responses[n].best_weight(scene, noise * others**2, shown * others, wanted)

    priors, sizes, power = [], [], scene * shown**2 + noise
    for n, rung in enumerate(rungs):
        variance = float(np.median(noise / counts)) * math.prod(rung.scale)
        optics = Optics(rung, fill_factor=0)  # type: ignore[arg-type]
        priors.append(levels[n].on_level(optics, rung.scale, weights[n], variance))
        gain = responses[n].gain(weights[n])
        power, noise = power * gain**2, noise * gain**2
        sizes.append(roughness(rung, power))
    if not isinstance(prior, Huber):
        return priors

    # Huber's threshold and weight were chosen for the Laplacian of a joint, Gaussian estimate.
    # The last level keeps the threshold, and the others' follow the size of their Laplacian.
    data = statistics.frames * camera**2
    penalty = prior.weight / prior.stiffening * prior.stiffness(rows, cols) * math.prod(last.scale)
    joint = data * (data * scene + counts * statistics.variance) / (data + penalty) ** 2
    excess = (prior.stiffening - 1) * sizes[-1] / roughness(last, joint)
    return [
        replace(
            level,
            weight=level.weight * (1 + excess),
            threshold=prior.threshold * size / sizes[-1],
        )
        for level, size in zip(priors, sizes, strict=True)
        if isinstance(level, Huber)
    ]
