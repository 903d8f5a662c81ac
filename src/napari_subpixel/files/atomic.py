"""Writing so that nothing is lost: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..stack.errors import InputError
from .paths import PathLike, absolute, find_files, is_zarr


def check_writable(
    path: PathLike, *, overwrite: bool = False, inputs: Sequence[PathLike | None] = ()
) -> Path:
    """The absolute path, unless writing there would destroy something that must stay."""
    path = absolute(path)
    for source in dict.fromkeys(inputs):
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
    folder = next((parent for parent in path.parents if parent.exists()), None)
    if folder is None:
        raise InputError(f"There is no drive {path.anchor}. Connect it, or choose another place.")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another.")
    return path


@contextmanager
def atomic(
    path: PathLike, *, overwrite: bool = False, inputs: Sequence[PathLike | None] = ()
) -> Iterator[Path]:
    """A hidden name to write a file or folder to. It becomes `path` once all has gone well."""
    path = check_writable(path, overwrite=overwrite, inputs=inputs).resolve()
    folder = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")
    folder.mkdir(parents=True)
    new, old = folder / "new", folder / "old"
    try:
        yield new
        if new.is_file():
            with new.open("rb+") as file:
                os.fsync(file.fileno())
        check_writable(path, overwrite=overwrite)  # Another run may have finished meanwhile.
        if path.exists() and (path.is_dir() or new.is_dir()):
            path.rename(old)  # No system replaces a folder in one step.
        new.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(folder, ignore_errors=True)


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
