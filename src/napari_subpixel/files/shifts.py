"""Known shifts and stage positions, from a CSV as people save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from ..stack.errors import InputError
from .damage import reading
from .read import PathLike
from .units import factor

MAX_BYTES = 50_000_000

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Any bytes pass as the last, so it counts least.
_ROWS = {"y", "dy", "ty", "row", "rows", "drow", "vertical"}
_COLS = {"x", "dx", "tx", "col", "cols", "dcol", "column", "columns", "horizontal"}
_SHIFT = {"shift", "shifts"}
_STAGE = {"stage", "position", "positions", "pos", "piezo"}
_MOVEMENT = _STAGE | {"drift", "displacement"}  # Where the specimen went: minus the shift.
_FRAME = {"frame", "frames", "index", "slice", "image", "t", "n", "no", "nr", "number"}
_PIXELS = {"px", "pix", "pixel", "pixels"}
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's errors are no comments.
_NUMBER = re.compile(r"([+-]?[.,]?\d[\d.,' ]*?(?:e[+-]?\d+)?) *([^\W\d]*)")

Row = tuple[int, list[str]]  # The line's number and its cells.


@dataclass(frozen=True)
class _Table:
    header: list[list[str]]  # The words of each heading; empty if there is no header.
    rows: list[Row]
    y: int
    x: int
    delimiter: str


def read_shifts(
    path: PathLike, *, pixel_size: float | None = None, unit: str | None = None
) -> np.ndarray:
    """Read one shift or stage position for each frame from a CSV.

    Columns are found by their headings, such as ``shift_rows``, ``dx`` or ``Stage Y (µm)``. Two
    columns without headings are rows, then columns. Values headed stage, position, drift or
    displacement say where the specimen went, so they are counted from the first frame and negated.

    Parameters
    ----------
    path : path
    pixel_size : float, optional
        One camera pixel at the specimen, in micrometres. Physical units need it.
    unit : str, optional
        "px", "nm", "um" or "mm", where the file does not say. Shifts are pixels by default; stage
        positions have no default.

    Returns
    -------
    (T, 2) array
        Rows and columns in camera pixels, as `Result.shifts`: ``scipy.ndimage.shift(frame, shift)``
        aligns a frame. NaN for empty cells. A frame table of several positions gives (P, T, 2).
    """
    path = Path(path).expanduser()
    text = _text(path)
    try:
        return _shifts(_find_table(text), pixel_size, unit)
    except (InputError, csv.Error) as error:
        raise InputError(f"The shifts in {path} cannot be used. {error}") from None


def _text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for shifts.")
        readings = from_bytes(path.read_bytes(), threshold=1, cp_isolation=_ENCODINGS)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not a text file. Save the table as CSV.")
    return unicodedata.normalize("NFKC", str(text)).replace("−", "-")


def _find_table(text: str) -> _Table:
    """The separator is the one under which a header, or else rows of bare numbers, appear."""
    readings = {delimiter: _split(text, delimiter) for delimiter in "\t;,| "}
    for delimiter, rows in readings.items():
        for place, (_, cells) in enumerate(rows[:200]):
            header = [_words(cell) for cell in cells]
            if columns := _axis_columns(header):
                body = [row for row in rows[place + 1 :] if row[1] != cells]
                body = [row for row in body if not _COMMENT.match(row[1][0])]
                if body and _is_units(units := body[0][1]):
                    header = [[*a, *_words(b)] for a, b in zip(header, units, strict=False)]
                    body = body[1:]
                if any(_NUMBER.fullmatch(_at(row, columns[1]).lower()) for row in body):
                    return _Table(header, body, *columns, delimiter)
    for delimiter, rows in readings.items():
        rows = [row for row in rows if not _COMMENT.match(row[1][0])]
        widths = {len(cells) for _, cells in rows}
        cells = [cell.lower() for _, row in rows for cell in row]
        if widths in ({2}, {3}) and all(_NUMBER.fullmatch(c) or c in _EMPTY for c in cells):
            header = [["frame"], [], []] if widths == {3} else [[], []]
            return _Table(header, rows, len(header) - 2, len(header) - 1, delimiter)
    raise InputError(
        "No two columns of numbers were found whose headings tell y from x. Head them dy and dx, "
        'or "stage y (um)" and "stage x (um)", with one row for each frame.'
    )


def _split(text: str, delimiter: str) -> list[Row]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    if delimiter == " ":
        rows = [(line, [cell for cell in cells if cell]) for line, cells in rows]
        # numpy.savetxt puts its header behind a comment sign.
        rows = [(n, c[1:] if c[:1] == ["#"] and _is_header(c[1:]) else c) for n, c in rows]
    return [(line, cells) for line, cells in rows if any(cells)]


def _is_header(cells: Sequence[str]) -> bool:
    return _axis_columns([_words(cell) for cell in cells]) is not None


def _words(heading: str) -> list[str]:
    """The words of "StageX (µm)", "XPositionUm" or "XSHIFT" alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[XY])(?=[A-Z][a-z])", " ", heading).lower()
    spaced = re.sub(r"(shifts?|stage|positions?|pos|drift|offset|delta|δ)", r" \1 ", spaced)
    return re.findall(r"[^\W\d_]+", spaced)


def _axis_columns(header: Sequence[Sequence[str]]) -> tuple[int, int] | None:
    found = []
    for names, others in ((_ROWS, _COLS), (_COLS, _ROWS)):
        places = [i for i, words in enumerate(header) if names & {*words} and not others & {*words}]
        for preferred in (_SHIFT, _MOVEMENT):
            places = [i for i in places if preferred & {*header[i]}] or places
        found.append(places)
    if not all(found):
        return None
    if len(found[0]) > 1 and len(found[1]) > 1:
        listed = ", ".join(repr(" ".join(header[i])) for i in found[1])
        raise InputError(f"Several columns could be x: {listed}. Keep one pair of x and y.")
    return (found[0][0], found[1][0]) if len(found[0]) == len(found[1]) else None


def _is_units(cells: Sequence[str]) -> bool:
    """Whether a row below the header holds units, or dashes in their place."""
    has_units = any(_unit_in(_words(cell)) for cell in cells) and not re.search(r"\d", str(cells))
    return has_units or all(re.fullmatch("[-:]*", cell) for cell in cells)


def _unit_in(words: Sequence[str]) -> str | None:
    return next((word for word in words if word in _PIXELS or factor(word)), None)


def _at(row: Row, column: int) -> str:
    return row[1][column] if column < len(row[1]) else ""


def _shifts(table: _Table, pixel_size: float | None, unit: str | None) -> np.ndarray:
    for line, cells in table.rows:
        if any(cells[len(table.header) :]):
            raise InputError(
                f"Line {line} has more cells than the header. With decimal commas, separate the "
                "columns by semicolons."
            )
    mark = _decimal_mark(table)
    shifts = np.stack(
        [_column(table, column, mark, pixel_size, unit) for column in (table.y, table.x)], axis=-1
    )
    for (line, _), pair in zip(table.rows, np.isnan(shifts), strict=True):
        if pair[0] != pair[1]:
            raise InputError(f"Line {line} has only one of y and x. Fill in both, or neither.")
    shifts = _in_frame_order(table, shifts)
    if _MOVEMENT & {*table.header[table.x]} and not _SHIFT & {*table.header[table.x]}:
        first = np.isnan(shifts[..., :1]).argmin(axis=-2, keepdims=True)
        shifts = np.take_along_axis(shifts, first, axis=-2) - shifts
    return shifts


def _decimal_mark(table: _Table) -> str:
    """A number such as 1,234 can be read two ways, so the other numbers decide."""
    marks: dict[str, tuple[int, str]] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    for row in table.rows:
        for cell in (_at(row, table.y), _at(row, table.x)):
            match = _NUMBER.fullmatch(cell.lower())
            if match and (found := re.findall("[.,]", match[1])):
                if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", match[1]):
                    doubtful.setdefault(found[0], (row[0], cell))
                elif found.count(found[-1]) == 1:
                    marks.setdefault(found[-1], (row[0], cell))
                else:
                    marks.setdefault("," if found[-1] == "." else ".", (row[0], cell))
    usual = "," if table.delimiter == ";" else "."
    if len(marks) == 1 or (not marks and set(doubtful) <= {usual}):
        return next(iter(marks), usual)
    line, cell = max((marks or doubtful).values())
    raise InputError(
        f"It is not clear which sign marks the decimals in {cell!r} on line {line}. Use one "
        "decimal sign throughout, and no thousands separator."
    )


def _column(
    table: _Table, column: int, mark: str, pixel_size: float | None, unit: str | None
) -> np.ndarray:
    words = table.header[column]
    stated = _unit_in(words)
    values = []
    for row in table.rows:
        cell = _at(row, column)
        if cell.lower() in _EMPTY:
            values.append(np.nan)
            continue
        value, suffix = _number(cell, mark, row[0])
        values.append(value * _in_pixels(suffix or stated, unit, words, pixel_size))
    return np.array(values)


def _number(cell: str, mark: str, line: int) -> tuple[float, str]:
    group = "[' ,]" if mark == "." else "[' .]"
    whole = rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    match = _NUMBER.fullmatch(cell.lower())
    if match and re.fullmatch(rf"{whole}(?:[{mark}]\d*)?(?:e[+-]?\d+)?", match[1]):
        value = float(re.sub(group, "", match[1]).replace(",", "."))
        if np.isfinite(value) and (not match[2] or _unit_in([match[2]])):
            return value, match[2]
    raise InputError(f"{cell!r} on line {line} is not a number. Correct or delete that line.")


def _in_pixels(
    stated: str | None, given: str | None, words: Sequence[str], pixel_size: float | None
) -> float:
    if given is not None and not _unit_in([given.lower()]):
        raise InputError(f"{given!r} is not a unit of length. Give px, nm, um or mm.")
    if stated and given and factor(stated) != factor(given):
        raise InputError(f"The file says {stated}, but the unit was given as {given}.")
    if not (stated or given) and _STAGE & {*words}:
        raise InputError(
            'Stage positions need a unit. Put it in the headings, as in "stage x (um)", or give '
            "it as `unit` (--shift-unit)."
        )
    micrometres = factor(stated or given)
    if micrometres is None:
        return 1.0
    if pixel_size is None or not 0 < pixel_size < np.inf:
        raise InputError(
            f"They are in {stated or given}, and the size of a pixel is not known. Give "
            "`pixel_size` in micrometres."
        )
    return micrometres / pixel_size


def _in_frame_order(table: _Table, shifts: np.ndarray) -> np.ndarray:
    """Rows go by their frame numbers, where there are any, as a sheet may have been sorted."""
    named = [i for i, words in enumerate(table.header) if words and {*words} <= _FRAME]
    named.sort(key=lambda column: "frame" not in table.header[column])
    frames = _whole_numbers(table, named[0]) if named else None
    if frames is None or (table.header[named[0]] == ["t"] and (np.diff(frames) > 0).all()):
        return shifts
    positions = np.zeros_like(frames)
    if ["position"] in table.header and len(set(frames)) < len(frames):
        found = _whole_numbers(table, table.header.index(["position"]))
        positions = positions if found is None else found
    order = np.lexsort((frames, positions))
    count = len(set(positions))
    expected = frames.min() + np.arange(len(frames)) % -(-len(frames) // count)
    if (wrong := np.flatnonzero(frames[order] != expected)).size or len(frames) % count:
        place = wrong[0] if wrong.size else -1
        raise InputError(
            f"Line {table.rows[order[place]][0]} is frame {frames[order[place]]}, where frame "
            f"{expected[place]} should follow. Give each frame one row."
        )
    return shifts[order].reshape(count, -1, 2) if count > 1 else shifts[order]


def _whole_numbers(table: _Table, column: int) -> np.ndarray | None:
    matches = [re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", _at(row, column)) for row in table.rows]
    numbers = [int(match[1]) for match in matches if match]
    if len(numbers) < len(matches) and not table.header[table.x]:
        raise InputError("There are three columns and no header. Head two of them dy and dx.")
    if len(matches) / 2 < len(numbers) < len(matches) and table.header[column] != ["t"]:
        row = table.rows[matches.index(None)]
        raise InputError(f"Line {row[0]} has no frame number. Correct or delete that line.")
    return np.array(numbers) if len(numbers) == len(matches) else None
