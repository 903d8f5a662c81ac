"""A result's verdict and resolution, from a few of its planes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..assessment.findings import Findings, examine
from ..assessment.resolution import Resolution
from ..assessment.verdict import Verdict, combined, judge
from ..camera.psf import Airy
from ..stack.errors import InputError
from .checks import channel_axis
from .job import Job
from .stages import Fit

if TYPE_CHECKING:
    from .result import Convergence, Result

Item = TypeVar("Item")

MOST_CHANNELS = 8
MOST_PLANES = 3  # unless there are more channels than that
_AXIS_NAMES = {"C": "channel", "S": "colour", "Z": "z-plane", "P": "position"}
_COLOURS = ("red", "green", "blue", "alpha")


@dataclass(frozen=True, eq=False)
class Assessed:
    """One plane; `cutoff` is that of its stated objective."""

    fit: Fit
    findings: Findings
    cutoff: float | None
    verdict: Verdict


_assessed: "WeakKeyDictionary[Result, list[Assessed]]" = WeakKeyDictionary()


def verdict_of(result: "Result") -> Verdict:
    planes = assessed(result)
    named = {plane_name(result.job, p.fit.index, p.fit.window): p.verdict for p in planes}
    return combined(named, len(result.fits))


def resolution_of(result: "Result") -> Resolution:
    best = assessed(result)[0]
    pixel_size = result.options.pixel_size or result.stack.pixel_size
    name = plane_name(result.job, best.fit.index, best.fit.window)
    return Resolution.of(best.findings, max(result.scale), pixel_size, best.cutoff, name)


def convergence_caption(costs: "Convergence") -> str:
    """How to read the plot of the costs."""
    caption = "A curve that has gone flat has converged."
    if np.any(np.diff(costs.image) > 0):
        caption += (
            " A step up is no fault: a new round starts there, with weights taken from the image "
            "so far, and so with another cost."
        )
    return caption


def assessed(result: "Result", share: float = 1.0) -> list[Assessed]:
    """The examined planes, the best first. `share` is as for `findings.examine`."""
    if result not in _assessed:  # Two threads may both do the work; they get the same.
        planes = [_assess(result.job, fit, share) for fit in _chosen(result.job, result.fits)]
        _assessed[result] = sorted(planes, key=_merit, reverse=True)
    return _assessed[result]


def _merit(plane: Assessed) -> tuple[int, float]:
    return [False, None, True].index(plane.verdict.gains_resolution), plane.findings.limit or 0


def _assess(job: Job, fit: Fit, share: float) -> Assessed:
    assert fit.imager is not None
    optics = job.wishes(fit.index).optics
    cutoff = optics.psf.cutoff if isinstance(optics.psf, Airy) else None
    findings = examine(fit.imager.model, job.region, optics.fill_factor, share)
    return Assessed(fit, findings, cutoff, judge(findings, max(job.scale), cutoff))


def _chosen(job: Job, fits: list[Fit]) -> list[Fit]:
    """Every channel, at a few depths, positions and times."""
    channels: dict[int, list[Fit]] = {}
    for fit in fits:
        if fit.imager:
            channels.setdefault(job.layout.channel(fit.index), []).append(fit)
    if not channels:
        raise InputError("No plane has a usable frame, so there is nothing to assess.")
    groups = spread(list(channels.values()), MOST_CHANNELS)
    return [fit for group in groups for fit in spread(group, max(1, MOST_PLANES // len(groups)))]


def spread(items: list[Item], count: int) -> list[Item]:
    """Up to `count` items, each from the middle of its part of the list."""
    return [
        items[pick]
        for pick in np.unique((np.arange(count) + 0.5) * len(items) // count).astype(int)
    ]


def plane_name(job: Job, index: tuple[int, ...], window: int) -> str:
    """Such as "channel 1 (GFP), z-plane 4"; empty if there is only one plane."""
    names, parts = job.stack.channel_names, []
    for axis, place, size in zip(job.layout.others, index, job.layout.shape, strict=True):
        is_named = axis == channel_axis(job.stack) and place < len(names)
        if axis == "S" and size in (3, 4) and not is_named:
            parts.append(f"the {_COLOURS[place]} channel")
        elif size > 1:
            parts.append(
                f"{_AXIS_NAMES[axis]} {place}" + (f" ({names[place]})" if is_named else "")
            )
    if len(job.windows) > 1:
        parts.append(f"image {window} of the movie")
    return ", ".join(parts)
