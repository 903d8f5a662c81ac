"""Opening TIFFs: plain, ImageJ, OME and Micro-Manager. tifffile does the parsing."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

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
# tifffile logs these and goes on with what is left, which would drop frames or fuse channels.
_SIGNS_OF_DAMAGE = ("invalid page offset", "invalid value offset", "corrupted", "invalid offset")


@dataclass(frozen=True, eq=False)
class TiffSource:
    """The planes of one series. Only the path is pickled; a worker finds the pages itself."""

    path: Path
    stamp: Stamp
    series: int

    @cached_property
    def pages(self) -> Sequence[Page]:
        return _pages(self.path, self.stamp)[self.series]

    @property
    def files(self) -> Sequence[Path]:
        return list(dict.fromkeys([self.path, *(page.path for page in self.pages)]))

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        page, within = divmod(plane, self.pages[0].planes)
        return self.pages[page].read(within, rows, cols)

    def __reduce__(self) -> tuple[Any, ...]:
        return TiffSource, (self.path, self.stamp, self.series)


@dataclass(frozen=True)
class _Contents:
    stacks: list[Stack]
    pages: list[list[Page]]
    series_axis: str = "Q"
    stored: str | None = None


def read_tiff(path: Path, series: int | None = None) -> Stack:
    """A lazy stack of a TIFF, or of the set of TIFFs that it belongs to."""
    with reading(path):
        contents = _scan(path, stamp(path))
        stack = choose_series(contents.stacks, series, contents.series_axis)
        return restore(stack, contents.stored) if series is None else stack


@lru_cache(maxsize=32)
def _pages(path: Path, opened: Stamp) -> list[list[Page]]:
    """A worker unpickles the source for each task, and should parse the file only once."""
    return _scan(path, opened).pages


def _scan(path: Path, opened: Stamp) -> _Contents:
    with reading(path), _refusing_damage(path), tifffile.TiffFile(path) as tiff:
        if stamp(path) != opened:
            raise InputError(f"{path} has changed since it was opened. Open it again.")
        ome = ElementTree.fromstring(tiff.ome_metadata or "<none/>")
        if (pointer := ome.find("{*}BinaryOnly")) is not None:
            return _scan_set(path.with_name(Path(pointer.attrib["MetadataFile"]).name), path)
        return _scan_open(tiff, ome, path)


def _scan_set(head: Path, member: Path) -> _Contents:
    """A set of OME-TIFFs may be described in just one of its files."""
    if not head.is_file() or head == member:
        raise InputError(f"{member} is one part of a set. Put {head.name} beside it.")
    if head.suffix.lower() not in (".ome", ".xml"):
        return _scan(head, stamp(head))
    text = head.read_text(encoding="utf-8")
    with tifffile.TiffFile(member, omexml=text) as tiff:
        return _scan_open(tiff, ElementTree.fromstring(text), member)


def _scan_open(tiff: tifffile.TiffFile, ome: ElementTree.Element, path: Path) -> _Contents:
    pixels = ome.findall("{*}Image/{*}Pixels")
    if not tiff.pages:
        raise damaged(path, "it has no pages")
    _check_declared_size(pixels)
    everything = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    if everything[0].kind in ("generic", "uniform"):
        if pixels:
            raise damaged(path, "its pages do not fit its OME description")
        if (tiff.micromanager_metadata or {}).get("MajorVersion", 0) >= 2:
            raise InputError(f"{path} needs the file NDTiff.index beside it, to tell its axes.")
        everything = everything[:1]

    stacks, pages = [], []
    for index, series in enumerate(everything):
        shape, axes = series.shape, _axes(tiff, series)
        check_size(shape, axes)
        if series.kind == "generic":
            found: Sequence[Page | None] = _loose_pages(tiff, path)
            shape, axes = (len(found), *series.keyframe.shape), "Q" + _letters(series.keyframe.axes)
        else:
            found = locate(series)
        complete, shape, notes = _drop_unfinished(found, shape, axes, series.kind, path)
        plane = series.keyframe.shaped[2:] if series.keyframe.shaped[4] > 1 else shape[-2:]
        data = Planes(
            TiffSource(path, stamp(path), index), shape[: -len(plane)], plane, series.dtype
        )
        about = describe_series(tiff, series, pixels[index] if index < len(pixels) else None)
        stacks.append(Stack(data, axes, about.spacing, about.channel_names, notes=notes))
        pages.append(complete)
        vars(data.source)["pages"] = complete  # Known already, so not parsed again.

    if not pixels:
        _check_one_size([stack.data.plane for stack in stacks], path)
        if (tiff.imagej_metadata or {}).get("images", 0) > sum(map(len, pages)) * pages[0][
            0
        ].planes:
            raise damaged(path, "it holds fewer images than it announces")
    if everything[0].kind == "generic" and len(pages[0]) == 1:
        stacks = [replace(stacks[0], data=replace(data, outer=data.outer[1:]), axes=axes[1:])]
    stored = ome.findtext(f".//{{*}}CommentAnnotation[@Namespace='{NAMESPACE}']/{{*}}Value")
    return _Contents(stacks, pages, "P" if pixels else "Q", stored)


def _check_declared_size(pixels: Sequence[ElementTree.Element]) -> None:
    """tifffile makes a list as long as the description says, so that is checked first."""
    for element in pixels:
        check_size([int(element.get(f"Size{axis}", 1)) for axis in "TCZYX"], "TCZYX")


def _letters(axes: str) -> str:
    return "".join(_LETTERS.get(axis, "Q") for axis in axes)


def _axes(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    axes = _letters(series.axes)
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
    _check_one_size([page.shape for page in pages], path)
    if len({page.dtype for page in pages}) > 1:
        raise InputError(f"The pages of {path} differ in bit depth. Save the frames in one type.")
    return [locate_page(page) for page in pages]


def _check_one_size(shapes: Sequence[tuple[int, ...]], path: Path) -> None:
    if (other := next((shape for shape in shapes if shape != shapes[0]), None)) is not None:
        raise InputError(
            f"{path} has pages of unequal size ({describe(shapes[0])} and {describe(other)}), "
            "so they are not the frames of one stack. Save the frames alone, at one size."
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


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    signs: list[str] = []
    thread = threading.get_ident()

    def listen(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            signs.extend(sign for sign in _SIGNS_OF_DAMAGE if sign in record.getMessage())
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(listen)
    try:
        yield
    except InputError:
        if not signs:
            raise
    finally:
        logger.removeFilter(listen)
    if signs:
        raise damaged(path, "it points past its own end")
