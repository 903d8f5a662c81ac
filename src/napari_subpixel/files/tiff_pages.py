"""Reading a rectangle of a TIFF page, with no file held open between reads."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from ..stack.errors import InputError
from .damage import damaged, reading

Stamp = tuple[int, int]


def stamp(path: Path) -> Stamp:
    """What changes when a file is written again."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Page:
    """Where a page's strips or tiles lie. `key` tells their shape and decodes them."""

    path: Path
    stamp: Stamp
    key: tifffile.TiffPage
    offsets: Sequence[int]
    counts: Sequence[int]
    is_raw: bool

    @property
    def planes(self) -> int:
        """Planes in this page: more than one where colours are stored apart, or in a volume."""
        return self.key.shaped[0] * self.key.shaped[1]

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        """A rectangle, as (rows, columns) or (rows, columns, colours)."""
        with reading(self.path):
            if stamp(self.path) != self.stamp:
                raise InputError(f"{self.path} has changed since it was opened. Open it again.")
            window = (self._map if self.is_raw else self._decode)(plane, rows, cols)
        return window[..., 0] if window.shape[-1] == 1 else window

    def _map(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        height, width, colours = self.key.shaped[2:]
        dtype = np.dtype(self.key.dtype).newbyteorder(self.key.parent.byteorder)
        start = self.offsets[0] + (plane * height + rows.start) * width * colours * dtype.itemsize
        # A map for each read, as one kept map would count the whole file as resident memory.
        shape = (rows.stop - rows.start, width, colours)
        return np.memmap(self.path, dtype, "r", start, shape)[:, cols]

    def _decode(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        key = self.key
        _, depth, height, width, colours = key.shaped
        deep, high, wide = (
            (key.tiledepth, key.tilelength, key.tilewidth)
            if key.is_tiled
            else (1, key.rowsperstrip, width)
        )
        grid = (key.shaped[0], -(-depth // deep), -(-height // high), -(-width // wide))
        colour, z = divmod(plane, depth)
        window = np.zeros((rows.stop - rows.start, cols.stop - cols.start, colours), key.dtype)
        with self.path.open("rb") as file:
            for down, across in itertools.product(_touched(rows, high), _touched(cols, wide)):
                index = int(np.ravel_multi_index((colour, z // deep, down, across), grid))
                file.seek(self.offsets[index])
                segment, _, _ = key.decode(
                    file.read(self.counts[index]) or None,
                    index,
                    jpegtables=key.jpegtables,
                    jpegheader=key.jpegheader,
                )
                if segment is not None:  # A sparse file leaves its empty tiles out.
                    from_rows, to_rows = _overlap(rows, down * high, high)
                    from_cols, to_cols = _overlap(cols, across * wide, wide)
                    window[to_rows, to_cols] = segment[z % deep, from_rows, from_cols]
        return window


def locate(series: tifffile.TiffPageSeries) -> list[Page | None]:
    """The pages of a series of an open file; None for those that are missing."""
    if series.dataoffset is None:
        return [None if page is None else locate_page(page) for page in series]
    # ImageJ describes only the first page of a large file, and the others follow it unannounced.
    first = locate_page(series.keyframe)
    size = series.keyframe.nbytes
    if series.dataoffset + series.nbytes > first.stamp[0]:
        raise damaged(first.path, "its pixels end early")
    return [
        Page(first.path, first.stamp, first.key, [offset], [size], is_raw=True)
        for offset in range(series.dataoffset, series.dataoffset + series.nbytes, size)
    ]


def locate_page(page: tifffile.TiffPage | tifffile.TiffFrame) -> Page:
    """One page of an open file."""
    path = Path(page.parent.filehandle.path)
    key, offsets, counts = page.keyframe, page.dataoffsets, page.databytecounts
    assert key is not None
    ends = [offset + count for offset, count in zip(offsets, counts, strict=True)]
    is_raw = key.is_final and list(offsets[1:]) == ends[:-1]
    now = stamp(path)
    if (offsets[0] + key.nbytes if is_raw else max(ends)) > now[0]:
        raise damaged(path, "its pixels end early")
    if not is_raw:
        _ = key.decode  # It is built on first use, which may need the open file.
    return Page(path, now, key, offsets, counts, is_raw)


def _touched(span: slice, step: int) -> range:
    return range(span.start // step, -(-span.stop // step))


def _overlap(span: slice, start: int, length: int) -> tuple[slice, slice]:
    """What a segment shares with `span`, counted from the start of the one and of the other."""
    low, high = max(span.start, start), min(span.stop, start + length)
    return slice(low - start, high - start), slice(low - span.start, high - span.start)
