"""The options of a run, in sections that fold."""

from collections.abc import Hashable, Sequence
from typing import Any

from magicgui.widgets import CheckBox, Container, Select
from napari.components import ViewerModel
from napari.layers import Image
from psygnal import Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget

from ...stack.stack import Stack
from ..layers.catalogue import DEFAULT_KINDS, KINDS
from ..layers.origin import made_by_a_run, origin_of
from ..layers.regions import Outline
from ..layers.source import Source, full_resolution
from ..runs import ShiftsFile
from .fields import FIELDS, VISIBLE
from .help import option_tooltip, tooltip
from .inputs import Menu
from .optics import Optics
from .section import Section


class Form:
    """The fields named in `sections`, as one Qt widget, and the options that they stand for.

    Every form has "frame_axis", "axes" and "channels". Beside these and the names in `FIELDS`, it
    may have "optics" and "layers". The section with an empty title does not fold.
    """

    changed = Signal(str)

    def __init__(self, viewer: ViewerModel, sections: dict[str, Sequence[str]]) -> None:
        self._viewer = viewer
        self._layer: Image | None = None
        self._known: Stack | None = None
        self._offered: set[Hashable] = set()
        self._names = sections
        self._untouched: dict[str, Any] = {}
        self.widgets: dict[str, Any] = {}
        self.sections: dict[str, Section] = {}
        self.native = QWidget()
        self._containers: list[Container] = []
        layout = self._layout = QVBoxLayout(self.native)
        layout.setContentsMargins(2, 2, 2, 2)
        layout.setSpacing(0)
        for title, names in sections.items():
            layout.addWidget(self._section(title, names))
        layout.addStretch()
        self._show_what_applies()

    def __getitem__(self, name: str) -> Any:
        return self.widgets[name]

    def put_first(self, widget: QWidget) -> None:
        """Show a widget above all sections."""
        self._layout.insertWidget(0, widget)

    def options(self, scale: int | None = None) -> dict[str, Any]:
        """The options that apply and are not left automatic."""
        values = {
            name: FIELDS[name].read(widget)
            for name, widget in self.widgets.items()
            if name in FIELDS and self._applies(name)
        }
        columns, unit = values.pop("column_scale", None), values.pop("shift_unit", None)
        values["scale"] = (scale, columns) if columns else scale
        if (level := values.pop("dark_level", None)) is not None:
            values["dark"] = level
        if values.get("registration"):
            values["registration"] = ShiftsFile(values["registration"], unit)
        if values.get("region") == VISIBLE:
            values["region"] = Outline.of_view(self._viewer)
        if optics := self.widgets.get("optics"):
            values |= {"psf": optics.psf(), "fill_factor": optics.fill_factor.value}
        return {name: value for name, value in values.items() if value is not None}

    def kinds(self) -> list[str]:
        """The layers to add beside the result."""
        return [box.name for box in self["layers"] if box.value]

    def stack_layers(self) -> list[Image]:
        """The chosen layer and the channels that run with it, in the viewer's order."""
        chosen = [self._layer, *self["channels"].value]
        return [layer for layer in self._viewer.layers if layer in chosen]

    def choose(self, layer: Image | None, suggested: dict[str, Any]) -> None:
        """Turn to another stack, and forget the settings that were about the last one's frames."""
        self._layer, self._known, self._offered = layer, None, set()
        self["channels"].value = []
        self.reset_choices()
        about_frames = {"axes": "", "exclude": "", "pixel_size": "", "frame_axis": -1}
        about_frames |= {"reference": -1, "registration_channel": -1}
        if "registration" in self.widgets:
            self["registration"].line_edit.value = ""
        for name, value in about_frames.items():
            if name in self.widgets:
                self[name].value = value
        for name in {"method", "fill_null", "refine"} & set(suggested) & set(self.widgets):
            self[name].value = suggested[name]
        if "optics" in self.widgets and "psf" in suggested:
            self["optics"].suggest(suggested["psf"])
        elif "optics" in self.widgets:
            self["optics"].recall()
        self.describe(None)

    def describe(self, stack: Stack | None) -> None:
        """Show what is known of the chosen stack, in the fields that are left automatic."""
        self._known = stack
        pixel_size = stack.pixel_size if stack is not None else None
        hints = {
            "axes": self._layer_axes() or "automatic",
            "pixel_size": f"{pixel_size:.4g}, from the stack" if pixel_size else "unknown",
        }
        for name in hints.keys() & self.widgets.keys():
            self[name].native.setPlaceholderText(hints[name])
        if "optics" in self.widgets:
            self["optics"].set_channels(self._channels())
        self._show_what_applies()

    def point_at(self, error: Exception) -> None:
        """Unfold the sections with the fields that an error names as its way out."""
        for title, section in self.sections.items():
            if any(f"`{name}`" in str(error) for name in self._names[title]):
                section.heading.setChecked(True)

    def reset_choices(self) -> None:
        """Follow the viewer's layers."""
        for container in self._containers:
            container.reset_choices()
        # The channels of one file run together, until the user says otherwise.
        channels, whole = self["channels"], _split_from(self._layer)
        new = [layer for layer in channels.choices if layer.unique_id not in self._offered]
        self._offered |= {layer.unique_id for layer in new}
        if siblings := [
            layer for layer in new if whole is not None and _split_from(layer) is whole
        ]:
            channels.value = [*channels.value, *siblings]
        self._show_what_applies()

    def _section(self, title: str, names: Sequence[str]) -> QWidget:
        parts = []
        for name in names:
            widget = self.widgets[name] = self._make(name)
            widget.changed.connect(lambda *_, name=name: self._changed(name))
            if name in ("optics", "layers"):  # They have their own column of labels.
                parts.append(widget)
        if rows := [self[name] for name in names if self[name] not in parts]:
            parts.append(Container())
            parts[-1].extend(rows)  # Unlike the constructor, this lines up the labels.
        self._containers += parts
        for part in parts:
            part.margins = (0, 0, 0, 0) if title else (4, 4, 4, 6)
        if not title:
            return parts[0].native
        self.sections[title] = Section(title, [part.native for part in parts])
        return self.sections[title]

    def _make(self, name: str) -> Any:
        if name == "optics":
            return Optics(self._viewer)
        if name == "layers":
            boxes = [
                CheckBox(
                    name=key, text=kind.label, value=key in DEFAULT_KINDS, tooltip=kind.tooltip
                )
                for key, kind in KINDS.items()
            ]
            return Container(widgets=boxes, labels=False)
        if name == "frame_axis":
            hint = tooltip("The slider that steps through the frames to be fused.")
            return Menu(label="Frame axis", choices=self._frame_axes, tooltip=hint)
        if name == "channels":
            hint = tooltip("Select other channels of this stack, to share one registration.")
            select = Select(label="Run with", choices=self._other_channels, tooltip=hint)
            select.max_height = 64
            return select
        field = FIELDS[name]
        widget = field.make(self._viewer)
        widget.name, widget.label = name, widget.label or field.label
        if isinstance(widget, CheckBox):
            widget.text = field.label
        self._untouched[name] = widget.value
        widget.tooltip = tooltip(field.tooltip) if field.tooltip else option_tooltip(name)
        return widget

    def _frame_axes(self, menu: Menu) -> list[tuple[str, int]]:
        layer, choices = self._layer, [("Automatic", -1)]
        if layer is not None:
            sizes = zip(layer.axis_labels, full_resolution(layer).shape, strict=False)
            choices += [(f"{label} ({size})", axis) for axis, (label, size) in enumerate(sizes)]
        return choices

    def _other_channels(self, select: Any) -> list[tuple[str, Image]]:
        if self._layer is None:
            return []
        return [
            (layer.name, layer)
            for layer in self._viewer.layers
            if isinstance(layer, Image)
            and layer is not self._layer
            and full_resolution(layer).shape == full_resolution(self._layer).shape
            and not made_by_a_run(layer)
        ]

    def _layer_axes(self) -> str:
        if self._known is None or self._layer is None:
            return ""
        return self._known.axes[-len(full_resolution(self._layer).shape) :]

    def _channels(self) -> int:
        return 1 if self._known is None else self._known.sizes.get("C", 1)

    def _changed(self, name: str) -> None:
        if name == "frame_axis" and self._layer is not None:
            axis = self[name].value
            source = Source.of([self._layer], self._viewer.dims.axis_labels)
            self["axes"].value = "" if axis < 0 else source.axes_with_frames_at(axis)
        self._show_what_applies()
        self.changed.emit(name)

    def _applies(self, name: str) -> bool:
        if name in ("frame_axis", "axes", "channels") and made_by_a_run(self._layer):
            return False  # An earlier step has settled them.
        if name == "registration_channel":
            return self._channels() > 1 or bool(self._layer and self._layer.rgb)
        if name == "channels":
            return bool(self[name].choices)
        return name not in FIELDS or FIELDS[name].applies(self.widgets)

    def _show_what_applies(self) -> None:
        for name, widget in self.widgets.items():
            widget.enabled = self._applies(name)
        for title, section in self.sections.items():
            in_force = ", ".join(filter(None, map(self._in_force, self._names[title])))
            section.set_title(f"{title}: {in_force}" if in_force else title)

    def _in_force(self, name: str) -> str:
        """A word for the heading, so that no setting acts unseen from a folded section."""
        widget = self[name]
        if name == "optics":
            return widget.summary()
        if name == "channels":
            return "channels together" if widget.value else ""
        changed = name in FIELDS and widget.enabled and widget.value != self._untouched[name]
        return widget.label.lower() if changed else ""


def _split_from(layer: Image | None) -> Stack | None:
    origin = origin_of(layer)
    return origin.channel_of if origin else None
