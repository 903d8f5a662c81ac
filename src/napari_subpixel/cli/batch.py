"""Many stacks in one call: which they are, which are done, and how each went."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ..files.names import natural_key
from ..files.paths import SUFFIXES, TIFF_SUFFIXES, find_files, is_zarr
from ..files.read import files_of, is_one_frame, read
from ..stack.errors import InputError
from ..stack.progress import Progress, report
from ..stack.stack import Stack
from .job import CommandRequest, StackJob, process, read_sources, split_name
from .terminal import explain, progress_bar, say

_MARK = "-subpixel"
_OUR_OUTPUT = re.compile(rf".*{_MARK}(-\w+)?\.ome\.(tif|zarr)")


@dataclass(frozen=True)
class Outcome:
    """How one stack went."""

    state: Literal["done", "skipped", "failed"]
    lines: list[str]


def is_folder(output: Path) -> bool:
    """Whether the output asks for a batch. A name such as out.png is a file, to be refused."""
    if output.is_dir():
        return not is_zarr(output) and output.suffix.lower() != ".zarr"
    return output.suffix.lower() not in (*SUFFIXES, ".npy", ".h5", ".csv", ".gif")


def plan_jobs(
    sources: Sequence[Path], folder: Path, format: str, request: CommandRequest, overwrite: bool
) -> list[StackJob]:
    """A job for each stack. Results keep the stacks' names and subfolders, so none collide."""
    found = [
        stack
        for source in sources
        for stack in _stacks_in(source, folder) or [source]
        if not _OUR_OUTPUT.fullmatch(stack.name) and stack not in request.files
    ]
    if not found:
        raise InputError("There is no stack to reconstruct: the inputs are results already.")
    stacks = list(_once_each(found))
    common = Path(os.path.commonpath([stack.parent for stack in stacks]))
    names = [Path(re.sub(r"[*?]", "_", str(stack.relative_to(common)))) for stack in stacks]
    stems = [_without_suffix(name) for name in names]
    counts = Counter(stem.lower() for stem in stems)
    ending = f"{_MARK}.ome.{'zarr' if format == 'zarr' else 'tif'}"
    outputs = [
        folder / f"{stem if counts[stem.lower()] == 1 else name}{ending}"
        for name, stem in zip(names, stems, strict=True)
    ]
    return [
        StackJob([one], out, request, overwrite) for one, out in zip(stacks, outputs, strict=True)
    ]


def _without_suffix(name: Path) -> str:
    return str(name.with_name(split_name(name)[0]) if name.suffix.lower() in SUFFIXES else name)


def run_batch(jobs: Sequence[StackJob], client: Any) -> int:
    """Run every job, tell how each went, and end with a summary. Returns the exit status."""
    counts: Counter[str] = Counter()
    failures = []
    on_cluster = client is not None and len(jobs) > 1
    outcomes = _on_cluster(jobs, client) if on_cluster else _one_by_one(jobs, client)
    for number, (job, outcome) in enumerate(outcomes, 1):
        counts[outcome.state] += 1
        say([f"[{number}/{len(jobs)}] {job.sources[0]}: {outcome.state}"])
        say("  " + line.replace("\n", "\n  ") for line in outcome.lines)
        if outcome.state == "failed":
            source, cause = job.sources[0], outcome.lines[0]
            failures.append(f"  {cause}" if str(source) in cause else f"  {source}: {cause}")
    say([f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed"])
    say(failures)
    return 1 if failures else 0


def attempt(job: StackJob, client: Any = None) -> Outcome:
    """Run a job unless it is finished. Whatever goes wrong, the other stacks must go on."""
    try:
        if job.output.exists() and not job.overwrite:
            record = read(job.output).record or {}
            stack = read_sources(job.sources, job.request.flags)
            if record.get("command") != job.signature(stack):
                raise InputError(
                    f"{job.output} exists, but is of other options or another input. Choose "
                    "another folder, or give --overwrite."
                )
            missing = zip(job.request.extras, job.outputs[1:], strict=True)
            extras = tuple(name for name, path in missing if not path.exists())
            if not extras:
                return Outcome("skipped", [])
            job = replace(job, request=replace(job.request, extras=extras), overwrite=True)
        return Outcome("done", process(job, client))
    except Exception as error:
        return Outcome("failed", [explain(error)])


def _one_by_one(jobs: Sequence[StackJob], client: Any) -> Iterator[tuple[StackJob, Outcome]]:
    for number, job in enumerate(jobs, 1):
        with progress_bar(f"[{number}/{len(jobs)}] {job.sources[0].name}"):
            outcome = attempt(job, client)
        yield job, outcome


def _on_cluster(jobs: Sequence[StackJob], client: Any) -> Iterator[tuple[StackJob, Outcome]]:
    """Each stack is one task, which reads and writes its own files."""
    from distributed import as_completed

    waiting = {client.submit(attempt, job, pure=False): job for job in jobs}
    with progress_bar("On the cluster"):
        for done, future in enumerate(as_completed(list(waiting), loop=client.loop), 1):
            report(Progress("Reconstructing", done, len(jobs)))
            try:
                outcome = future.result()
            except Exception as error:  # The stack took down every worker that tried it.
                outcome = Outcome("failed", [explain(error)])
            future.release()
            yield waiting[future], outcome


def _stacks_in(source: Path, output: Path) -> list[Path]:
    """The stacks that a path stands for. One that cannot be read stays, to fail in its turn."""
    if source.is_file() or is_zarr(source):
        return [source]
    files = _images_in(source)
    if len(files) > 1 and _are_one_stack(source, files):
        return [source]
    inside = sorted(source.iterdir(), key=natural_key) if source.is_dir() else []
    folders = [
        folder
        for folder in inside
        if folder.is_dir() and not (folder.is_symlink() or is_zarr(folder))
        if folder != output and not folder.name.startswith(".")
    ]
    return files + [stack for folder in folders for stack in _stacks_in(folder, output)]


def _images_in(source: Path) -> list[Path]:
    try:
        return [file for file in find_files(source) if not _OUR_OUTPUT.fullmatch(file.name)]
    except InputError:
        return []


def _are_one_stack(source: Path, files: Sequence[Path]) -> bool:
    whole = _peek(source)
    if whole is not None and len(files_of(whole)) > len(files) / 2:
        return True
    return {is_one_frame(stack) for stack in map(_peek, files) if stack is not None} == {True}


def _once_each(stacks: Sequence[Path]) -> Iterator[Path]:
    """The files of one OME or Micro-Manager set are a single stack."""
    seen: set[Path] = set()
    for path in stacks:
        if path not in seen:
            stack = _peek(path) if path.suffix.lower() in TIFF_SUFFIXES else None
            seen.update([path], files_of(stack) if stack else ())
            yield path


def _peek(path: Path) -> Stack | None:
    try:
        return read(path)
    except InputError:
        return None
