"""What all priors share. Each is a series of quadratic penalties for the one solver.

A penalty is in units of the noise variance, so it adds to the squared residuals as it stands.
Frequencies are in cycles per camera pixel, or per z step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ...model.grid import Grid, Scale, outer_sum
from ...model.noise import Noise
from ...model.optics import Optics, gaussian
from ...model.statistics import Statistics
from ..fusion import INTERPOLATION_SIGMA, Fused
from ..problem import Penalty, Problem, dot
from ..strength import Response

# Solves a few patches of the field under a prior, and gives their tiles and spectra.
Trial = Callable[["Prior"], list[tuple[Grid, np.ndarray]]]
# For each camera pixel: the unknowns of a `Lenient` estimate, and the samples that each needs.
FEWEST_UNKNOWNS, MOST_UNKNOWNS, SAMPLES_PER_UNKNOWN = 0.8, 3.4, 4


@dataclass(frozen=True)
class Prior:
    """A prior gives a `first` penalty, and then `rounds` more, each from the estimates so far.

    The first is `strength · weight · Σ stiffness · (x - μ)²` over the spectrum x of an image at
    `scale`. μ is zero, or the interpolated average of the frames if the prior `is_about_mean`.
    """

    statistics: Statistics
    optics: Optics
    scale: Scale
    weight: float = 1.0
    strength: float = 1.0  # the user's multiple of the weight

    is_checked: ClassVar[bool] = False  # Its rounds count as far as held-out frames bear them out.
    is_about_mean: ClassVar[bool] = False
    description: ClassVar[str]  # for the methods paragraph, like `source`
    source: ClassVar[str | None] = None

    @property
    def rounds(self) -> int:
        return 0

    @property
    def coarsest_grid(self) -> int:
        """The least scale that it may be solved at."""
        return 2

    @classmethod
    def chosen(cls, statistics: Statistics, optics: Optics, scale: Scale) -> Self:
        """The prior with the weight that gives the least expected squared error."""
        prior, frames = cls(statistics, optics, scale), statistics.frames
        *frequencies, area, transfer = optics.band(scale)
        stiffness = prior.stiffness(*frequencies) * math.prod(scale) / frames
        mean = gaussian(frequencies, INTERPOLATION_SIGMA) * cls.is_about_mean
        # One weight must serve the whole field, and not only its most detailed parts.
        scene = area * statistics.spectrum.over(*frequencies) * statistics.usual_detail
        noise = area * statistics.variance / frames
        weight = Response(transfer, stiffness, mean).best_weight(scene, noise, transfer)
        return replace(prior, weight=weight)

    def tuned(self, trial: Trial, threshold: float | None, cutoff_ratio: float) -> Self:
        """The prior with any constants that it takes from a first image or from the user."""
        return self

    def on_level(self, optics: Optics, scale: Scale, weight: float, variance: float) -> Self:
        """The prior for a level of the multilevel method, whose data have this `variance`."""
        statistics = replace(
            self.statistics, noise=Noise.uniform(variance), frames=math.prod(scale)
        )
        return replace(self, statistics=statistics, optics=optics, scale=scale, weight=weight)

    def stiffness(self, *frequencies: np.ndarray) -> np.ndarray:
        """The float32 penalty on the grid of each axis's frequencies, at a weight of 1."""
        raise NotImplementedError

    def first(self, fused: Fused) -> Penalty:
        # A tile may be solved on a coarser grid, whose pixels then stand for several.
        weight = self.strength * self.weight * math.prod(self.scale) / math.prod(fused.tile.scale)
        stationary = np.float32(weight) * self.stiffness(*fused.tile.frequencies())
        if not self.is_about_mean:
            return Penalty(stationary)
        pull = stationary * fused.interpolated
        return Penalty(stationary, pull=pull, constant=dot(pull, fused.interpolated))

    def reweighted(self, first: Problem, history: list[np.ndarray]) -> Penalty:
        """The next penalty, from the spectra of the estimates so far."""
        return first.penalty


@dataclass(frozen=True)
class Wiener(Prior):
    """A Gaussian field with the specimen's own spectrum. Its best weight is the noise variance."""

    @classmethod
    def chosen(cls, statistics: Statistics, optics: Optics, scale: Scale) -> Self:
        return cls(statistics, optics, scale, statistics.variance)

    def on_level(self, optics: Optics, scale: Scale, weight: float, variance: float) -> Self:
        return super().on_level(optics, scale, weight, variance=weight)

    def stiffness(self, *frequencies: np.ndarray) -> np.ndarray:
        single = [f.astype(np.float32) for f in frequencies]
        power = self.statistics.spectrum.over(*single) * np.float32(math.prod(self.scale))
        varies = outer_sum(f**2 for f in single) > 0
        return varies / (power + np.float32(1e-20))  # The mean is not penalised.


@dataclass(frozen=True)
class Lenient(Prior):
    """Follows whatever the frames agree on, however unlike the rest of the specimen it is.

    Outliers are judged against this, so that a lone bead in a smooth field is not taken for one.
    """

    @classmethod
    def for_judging(cls, statistics: Statistics, frames: int, scale: Scale) -> Self:
        """The prior for this many `frames`.

        An estimate with nearly as many unknowns as samples explains any difference between the
        frames as aliased detail. So with few frames it gets little more than the specimen needs.
        """
        wanted = max(frames / SAMPLES_PER_UNKNOWN, 2 * statistics.freedom)
        weight = (MOST_UNKNOWNS / min(max(wanted, FEWEST_UNKNOWNS), MOST_UNKNOWNS)) ** 2
        statistics = replace(statistics.averaging_out(), freedom=1.0)
        return cls(statistics, Optics(fill_factor=0), scale, weight)

    def first(self, fused: Fused) -> Penalty:
        squared = outer_sum(f.astype(np.float32) ** 2 for f in fused.tile.frequencies())
        # At a weight of 1 it gives way to the frames up to about one cycle per camera pixel.
        return Penalty(np.float32(0.6 * self.weight * fused.density) * squared**2)
