"""Finding what stays with the camera before it can mislead the registration."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..model.motion import Motion
from ..stack.plane import Plane
from .dust import with_dust_all_over, with_marks_sorted
from .faint_marks import faint_marks
from .glance import glance
from .glow import with_glow_found
from .marks import confirmed, moves_as_a_whole, still_edges, with_burnt_in
from .rivals import apart, rival_in
from .survey import Survey, enlarged, survey_of
from .waves import with_waves_found

Key = TypeVar("Key")
Search = Callable[[list[Survey]], Motion]
MOST_FAINT = 0.35  # share of the field
FAINTLY_STAYS = 0.15  # as in `confirmed`; the specimen shows beside thin letters, and moves
MISLEADS_GLOW, MISLEADS_SHADOWS = 0.05, 0.2  # camera pixels
HELD_STILL = 1.0  # thumbnail pixels that most frames stay within, if the camera holds the search


def without_fixtures(
    planes: dict[Key, Plane], search: Search | Motion
) -> tuple[dict[Key, Plane], dict[Key, Survey], Motion]:
    """Planes that share their motion, with their fixtures found; their surveys; and that motion.

    `search` finds the motion in surveys, or is the motion if that is known.
    """
    known = search if isinstance(search, Motion) else None
    given, first = list(planes.values()), [survey_of(plane) for plane in planes.values()]
    for n, plane in enumerate(given):
        if (calmed := with_waves_found(plane, first[n], known)) is not plane:
            given[n], first[n] = _surveyed(calmed, first[n])
    found, surveys, motion, differ = _without_still_things(given, first, search)
    if rival := rival_in(surveys[0], motion, differ and known is None):  # The best guide is first.
        found = [plane.with_fixtures(rival=replace(rival, hidden=None)) for plane in found]
        if rival.hidden is not None:
            hiding = (plane.with_fixtures(rival=rival) for plane in given)
            given, first = map(list, zip(*map(_surveyed, hiding, first), strict=True))
            beside = _without_still_things(given, first, search)
            # Shifts that were given may follow the rival on purpose.
            if apart(beside[2].shifts, rival.shifts[1]) < rival.binning:
                found, surveys, motion, _ = beside
    return dict(zip(planes, found, strict=True)), dict(zip(planes, surveys, strict=True)), motion


def _surveyed(plane: Plane, before: Survey) -> tuple[Plane, Survey]:
    """A plane that has new fixtures, normalised, and its survey."""
    plane = plane.normalised()
    survey = survey_of(plane)
    if plane.fixtures.glow is not None or plane.fixtures.waves is not None:
        # The frames no longer show where the camera clips.
        survey = replace(survey, ceiling=before.ceiling, clipped_share=before.clipped_share)
    return plane, replace(survey, band_axis=before.band_axis or survey.band_axis)


def _without_still_things(
    given: list[Plane], first: list[Survey], search: Search | Motion
) -> tuple[list[Plane], list[Survey], Motion, bool]:
    """Planes, surveys and motion, and whether the first plane's aligned frames still differ."""
    suspects = [still_edges(survey) for survey in first]
    motion = _searched(search, first, suspects)
    marks = [
        None if edges is None else confirmed(survey, edges, motion)
        for survey, edges in zip(first, suspects, strict=True)
    ]
    if any(a is not None and b is None for a, b in zip(suspects, marks, strict=True)):
        motion = _searched(search, first, marks)
    marks = [with_burnt_in(*pair, motion) for pair in zip(marks, first, strict=True)]
    differ, axes = zip(*(glance(survey, motion) for survey in first), strict=True)
    if axes != tuple(survey.band_axis for survey in first):
        first = [replace(one, band_axis=axis) for one, axis in zip(first, axes, strict=True)]
        motion = _searched(search, first, marks)
    if any(differ) and not isinstance(search, Motion):
        motion = _unless_held_still(search, first, motion)

    # What did not stay by the test for plain marks, or passed for faulty pixels, may be faint ink.
    doubts = [
        len(one.spikes) > 0 or (edges is not None and (kept is None or bool(np.any(edges & ~kept))))
        for one, edges, kept in zip(first, suspects, marks, strict=True)
    ]
    # A shadow or a glow has misled the first search a little, and so its own first fit.
    for is_last in (isinstance(search, Motion), True):
        parts = zip(given, first, marks, differ, doubts, strict=True)
        found, surveys = map(list, zip(*(_corrected(*one, motion) for one in parts), strict=True))
        if is_last or found == given:
            break
        before, motion = motion, _searched(search, surveys, [None] * len(surveys))
        moved = (motion.shifts - before.shifts)[motion.placed & before.placed]
        error = moved.std(0).max() if len(moved) == motion.placed.sum() > 0 else np.inf
        if not any(_is_misled(plane, error) for plane in found):
            break
    return found, surveys, motion, differ[0] and (found == given or glance(surveys[0], motion)[0])


def _is_misled(plane: Plane, error: float) -> bool:
    """Whether the fixtures must be fitted again, as the shifts were wrong by `error` pixels."""
    glow, shadows = plane.fixtures.glow is not None, plane.fixtures.transmission is not None
    return (glow and error > MISLEADS_GLOW) or (shadows and error > MISLEADS_SHADOWS)


def _corrected(
    given: Plane,
    survey: Survey,
    marks: np.ndarray | None,
    differ: bool,
    doubt: bool,
    motion: Motion,
) -> tuple[Plane, Survey]:
    """A plane and its survey without the `marks`, and all that makes aligned frames `differ`.

    Each finding is taken out before the next is looked for, as the stronger hides the weaker.
    """

    def without(marked: np.ndarray, may_cover: np.ndarray) -> Plane:
        marked, may_cover = (
            enlarged(one, survey.binning, given.shape, 1) > 0.4 for one in (marked, may_cover)
        )
        return with_marks_sorted(given, marked, may_cover, motion, survey.binning)

    plane = given
    if marks is not None:
        plane, survey = _surveyed(without(marks, marks), survey)
        differ = glance(survey, motion)[0]
    glowing, survey = _with_glow(plane, survey, motion) if differ else (plane, survey)
    if glowing is not plane:
        given = given.with_fixtures(glow=glowing.fixtures.glow, amounts=glowing.fixtures.amounts)
        if marks is not None and plane.fixtures.transmission is not None:
            glowing = without(marks, marks)  # The glow's slope has passed into the shadows.
        plane, survey = _surveyed(glowing, survey)
        differ = glance(survey, motion)[0]
    if not (differ or doubt) or (faint := faint_marks(survey, motion)) is None:
        return plane, survey
    if differ and (dusty := with_dust_all_over(plane, survey, faint)) is not plane:
        return _surveyed(dusty, survey)
    if (more := faint != 0).mean() > MOST_FAINT or not moves_as_a_whole(survey, motion, more):
        return plane, survey
    known, stays = (
        np.zeros_like(more) if one is None else one
        for one in (marks, confirmed(survey, more, motion, FAINTLY_STAYS))
    )
    found = without(known | more, known | stays)
    if not differ:  # Only ink was suspected, and a trace of it may pass for a shadow.
        found = plane.with_fixtures(covered=found.fixtures.covered)
    return _surveyed(found, survey)


def _with_glow(plane: Plane, survey: Survey, motion: Motion) -> tuple[Plane, Survey]:
    """The plane with its glow, if it has one, and the survey without bands that this explains.

    Under a drift along one axis, a glow makes whole lines differ between the frames too.
    """
    if survey.band_axis:
        unbanded = replace(survey, band_axis=None)
        glowing = with_glow_found(plane, unbanded, motion)
        if glowing is not plane and glance(_surveyed(glowing, unbanded)[1], motion)[1] is None:
            return glowing, unbanded
    return with_glow_found(plane, survey, motion), survey


def _searched(
    search: Search | Motion, surveys: list[Survey], marks: list[np.ndarray | None]
) -> Motion:
    if isinstance(search, Motion):
        return search
    motion = search([_spared(*pair) for pair in zip(surveys, marks, strict=True)])
    if any(survey.band_axis for survey in surveys) and motion.placed.mean() < 0.5:
        return search(surveys)  # The stripes are all that the specimen has.
    return motion


def _spared(survey: Survey, marks: np.ndarray | None) -> Survey:
    """The survey with thumbnails that lack what may not be the specimen's."""
    thumbnails, closeups = survey.thumbnails, survey.closeups
    if marks is not None:
        thumbnails = np.where(marks, np.float32(np.nan), thumbnails)
    if survey.band_axis:
        thumbnails = _less_mean(thumbnails, survey.band_axis)
        closeups = None if closeups is None else _less_mean(closeups, survey.band_axis)
    return replace(survey, thumbnails=thumbnails, closeups=closeups)


def _unless_held_still(search: Search, surveys: list[Survey], motion: Motion) -> Motion:
    """The motion, or that of the frames' differences from their mean, in which nothing is fixed.

    Dust all over a faint specimen holds the search in place. The specimen then moves beneath it.
    """
    travel = np.ptp(np.quantile(motion.shifts[motion.placed], (0.1, 0.9), axis=0), axis=0).max()
    if travel > HELD_STILL * surveys[0].binning or moves_as_a_whole(surveys[0], motion):
        return motion
    changes = [
        replace(one, thumbnails=_less_mean(one.thumbnails, 0), closeups=None) for one in surveys
    ]
    beneath = search(changes)
    return beneath if any(moves_as_a_whole(one, beneath) for one in changes) else motion


def _less_mean(images: np.ndarray, axis: int) -> np.ndarray:
    known = np.isfinite(images)
    total = np.where(known, images, 0).sum(axis, keepdims=True)
    return images - total / np.maximum(known.sum(axis, keepdims=True, dtype=np.float32), 1)
