"""The parts of a record that name files and hold arrays, as plain JSON values."""

import base64
import hashlib
import io
import math
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from ..stack.errors import InputError
from ..stack.stack import Stack
from .read import files_of, read
from .stored import FORMAT_VERSION

# XML parsers refuse a text of 10 MB, and a record may hold a dark, a flat, a mask and PSFs.
LARGEST_KEPT = 1_500_000  # Characters.
LARGEST_TRIED = 2**26  # Bytes, before compression.


def record_head(stack: Stack) -> dict[str, Any]:
    """The start of any record: who made it, and from what."""
    return {
        "format_version": FORMAT_VERSION,
        "version": version("napari-subpixel"),
        "source": {
            **_whereabouts(stack),
            "shape": plain(stack.shape),
            "axes": stack.axes,
            "dtype": stack.dtype.name,
            "spacing": plain(stack.spacing),
        },
    }


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, with None for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def pack(*arrays: Any) -> str:
    """Arrays as text that a record can hold."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, *map(np.asarray, arrays))
    return base64.b64encode(buffer.getvalue()).decode()


def unpack(packed: str, number: int = 0) -> np.ndarray:
    """One of the arrays that were packed."""
    with np.load(io.BytesIO(base64.b64decode(packed)), allow_pickle=False) as arrays:
        return arrays[f"arr_{number}"]


def _whereabouts(stack: Stack) -> dict[str, Any]:
    return {
        "path": None if stack.source is None else str(stack.source),
        "files": [str(file) for file in files_of(stack)],
        "series": stack.series,
    }


def encode_array(array: Any) -> dict[str, Any]:
    """Small arrays are kept whole. Of one from a file, the file's name and checksum are kept."""
    entry: dict[str, Any] = {"kind": "array", "shape": plain(array.shape)}
    if isinstance(array, Stack) and array.source is not None:
        entry |= {**_whereabouts(array), "sha256": _checksum(array)}
    is_tried = math.prod(array.shape) * array.dtype.itemsize <= LARGEST_TRIED
    if is_tried and len(packed := pack(array)) <= LARGEST_KEPT:
        entry["packed"] = packed
    return entry


def _checksum(stack: Stack) -> str:
    digest = hashlib.sha256()
    for index in np.ndindex(stack.shape[:-2]):
        digest.update(np.asarray(stack[index]).tobytes())
    return digest.hexdigest()


def decode_array(entry: Mapping[str, Any], name: str) -> np.ndarray | Stack:
    """The inverse of `encode_array`, for the option `name`."""
    if "packed" in entry:
        return unpack(entry["packed"])
    lost = f"The run cannot be repeated without its `{name}`, which was too large for the record"
    if "files" not in entry:
        raise InputError(f"{lost} and came from no file. Give `{name}` again.")
    try:
        stack = read(entry["files"], series=entry["series"])
    except InputError as error:
        raise InputError(f"{lost}. {error} Give `{name}` again.") from error
    if _checksum(stack) != entry["sha256"]:
        raise InputError(f"{lost}, and {entry['path']} has changed since. Give `{name}` again.")
    return stack
