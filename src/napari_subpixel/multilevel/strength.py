"""Each level's prior, with the strength that gives its images the least expected error.

The uniform frames are guesses in part, so this is usually far stronger than the noise calls for.
"""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from ..camera.noise import Noise
from ..camera.tile import Scale
from ..solver.adaptive import Adaptive
from ..solver.fusion import INTERPOLATION_SIGMA
from ..solver.priors import Gaussian, Huber, Mean, Prior, best_weight, clique_response
from ..solver.spectrum import Spectrum
from .errors import STEPS, Errors
from .steps import Step

WEIGHTS = np.geomspace(1e-6, 1e6, 73, dtype=np.float32)[:, None, None]
# A box passes nothing of one frequency, which a level therefore takes from its prior. With a weaker
# penalty there than this, what is wrong at a tile's rim would ring on past the tiles' overlap.
LEAST_PENALTY = 0.02
# The images before the last level are aliased, and Huber's prior would sharpen that into spikes.
# Their threshold is this many times higher.
ALIASED_ROOM = 5.0
SWEEPS = 2


@dataclass(frozen=True, eq=False)
class Response:
    """A level's answer to a whole group under a Gaussian prior, at some frequencies of the mosaic.

    There A is the identity, so the MAP estimate is the group times `gain`.

    Attributes
    ----------
    transfer : from the level's image to its group
    stiffness : the prior's penalty on each frequency, at a weight of 1
    mean : from the group to the prior's mean
    """

    transfer: np.ndarray
    stiffness: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, step: Step, prior: Prior, rows: np.ndarray, cols: np.ndarray) -> "Response":
        # A level's grid is coarser than the mosaic, and sees its higher frequencies as aliases.
        folded, signs, means = [], [], []
        for axis, frequency in enumerate((rows, cols)):
            turns = np.rint(frequency / step.scale[axis])
            alias = np.abs(frequency - turns * step.scale[axis])
            sign = np.where((turns % 2 == 1) & (step.factor[axis] == 2), -1, 1)
            window = np.exp(-2 * (np.pi * INTERPOLATION_SIGMA * alias) ** 2)
            folded.append(alias)
            signs.append(sign.astype(np.float32))
            means.append((sign * window * step.spline(axis, alias)).astype(np.float32))
        transfer = step.transfer(*folded)
        transfer = np.abs(transfer) if np.iscomplexobj(transfer) else transfer
        transfer = transfer.astype(np.float32) * np.outer(*signs)
        if isinstance(prior, Mean):
            return cls(transfer, np.ones((1, 1), np.float32), np.outer(*means))
        if isinstance(prior, Gaussian):
            stiffness = clique_response(folded[0], folded[1], step.scale) ** 2
        else:
            squared = folded[0][:, None] ** 2 + folded[1] ** 2
            power = prior.evidence.spectrum.at(squared) * np.prod(step.scale)
            stiffness = ((squared > 0) / (power + 1e-20)).astype(np.float32)
        return cls(transfer, stiffness, np.zeros((1, 1), np.float32))

    def gain(self, weight: np.ndarray) -> np.ndarray:
        penalty = weight * self.stiffness
        return (self.transfer + penalty * self.mean) / (self.transfer**2 + penalty)


def level_priors(
    steps: list[Step], prior: Prior, delivered: Spectrum, errors: Errors, grid: Scale
) -> list[Prior]:
    """`prior` for each step. `delivered` is the scene's spectrum behind the optics."""
    last, evidence = steps[-1], prior.evidence
    rows, cols = (np.arange(STEPS * size // 2) / STEPS for size in grid)
    counts = np.outer(1 + (rows > 0), 1 + (cols > 0))  # Each stands for its mirror images too.
    scene = (counts * evidence.spectrum.at(rows[:, None] ** 2 + cols**2)).astype(np.float32)
    noise = (counts * errors.power[: len(rows), : len(cols)]).astype(np.float32)
    psf = np.abs(last.optics.psf_transfer(rows, cols))
    camera = psf * np.outer(*map(last.optics.pixel_transfer, (rows, cols)))
    resampling = np.outer(last.gaussian(0, rows), last.gaussian(1, cols))
    shown = (camera * resampling).astype(np.float32)

    def roughness(step: Step, power: np.ndarray) -> float:
        return float(np.sum(clique_response(rows, cols, step.scale) ** 2 * power) + 1e-30) ** 0.5

    levels = [replace(prior, evidence=replace(evidence, spectrum=delivered)) for _ in steps[1:]]
    levels.append(prior)
    tried = [
        np.maximum(WEIGHTS, _least_weight(step, level, grid))
        for step, level in zip(steps, levels, strict=True)
    ]
    gains = [
        Response.of(step, level, rows, cols).gain(weights)
        for step, level, weights in zip(steps, levels, tried, strict=True)
    ]

    def best_gain(number: int, others: list[np.ndarray], goal: Step) -> int:
        """Of one level, for the images of the level `goal`, after the gains of the `others`."""
        wanted = np.outer(goal.area(0, rows), goal.area(1, cols))
        wanted = (wanted if goal.is_last else wanted * psf * resampling).astype(np.float32)
        rest = np.prod(others, axis=0, dtype=np.float32)
        square, linear = rest**2 * (scene * shown**2 + noise), 2 * scene * rest * shown * wanted
        errors = gains[number] * (square.astype(float) * gains[number] - linear)
        return int(errors.sum((1, 2)).argmin())

    # First each level for its own images, and then each again for the last level's.
    picks: dict[int, int] = {}
    goals = [*steps, *[last] * SWEEPS * len(steps) * (len(steps) > 1)]
    for number, goal in zip(cycle(range(len(steps))), goals):
        others = [gains[n][pick] for n, pick in picks.items() if n != number]
        picks[number] = best_gain(number, others, goal)

    priors, sizes, power = [], [], scene * shown**2 + noise
    for number, step in enumerate(steps):
        variance = float(np.median(noise / counts)) * step.scale[0] * step.scale[1]
        weight, gain = tried[number][picks[number]].item(), gains[number][picks[number]]
        priors.append(_weighted(levels[number], step, weight, variance))
        power, noise = power * gain**2, noise * gain**2
        sizes.append(roughness(step, power))
    if not isinstance(prior, Huber):
        return priors

    # Huber's threshold and weight were chosen for the Laplacian of a joint, Gaussian estimate.
    # The last level keeps the threshold, and the others' follow the size of their Laplacian.
    gaussian = best_weight(evidence, last.optics, prior.scale, about_mean=False)
    data = evidence.frames * camera**2
    penalty = gaussian * clique_response(rows, cols, last.scale) ** 2 * np.prod(last.scale)
    joint = data * (data * scene + counts * evidence.variance) / (data + penalty) ** 2
    excess = max(prior.weight / gaussian - 1, 0) * sizes[-1] / roughness(last, joint)
    rooms = [1 if step.is_last else ALIASED_ROOM for step in steps]
    return [
        replace(
            level,
            weight=level.weight * (1 + excess / room),
            threshold=prior.threshold * room * size / sizes[-1],
        )
        for level, size, room in zip(priors, sizes, rooms, strict=True)
        if isinstance(level, Huber)
    ]


def _least_weight(step: Step, prior: Prior, grid: Scale) -> np.float32:
    rows, cols = (np.array([0.0, size]) for size in step.before)
    stiffness = np.broadcast_to(Response.of(step, prior, rows, cols).stiffness, (2, 2))
    # Only where the level divides its pixels, and the result's band reaches that frequency.
    divided = [
        stiffness[1 - axis, axis]
        for axis in (0, 1)
        if step.factor[axis] > 1 and 2 * step.before[axis] <= grid[axis]
    ]
    return np.float32(LEAST_PENALTY / min(divided, default=np.inf))


def _weighted(prior: Prior, step: Step, weight: float, variance: float) -> Prior:
    """The prior on a level's grid, for groups whose pixels have this `variance`."""
    # The adaptive prior takes its weight from the noise, so it is told of as much as gives that.
    noise = Noise.uniform(variance if isinstance(prior, Mean | Gaussian) else weight)
    evidence = replace(prior.evidence, noise=noise, frames=step.scale[0] * step.scale[1])
    if isinstance(prior, Mean | Gaussian):
        return replace(prior, evidence=evidence, weight=weight, scale=step.scale)
    assert isinstance(prior, Adaptive)
    return replace(prior, evidence=evidence, optics=step.as_optics)
