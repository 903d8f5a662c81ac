"""The record that a saved result carries, and the way back from it to the same run."""

import base64
import hashlib
import io
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, fields
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from ..camera.psf import Airy, Gaussian, MeasuredPSF
from ..files.read import files_of, read
from ..files.stored import FORMAT_VERSION
from ..stack.errors import InputError
from ..stack.stack import Stack
from .options import Options

if TYPE_CHECKING:
    from .result import Result

# XML parsers refuse a text of 10 MB, and a record may hold a dark, a flat, a mask and PSFs.
LARGEST_KEPT = 1_500_000  # Characters.
LARGEST_TRIED = 2**26  # Bytes, before compression.


def make_record(result: "Result") -> dict[str, Any]:
    """All that is needed to cite and repeat a run, as plain JSON values."""
    verdict = result.verdict
    top, _, left, _ = result.region
    return {
        **record_head(result.stack),
        "options": encode_options(result.options),
        "reference": plain(result.reference),
        "transforms": plain(result.transforms),
        # Where the first fine pixel lies in the reference frame, in fine pixels.
        "origin": {
            axis: float(corner * scale - (scale - 1) / 2)
            for axis, corner, scale in zip("YX", (top, left), result.scale, strict=True)
        },
        "verdict": {
            name: plain(getattr(verdict, name))
            for name in ("gains_resolution", "reason", "justified_scale", "advice")
        },
        "notes": list(result.notes),
        "frame_table": plain(result.frame_table),
    }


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


def options_from_record(
    record: Mapping[str, Any] | None, *, without: Collection[str] = ()
) -> dict[str, Any]:
    """The options that repeat a run: ``reconstruct(frames, **options_from_record(record))``.

    Parameters
    ----------
    record : dict
        The `record` of a saved result, from `read`.
    without : collection of str
        Options to leave out, because you give them yourself.

    Raises
    ------
    InputError
        If a dark, flat or mask was too large to be kept, and its file is gone or has changed.
    """
    if not record or "options" not in record:
        raise InputError(
            "There is no record of a run here. Give a result as napari-subpixel saved it; other "
            "programs drop the record, and one from a later version needs an update."
        )
    known = {field.name for field in fields(Options)}
    if unknown := sorted(set(record["options"]) - known):
        raise InputError(
            f"The run used `{unknown[0]}`, which this version lacks. Install napari-subpixel "
            f"{record['version']} or later."
        )
    wanted = {name: value for name, value in record["options"].items() if name not in without}
    return {name: _decode(value, name) for name, value in wanted.items()}


def encode_options(options: Options) -> dict[str, Any]:
    """Each option as a JSON value. Objects and arrays become dictionaries with a `kind`."""
    return {field.name: _encode(getattr(options, field.name)) for field in fields(options)}


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, with None for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def unpack(packed: str) -> np.ndarray:
    """An array that a record holds."""
    with np.load(io.BytesIO(base64.b64decode(packed)), allow_pickle=False) as arrays:
        return arrays["arr_0"]


def _whereabouts(stack: Stack) -> dict[str, Any]:
    return {
        "path": None if stack.source is None else str(stack.source),
        "files": [str(file) for file in files_of(stack)],
        "series": stack.series,
    }


def _encode(value: Any) -> Any:
    if isinstance(value, Airy):
        return {"kind": "airy", **plain(asdict(value))}
    if isinstance(value, Gaussian):
        return float(value.sigma)
    if isinstance(value, MeasuredPSF):
        oversampling = float(value.oversampling)
        return {"kind": "measured", "image": _encode(value.image), "oversampling": oversampling}
    if hasattr(value, "transforms"):
        return _encode(value.transforms)
    if isinstance(value, list | tuple | range | set):
        is_nested = any(isinstance(part, list | tuple | np.ndarray) for part in value)
        return _encode(np.asarray(value)) if is_nested else [_encode(part) for part in value]
    if getattr(value, "shape", ()):
        return _encode_array(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else plain(value)


def _encode_array(array: Any) -> dict[str, Any]:
    """Small arrays are kept whole. Of one from a file, the file's name and checksum are kept."""
    entry: dict[str, Any] = {"kind": "array", "shape": plain(array.shape)}
    if isinstance(array, Stack) and array.source is not None:
        entry |= {**_whereabouts(array), "sha256": _checksum(array)}
    if math.prod(array.shape) * array.dtype.itemsize <= LARGEST_TRIED:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, np.asarray(array))
        if len(packed := base64.b64encode(buffer.getvalue()).decode()) <= LARGEST_KEPT:
            entry["packed"] = packed
    return entry


def _checksum(stack: Stack) -> str:
    digest = hashlib.sha256()
    for index in np.ndindex(stack.shape[:-2]):
        digest.update(np.asarray(stack[index]).tobytes())
    return digest.hexdigest()


def _decode(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return tuple(_decode(part, name) for part in value)
    if not isinstance(value, dict):
        return float(value) if value in ("inf", "-inf", "nan") else value
    decoders: dict[str, Callable[[], Any]] = {
        "airy": lambda: Airy(value["numerical_aperture"], value["wavelength"], value["pixel_size"]),
        "measured": lambda: MeasuredPSF(_decode(value["image"], name), value["oversampling"]),
        "array": lambda: unpack(value["packed"]) if "packed" in value else _reread(value, name),
    }
    return decoders[value["kind"]]()


def _reread(entry: Mapping[str, Any], name: str) -> Stack:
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
