"""Writing so that nothing is lost: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..stack.errors import InputError
from .read import PathLike, absolute, find_files, is_zarr


def check_writable(
    path: PathLike, *, overwrite: bool = False, inputs: Sequence[PathLike | None] = ()
) -> Path:
    """The absolute path, unless writing there would destroy something that must stay."""
    path = absolute(path)
    for source in inputs:
        if source is not None and _would_harm(path, Path(source)):
            raise InputError(
                f"Writing {path} would overwrite the input {source}. Choose another name."
            )
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder. Choose another name.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists already. Choose another name, or ask to overwrite it "
            "(--overwrite, or overwrite=True)."
        )
    folder = next(parent for parent in path.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another.")
    return path


@contextmanager
def atomic(
    path: PathLike, *, overwrite: bool = False, inputs: Sequence[PathLike | None] = ()
) -> Iterator[Path]:
    """A hidden name to write a file or folder to. It becomes `path` once all has gone well."""
    path = check_writable(path, overwrite=overwrite, inputs=inputs).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden(path, "partial")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        check_writable(path, overwrite=overwrite)  # Another run may have finished meanwhile.
        _replace(partial, path)
    finally:
        _remove(partial)


def _would_harm(path: Path, source: Path) -> bool:
    if is_zarr(source) and path.resolve().is_relative_to(source.resolve()):
        return True
    if not path.exists():
        return False
    if source.exists() and any(path.samefile(one) for one in (source, *source.resolve().parents)):
        return True
    try:
        return any(path.samefile(file) for file in find_files(source))
    except InputError:  # The input is gone.
        return False


def _replace(new: Path, path: Path) -> None:
    if not path.exists() or (path.is_file() and new.is_file()):
        new.replace(path)
        return
    # No system swaps folders in one step. The old one stays whole until the new is in place.
    old = path.rename(_hidden(path, "replaced"))
    try:
        new.rename(path)
    except OSError:
        old.rename(path)
        raise
    _remove(old)


def _hidden(path: Path, state: str) -> Path:
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.{state}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
