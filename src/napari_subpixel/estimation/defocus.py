"""Placing a blurred frame exactly, which matters when it is the reference.

Against a sharp scene its fit is biased by hundredths of a pixel, and so would the whole result be.
"""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy import ndimage

from ..camera.optics import gaussian
from ..camera.sampling import Sampling
from ..registration import fit, motion
from ..solver.solve import Estimate
from .model import Model

SIGMAS = (0.5, 0.8, 1.2, 1.7, 2.4, 3.4)  # camera pixels; the fit's own blur term bridges the gaps
STEPS = 3


def with_placed(model: Model, k: int, estimates: list[Estimate]) -> Model:
    """The model after fitting frame `k` to the probes' scene, blurred as much as suits it."""
    plane, transform = model.plane.during(k, k + 1), model.transforms[k : k + 1]
    basis = np.c_[motion.APPEARANCE, motion.MODELS[model.motion]]

    def equations(sigma: float) -> fit.Equations:
        def on(estimate: Estimate) -> fit.Equations:
            tile = estimate.fused.tile
            sampling = Sampling(tile, transform, plane.shape)
            block = sampling.cut(plane.read)
            # Near the rim the blur would bring in what no frame has seen.
            seen = estimate.fused.coverage[:: tile.scale[0], :: tile.scale[1]] > 0
            inside = ndimage.minimum_filter(seen, 2 * round(1.5 * sigma) + 1, mode="constant")
            block[~sampling.onto_block(inside)] = np.nan
            spline = estimate.blur.apply(estimate.spectrum * gaussian(tile.frequencies(), sigma))
            return fit.normal_equations(
                block, sampling, sampling.samplers(spline), model.noise, model.field
            )

        return reduce(add, map(on, estimates))

    def misfit(sigma: float) -> float:
        found = equations(sigma)
        left = found.gram[0, fit.RESIDUAL, fit.RESIDUAL] - found.solve(basis).explained[0]
        return left / found.pixels[0] if found.pixels[0] else np.inf

    sigma = min(SIGMAS, key=misfit)
    for _ in range(STEPS):
        change = equations(sigma).solve(basis).change.clip(-1, 1)
        transform = motion.advanced(transform, change, model.motion, model.field)
    transforms = model.transforms.copy()
    transforms[k] = transform[0]
    return replace(model, transforms=transforms)
