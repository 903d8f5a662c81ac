"""The verdict before a run, from a small sample of the stack."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..assessment.probes import surroundings
from ..assessment.verdict import Verdict, combined
from ..camera.tile import Region
from ..registration.given import given_transforms
from ..registration.motion import translations
from ..stack.errors import InputError
from ..stack.plane import Plane
from ..stack.progress import Report, reporting
from ..stack.threads import each
from .evidence import MOST_CHANNELS, assessed, plane_name, spread
from .job import Job
from .planes import Index, make_planes
from .reconstruct import make_job, reconstruct

MOST_FRAMES, SIDE = 32, 192


def quick_verdict(
    frames: Any, scale: int | tuple[int, int] = 2, *, progress: Report | None = None, **options: Any
) -> Verdict:
    """Say whether a stack can gain resolution, without reconstructing it.

    It reads one detailed square of at most 32 frames, in each channel, so its cost does not grow
    with the stack. The arguments are those of `reconstruct`.

    Returns
    -------
    Verdict
    """
    job = make_job(frames, options | {"scale": scale})
    given = job.options
    planes, window = make_planes(job.stack, given, private=False), len(job.windows) // 2
    wanted = np.setdiff1d(np.arange(*job.windows[window]), given.exclude)
    if len(wanted) < 2:
        raise InputError("The middle image of the movie has fewer than two frames. Exclude fewer.")
    # At random, as every n-th frame of a repeated stage pattern would have the same phase.
    picks = np.sort(np.random.default_rng(0).permutation(wanted)[:MOST_FRAMES])
    indices = _middle_planes(job)
    channels = [job.layout.channel(index) for index in indices]
    guide = (
        channels.index(given.registration_channel)
        if given.registration_channel in channels
        else None
    )

    with reporting(progress):
        top, bottom, left, right = _square(
            planes[indices[guide or 0]], picks[len(picks) // 2], job.region
        )

        def read(k: int) -> list[np.ndarray]:
            part = slice(k, k + 1), slice(top, bottom), slice(left, right)
            return [planes[index].read(*part)[0] for index in indices]

        sample = np.array(each(read, picks, "Reading a few frames"))
        known = given_transforms(
            given.registration, len(job.layout.positions()), job.stack.sizes["T"]
        )
        transforms = known[job.layout.along(indices[0], "P")]
        if transforms is not None:
            corner = translations(np.array([[top, left]], float))[0]
            transforms = np.linalg.inv(corner) @ transforms[picks] @ corner
        result = reconstruct(
            sample,
            scale,
            lazy=True,
            axes="TCYX",
            prior="gaussian",
            psf=[given.psf[c] for c in channels] if isinstance(given.psf, list) else given.psf,
            fill_factor=given.fill_factor,
            motion=given.motion,
            registration=transforms,
            refine=given.refine,
            registration_channel=guide,
            saturation=given.saturation if given.dark is None and given.flat is None else None,
        )
        found = assessed(result, len(picks) / len(wanted))
    named = {plane_name(job, indices[p.fit.index[0]], window): p.verdict for p in found}
    verdict = combined(named, len(planes) * len(job.windows))
    if len(picks) < len(wanted):
        note = f"This is judged from {len(picks)} of {len(wanted)} frames."
        return replace(verdict, reason=f"{verdict.reason} {note}")
    return verdict


def _middle_planes(job: Job) -> list[Index]:
    """Each channel's plane at the middle depth of the middle position."""
    positions = job.layout.positions()
    channels: dict[int, list[Index]] = {}
    for index in positions[len(positions) // 2]:
        channels.setdefault(job.layout.channel(index), []).append(index)
    return [group[len(group) // 2] for group in spread(list(channels.values()), MOST_CHANNELS)]


def _square(plane: Plane, k: int, region: Region) -> Region:
    """The square of frame `k`, among a few spread over the region, that shows most detail."""
    spans, region = [], surroundings(region, plane.shape)
    for start, stop in zip(region[::2], region[1::2], strict=True):
        side = min(stop - start, SIDE)
        count = min(-(-(stop - start) // side), 4)
        middles = start + (np.arange(count) + 0.5) * (stop - start) / count
        firsts = np.rint(middles - side / 2).astype(int).clip(start, stop - side).tolist()
        spans.append([(first, first + side) for first in firsts])
    top, left = spans[0][0][0], spans[1][0][0]
    frame = plane.read(slice(k, k + 1), slice(top, spans[0][-1][1]), slice(left, spans[1][-1][1]))[
        0
    ]

    def detail(square: Region) -> float:
        part = frame[square[0] - top : square[1] - top, square[2] - left : square[3] - left]
        slopes = np.hypot(*np.gradient(np.where(np.isfinite(part), part, np.nan)))
        return float(np.nansum(slopes))

    return max(((*rows, *cols) for rows in spans[0] for cols in spans[1]), key=detail)
