"""Opening TIFFs: plain, ImageJ, OME and Micro-Manager. tifffile does the parsing."""

import logging
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import tifffile

from ..stack.errors import InputError
from ..stack.limits import MIN_SIDE, check_size, describe
from ..stack.stack import Stack
from .damage import damaged, reading
from .planes import Planes
from .series import choose_series
from .stored import NAMESPACE, restore
from .tiff_metadata import describe_series
from .tiff_pages import Page, Stamp, locate, locate_page, stamp

# In tifffile R and M count positions, E wavelengths, and P is a phase.
_LETTERS = {"R": "P", "M": "P", "E": "C"} | {letter: letter for letter in "TCZSYX"}

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Our errors name the damage.


@dataclass(frozen=True, eq=False)
class TiffSource:
    """The planes of one series. Only the path is pickled; a worker finds the pages itself."""

    path: Path
    stamp: Stamp
    series: int

    @cached_property
    def pages(self) -> Sequence[Page]:
        return _pages(self.path, self.stamp)[self.series]

    def __call__(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        page, within = divmod(plane, self.pages[0].planes)
        return self.pages[page].read(within, rows, cols)

    def __reduce__(self) -> tuple[Any, ...]:
        return TiffSource, (self.path, self.stamp, self.series)


def read_tiff(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of a TIFF, or of the set of TIFFs that it belongs to."""
    with reading(path):
        stacks, ome = _scan(path)
        stack = choose_series(stacks, series, "P" if len(ome) else "Q")
        stored = ome.findtext(f".//{{*}}CommentAnnotation[@Namespace='{NAMESPACE}']/{{*}}Value")
        return restore(stack, stored) if series is None else stack


@lru_cache(maxsize=32)
def _pages(path: Path, opened: Stamp) -> list[list[Page]]:
    """A worker unpickles the source for each task, and should parse the file only once."""
    with reading(path):
        stamp(path, opened)
        return [stack.data.source.pages for stack in _scan(path)[0]]


def _scan(path: Path) -> tuple[list[Stack], Element]:
    """A stack for each series, and the OME description, which is empty if there is none."""
    with tifffile.TiffFile(path) as tiff:
        _check_whole(tiff, path)
        ome = fromstring(tiff.ome_metadata or "<none/>")
        if (pointer := ome.find("{*}BinaryOnly")) is None:
            return _stacks(tiff, ome, path), ome
    # A set of OME-TIFFs may be described in just one of its files.
    head = path.with_name(Path(pointer.attrib["MetadataFile"]).name)
    if not head.is_file() or head == path:
        raise InputError(f"{path} is one part of a set. Put {head.name} beside it.")
    if head.suffix.lower() not in (".ome", ".xml"):
        return _scan(head)
    ome = fromstring(text := head.read_text(encoding="utf-8"))
    with tifffile.TiffFile(path, omexml=text) as tiff:
        return _stacks(tiff, ome, path), ome


def _check_whole(tiff: tifffile.TiffFile, path: Path) -> None:
    """tifffile skips pages and tags that lie past the end, and so would drop frames or axes."""
    file, form = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.first.offset)
    (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    # A whole file's last page points to 0. These two programs find their pages by other means.
    has_last_page = tiff.is_micromanager or (tiff.is_scanimage and not tiff.is_bigtiff)
    if not has_last_page:
        file.seek(tiff.pages.next_page_offset or 0)
        has_last_page = file.read(form.offsetsize) == bytes(form.offsetsize)
    if tags > len(tiff.pages.first.tags) or not has_last_page:
        raise damaged(path, "it points past its own end")


def _stacks(tiff: tifffile.TiffFile, ome: Element, path: Path) -> list[Stack]:
    pixels = ome.findall("{*}Image/{*}Pixels")
    for element in pixels:  # tifffile makes a list as long as the description says.
        check_size([int(element.get(f"Size{axis}", 1)) for axis in "TCZYX"], "TCZYX")
    everything = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    if everything[0].kind in ("generic", "uniform"):
        if pixels:
            raise damaged(path, "its pages do not fit its OME description")
        if (tiff.micromanager_metadata or {}).get("MajorVersion", 0) >= 2:
            raise InputError(f"{path} needs the file NDTiff.index beside it, to tell its axes.")
        everything = everything[:1]

    stacks = []
    for index, series in enumerate(everything):
        shape, axes = series.shape, _axes(tiff, series)
        check_size(shape, series.axes)
        if series.kind == "generic":
            found: Sequence[Page | None] = _loose_pages(tiff, path)
            shape = (len(found), *series.keyframe.shape)
        else:
            found = locate(series)
        complete, shape, notes = _drop_unfinished(found, shape, axes, series.kind, path)
        plane = series.keyframe.shaped[2:] if series.keyframe.shaped[4] > 1 else shape[-2:]
        source = TiffSource(path, stamp(path), index)
        vars(source)["pages"] = complete  # They are known already, and need not be parsed again.
        files = list(dict.fromkeys([path, *(page.path for page in complete)]))
        data = Planes(source, shape[: -len(plane)], plane, series.dtype, files)
        about = describe_series(tiff, series, pixels[index] if index < len(pixels) else None)
        stacks.append(Stack(data, axes, *about, notes=notes))

    if not pixels:
        _check_alike([(stack.data.plane, stack.dtype) for stack in stacks], path)
        held = sum(math.prod(stack.data.outer) for stack in stacks)
        if (tiff.imagej_metadata or {}).get("images", 0) > held:
            raise damaged(path, "it holds fewer images than it announces")
    return stacks


def _axes(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    axes = "Q" + series.keyframe.axes if series.kind == "generic" else series.axes
    axes = "".join(_LETTERS.get(axis, "Q") for axis in axes)
    if series.kind == "shaped" and "axes" not in (tiff.shaped_metadata or [{}])[0]:
        # A bare array was saved, and tifffile guessed: it stores three frames as colours.
        if axes.endswith("X") and series.shape[-1] < MIN_SIDE:
            return "Q" * len(axes)
        return axes.replace("SYX", "QYX")
    return axes


def _loose_pages(tiff: tifffile.TiffFile, path: Path) -> list[Page]:
    """With no description, every page but the thumbnails is a frame, in the file's order."""
    pages = [page.aspage() for page in tiff.pages]
    pages = [page for page in pages if not page.is_reduced] or pages
    _check_alike([(page.shape, page.dtype) for page in pages], path)
    return [locate_page(page) for page in pages]


def _check_alike(kinds: Sequence[tuple[tuple[int, ...], Any]], path: Path) -> None:
    found = list(dict.fromkeys(f"{describe(shape)} {dtype}" for shape, dtype in kinds))
    if len(found) > 1:
        raise InputError(
            f"{path} has pages of unequal size or type ({found[0]} and {found[1]}), so they are "
            "not the frames of one stack. Save the frames alone, at one size."
        )


def _drop_unfinished(
    pages: Sequence[Page | None], shape: tuple[int, ...], axes: str, kind: str, path: Path
) -> tuple[list[Page], tuple[int, ...], tuple[str, ...]]:
    """Micro-Manager announces all time points, even if the acquisition was then stopped."""
    present = [page for page in pages if page is not None]
    if len(present) == len(pages):
        return present, shape, ()
    each = math.ceil(len(pages) / shape[0])
    finished = pages.index(None) // each
    stopped = kind in ("mmstack", "ndtiff") and axes[0] == "T"
    if not (stopped and finished and not any(pages[(finished + 1) * each :])):
        raise InputError(
            f"{path} lacks {len(pages) - len(present)} of its {len(pages)} planes: it is cut off, "
            "or other files of its set are missing or renamed. Copy the whole set again."
        )
    note = f"The acquisition stopped after {finished} of {shape[0]} time points."
    return present[: finished * each], (finished, *shape[1:]), (note,)
