"""The stages of a run, in order: survey and search, calibrate, and choose each plane's solver.

At each stage position a few *guides*, such as the channels, find the motion together. Any other
planes, and the windows of a movie, are then calibrated with that motion.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..estimation.border import with_border_found
from ..estimation.coarse import coarse_motion
from ..estimation.fixtures import without_fixtures
from ..estimation.imager import Imager
from ..estimation.joint import estimate_jointly
from ..estimation.loop import calibrate, first_probes
from ..estimation.patches import surroundings
from ..estimation.probes import Probes, Scope
from ..estimation.registration import Registration
from ..estimation.stagger import stagger_of
from ..estimation.survey import Survey, survey_of
from ..model.model import Model
from ..model.motion import Motion
from ..model.motions import STAGE_KINDS
from ..model.status import Status, is_placed, is_unlike
from ..stack.errors import InputError
from ..stack.plane import Plane
from ..stack.threads import each
from .given import given_motions
from .job import Job
from .planes import Index

MOST_GUIDES = 6  # More planes would fix the motion little better, and are all held in memory.

# For each plane's index, followed by the number of a window; None where no frame is usable.
Imagers = dict[Index, Imager | None]


@dataclass(frozen=True, eq=False)
class Located:
    """What the guides of one stage position found. The arrays are as in `Model`.

    `originals` names the frame that each repeat copies, `costs` are those of the joint estimation,
    and `imagers` are those of the guides, unless a movie is made. In the `plain` guides nothing was
    found that stays with the camera.
    """

    motion: Motion
    uncertainty: np.ndarray
    status: np.ndarray
    originals: dict[int, int]
    reference: int
    costs: list[float]
    imagers: Imagers
    plain: set[Index]


def run_stages(job: Job, planes: dict[Index, Plane], client: Any) -> tuple[list[Located], Imagers]:
    located = locate_all(job, planes, client, solving=True)
    done = {key: imager for place in located for key, imager in place.imagers.items()}
    keys = [(*index, window) for index in planes for window in range(len(job.windows))]
    shared = [replace(place, imagers={}) for place in located]
    pending = []
    for place, group in zip(shared, job.layout.positions(), strict=True):
        # In a movie the planes of each window find their local motion together.
        teams = [group] if job.options.window and job.may_bend else [[index] for index in group]
        for team, window in product(teams, range(len(job.windows))):
            if (*team[0], window) not in done:
                pending.append(({index: planes[index] for index in team}, window, place))
    for imagers in each(partial(_follow, job), pending, "Calibrating each plane", client=client):
        done |= imagers
    for index in planes if job.options.window else ():
        done |= _sharpened_alike(job, {key: done.get(key) for key in keys if key[:-1] == index})
    return located, {key: done.get(key) for key in keys}


def _sharpened_alike(job: Job, movie: Imagers) -> Imagers:
    """The images of one plane that must be made again, so that all undo the same PSF."""
    made = {key: imager for key, imager in movie.items() if imager}
    narrowings = sorted(imager.solver.optics.narrowing for imager in made.values())
    usual = narrowings[(len(made) - 1) // 2] if made else 1.0
    return {
        key: replace(
            one.of(one.model, one.options, job.region, one.check, usual), remembers=job.remembers
        )
        for key, one in made.items()
        if one.solver.optics.narrowing != usual
    }


def locate_all(job: Job, planes: dict[Index, Plane], client: Any, solving: bool) -> list[Located]:
    groups = [{index: planes[index] for index in group} for group in job.layout.positions()]
    given = given_motions(job.options.registration, job.stack)
    work = partial(_locate, job, solving)
    return each(work, zip(groups, given, strict=True), "Registering", client=client)


def registration_of(job: Job, located: list[Located]) -> Registration:
    parts = ((place.motion, place.uncertainty, place.status, place.originals) for place in located)
    motions, uncertainties, statuses, originals = map(list, zip(*parts, strict=True))
    reference, has_positions = located[0].reference, "P" in job.stack.axes
    return Registration(
        motions,
        uncertainties,
        statuses,
        originals,
        reference,
        has_positions,
        job.options.motion == "local",
    )


def _locate(job: Job, solving: bool, position: tuple[dict[Index, Plane], Motion | None]) -> Located:
    (planes, given), options = position, job.options
    shares = _guides(job, planes)
    as_given = {index: _at_hand(job, planes[index]) for index in shares}
    search = partial(_searched, job, [*shares.values()], given)
    guides, surveys, motion = without_fixtures(as_given, search)
    plain = {i for i in guides if guides[i] is as_given[i] and surveys[i].band_axis is None}
    motion = replace(motion, stagger=stagger_of(guides.values()))
    motion, status, originals = _first_status(job, [*surveys.values()], motion, given is not None)
    reference = _reference(job, motion.placed)
    may_bend = job.may_bend and options.window is None
    scope = Scope(
        surroundings(job.region, motion.shape),
        job.scale,
        job.motion_kinds,
        may_bend,
        options.moment is None,
    )
    starts = _starts(job, guides, surveys, motion.relative_to(reference), status, reference, scope)
    models, probes = calibrate(list(starts.values()))

    imagers, costs = [_imager(job, model) for model in models if solving], list[float]()
    # He and Kondi estimate the motion under the prior that makes the image.
    is_theirs = options.method == "joint" and options.prior in ("huber", "gaussian")
    if solving and is_theirs and options.refine and models[0].used.sum() > 1:
        models, costs = estimate_jointly(imagers, probes)

    status = np.min([model.status for model in models], axis=0)
    reference = _reference(job, is_placed(status))
    motion = models[0].motion.relative_to(reference).only(is_placed(status))
    uncertainty = np.where(motion.placed, models[0].uncertainty, np.nan)
    finished: Imagers = {}
    if solving and options.window is None:
        for index, imager, model in zip(starts, imagers, models, strict=True):
            model = replace(model, motion=motion, uncertainty=uncertainty)
            finished[*index, 0] = replace(imager, model=_on_source(model, planes[index]))
    return Located(motion, uncertainty, status, originals, reference, costs, finished, plain)


def _guides(job: Job, planes: dict[Index, Plane]) -> dict[Index, float]:
    """The planes that show the motion best, each with its share in the search."""
    chosen = [
        i for i in planes if job.options.registration_channel in (None, job.layout.channel(i))
    ]
    if len(chosen) == 1:
        return {chosen[0]: 1.0}
    shares = {index: planes[index].normalised().structure() for index in chosen}
    return {
        i: shares[i] for i in sorted(chosen, key=shares.__getitem__, reverse=True)[:MOST_GUIDES]
    }


def _searched(job: Job, shares: list[float], given: Motion | None, surveys: list[Survey]) -> Motion:
    """The motion to start from."""
    options, usable = job.options, np.any([survey.usable for survey in surveys], axis=0)
    if not np.delete(usable, options.exclude).any():
        raise InputError(
            "No frame has a usable pixel: all are NaN, infinite or masked. Check the stack and "
            "the mask."
        )
    if given is None:
        return coarse_motion(surveys, shares, job.layout.frame_shape, job.motion_kinds)
    return given if options.motion in ("auto", "local") else replace(given, kind=options.motion)


def _first_status(
    job: Job, surveys: list[Survey], motion: Motion, is_given: bool
) -> tuple[Motion, np.ndarray, dict[int, int]]:
    """The motion of the usable frames, their status, and the frame that each repeat copies."""
    options, usable = job.options, np.any([survey.usable for survey in surveys], axis=0)
    originals = {
        k: first
        for k, first in surveys[0].repeats.items()
        if first not in options.exclude and all(k in survey.repeats for survey in surveys)
    }
    wanted = options.reference
    may_show = wanted is not None and usable[wanted] and wanted not in options.exclude
    if may_show and not is_given and motion.placed.sum() == 1:
        # Nothing matches, so the frame that is asked for is as good as any.
        motion = motion.with_frames([wanted], motion[motion.placed])
        motion = motion.only(np.arange(len(usable)) == wanted)
    if not is_given:
        motion = motion.with_frames(list(originals), motion[list(originals.values())])
    status = np.full(len(usable), Status.USED)
    status[list(originals)] = Status.REPEATED
    status[list(options.exclude)] = Status.EXCLUDED
    status[~motion.placed] = Status.NOT_GIVEN if is_given else Status.UNMATCHED
    status[~usable] = Status.BLANK
    if status.all():
        raise InputError(
            "None of the frames that are not excluded could be placed. Exclude fewer, or give "
            "their shifts as `registration`."
        )
    return motion.only(usable), status, originals


def _reference(job: Job, placed: np.ndarray) -> int:
    """The placed frame nearest to the one that is asked for; by default the first not excluded."""
    wanted, frames = job.options.reference, np.flatnonzero(placed)
    if wanted is None and isinstance(job.options.registration, Registration):
        wanted = job.options.registration.reference
    if wanted is None:
        return int(next((k for k in frames if k not in job.options.exclude), frames[0]))
    return _nearest(placed, wanted)


def _follow(job: Job, item: tuple[dict[Index, Plane], int, Located]) -> Imagers:
    """Calibrate some planes during one window, on the track that the guides found."""
    planes, window, place = item
    frames = np.arange(*job.windows[window])
    sources = {index: plane.of_frames(frames) for index, plane in planes.items()}
    # What is blurred or different in the whole series of the guides need not be so here.
    status = np.where(is_unlike(place.status[frames]), Status.USED, place.status[frames])
    motion, reference = place.motion[frames], place.reference
    if job.options.window:
        reference = job.middle_of(window) - frames[0]
        if job.options.refine and motion.kind not in STAGE_KINDS and motion.placed.any():
            k = _nearest(motion.placed, reference)  # It keeps the size and shape that it has then.
            motion = motion.relative_to(k).then(motion[[k]].as_kind(STAGE_KINDS[-1]))
    scope = Scope(
        surroundings(job.region, motion.shape),
        job.scale,
        (),
        job.may_bend and bool(job.options.window),
        job.options.moment is None,
    )
    leaders = list(_guides(job, sources) if scope.may_bend else sources)
    imagers: Imagers = {}
    for team in [leaders, *([index] for index in sources if index not in leaders)]:
        held = {index: _at_hand(job, sources[index]) for index in team}
        if place.plain.issuperset(team):  # A few frames move too little to show more than all do.
            surveys = {index: survey_of(plane) for index, plane in held.items()}
        else:
            held, surveys, _ = without_fixtures(held, motion)
        if starts := _starts(job, held, surveys, motion, status, reference, scope):
            models, _ = calibrate(list(starts.values()))
            motion, scope = models[0].motion, replace(scope, may_bend=False)
            for index, model in zip(starts, models, strict=True):
                imager = _imager(job, model)
                imagers[*index, window] = replace(imager, model=_on_source(model, sources[index]))
    return imagers


def _starts(
    job: Job,
    planes: dict[Index, Plane],
    surveys: dict[Index, Survey],
    motion: Motion,
    status: np.ndarray,
    reference: int,
    scope: Scope,
) -> dict[Index, Probes]:
    """The first probes of each plane that has a usable frame."""
    own = {index: np.where(one.usable, status, Status.BLANK) for index, one in surveys.items()}
    return {
        i: first_probes(
            planes[i], one, motion, own[i], job.optics(i), reference, job.shows_mean, scope
        )
        for i, one in surveys.items()
        if not own[i].all()
    }


def _nearest(among: np.ndarray, wanted: int) -> int:
    frames = np.flatnonzero(among)
    return int(frames[np.abs(frames - wanted).argmin()])


def _at_hand(job: Job, plane: Plane) -> Plane:
    """The plane, ready for being read many times."""
    return with_border_found(plane.held() if job.remote else plane).normalised()


def _on_source(model: Model, source: Plane) -> Model:
    """The model without the copy of its frames, which must not travel through a cluster."""
    fixtures = model.plane.fixtures.unhidden()  # What was hidden from the fit is still shown.
    return replace(model, plane=replace(model.plane, frames=source.frames, fixtures=fixtures))


def _imager(job: Job, model: Model) -> Imager:
    return replace(Imager.of(model, job.image_options, job.region), remembers=job.remembers)
