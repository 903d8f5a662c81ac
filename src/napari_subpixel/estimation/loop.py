"""The one loop: solve the probes, let each estimator improve the model, until nothing changes.

It serves any number of planes that share their motion, such as the channels of one recording.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..model.model import Model
from ..model.motion import Motion
from ..model.optics import Optics
from ..model.sensor import Sensor
from ..model.spectrum import Spectrum
from ..model.statistics import Statistics
from ..model.status import Status
from ..stack.plane import Plane
from ..stack.threads import each
from .banding import with_fitted_banding
from .bends import with_fitted_bends
from .defocus import with_placed_reference
from .disturbance import with_disturbance_found
from .faulty import with_faulty_pixels
from .frames import with_judged_frames
from .light import first_light, with_fitted_light
from .movement import with_fitted_motion
from .pattern import with_fitted_pattern
from .probes import Probes, Scope
from .sharpening import with_sharpening_found
from .stagger import with_fitted_stagger
from .statistics import with_measured_statistics
from .survey import Survey
from .uncertainty import with_honest_uncertainty

Estimator = Callable[[Model, Probes], Model]
# Between the two lists the motion is fitted, which takes the probes of all planes together.
OF_THE_FRAMES: list[Estimator] = [
    with_measured_statistics,
    with_judged_frames,
    with_fitted_light,
    with_disturbance_found,
]
OF_THE_SENSOR: list[Estimator] = [with_faulty_pixels, with_fitted_pattern]

MOST_ROUNDS = 12  # Clean stacks take two or three.
MANY_ROUNDS = 6  # From very few frames the statistics may swing for ever, and are not waited for.
MOST_ROUGH_ROUNDS = 4  # The frames of a living specimen may never quite come to rest.
SETTLED = 0.03  # camera pixels; after such a step, the next is about a tenth of it
# After a larger step, or change of the log gain, whole frames may still look like outliers.
ROUGH_STEP, ROUGH_GAIN = 0.3, 0.1
COARSE_ERROR = 0.15  # camera pixels; how well the search places a frame
UNSEEN_WEIGHT = 0.05
# Where this much is clipped, the background was overexposed on purpose: it is part of the picture.
BLOWN_OUT = 0.1


def first_probes(
    plane: Plane,
    survey: Survey,
    motion: Motion,
    status: np.ndarray,
    optics: Optics,
    reference: int,
    shows_mean: bool,
    scope: Scope,
) -> Probes:
    """Probes that are not solved yet, with a first guess of the model. See `Model` for the rest."""
    if plane.ceiling is None and survey.clipped_share <= BLOWN_OUT:
        plane = replace(plane, ceiling=survey.ceiling)
    weights = 1.0 * (status == Status.USED)
    noise = replace(survey.noise, misfit=COARSE_ERROR**2 if scope.kinds else 0)
    statistics = Statistics(Spectrum(), noise, noise, weights.sum(), steepness=0.1)
    unknown, light = np.full(plane.count, np.nan), first_light(survey, motion)
    sensor = Sensor(clipped_share=survey.clipped_share)
    model = Model(
        plane,
        motion,
        unknown,
        optics,
        sensor,
        light,
        statistics,
        status,
        weights,
        reference,
        shows_mean,
    )
    probes = Probes.placed(model, survey, scope)
    return replace(probes, model=with_fitted_banding(with_faulty_pixels(model, probes), probes))


def calibrate(probes: list[Probes]) -> tuple[list[Model], list[Probes]]:
    """The model of each plane once it has settled, and its last probes."""
    models, is_rough = [one.model for one in probes], True

    def solve(n: int) -> Probes:
        return probes[n].under(models[n], is_rough)

    def improved(estimators: list[Estimator], models: list[Model]) -> list[Model]:
        for estimator in estimators:
            models = list(map(estimator, models, probes))
        return models

    for done in range(1, MOST_ROUNDS + 1):
        probes = each(solve, range(len(models)), "Fitting the frames")
        models = with_fitted_motion(improved(OF_THE_FRAMES, models), probes)
        models = with_fitted_bends(with_fitted_stagger(models, probes), probes)
        models = improved(OF_THE_SENSOR, models)
        if all(map(partial(_is_settled, done >= MANY_ROUNDS), models, probes)):
            break
        is_rough &= done < MOST_ROUGH_ROUNDS and any(map(_is_rough, models, probes))
        is_rough &= not any(map(_starts_bending, models, probes))  # Bends come fully fitted.
    if probes[0].scope.kinds:
        models = with_placed_reference(with_honest_uncertainty(models, probes), probes)
        models = list(map(_with_unseen_doubted, models, probes))
    models = list(map(with_sharpening_found, models, probes))
    return [model.as_shown() for model in models], probes


def motion_since(before: Model, model: Model) -> float:
    """Camera pixels that whole frames have moved, beyond what their uncertainty explains."""
    beyond = (
        model.motion.without_bends().distance_to(before.motion.without_bends()) - model.uncertainty
    )[model.used]
    known = beyond[np.isfinite(beyond)]
    return max(float(np.quantile(known, 0.9)), 0.0) if known.size else 0.0


def _is_rough(model: Model, probes: Probes) -> bool:
    dimmed = np.abs(model.light.log_gain - probes.model.light.log_gain)[model.used].max()
    return motion_since(probes.model, model) > ROUGH_STEP or dimmed > ROUGH_GAIN


def _starts_bending(model: Model, probes: Probes) -> bool:
    return model.motion.bends is not None and probes.model.motion.bends is None


def _is_settled(is_late: bool, model: Model, probes: Probes) -> bool:
    """Whether another round would change any part of the model by less than a tenth."""
    before, statistics = probes.model, model.statistics
    sensor = (
        model.sensor.squared_distance_to(before.sensor) * statistics.frames / statistics.variance
    )
    is_same = model.motion.kind == before.motion.kind and np.array_equal(model.used, before.used)
    is_same &= not _starts_bending(model, probes) and model.is_disturbed == before.is_disturbed
    if probes.is_rough or probes.are_too_few(model) or not is_same:
        return False
    # No model holds a living specimen exactly, so it has settled once the fit stops improving.
    is_living = model.motion.bends is not None or statistics.changing > 0
    if is_living and 0 < 0.98 * before.statistics.unexplained < statistics.unexplained:
        return True
    # The assumed noise sways the one that is found only as far as the estimate follows it.
    # Misfit counts many times over in the result, but once it is gone it cannot fall any further.
    assumed = before.statistics if statistics.noise.misfit else before.statistics.averaging_out()
    noise = abs(np.log(assumed.variance / statistics.variance))
    moved = motion_since(before, model) + abs(model.motion.stagger - before.motion.stagger) / 2
    changes = (
        sensor,
        noise * max(statistics.leverage, 0.1),
        np.log(before.noise.typical / model.noise.typical) / 4,  # A rising misfit can hide a fall.
        abs(np.log10(before.statistics.sparseness / statistics.sparseness)) / 2,
        moved**2 * statistics.steepness / statistics.variance,
        moved**2 / (model.noise.misfit or np.inf),
    )
    if model.motion.bends is not None:
        moved = max(moved, np.nanmedian(model.motion.distance_to(before.motion)[model.used]))
    return (sensor if is_late else max(changes)) < 0.1 and moved < SETTLED


def _with_unseen_doubted(model: Model, probes: Probes) -> Model:
    """A frame that no probe sees keeps the place that the search gave it, and so counts less."""
    unseen = np.isnan(model.uncertainty) & (model.used.sum() > 1)
    uncertainty = np.where(unseen, COARSE_ERROR * probes.survey.binning, model.uncertainty)
    weights = np.where(unseen, UNSEEN_WEIGHT, 1) * model.weights
    return replace(model, uncertainty=uncertainty, weights=weights)
