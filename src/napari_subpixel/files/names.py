"""The numbers in the names of a series of files, and what each of them counts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..stack.axes import axes_from_labels

# A time of day, a decimal number or a whole number.
NUMBER = re.compile(
    r"((?<![0-9])[0-2]?[0-9][-_.:h][0-5][0-9][-_.:m][0-5][0-9](?:[-_.][0-9]{3})?(?![-_.:]?[0-9])"
    r"|[0-9]+(?:[.,][0-9]+)?)"
)
# Before a number in a name, MetaMorph's w is a wavelength and its s a stage position.
_WORDS_BEFORE = {"w": "C", "s": "P", "xy": "P", "cam": "C", "camera": "C"}
_UNITS_AFTER = {"s": "T", "ms": "T", "sec": "T", "min": "T"}
_WAVELENGTHS = (300, 1100)  # Nanometres.


@dataclass(frozen=True)
class Field:
    """One number that differs between the names.

    Attributes
    ----------
    values : (files,) array
    axis : str
        T, C, Z or P where the name says what is counted, else Q.
    is_stamp : bool
        Whether it is a date or a time of day, which need not advance in even steps.
    place : int
        Which of the name's numbers holds it, counted from 0.
    word : str
        The word before it, if there is one.
    """

    values: np.ndarray
    axis: str
    is_stamp: bool
    place: int
    word: str = ""

    @property
    def steps(self) -> np.ndarray:
        """The distinct values, in rising order."""
        return np.unique(self.values)


def natural_key(path: Path) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split("([0-9]+)", path.as_posix().lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def wording(path: Path) -> tuple[str, ...]:
    """A path without its numbers. The files of one series share it."""
    return tuple(NUMBER.split(path.as_posix().lower())[::2])


def fields(files: Sequence[Path]) -> list[Field]:
    """The numbers that differ between files of one wording, from left to right."""
    words = wording(files[0])
    numbers = [NUMBER.findall(file.as_posix().lower()) for file in files]
    found = [
        field
        for place, texts in enumerate(zip(*numbers, strict=True))
        for field in _read(texts, words[place], words[place + 1], place)
    ]
    return [field for field in found if len(field.steps) > 1]


def _read(texts: Sequence[str], before: str, after: str, place: int) -> list[Field]:
    """1.5 and 10-02-30 are one number each, unless their parts count separately."""
    parts = [re.findall("[0-9]+", text) for text in texts]
    values = np.array([_value(one) for one in parts])
    unit = re.findall("^[a-zµ]*", after)[0]
    if len({len(one) for one in parts}) == 1 and not unit and _count_apart(parts, values):
        columns = np.array(parts, float).T
        return [Field(column, "Q", False, place) for column in columns]
    word = re.findall("[a-z]*", before.rstrip("_- ="))[-2:][0]
    axis = _WORDS_BEFORE.get(word) or axes_from_labels([word])
    if axis not in "TCZP":
        is_light = unit == "nm" and _WAVELENGTHS[0] < values.min() < _WAVELENGTHS[1]
        axis = "C" if is_light and word not in ("x", "y") else _UNITS_AFTER.get(unit, "Q")
    is_stamp = len(parts[0]) > 2 or values.max() >= 10_000
    return [Field(values, axis, bool(is_stamp), place, word)]


def _value(parts: Sequence[str]) -> float:
    if len(parts) < 3:
        return float(".".join(parts))
    return 3600 * int(parts[0]) + 60 * int(parts[1]) + float(".".join(parts[2:]))


def _count_apart(parts: Sequence[Sequence[str]], values: np.ndarray) -> bool:
    """Whether the last part is a count of its own, as in 1.1 to 1.12 or in 1.001 and 2.001."""
    counts = defaultdict(set)
    for *head, last in parts:
        counts[tuple(head)].add(int(last))
    steps = np.diff(np.unique(values))
    if len(parts[0]) == 1 or not steps.size:
        return False
    if len(steps) + 1 < sum(map(len, counts.values())):  # 1.1 and 1.10 would be one number.
        return True
    start_afresh = all(min(one) <= 1 and max(one) - min(one) < len(one) for one in counts.values())
    return start_afresh and max(map(len, counts.values())) > 1 and not np.allclose(steps, steps[0])
