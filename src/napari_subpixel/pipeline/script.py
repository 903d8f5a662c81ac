"""A run as the Python that makes it again. Every name and path goes in as a literal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files.read import find_files
from ..stack.errors import InputError
from .options import Options
from .record import encode_options, record_head, unpack

if TYPE_CHECKING:
    from .result import Result

LARGEST_SPELLED_OUT = 2000  # Numbers. A larger array goes in compressed.


def as_script(
    result: "Result",
    *,
    layer_name: str | Sequence[str] | None = None,
    expressions: Mapping[str, str] | None = None,
) -> str:
    """Python that repeats a run: on the named layers of the open viewer, or else on its file.

    `expressions` holds Python to write for some options in place of their values.
    """
    head = record_head(result.stack)
    options = encode_options(result.options)
    options |= {"axes": result.stack.axes, "pixel_size": result.stack.pixel_size}
    defaults = encode_options(Options())
    lines = {
        name: f"{_literal(value)},{_remark(value)}"
        for name, value in options.items()
        if name == "scale" or value != defaults[name]
    }
    lines |= {name: f"{expression}," for name, expression in (expressions or {}).items()}
    arguments = "".join(f"    {name}={line}\n" for name, line in lines.items())
    imports = ["import napari_subpixel as sp"]
    if layer_name is not None:
        imports.insert(0, "import napari")
        layers = str(layer_name) if isinstance(layer_name, str) else [*map(str, layer_name)]
        body = (
            "viewer = napari.current_viewer()\n"
            f"layers = sp.enhance(\n    viewer,\n    {layers!r},\n{arguments})\n"
            'result = layers[0].metadata["result"]\n'
        )
    else:
        source = head["source"]
        opening = (
            f"frames = {_reading(source)}"
            if source["files"]
            else f"# `frames` must be the same array, of shape {result.stack.shape}."
        )
        body = f"{opening}\nresult = sp.reconstruct(\n    frames,\n{arguments})\n"
    if "=np." in body or "(np." in body:
        imports.insert(0, "import numpy as np")
    if "base64." in body:
        imports[:0] = ["import base64", "import io", ""]
    return "\n".join([f"# Made by napari-subpixel {head['version']}.", *imports, "", body])


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if not isinstance(value, dict):
        return f"float({value!r})" if value in ("inf", "-inf", "nan") else repr(value)
    if value["kind"] == "airy":
        given = (f"{name}={part!r}" for name, part in value.items() if name != "kind")
        return f"sp.Airy({', '.join(given)})"
    if value["kind"] == "measured":
        return f"sp.MeasuredPSF({_literal(value['image'])}, {value['oversampling']!r})"
    if "files" in value:
        return _reading(value)
    if "packed" not in value:
        return "..."
    array = unpack(value["packed"])
    if array.size > LARGEST_SPELLED_OUT:
        return f'np.load(io.BytesIO(base64.b64decode({value["packed"]!r})))["arr_0"]'
    numbers = repr(array.tolist()).replace("nan", "np.nan").replace("inf", "np.inf")
    return f"np.array({numbers}, {array.dtype.name!r})"


def _remark(value: Any) -> str:
    is_lost = "..." in _literal(value) and "files" not in value
    return "  # Too large to be written out: put the array in place of the dots." * is_lost


def _reading(source: dict[str, Any]) -> str:
    """By its folder or pattern, if that still stands for just these files."""
    try:
        found = {str(file) for file in find_files(Path(source["path"]))}
    except InputError:
        found = set()
    is_same = source["path"] in source["files"] or found == set(source["files"])
    series = "" if source["series"] is None else f", series={source['series']!r}"
    return f"sp.read({source['path'] if is_same else source['files']!r}{series})"
