"""The stages of a run, in order: locate the frames, calibrate each plane, choose its solver."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..camera.tile import Scale
from ..estimation import frames as verdicts
from ..estimation.calibrate import Calibration, Task
from ..estimation.image import Imager, Method, solve_jointly
from ..estimation.joint import estimate_jointly
from ..estimation.model import Model
from ..estimation.strength import choose_solver
from ..registration.coarse import coarse_transforms
from ..registration.given import given_transforms
from ..registration.motion import kind_of, relative_to
from ..registration.registration import Registration
from ..registration.survey import Survey, survey
from ..stack.errors import InputError
from ..stack.plane import Blend, Frames, Plane
from ..stack.threads import each
from .job import Job
from .planes import Index


@dataclass(frozen=True, eq=False)
class Fit:
    """One plane during one window, ready to be solved; `imager` is None if no frame is usable."""

    index: Index
    window: int
    imager: Imager | None
    clipped_share: float = 0.0


@dataclass(frozen=True, eq=False)
class Located:
    """One stage position's motion. `fit` is there if finding it calibrated the only plane too."""

    model: Model
    reference: int
    costs: list[float]
    fit: Fit | None


def run_stages(
    job: Job, planes: dict[Index, Plane], client: Any
) -> tuple[list[Located], list[Fit]]:
    located = locate_all(job, planes, client, solving=True)
    pending = [
        (index, window, planes[index], _shared(job, place))
        for place, group in zip(located, job.layout.positions(), strict=True)
        for index in group
        for window in range(len(job.windows))
        if place.fit is None
    ]
    fits = (
        each(partial(_fit, job), pending, "Calibrating each plane", client=client)
        if pending
        else []
    )
    return located, [place.fit for place in located if place.fit] + fits


def locate_all(job: Job, planes: dict[Index, Plane], client: Any, solving: bool) -> list[Located]:
    groups = [{index: planes[index] for index in group} for group in job.layout.positions()]
    given = given_transforms(job.options.registration, len(groups), job.stack.sizes["T"])
    work = partial(_locate, job, solving)
    return each(work, zip(groups, given, strict=True), "Registering", client=client)


def registration_of(job: Job, located: list[Located]) -> Registration:
    def joined(name: str) -> np.ndarray:
        values = np.array([getattr(place.model, name) for place in located])
        return values if "P" in job.stack.axes else values[0]

    transforms, shape = joined("transforms"), located[0].model.plane.shape
    motion = max(
        (place.model.motion for place in located), key=["translation", "rigid", "affine"].index
    )
    return Registration(
        transforms, shape, located[0].reference, motion, joined("uncertainty"), joined("reasons")
    )


def _locate(
    job: Job, solving: bool, position: tuple[dict[Index, Plane], np.ndarray | None]
) -> Located:
    (planes, given), options = position, job.options
    chosen = [i for i in planes if options.registration_channel in (None, job.layout.channel(i))]
    index = chosen[0]
    guide = planes[index]
    if len(chosen) > 1:
        guide = Plane(Frames.of(Blend([planes[i].normalised() for i in chosen])))
    guide = (guide.held() if job.remote else guide).normalised()
    found = survey(guide)
    calibration = Calibration(guide, found, _first_task(job, index, found, given))
    calibration.run()

    is_only_plane = solving and len(planes) == 1 and options.window is None
    chosen_solver = _choose_solver(job, index, calibration.model) if is_only_plane else None
    costs = []
    # He and Kondi estimate the motion under the prior that makes the image.
    is_theirs = options.method == "joint" and options.prior in ("huber", "gaussian")
    if chosen_solver and is_theirs and options.refine and calibration.model.used.sum() > 1:
        costs = estimate_jointly(calibration, *chosen_solver)

    model = calibration.model
    placed = np.array([verdicts.is_placed(reason) for reason in model.reasons])
    placed &= np.isfinite(model.transforms[:, 0, 0])
    reference = _reference(job, placed)
    transforms = np.where(placed[:, None, None], relative_to(model.transforms, reference), np.nan)
    model = replace(
        model, transforms=transforms, uncertainty=np.where(placed, model.uncertainty, np.nan)
    )
    if job.remote:
        model = replace(model, plane=replace(model.plane, frames=planes[index].frames))
    fit = chosen_solver and Fit(index, 0, _imager(job, model, *chosen_solver), found.clipped_share)
    return Located(model, reference, costs, fit)


def _first_task(job: Job, index: Index, found: Survey, given: np.ndarray | None) -> Task:
    options = job.options
    usable = np.isfinite(found.thumbnails).any((1, 2))
    if not np.delete(usable, options.exclude).any():
        raise InputError(
            "No frame has a usable pixel: all are NaN, infinite or masked. Check the stack and "
            "the mask."
        )
    if given is None:
        transforms, kind = coarse_transforms(found, usable, options.motion)
    else:
        transforms = given.copy()
        kind = kind_of(given) if options.motion == "auto" else options.motion
    reasons = [""] * len(usable)
    for k, first in found.repeats.items():
        if first not in options.exclude:
            reasons[k] = verdicts.REPEATED.format(first)
            transforms[k] = transforms[first] if given is None else transforms[k]
    placed = usable & np.isfinite(transforms).all((1, 2))
    for k in options.exclude:
        reasons[k] = verdicts.EXCLUDED
    for k in np.flatnonzero(~placed).tolist():
        unplaced = verdicts.UNMATCHED if given is None else verdicts.NOT_GIVEN
        reasons[k] = unplaced if usable[k] else verdicts.BLANK
    if all(reasons):
        raise InputError(
            "None of the frames that are not excluded could be placed. Exclude fewer, or give "
            "their shifts as `registration`."
        )
    reference = _reference(job, placed)
    transforms = np.where(placed[:, None, None], relative_to(transforms, reference), np.nan)
    may_grow = options.motion == "auto"
    return job.task(
        index,
        transforms,
        reasons,
        motion=kind,
        may_grow=may_grow,
        refine=options.refine,
        reference=reference,
    )


def _reference(job: Job, placed: np.ndarray) -> int:
    """The placed frame nearest to the one that is asked for; by default the first not excluded."""
    wanted, frames = job.options.reference, np.flatnonzero(placed)
    if wanted is None and isinstance(job.options.registration, Registration):
        wanted = job.options.registration.reference
    if wanted is None:
        return int(next((k for k in frames if k not in job.options.exclude), frames[0]))
    return int(frames[np.abs(frames - wanted).argmin()])


def _shared(job: Job, place: Located) -> tuple[np.ndarray, list[str], str, int]:
    """What all planes of a position take from its registration."""
    reasons = list(place.model.reasons)
    if job.options.window:  # In a movie the specimen may change, so each window judges for itself.
        reasons = ["" if r in (verdicts.DIFFERENT, verdicts.BLURRED) else r for r in reasons]
    return place.model.transforms, reasons, place.model.motion, place.reference


def _fit(job: Job, item: tuple[Index, int, Plane, tuple[np.ndarray, list[str], str, int]]) -> Fit:
    index, window, source, (transforms, reasons, kind, reference) = item
    start, stop = job.windows[window]
    if all(reasons[start:stop]):
        return Fit(index, window, None)
    source = source.during(start, stop)
    plane = (source.held() if job.remote else source).normalised()
    found = survey(plane)
    if np.isnan(found.thumbnails).all():
        return Fit(index, window, None)
    task = job.task(
        index,
        transforms[start:stop],
        reasons[start:stop],
        motion=kind,
        may_grow=False,
        refine=False,
        reference=None if job.options.window else reference,
    )
    model = Calibration(plane, found, task).run()
    solver, grid = _choose_solver(job, index, model)
    model = replace(model, plane=replace(model.plane, frames=source.frames))
    return Fit(index, window, _imager(job, model, solver, grid), found.clipped_share)


def _choose_solver(job: Job, index: Index, model: Model) -> tuple[Any, Scale]:
    return choose_solver(model, job.wishes(index), job.region)


def _imager(job: Job, model: Model, solver: Any, grid: Scale) -> Imager:
    method: Method = solve_jointly
    if job.options.method == "multilevel":
        from ..multilevel.method import Multilevel

        method = Multilevel(job.options.fill_null)
    return Imager(model, solver, job.scale, grid, method, job.remembers)
