"""Placing a blurred reference frame exactly.

Against a sharp scene its fit is biased by hundredths of a pixel, and so would the whole result be.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from ..model.model import Model
from ..model.motion import Motion
from ..model.optics import gaussian
from ..model.sampling import Sampling
from ..model.status import Status
from . import fit
from .probes import Probe, Probes

SIGMAS = (0.5, 0.8, 1.2, 1.7, 2.4, 3.4)  # camera pixels; the fit's own blur term bridges the gaps


def with_placed_reference(models: list[Model], probes: list[Probes]) -> list[Model]:
    """The models after fitting a blurred reference to the scene, blurred as much as suits it."""
    model, k = models[0], models[0].reference
    if model.status[k] != Status.BLURRED:
        return models

    def on(probe: Probe, sigma: float, motion: Motion) -> fit.Equations:
        tile, problem = probe.estimate.tile, probe.estimate.problem
        sampling = Sampling(tile, motion)
        block = sampling.cut(lambda _, rows, cols: model.read(slice(k, k + 1), rows, cols))
        # Near the rim the blur would bring in what no frame has seen.
        seen = problem.fused.coverage[:: tile.scale[0], :: tile.scale[1]] > 0
        inside = ndimage.minimum_filter(seen, 2 * round(1.5 * sigma) + 1, mode="constant")
        block[~sampling.onto_block(inside)] = np.nan
        spline = problem.blur.apply(probe.estimate.spectrum * gaussian(tile.frequencies(), sigma))
        return fit.normal_equations(block, sampling, spline, model.noise)

    def equations(sigma: float, motion: Motion) -> fit.Equations:
        return fit.total(on(probe, sigma, motion) for probe in probes[0].solved)

    def misfit(sigma: float) -> float:
        left = equations(sigma, start).freed(np.c_[fit.APPEARANCE, probes[0].motion_terms])
        return (
            left.gram[0, fit.RESIDUAL, fit.RESIDUAL] / left.pixels[0] if left.pixels[0] else np.inf
        )

    start = model.motion[[k]]
    placed, _ = fit.converged(start, partial(equations, min(SIGMAS, key=misfit)), 0.003)
    return [replace(one, motion=model.motion.with_frames([k], placed)) for one in models]
