"""What the numbers in file names say: the order of the frames, and which are other channels."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..stack.axes import AXIS_NAMES, axes_from_labels
from ..stack.errors import InputError

_NUMBER = re.compile(r"([0-9]+)")
# Before a number in a name, MetaMorph's w is a wavelength and its s a stage position.
_SHORT_WORDS = {"w": "C", "s": "P", "xy": "P", "cam": "C", "camera": "C"}


@dataclass(frozen=True)
class Numbering:
    """Files in C order along the axes that their names count."""

    files: list[Path]
    shape: tuple[int, ...]
    axes: str
    notes: tuple[str, ...] = ()
    is_timed: bool = False  # Whether a number is labelled as time, as in t001.


def natural_key(path: Path) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    parts = _NUMBER.split(path.as_posix().lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def number(files: Sequence[Path]) -> Numbering:
    """Arrange the files of one stack by their names."""
    runs = defaultdict(list)
    for file in sorted(files, key=natural_key):
        runs[tuple(natural_key(file)[::2])].append(file)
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
            f'pattern, such as "{long[0][0].parent / _NUMBER.sub("*", long[0][0].name)}".'
        )
    others = [run[0].name for run in runs.values() if len(run) == 1]
    listed = ", ".join(others[:3]) + (" and others" if len(others) > 3 else "")
    notes = (f"Left out, as not named like the frames: {listed}.",) if others else ()
    return _grid(long[0], notes)


def _grid(files: list[Path], notes: tuple[str, ...]) -> Numbering:
    keys = [natural_key(file) for file in files]
    counts = {place: len({key[place] for key in keys}) for place in range(1, len(keys[0]), 2)}
    places = [place for place, count in counts.items() if count > 1]
    shape = tuple(counts[place] for place in places)
    axes = "".join(_letter(str(keys[0][place - 1])) for place in places)
    if math.prod(shape) == len(files):
        return Numbering(files, shape, "T" if axes == "Q" else axes, notes, "T" in axes)
    for axis, size in zip(axes, shape, strict=True):
        if axis in "CZP" and size < len(files):
            raise InputError(
                f"The names, such as {files[0].name}, count {size} {AXIS_NAMES[axis]}, but not all "
                "have the same frames. Add the missing files, or choose some with a pattern."
            )
    return Numbering(files, (len(files),), "T", notes)  # The numbers are a time of day or such.


def _letter(before: str) -> str:
    word = re.findall("[a-z]*", before.rstrip("_- ="))[-2:][0]
    letter = _SHORT_WORDS.get(word) or axes_from_labels([word])
    return letter if letter in "TCZP" else "Q"
