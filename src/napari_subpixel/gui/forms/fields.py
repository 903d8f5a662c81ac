"""The field of each option: its label, its input, and when it applies."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args, get_type_hints

from magicgui.widgets import CheckBox, FileEdit, FloatSpinBox
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes

from ...pipeline.options import Options
from ...stack.limits import MAX_FRAMES
from ..layers.origin import made_by_a_run
from .inputs import Menu, Multiplier, OptionalCount, frames_in, layer_menu, line, number

VISIBLE = "visible"
SHIFT_UNITS = ("px", "um", "nm", "mm")


@dataclass(frozen=True)
class Field:
    """One row of a form.

    Attributes
    ----------
    label : str
    make : callable
        Makes the input widget.
    read : callable
        The option's value, from that widget.
    applies : callable
        Whether it has any effect, given all the form's widgets by name.
    tooltip : str
        Only for a field that is no option of its own.
    """

    label: str
    make: Callable[[ViewerModel], Any]
    read: Callable[[Any], Any] = attrgetter("value")
    applies: Callable[[dict[str, Any]], bool] = lambda widgets: True
    tooltip: str = ""


def _choice(label: str, name: str) -> Field:
    choices = get_args(get_type_hints(Options)[name])
    return Field(label, lambda viewer: Menu(choices=choices, value=getattr(Options, name)))


def _count(label: str, least: int, most: int, word: str, **more: Any) -> Field:
    return Field(
        label, lambda viewer: OptionalCount(least, most, word), attrgetter("count"), **more
    )


def _number(label: str, placeholder: str, **more: Any) -> Field:
    return Field(label, lambda viewer: line(placeholder), number, **more)


def _layer(label: str, *types: type[Layer]) -> Field:
    def fits(layer: Layer) -> bool:
        return isinstance(layer, types) and not made_by_a_run(layer)

    return Field(label, lambda viewer: layer_menu(viewer, fits, ("None", False)), _chosen)


def _chosen(menu: Menu) -> Any:
    return menu.value or None


def _region_menu(viewer: ViewerModel) -> Menu:
    others = ("Whole frame", False), ("Visible part", VISIBLE)
    return layer_menu(viewer, lambda layer: isinstance(layer, Shapes), *others)


def _path(edit: FileEdit) -> Path | None:
    return Path(str(edit.value)) if edit.line_edit.value.strip() else None


def _is_huber(widgets: dict[str, Any]) -> bool:
    return widgets["prior"].value == "huber"


FIELDS = {
    "strength": Field("Smoothing", lambda viewer: Multiplier("Smoothing"), attrgetter("factor")),
    "region": Field("Region", _region_menu, _chosen),
    "pixel_size": _number("Pixel (µm)", "unknown"),
    "axes": Field("Axes", lambda viewer: line("automatic"), lambda edit: edit.value or None),
    "column_scale": _count(
        "Column scale", 1, 16, "as rows", tooltip="The scale along X, if it is not that along Y."
    ),
    "window": _count("Movie window", 1, MAX_FRAMES, "no movie"),
    "window_step": _count(
        "Movie step", 1, MAX_FRAMES, "one window", applies=lambda it: bool(it["window"].value)
    ),
    "method": _choice("Method", "method"),
    "fill_null": Field(
        "Fill null frames",
        lambda viewer: CheckBox(value=Options.fill_null),
        applies=lambda it: "method" not in it or it["method"].value == "multilevel",
    ),
    "prior": _choice("Prior", "prior"),
    "cutoff_ratio": Field(
        "Cut-off ratio",
        lambda viewer: FloatSpinBox(value=Options.cutoff_ratio, min=0.01, max=0.99, step=0.05),
        applies=lambda it: _is_huber(it) and not it["threshold"].value.strip(),
    ),
    "threshold": _number("Threshold", "from the ratio", applies=_is_huber),
    "solver": _choice("Solver", "solver"),
    "motion": _choice("Motion", "motion"),
    "reference": _count("Reference", 0, MAX_FRAMES, "automatic"),
    "exclude": Field(
        "Leave out", lambda viewer: line("such as 3, 7-9"), lambda e: frames_in(e.value) or None
    ),
    "registration_channel": _count("Channel", 0, MAX_FRAMES, "all"),
    "registration": Field(
        "Known shifts", lambda viewer: FileEdit(filter="*.csv *.tsv *.txt"), _path
    ),
    "shift_unit": Field(
        "Their unit",
        lambda viewer: Menu(choices=[("From the header", ""), *((u, u) for u in SHIFT_UNITS)]),
        _chosen,
        lambda it: _path(it["registration"]) is not None,
        "The unit of the shifts in the CSV file, where its header does not say.",
    ),
    "refine": Field("Refine the motion", lambda viewer: CheckBox(value=Options.refine)),
    "dark": _layer("Dark", Image),
    "dark_level": _number(
        "Dark level",
        "unknown",
        applies=lambda it: not it["dark"].value,
        tooltip="What the camera records without light, if there is no dark frame.",
    ),
    "flat": _layer("Flat", Image),
    "mask": _layer("Mask", Image, Labels),
    "saturation": _number("Saturation", "automatic"),
}
