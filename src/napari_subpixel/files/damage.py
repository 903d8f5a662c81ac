"""Noticing a file that is broken or has changed, with one message for every library's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..stack.errors import InputError

Stamp = tuple[int, int]


def stamp(path: Path, expected: Stamp | None = None) -> Stamp:
    """A file's size and date, which must be the `expected` ones if it was opened before."""
    status = path.stat()
    if expected not in (None, (status.st_size, status.st_mtime_ns)):
        raise InputError(f"{path} has changed since it was opened. Open it again.")
    return status.st_size, status.st_mtime_ns


def damaged(path: Path, detail: object) -> InputError:
    """The error for a file that cannot be trusted."""
    return InputError(
        f"{path} is cut off, damaged or not of the format that its name says ({detail}). "
        "Copy or export it again."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser or a codec raises into an InputError that names the file."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error
