"""Tables going out as CSV."""

import csv
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .atomic import atomic
from .paths import PathLike


def write_table(
    path: PathLike,
    columns: Mapping[str, Any],
    overwrite: bool = False,
    *,
    inputs: Sequence[PathLike | None] = (),
) -> None:
    """Save columns of equal length, such as `result.frame_table`, as CSV. NaN is left empty."""
    with (
        atomic(path, overwrite=overwrite, inputs=inputs) as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        rows = [columns.keys(), *zip(*columns.values(), strict=True)]
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating) and math.isnan(value):
        return ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return value
