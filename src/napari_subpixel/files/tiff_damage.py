"""Telling a TIFF that was cut off from one that is whole. tifffile reads what is left of either."""

import json
import math
import struct
from pathlib import Path
from typing import Any

import tifffile

from .damage import damaged

PADDING = 16  # Bytes that a writer may leave unused at the end of a file.


def check_whole(tiff: tifffile.TiffFile, path: Path) -> None:
    """Refuse a file whose pages, or whose first page's tags, lie past its end."""
    file, form = tiff.filehandle, tiff.tiff
    # A whole file's last page points to 0. These two programs find their pages by other means.
    has_last_page = tiff.is_micromanager or (tiff.is_scanimage and not tiff.is_bigtiff)
    if not has_last_page:
        file.seek(tiff.pages.next_page_offset or 0)
        has_last_page = file.read(form.offsetsize) == bytes(form.offsetsize)
    if not has_last_page or _end_of_tags(tiff, tiff.pages.first) > file.size:
        raise damaged(path, "it points past its own end")


def is_excerpt(tiff: tifffile.TiffFile) -> bool:
    """Whether these are whole pages that kept the description of a longer stack.

    ImageJ gives a large stack one page, and lets the other frames follow it unannounced. If that
    is cut off, bytes remain that belong to no page.
    """
    first = tiff.pages.first
    announced = (tiff.imagej_metadata or {}).get("images", 0)
    if (shape := first.shaped_description) and shape.startswith("{"):
        announced = math.prod(json.loads(shape)["shape"]) // max(first.size, 1)
    if tiff.is_ome or announced <= len(tiff.pages):
        return False
    last = tiff.pages[-1].aspage()
    pixels = map(sum, zip(last.dataoffsets, last.databytecounts, strict=True))
    return tiff.filehandle.size - max(*pixels, _end_of_tags(tiff, last)) < PADDING


def _end_of_tags(tiff: tifffile.TiffFile, page: Any) -> int:
    """Where a page's tags and their values end. `page.tags` lacks those past the file's end."""
    file, form = tiff.filehandle, tiff.tiff
    file.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    entries = file.read(count * form.tagsize)
    end = file.tell() + form.offsetsize
    for _, kind, length, start in struct.iter_unpack(
        form.byteorder + ("HHQQ" if tiff.is_bigtiff else "HHII"), entries
    ):
        size = length * struct.calcsize(tifffile.TIFF.DATA_FORMATS.get(kind, "0B"))
        end = max(end, start + size) if size > form.offsetsize else end
    return end
