"""What the commands show: results on standard output, progress and errors on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..stack.errors import InputError
from ..stack.progress import Progress, reporting


def say(lines: Iterable[object]) -> None:
    """Print lines. A file's name cannot steer the terminal, nor an old code page stop them."""
    for line in lines:
        print(_printable(str(line), sys.stdout.encoding), flush=True)


def complain(error: BaseException) -> None:
    """Print an error as one message."""
    print(_printable(f"Error: {explain(error)}", sys.stderr.encoding), file=sys.stderr)


def explain(error: BaseException) -> str:
    """An error in words."""
    if isinstance(error, MemoryError):
        return "The memory ran out. Choose a smaller --scale, --region or --tile-size."
    return str(error) if isinstance(error, InputError | OSError) else repr(error)


@contextmanager
def progress_bar(title: str, logs: bool = True) -> Iterator[None]:
    """Show the stages of whatever runs inside: as a bar, or if it `logs` as one line each."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    title = _printable(title, console.encoding)
    logged = set()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)

        def show(progress: Progress) -> None:
            text = f"{title}: {progress.stage}"
            bar.update(task, description=text, completed=progress.done, total=progress.total)
            if logs and bar.disable and text not in logged:
                logged.add(text)
                console.print(text, soft_wrap=True)

        with reporting(show):
            yield


def _printable(text: str, encoding: str | None) -> str:
    text = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
    return text.encode(encoding or "utf-8", "replace").decode(encoding or "utf-8")
