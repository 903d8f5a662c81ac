"""Arranging numbered files: the order of the frames, and which files are other channels."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..stack.axes import AXIS_NAMES
from ..stack.errors import InputError
from .names import NUMBER, Field, fields, natural_key, wording


@dataclass(frozen=True)
class Numbering:
    """Files in C order along the axes that their names count."""

    files: list[Path]
    shape: tuple[int, ...]
    axes: str
    notes: tuple[str, ...] = ()
    is_timed: bool = False  # Whether a number is labelled as time, as in t001.


def number(files: Sequence[Path]) -> Numbering:
    """Arrange the files of one stack by their names."""
    runs = defaultdict(list)
    for file in sorted(dict.fromkeys(files), key=natural_key):
        runs[wording(file)].append(file)
    long = [run for run in runs.values() if len(run) > 1]
    if not long:
        raise InputError(
            f"The images, such as {files[0].name} and {files[1].name}, are not numbered as one "
            "series, and may be channels or specimens. Name frames frame1, frame2 and so on."
        )
    if len(long) > 1:
        raise InputError(
            f"The files are {len(long)} numbered series, such as {long[0][0].name} and "
            f"{long[1][0].name}, which may be different channels or specimens. Choose one with a "
            f'pattern, such as "{long[0][0].parent / NUMBER.sub("*", long[0][0].name)}".'
        )
    others = [run[0].name for run in runs.values() if len(run) == 1]
    notes = [f"Left out, as not named like the frames: {_some(others)}."] if others else []

    files = long[0]
    found = fields(files)
    dated = counted = _counted(found, files)
    if len(counted) == 1 and counted[0].is_stamp:  # A time of day starts again at midnight.
        dated = [field for field in found if field.place <= counted[0].place]
    files = [files[index] for index in np.lexsort([one.values for one in reversed(dated)])]
    shape = tuple(len(field.steps) for field in counted)
    axes = "".join(field.axis for field in counted)
    for place, field in enumerate(counted):
        notes += _gaps(field, files[:: math.prod(shape[place + 1 :])])
    return Numbering(files, shape, "T" if axes == "Q" else axes, tuple(notes), "T" in axes)


def _counted(found: list[Field], files: Sequence[Path]) -> list[Field]:
    """The fields that are the stack's axes. Every combination of their values has one file."""
    # A time stamp, or a number that follows from another one, is no axis of its own.
    for field in sorted(found, key=lambda one: (not one.is_stamp, one.axis != "Q", -one.place)):
        rest = [one for one in found if one is not field]
        is_twin = any(_kinds([one, field]) == len(one.steps) == len(field.steps) for one in rest)
        if is_twin or (field.is_stamp and _kinds(rest) == len(files)):
            found = rest
    if found and _kinds(found) == math.prod(len(one.steps) for one in found) == len(files):
        return found
    apart = [field for field in found if field.axis in "CZP" and len(field.steps) < len(files)]
    running = [field for field in found if len(field.steps) == len(files)]
    if running and not apart:  # The other numbers describe the frame, as a stage's place does.
        order = min(running, key=lambda field: np.ptp(np.diff(field.steps)))
        before = [one for one in found if one.place < order.place and not one.is_stamp]
        if all(one.word in ("", "x", "y") for one in before):
            return [order]
    if _kinds(found) < len(files):
        raise InputError(
            f"Two of the files, which are named like {files[0].name}, have the same number. "
            "Remove one, or choose the frames with a pattern."
        )
    series = min(apart or found, key=lambda field: len(field.steps))
    what = AXIS_NAMES[series.axis] if apart else "series"
    raise InputError(
        f"The names, such as {files[0].name} and {files[int(series.values.argmax())].name}, count "
        f"{len(series.steps)} {what}, but not all have the same frames. Add the missing files, or "
        f'choose one with a pattern, such as "{_pattern(files[0], found, series)}".'
    )


def _kinds(found: Sequence[Field]) -> int:
    """How many files these fields can tell apart."""
    return len(set(zip(*(field.values for field in found), strict=True)))


def _pattern(file: Path, found: Sequence[Field], kept: Field) -> Path:
    parts = NUMBER.split(file.as_posix())
    for field in found:
        if field is not kept:
            place = 2 * field.place + 1
            head = parts[place].rstrip("0123456789") if field.place == kept.place else ""
            parts[place] = head + "*"
    return Path("".join(parts))


def _gaps(field: Field, files: Sequence[Path]) -> list[str]:
    """A note on missing numbers. `files` starts with one file for each of the field's values."""
    # Wavelengths, wells, and dates that are written as one number jump by nature.
    if field.axis in "CP" or (field.is_stamp and field.steps[-1] >= 86_400):
        return []
    steps = np.diff(field.steps)
    if field.is_stamp and (np.diff(field.values) < 0).any():  # It has passed midnight.
        return []
    before = np.flatnonzero(steps > 1.5 * np.quantile(steps, 0.5, method="lower"))
    if not before.size:
        return []
    listed = _some([files[index].name for index in before.tolist()])
    return [f"The numbers have a gap after {listed}, so files may be missing."]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
