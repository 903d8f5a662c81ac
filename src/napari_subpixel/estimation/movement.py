"""Improving the motion that some planes share, and choosing its kind."""

from dataclasses import replace

import numpy as np

from ..model.model import Model
from ..model.motion import Motion
from ..model.status import is_placed
from . import fit
from .light import terms_in_use
from .probes import UNSURE, Probes

LONGEST_STEP = 1.0  # camera pixels; the fit is linear, and holds no further


def with_fitted_motion(models: list[Model], probes: list[Probes]) -> list[Model]:
    """The models after one step of their motion, of the simplest kind that fits the frames."""
    kinds, motion = probes[0].scope.kinds, models[0].motion
    if not kinds or any(one.show_new_pattern for one in probes):
        return models
    equations = [
        one.equations.freed(np.c_[fit.terms(fit.BLUR), terms_in_use(model.light)])
        for model, one in zip(models, probes, strict=True)
    ]
    equations = [one.only(is_placed(m.status)) for one, m in zip(equations, models, strict=True)]
    # At first the noise is a guess, and with local motion the field holds whatever a kind cannot.
    if len(kinds) > 1 and probes[0].model.rings is not None and motion.bends is None:
        votes = np.max([model.weights for model in models], axis=0)
        motion = motion.as_kind(
            fit.simplest_kind(motion, fit.total(equations), votes, UNSURE, kinds)
        )
    return moved(models, motion, equations)


def moved(models: list[Model], motion: Motion, equations: list[fit.Equations]) -> list[Model]:
    """The models with `motion` after the step that their equations call for together."""
    total, used = fit.total(equations), np.any([model.used for model in models], axis=0)
    step = total.solve(fit.motion_terms(motion.basis))
    leverage = min(max(model.statistics.leverage for model in models), 0.5)
    # The estimate has followed each frame in use part of the way, so their steps fall short.
    change = step.change[:, fit.MOTION] / np.where(used, 1 - leverage, 1)[:, None]
    length = np.sqrt(change**2 @ (1, 1, 0.5, 0.5, 0.5, 0.5))
    motion = motion.advanced(change * (LONGEST_STEP / np.maximum(length, LONGEST_STEP))[:, None])
    variance = step.variance[:, fit.SHIFT].mean(1) * np.maximum(total.scatter, 0.5) / (1 - leverage)
    uncertainty = np.where(total.pixels > 0, np.sqrt(variance), np.nan)
    return [replace(model, motion=motion, uncertainty=uncertainty) for model in models]
