"""One stack, from its file to its saved result."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import napari_subpixel as sp

from ..files.atomic import check_writable
from ..files.read import files_of, read
from ..files.tables import write_table
from ..files.write import image_format, write_image
from ..pipeline.record import options_from_record
from ..stack.axes import as_stack
from ..stack.errors import InputError
from ..stack.limits import describe
from ..stack.stack import Stack
from .flags import known_registration, named_files, to_options
from .views import VIEWS, view_stacks

LARGEST_HELD = 2**28  # Bytes. A larger result is solved tile by tile as it is written.


@dataclass(frozen=True)
class CommandRequest:
    """What was asked of every stack, in plain values that a worker can be sent."""

    flags: dict[str, Any]
    repeat: str | None
    dtype: str
    extras: tuple[str, ...]  # "frames", "report" and the views.

    def options(self) -> dict[str, Any]:
        """The keyword options, but for a registration that was typed."""
        typed = to_options(self.flags)
        if self.repeat is None:
            return typed
        return options_from_record(read(self.repeat).record, without={*typed, *self.flags}) | typed

    @property
    def files(self) -> list[Path]:
        """The files that it reads, apart from the stacks."""
        return [*named_files(self.flags), *([Path(self.repeat)] if self.repeat else [])]


@dataclass(frozen=True)
class StackJob:
    """One stack, and where its result goes."""

    sources: Sequence[Path]
    output: Path
    request: CommandRequest
    overwrite: bool = False

    def signature(self, stack: Stack) -> dict[str, Any]:
        """What tells whether an existing result is the one that this job would make."""
        read_from = [*files_of(stack), *self.request.files]
        states = [file.stat() for file in read_from if file.exists()]
        return {
            **{name: value for name, value in asdict(self.request).items() if name != "extras"},
            "input": str(stack.source),
            "bytes": sum(state.st_size for state in states),
            "modified": max(state.st_mtime_ns for state in states),
        }

    def beside(self, name: str) -> Path:
        """The path of an extra output, such as result-residuals.ome.tif."""
        stem, suffix = split_name(self.output)
        suffix = {"frames": ".csv", "report": ".html"}.get(name, suffix)
        return self.output.with_name(f"{stem}-{name}{suffix}")

    @property
    def outputs(self) -> list[Path]:
        """All that it writes, but only the first level: their number is not yet known."""
        names = ("level1" if name == "levels" else name for name in self.request.extras)
        return [self.output, *map(self.beside, names)]


def read_sources(sources: Sequence[Path], typed: dict[str, Any]) -> Stack:
    """The one stack that the paths on a command line make."""
    if not sources:
        raise InputError("Name the stack: a file, a folder or a pattern.")
    return read(sources[0] if len(sources) == 1 else sources, series=typed.get("series"))


def view_names(text: str) -> list[str]:
    """The views that --views names, once each."""
    names = list(dict.fromkeys(re.findall(r"[^,\s]+", text.lower().replace("-", "_"))))
    if unknown := [name for name in names if name not in VIEWS]:
        raise InputError(f"There is no view {unknown[0]!r}. Choose from {', '.join(VIEWS)}.")
    return names


def split_name(path: Path) -> tuple[str, str]:
    """A name's stem and its suffix, which may be .ome.tif."""
    suffix = path.suffix
    stem = path.name.removesuffix(suffix)
    return (stem[:-4], stem[-4:] + suffix) if stem.lower().endswith(".ome") else (stem, suffix)


def recorded_input(request: CommandRequest) -> tuple[list[Path], CommandRequest]:
    """The input of the run that is to be repeated, and the request for the same series of it."""
    record = read(request.repeat or "").record or {}
    source = record["source"]
    files = [Path(file) for file in source["files"]]
    if not files or not all(file.exists() for file in files):
        where = f"is no longer at {source['path']}" if files else "came from no file"
        raise InputError(
            f"The input of {request.repeat} {where}. Name the stack on the command line."
        )
    series = {} if source["series"] is None else {"series": source["series"]}
    request = replace(request, flags=series | request.flags)
    if list(shape := read_sources(files, request.flags).shape) != source["shape"]:
        raise InputError(
            f"{source['path']} is {describe(shape)}, but the run was on "
            f"{describe(source['shape'])}. Name the stack on the command line."
        )
    return files, request


def process(job: StackJob, client: Any = None) -> list[str]:
    """Reconstruct and save. Returns what there is to tell."""
    image_format(job.output)
    stack = read_sources(job.sources, job.request.flags)
    inputs = [*files_of(stack), *job.request.files]
    for path in job.outputs:
        check_writable(path, overwrite=job.overwrite, inputs=inputs)
    options = job.request.options()
    lazy = client is not None or _result_bytes(stack, options) > LARGEST_HELD
    registration, notes = known_registration(job.request.flags, stack, options)
    result = sp.reconstruct(stack, lazy=lazy, client=client, **options, **registration)
    image = result.as_stack()
    record = {**(image.record or {}), "command": job.signature(stack)}
    record["notes"] = [*notes, *record["notes"]]
    save = partial(write_image, overwrite=job.overwrite, inputs=inputs, client=client)
    save(job.output, replace(image, record=record), dtype=job.request.dtype)
    written = []
    for name in job.request.extras:
        if name in VIEWS:
            views = view_stacks(result, name)
            written += [save(job.beside(part), view) for part, view in views]
            continue
        written.append(job.beside(name))
        if name == "frames":
            write_table(job.beside(name), result.frame_table, job.overwrite, inputs=inputs)
        else:
            result.report(job.beside(name), overwrite=job.overwrite)
    size = f", {image.pixel_size:.4g} µm a pixel" if image.pixel_size else ""
    return [
        *record["notes"],
        str(result.verdict),
        str(result.resolution),
        f"Wrote {job.output} ({image.axes}, {describe(image.shape)}{size})",
        *(f"Wrote {path}" for path in written),
    ]


def _result_bytes(stack: Stack, options: dict[str, Any]) -> float:
    """An upper bound, good enough to choose how to run. The engine checks the options."""
    frames = as_stack(stack, options.get("axes")).sizes["T"]
    step = options.get("window_step") or options.get("window") or frames
    scale = np.max(options.get("scale", 2))
    return float(4 * math.prod(stack.shape) / max(step, 1) * scale**2)
