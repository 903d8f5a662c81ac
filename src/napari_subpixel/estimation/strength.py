"""Choosing the prior's constants and the grid from the calibrated model."""

from dataclasses import dataclass, replace

import numpy as np

from ..camera.optics import Optics, to_image
from ..camera.tile import Region, Scale
from ..solver.adaptive import Adaptive
from ..solver.priors import (
    Evidence,
    Gaussian,
    Huber,
    Mean,
    Prior,
    best_weight,
    clique_response,
    frequency_grid,
)
from ..solver.solve import Solver
from ..solver.tiles import cut_up, tile_side
from ..stack.threads import each
from .blur import allowed_optics
from .model import Model
from .outliers import clean
from .sensor import travel

AFFORDABLE_ERROR = 0.02  # share of the expected squared error that a coarser grid may add
# The adaptive prior sharpens edges past what the frames hold, for which it needs room.
COARSEST_GRID = {"adaptive": 4, "gaussian": 2, "mean": 2, "huber": 16}


@dataclass(frozen=True)
class Wishes:
    """The user's part of the MAP problem; `threshold` is in the image's own units."""

    prior: str
    optics: Optics
    scale: Scale
    strength: float = 1.0
    threshold: float | None = None
    cutoff_ratio: float = 0.5
    descent: bool = False
    non_negative: bool = False


def choose_solver(model: Model, wishes: Wishes, region: Region) -> tuple[Solver, Scale]:
    """The solver for this plane, and the scale of the grid that it works on."""
    assert model.rings is not None
    # Even at scale 1 the frames' aliasing needs a finer grid to go to; the image is then binned.
    wishes = replace(wishes, scale=(max(wishes.scale[0], 2), max(wishes.scale[1], 2)))
    optics = allowed_optics(model.rings, wishes.optics, is_dithered=travel(model).min() > 0.7)
    spectrum = model.rings.fit(optics)
    if wishes.prior != "adaptive":  # One strength must then serve the field's empty parts too.
        spectrum = replace(spectrum, amplitude=spectrum.amplitude * model.usual_detail)
    evidence = replace(model.evidence, spectrum=spectrum)
    grid = _grid(evidence, optics, wishes.scale, COARSEST_GRID[wishes.prior])
    prior: Prior
    if wishes.prior == "adaptive":
        prior = Adaptive(evidence, wishes.strength, optics=optics)
    else:
        weight = best_weight(evidence, optics, wishes.scale, about_mean=wishes.prior == "mean")
        kind = Mean if wishes.prior == "mean" else Gaussian
        prior = kind(evidence, wishes.strength, weight=weight, scale=wishes.scale)
    floor = -model.plane.level / model.plane.unit if wishes.non_negative else None
    solver = Solver(optics, prior, wishes.descent, floor)
    if wishes.prior != "huber":
        return solver, grid

    sizes = clique_sizes(model, solver, wishes.scale, region)
    if wishes.threshold is None:
        threshold = max(float(np.quantile(sizes, wishes.cutoff_ratio)), 1e-12)
    else:
        threshold = min(wishes.threshold / model.plane.unit, 1e12)
    # The Huber density's likeliest temperature, over the Gaussian's: 1 for a large threshold.
    # Two rounds soften the penalty only part of the way, so only part of this is needed.
    stiffer = (np.sum(sizes**2) + 1e-30) / (np.sum(sizes * np.minimum(sizes, threshold)) + 1e-30)
    prior = Huber(
        evidence,
        wishes.strength,
        weight=weight * stiffer**0.75,
        scale=wishes.scale,
        threshold=threshold,
    )
    return replace(solver, prior=prior), grid


def clique_sizes(model: Model, solver: Solver, scale: Scale, region: Region) -> np.ndarray:
    """|dᵀz| of a first, Gaussian estimate z, on up to four tiles spread over the region."""
    evidence = solver.prior.evidence
    weight = best_weight(evidence, solver.optics, scale, about_mean=False)
    first = Solver(solver.optics, Gaussian(evidence, weight=weight, scale=scale))

    def sizes(core: Region) -> np.ndarray:
        tile = solver.tile(core, scale)
        response = clique_response(*tile.frequencies(), scale)
        laplacian = to_image(clean(model, tile, first).estimate.spectrum * response)
        return np.abs(laplacian[tile.inner(scale)]).ravel()

    cores = [core for row in cut_up(region, tile_side(scale, model.plane.count)) for core in row]
    picks = np.unique(((np.arange(4) + 0.5) * len(cores) / 4).astype(int))
    return np.concatenate(each(sizes, [cores[pick] for pick in picks], "Choosing the threshold"))


def _grid(evidence: Evidence, optics: Optics, scale: Scale, coarsest: int) -> Scale:
    """The coarsest grid that holds all but a trace of what the frames can tell.

    Between its pixels the result is then the same cosines, which is exact for a linear prior.
    """
    rows, cols, area, transfer = frequency_grid(optics, scale)
    power = evidence.spectrum.at(rows[:, None] ** 2 + cols**2)
    signal = evidence.frames * transfer**2 * power
    recovered = signal / (signal + evidence.variance)
    error, highest = np.sum(area * power * (1 - recovered)), np.maximum(rows[:, None], cols)
    for size in range(coarsest, max(scale)):
        # A spline misplaces this share of a wave, which the frames then contradict.
        astray = np.minimum(highest / np.maximum(size - highest, 1e-9), 1) ** 8
        if np.sum(area * power * recovered * astray) < AFFORDABLE_ERROR * error:
            return min(scale[0], size), min(scale[1], size)
    return scale
