"""Solving one tile: a first estimate, then the prior's rounds of reweighting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..camera.optics import Blur, Optics, blur_on, to_image, to_spectrum
from ..camera.tile import Region, Scale, Tile
from .contrast import local_contrast, steepness
from .fusion import Fused
from .iterate import Penalty, minimise
from .priors import Prior
from .tiles import tile_for

# The estimate's own error is about one noise variance for each unknown that the frames determine.
# An iteration that gains less than this share of that is not worth making.
TOLERANCE = 0.03
MOST_ITERATIONS = 40  # reached only where parts of a tile have few frames or none
DESCENT_PATIENCE = 10  # Steepest descent takes many more, and smaller, steps.
# A share of the tolerance and the most iterations. Early rounds of reweighting only shape the
# prior. The last is the result, on which neighbouring tiles must agree.
EARLY_ROUND, LAST_ROUND = (0.5, 6), (0.1, 13)
FLOOR_ROUNDS = 2  # The second catches what the first pushed below the floor.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A tile's image as a spectrum, with the costs that led to it, in noise variances."""

    fused: Fused
    blur: Blur
    penalty: Penalty
    spectrum: np.ndarray
    costs: list[float]

    @cached_property
    def spline(self) -> np.ndarray:
        """What the frames would see, ready for `Sampling.sampler`."""
        return self.blur.apply(self.spectrum)

    @cached_property
    def contrast(self) -> np.ndarray:
        """The range of what the frames would see around each of the tile's camera pixels."""
        return local_contrast(self.spline, self.fused.tile.scale)

    @cached_property
    def steepness(self) -> np.ndarray:
        """At each camera pixel, what `Noise.misfit` multiplies."""
        return steepness(self.contrast)


@dataclass(frozen=True)
class Solver:
    """Everything about the MAP problem but the frames. No value may be below `floor`, if given."""

    optics: Optics
    prior: Prior
    descent: bool = False
    floor: float | None = None
    tolerance: float = TOLERANCE

    def tile(self, core: Region, scale: Scale) -> Tile:
        """A tile whose overlap suits this solver: the more it smooths, the further it reaches."""
        spacing = self.prior.evidence.freedom**-0.5 * max(self.prior.strength, 1) ** 0.25
        return tile_for(core, scale, self.optics.width, spacing)

    def first(
        self, fused: Fused, start: np.ndarray | None = None, blur: Blur | None = None
    ) -> Estimate:
        """The estimate under the prior's first penalty, which is final for a Gaussian prior."""
        blur = blur or blur_on(self.optics, fused.tile)
        penalty = self.prior.first(fused, blur)
        start = fused.rough if start is None else start
        # What the prior plainly overrules is taken out beforehand, which saves iterations.
        seen = np.float32(5 * fused.density) * blur.power
        start = start * np.minimum(seen / (penalty.stationary + np.float32(1e-20)), 1)
        return self._improved(Estimate(fused, blur, penalty, start, []))

    def finish(self, estimate: Estimate) -> Estimate:
        first, rounds, history = estimate.penalty, self.prior.rounds, [estimate.spectrum]
        if rounds:
            estimate = replace(estimate, costs=[])  # Those were of another cost function.
        for left in range(rounds if self.floor is None else max(rounds, FLOOR_ROUNDS), 0, -1):
            penalty = self.prior.reweighted(estimate.fused, estimate.blur, first, history)
            if self.floor is not None:
                penalty = _with_floor(penalty, estimate, self.floor)
            effort = EARLY_ROUND if left > 1 else LAST_ROUND
            estimate = self._improved(replace(estimate, penalty=penalty), *effort)
            history.append(estimate.spectrum)
        return estimate

    def resume(self, estimate: Estimate, fused: Fused) -> Estimate:
        """Go on from a finished estimate, after the frames have moved a little."""
        first = self.prior.first(fused, estimate.blur)
        penalty = self.prior.reweighted(fused, estimate.blur, first, [estimate.spectrum])
        return self._improved(Estimate(fused, estimate.blur, penalty, estimate.spectrum, []))

    def solve(self, fused: Fused) -> Estimate:
        return self.finish(self.first(fused))

    def _improved(
        self, estimate: Estimate, share: float = 1, most: int = MOST_ITERATIONS
    ) -> Estimate:
        variance, patience = self.prior.evidence.variance, DESCENT_PATIENCE if self.descent else 1
        top, bottom, left, right = estimate.fused.tile.core
        unknowns = (bottom - top) * (right - left) * self.prior.evidence.freedom
        spectrum, costs = minimise(
            estimate.fused,
            estimate.blur,
            estimate.penalty,
            estimate.spectrum,
            iterations=most * patience,
            tolerance=share * self.tolerance * variance * unknowns / patience**2,
            descent=self.descent,
        )
        costs = estimate.costs + [cost / (2 * variance) for cost in costs]
        return replace(estimate, spectrum=spectrum, costs=costs)


def _with_floor(penalty: Penalty, estimate: Estimate, floor: float) -> Penalty:
    """Add a pull towards the floor on the pixels that the estimate has below it."""
    below = to_image(estimate.spectrum.copy()) < floor
    if not below.any():
        return penalty
    stiffness = np.float32(estimate.fused.density) * below

    def local(x: np.ndarray) -> np.ndarray:
        held = to_spectrum(stiffness * to_image(x.copy()))
        return held + penalty.local(x) if penalty.local else held

    return Penalty(
        penalty.stationary,
        local,
        penalty.typical + np.float32(0.1) * stiffness.mean(),
        penalty.pull + to_spectrum(stiffness * np.float32(floor)),
        penalty.constant + floor**2 * float(stiffness.sum()),
    )
