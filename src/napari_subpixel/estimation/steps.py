"""Moving the frames by the fit's steps, lengthened where they are known to fall short."""

from dataclasses import replace

import numpy as np

from ..registration import fit, motion
from .model import Model

LONGEST_STEP = 1.0  # camera pixels; the fit is linear, and holds no further
STRIDES = 0.3, 2.0  # the least and the first multiple of a step


class Mover:
    """The estimate follows each frame part of the way, so steps fall short and are lengthened.

    A step that undoes the last one shows that this went too far.
    """

    def __init__(self, count: int) -> None:
        self._stride, self._last = STRIDES[1], np.zeros((count, 2))

    def moved(
        self, model: Model, equations: fit.Equations, step: fit.Step, leverage: float
    ) -> tuple[Model, np.ndarray]:
        """The model after the step, and how far each frame moved beyond what noise explains."""
        used = model.used
        shifts = (step.change[:, fit.SHIFT] - step.change[used, fit.SHIFT].mean(0)) * used[:, None]
        repeated = np.sum(shifts * self._last) / (np.sum(self._last**2) + 1e-30)
        stride = min(self._stride / (1 - min(repeated, 0.5)), 1 / (1 - leverage))
        self._stride, self._last = max(stride, STRIDES[0]), shifts
        change = step.change * np.where(used, self._stride, 1)[:, None]
        length = np.sqrt(
            np.sum(change[:, fit.SHIFT] ** 2, 1) + np.sum(change[:, fit.LINEAR] ** 2, 1) / 2
        )
        change *= (LONGEST_STEP / np.maximum(length, LONGEST_STEP))[:, None]
        transforms = motion.advanced(model.transforms, change, model.motion, model.field)

        scatter = np.maximum(equations.misfit / np.maximum(equations.pixels, 1), 0.5)
        errors = np.sqrt(step.variance[:, fit.SHIFT].mean(1) * scatter / (1 - leverage))
        errors[equations.pixels == 0] = np.nan
        return replace(model, transforms=transforms, uncertainty=errors), np.maximum(
            length - errors, 0
        )
