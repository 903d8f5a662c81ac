"""Opening TIFFs: plain, ImageJ, OME, Micro-Manager and ScanImage. tifffile does the parsing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import tifffile

from ..stack.errors import InputError
from ..stack.limits import MIN_SIDE, check_size, describe
from ..stack.stack import Stack
from .damage import Stamp, damaged, reading, stamp
from .layout import squeeze
from .planes import Planes
from .scanimage import arrange_pages, read_settings
from .series import append, appended, choose_series, origins
from .stored import ATTACHMENT_TAG, NAMESPACE, restore
from .tiff_damage import check_whole, is_excerpt
from .tiff_metadata import describe_image, describe_ome
from .tiff_pages import Page, locate, locate_page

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


@dataclass(frozen=True)
class _Contents:
    stacks: list[Stack]  # One for each series.
    ome: Element  # It is empty if the file has no OME description.
    scanimage: dict[str, Any]


def read_tiff(path: Path, series: int | None = None, continued_in: Sequence[Path] = ()) -> Stack:
    """A lazy stack of a TIFF or of the set that it belongs to, with the files that continue it."""
    files = [path, *continued_in]
    parts = [_read_part(file, series) for file in files]
    stack, scanimage = parts[0]
    if continued_in:
        stack = append([part for part, _ in parts], files)
    if not scanimage or stack.axes != "QYX":
        return stack
    with reading(path):  # ScanImage may begin a new file within a volume, so this comes last.
        return squeeze(arrange_pages(stack, scanimage))


def _read_part(path: Path, series: int | None) -> tuple[Stack, dict[str, Any]]:
    with reading(path):
        contents = _scan(path)
        stacks, ome = contents.stacks, contents.ome
        # Unnamed parts of one length may as well be z-stacks, so they stay apart until `axes` says.
        is_uneven = len({one.shape for one in stacks}) > 1
        are_chunks = stacks[1:] and not len(ome) and (is_uneven or "T" in stacks[0].axes)
        if series is None and are_chunks and (whole := appended(stacks)):
            note = f"The file was written in {len(stacks)} parts, which were joined as its frames."
            stacks = [replace(whole, notes=(note,))]
        stack = choose_series(stacks, series, "P" if len(ome) else "Q")
        stored = ome.findtext(f".//{{*}}CommentAnnotation[@Namespace='{NAMESPACE}']/{{*}}Value")
        if stored is None or series is not None:
            return restore(stack, None), contents.scanimage
        with tifffile.TiffFile(path) as tiff:
            attachment = tiff.pages.first.tags.valueof(ATTACHMENT_TAG, b"")
        return restore(stack, stored, attachment), contents.scanimage


@lru_cache(maxsize=32)
def _pages(path: Path, opened: Stamp) -> list[list[Page]]:
    """A worker unpickles the source for each task, and should parse the file only once."""
    with reading(path):
        stamp(path, opened)
        return [stack.data.source.pages for stack in _scan(path).stacks]


def _scan(path: Path) -> _Contents:
    # The library's ScanImage mode guesses where pages lie, and misses the last of a small file.
    is_large = path.stat().st_size >= 2**31
    with tifffile.TiffFile(path, is_scanimage=None if is_large else False) as tiff:
        check_whole(tiff, path)
        ome = fromstring(tiff.ome_metadata or "<none/>")
        if (pointer := ome.find("{*}BinaryOnly")) is None:
            scanimage = read_settings(tiff)
            if scanimage or is_excerpt(tiff):
                return _Contents([_loose_stack(tiff, path, bool(scanimage))], ome, scanimage)
            return _Contents(_stacks(tiff, ome, path), ome, {})
    # A set of OME-TIFFs may be described in just one of its files.
    head = path.with_name(Path(pointer.attrib["MetadataFile"]).name)
    if not head.is_file() or head == path:
        raise InputError(f"{path} is one part of a set. Put {head.name} beside it.")
    if head.suffix.lower() not in (".ome", ".xml"):
        return _scan(head)
    ome = fromstring(text := head.read_text(encoding="utf-8"))
    with tifffile.TiffFile(path, omexml=text) as tiff:
        return _Contents(_stacks(tiff, ome, path), ome, {})


def _stacks(tiff: tifffile.TiffFile, ome: Element, path: Path) -> list[Stack]:
    pixels = ome.findall("{*}Image/{*}Pixels")
    for element in pixels:  # tifffile makes a list as long as the description says.
        check_size([int(element.get(f"Size{axis}", 1)) for axis in "TCZYX"], "TCZYX")
    announced = (tiff.imagej_metadata or {}).get("images", 0)
    everything = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    if everything[0].kind in ("generic", "uniform"):
        if pixels:
            raise damaged(path, "its pages do not fit its OME description")
        if (tiff.micromanager_metadata or {}).get("MajorVersion", 0) >= 2:
            raise InputError(f"{path} needs the file NDTiff.index beside it, to tell its axes.")
        if announced > len(tiff.pages):
            raise damaged(path, "it holds fewer images than it announces")
        if everything[0].kind == "generic":
            return [_loose_stack(tiff, path, is_uniform=False)]

    stacks = []
    for index, series in enumerate(everything):
        shape, axes = series.shape, _axes(tiff, series)
        check_size(shape, series.axes)
        pages, shape, notes = _drop_unfinished(locate(series), shape, axes, series.kind, path)
        about = describe_image(tiff, series.kind, pages[0].frame.keyframe, ome, index)
        if "P" in axes and len(pixels) == shape[axes.index("P")]:  # Micro-Manager's positions.
            about["origin"] = origins([describe_ome(one)["origin"] for one in pixels])
        stacks.append(Stack(_planes(pages, shape, path, index), axes, notes=notes, **about))

    if not pixels:
        _check_alike([(stack.data.plane, stack.dtype) for stack in stacks], path)
        held = sum(math.prod(stack.data.outer) for stack in stacks)
        if announced > held:
            raise damaged(path, "it holds fewer images than it announces")
    return stacks


def _planes(pages: list[Page], shape: tuple[int, ...], path: Path, series: int) -> Planes:
    key = pages[0].frame.keyframe
    plane = key.shaped[2:] if key.shaped[4] > 1 else shape[-2:]
    source = TiffSource(path, stamp(path), series)
    vars(source)["pages"] = pages  # They are known already, and need not be parsed again.
    files = list(dict.fromkeys([path, *(page.path for page in pages)]))
    return Planes(source, shape[: -len(plane)], plane, key.dtype, files)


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


def _loose_stack(tiff: tifffile.TiffFile, path: Path, is_uniform: bool) -> Stack:
    """With no description that fits, every page but the thumbnails is a frame, in their order."""
    tiff.pages.useframes = is_uniform  # Frames take their tags from the first page, which is fast.
    frames: list[Any] = [page if is_uniform else page.aspage() for page in tiff.pages]
    frames = [frame for frame in frames if not frame.keyframe.is_reduced] or frames
    _check_alike([(frame.shape, frame.dtype) for frame in frames], path)
    key = frames[0].keyframe
    shape, axes = (len(frames), *key.shape), "Q" + _letters(key.axes)
    check_size(shape, axes)
    data = _planes([locate_page(frame) for frame in frames], shape, path, 0)
    return Stack(data, axes, **describe_image(tiff, "generic", key, Element("none"), 0))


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
