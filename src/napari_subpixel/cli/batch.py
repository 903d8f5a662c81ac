"""Many stacks in one call: which are done, and how each went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ..files.atomic import check_writable
from ..files.paths import SUFFIXES, is_zarr
from ..files.read import read
from ..stack.errors import InputError
from ..stack.progress import Progress, report
from . import summary
from .discovery import MARK, find_stacks, result_stems
from .job import CommandRequest, StackJob, process, read_sources
from .terminal import explain, progress_bar, say


@dataclass(frozen=True)
class Outcome:
    """How one stack went: its row of the batch's table, and the words for its line."""

    state: Literal["done", "skipped", "failed"]
    row: summary.Row
    text: str


def is_folder(output: Path) -> bool:
    """Whether the output asks for a batch. A name such as out.png is a file, to be refused."""
    if output.is_dir():
        return not is_zarr(output) and output.suffix.lower() != ".zarr"
    return output.suffix.lower() not in (*SUFFIXES, ".npy", ".h5", ".csv", ".gif")


def run_batch(
    sources: Sequence[Path],
    folder: Path,
    format: str,
    request: CommandRequest,
    overwrite: bool,
    client: Any,
) -> int:
    """Run every stack, with one line for each and one table for all. Returns the exit status."""
    check_writable(folder / summary.NAME, overwrite=True, inputs=request.files)
    stacks = find_stacks(sources, folder, request.files)
    ending = f"{MARK}.ome.{'zarr' if format == 'zarr' else 'tif'}"
    jobs = [
        StackJob([stack], folder / f"{stem}{ending}", request, overwrite)
        for stack, stem in zip(stacks, result_stems(stacks), strict=True)
    ]
    on_cluster = client is not None and len(jobs) > 1
    outcomes = _on_cluster(jobs, client) if on_cluster else _one_by_one(jobs, client)
    rows: dict[Path, summary.Row] = {job.output: {} for job in jobs}
    try:
        for number, (job, outcome) in enumerate(outcomes, 1):
            rows[job.output] = {"input": str(job.sources[0]), **outcome.row, "state": outcome.state}
            text = " ".join(outcome.text.splitlines())
            say([f"[{number}/{len(jobs)}] {job.sources[0]}: {outcome.state}; {text}"])
    finally:  # After an interruption too, the table must match the results beside it.
        table = summary.write_summary(folder, rows, request.files)
    counts = Counter(row["state"] for row in rows.values())
    say([f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed: {table}"])
    return 1 if counts["failed"] else 0


def attempt(job: StackJob, client: Any = None) -> Outcome:
    """Run a job unless it is finished. Whatever goes wrong, the other stacks must go on."""
    try:
        if job.output.exists() and not job.overwrite:
            record = read(job.output).record or {}
            current = _current_extras(job, record.get("command") or {})
            missing = tuple(name for name in job.request.extras if name not in current)
            if not missing:
                row = summary.row_of(record)
                return Outcome("skipped", row, summary.in_brief(row))
            request = replace(job.request, extras=missing)
            job = replace(job, request=request, overwrite=True, kept=current)
        saved = process(job, client)
        row = summary.row_of(saved.record)
        return Outcome("done", row, ". ".join([summary.in_brief(row), *saved.warnings]))
    except Exception as error:
        return _failed(error)


def _current_extras(job: StackJob, command: dict[str, Any]) -> tuple[str, ...]:
    """The extra outputs that belong to the existing result, which must be this job's own."""
    signature = job.signature(read_sources(job.sources, job.request.flags))
    stated = {"fingerprint": signature["fingerprint"]} | command  # Release 0.1 kept none.
    differing = [job.output] if any(stated.get(key) != signature[key] for key in signature) else []
    listed = command.get("extras", ())
    differing += [
        path for name in job.request.extras if name not in listed for path in job.existing(name)
    ]
    if differing:
        raise InputError(
            f"{differing[0]} exists, but is of other options or another input. Choose another "
            "folder, or give --overwrite."
        )
    return tuple(name for name in listed if job.is_written(name))


def _failed(error: Exception) -> Outcome:
    return Outcome("failed", {"reason": explain(error)}, explain(error))


def _one_by_one(jobs: Sequence[StackJob], client: Any) -> Iterator[tuple[StackJob, Outcome]]:
    for number, job in enumerate(jobs, 1):
        with progress_bar(f"[{number}/{len(jobs)}] {job.sources[0].name}", logs=False):
            outcome = attempt(job, client)
        yield job, outcome


def _on_cluster(jobs: Sequence[StackJob], client: Any) -> Iterator[tuple[StackJob, Outcome]]:
    """Each stack is one task, which reads and writes its own files."""
    from distributed import as_completed

    waiting = {client.submit(attempt, job, pure=False): job for job in jobs}
    with progress_bar("On the cluster", logs=False):
        for done, future in enumerate(as_completed(list(waiting), loop=client.loop), 1):
            report(Progress("Reconstructing", done, len(jobs)))
            try:
                outcome = future.result()
            except Exception as error:  # The stack took down every worker that tried it.
                outcome = _failed(error)
            future.release()
            yield waiting[future], outcome
