"""Reading a rectangle of a TIFF page, with no file held open between reads.

tifffile's own Zarr store takes 2 to 20 times as long, so only its decoder is used.
"""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..stack.errors import InputError
from .damage import damaged, reading

Stamp = tuple[int, int]


def stamp(path: Path, expected: Stamp | None = None) -> Stamp:
    """A file's size and date, which must be the `expected` ones if it was opened before."""
    status = path.stat()
    if expected not in (None, (status.st_size, status.st_mtime_ns)):
        raise InputError(f"{path} has changed since it was opened. Open it again.")
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Page:
    """A page of a closed file. `start` is where its pixels begin, if they are stored plainly."""

    frame: Any
    path: Path
    stamp: Stamp
    start: int | None

    @property
    def planes(self) -> int:
        """Planes in this page: more than one where colours are stored apart, or in a volume."""
        return self.frame.shaped[0] * self.frame.shaped[1]

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        """A rectangle, as (rows, columns) or (rows, columns, colours)."""
        key = self.frame.keyframe
        with reading(self.path):
            stamp(self.path, self.stamp)
            if self.start is None:
                return self._decode(plane, rows, cols)
            dtype = key.dtype.newbyteorder(key.parent.byteorder)
            shape = (self.planes, *key.shape[key.axes.index("Y") :])
            return np.memmap(self.path, dtype, "r", self.start, shape)[plane, rows, cols]

    def _decode(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        """Decode the strips or tiles that the rectangle touches, and crop them to it."""
        key = self.frame.keyframe
        apart, depth, height, width, colours = key.shaped
        deep, high, wide = (1, *(key.tile or (key.rowsperstrip, width)))[-3:]
        grid = (apart, -(-depth // deep), -(-height // high), -(-width // wide))
        down = range(rows.start // high, -(-rows.stop // high))
        across = range(cols.start // wide, -(-cols.stop // wide))
        block = np.zeros((len(down) * high, len(across) * wide, colours), key.dtype)
        colour, z = divmod(plane, depth)
        with self.path.open("rb") as file:
            for y, x in itertools.product(down, across):
                index = int(np.ravel_multi_index((colour, z // deep, y, x), grid))
                file.seek(self.frame.dataoffsets[index])
                if data := file.read(self.frame.databytecounts[index]):  # Blank tiles have none.
                    tables = {"jpegtables": key.jpegtables, "jpegheader": key.jpegheader}
                    part = key.decode(data, index, **tables)[0][z % deep]
                    place = block[(y - down[0]) * high :, (x - across[0]) * wide :]
                    place[: part.shape[0], : part.shape[1]] = part
        block = block[rows.start % high :, cols.start % wide :, slice(None) if colours > 1 else 0]
        return block[: rows.stop - rows.start, : cols.stop - cols.start]


def locate(series: tifffile.TiffPageSeries) -> list[Page | None]:
    """The pages of a series of an open file; None for those that are missing."""
    if series.dataoffset is None:
        return [None if frame is None else locate_page(frame) for frame in series]
    # ImageJ describes only the first page of a large file, and the others follow it unannounced.
    first, end = locate_page(series.keyframe), series.dataoffset + series.nbytes
    if end > first.stamp[0]:
        raise damaged(first.path, "its pixels end early")
    starts = range(series.dataoffset, end, series.keyframe.nbytes)
    return [Page(first.frame, first.path, first.stamp, start) for start in starts]


def locate_page(frame: Any) -> Page:
    """One page of an open file."""
    path, starts = Path(frame.parent.filehandle.path), frame.dataoffsets
    ends = [start + count for start, count in zip(starts, frame.databytecounts, strict=True)]
    is_plain = frame.keyframe.is_final and list(starts[1:]) == ends[:-1]
    now = stamp(path)
    if (starts[0] + frame.nbytes if is_plain else max(ends)) > now[0]:
        raise damaged(path, "its pixels end early")
    if not is_plain:
        _ = frame.keyframe.decode  # It is built on first use, which may need the open file.
    return Page(frame, path, now, starts[0] if is_plain else None)
