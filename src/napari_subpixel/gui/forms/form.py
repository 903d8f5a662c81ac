"""The options of a run, in sections that fold."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from magicgui.widgets import Container
from napari.components import ViewerModel
from napari.layers import Image
from psygnal import Signal
from qtpy.QtCore import QSize
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget
from superqt import QCollapsible

from ...stack.stack import Stack
from ..layers.origin import made_by_a_run, origin_of
from ..layers.regions import Outline
from ..layers.source import Source, full_resolution
from .fields import FIELDS, VISIBLE, make_field

GROUPS = ("optics", "layers")  # Fields that hold several rows, with their own labels.
ABOUT_AXES = ("frame_axis", "axes", "channels")  # Every form has these.


class Form:
    """The fields named in `sections`, as one Qt widget, and the options that they stand for.

    The section with an empty title does not fold.
    """

    changed = Signal(str)

    def __init__(self, viewer: ViewerModel, sections: Mapping[str, Sequence[str]]) -> None:
        self._viewer, self._names = viewer, sections
        self.layer: Image | None = None
        self._channels = 1
        self._offered: set[Hashable] = set()
        self._parts: list[Container] = []
        self.widgets = {
            name: make_field(FIELDS[name], viewer) for names in sections.values() for name in names
        }
        self._rows = {name: one for name, one in self.widgets.items() if name not in GROUPS}
        self._untouched = {name: row.value for name, row in self._rows.items()}
        self.sections: dict[str, QCollapsible] = {}
        self.native = QWidget()
        self.layout = QVBoxLayout(self.native)
        self.layout.setContentsMargins(2, 2, 2, 2)
        self.layout.setSpacing(0)
        for title, names in sections.items():
            self.layout.addWidget(self._section(title, names))
        self.layout.addStretch()
        self["frame_axis"].choices = self._frame_axes
        self["channels"].choices, self["channels"].max_height = self._other_channels, 64
        for name, widget in self.widgets.items():
            widget.changed.connect(lambda *_, name=name: self._changed(name))
        self._show_what_applies()

    def __getitem__(self, name: str) -> Any:
        return self.widgets[name]

    def options(self, scale: int | None = None) -> dict[str, Any]:
        """The options that apply and are not left automatic."""
        values = {
            name: getattr(row, "option", row.value)
            for name, row in self._rows.items()
            if name not in ("frame_axis", "channels") and self._applies(name)
        }
        columns = values.pop("column_scale", None)
        values["scale"] = (scale, columns) if columns else scale
        if (level := values.pop("dark_level", None)) is not None:
            values["dark"] = level
        if values.get("region") == VISIBLE:
            values["region"] = Outline.of_view(self._viewer)
        if optics := self.widgets.get("optics"):
            values |= {"psf": optics.psf(), "fill_factor": optics.fill_factor.value}
        return {name: value for name, value in values.items() if value is not None}

    def stack_layers(self) -> list[Image]:
        """The chosen layer and the channels that run with it, in the viewer's order."""
        chosen = [self.layer, *self["channels"].value]
        return [layer for layer in self._viewer.layers if layer in chosen]

    def choose(self, layer: Image | None, suggested: dict[str, Any]) -> None:
        """Turn to another stack, and forget the settings that were about the last one's frames."""
        self.layer, self._offered = layer, set()
        self["channels"].value = []
        self.reset_choices()
        for name, row in self._rows.items():
            if name == "registration":  # A file's field cannot be given an empty value.
                row.line_edit.value = ""
            elif FIELDS[name].shown.per_stack:
                row.value = self._untouched[name]
            elif name in ("method", "fill_null", "refine") and name in suggested:
                row.value = suggested[name]
        if optics := self.widgets.get("optics"):
            optics.start_from(suggested.get("psf"))
        self.describe(None)

    def describe(self, stack: Stack | None) -> None:
        """Show what is known of the chosen stack, in the fields that are left automatic."""
        hints, self._channels = {}, 1
        if stack is not None and self.layer is not None:
            self._channels = stack.sizes.get("C", 1)
            hints["axes"] = stack.axes[-len(full_resolution(self.layer).shape) :]
            if stack.pixel_size:
                hints["pixel_size"] = f"{stack.pixel_size:.4g}, from the stack"
        for name in {"axes", "pixel_size"} & set(self.widgets):
            self[name].native.setPlaceholderText(hints.get(name, FIELDS[name].shown.blank))
        if optics := self.widgets.get("optics"):
            optics.set_channels(self._channels)
        self._show_what_applies()

    def reset_choices(self) -> None:
        """Follow the viewer's layers."""
        for part in self._parts:
            part.reset_choices()
        # The channels of one file run together, until the user says otherwise.
        channels, whole = self["channels"], _split_from(self.layer)
        new = [layer for layer in channels.choices if layer.unique_id not in self._offered]
        self._offered |= {layer.unique_id for layer in new}
        if siblings := [one for one in new if whole is not None and _split_from(one) is whole]:
            channels.value = [*channels.value, *siblings]
        self._show_what_applies()

    def _section(self, title: str, names: Sequence[str]) -> QWidget:
        parts = [self[name] for name in names if name in GROUPS]
        if rows := [self[name] for name in names if name not in GROUPS]:
            parts.append(Container())
            parts[-1].extend(rows)  # Unlike the constructor, this lines up the labels.
        self._parts += parts
        if not title:
            return parts[0].native
        section: Any = QCollapsible()
        self.sections[title] = section
        for part in parts:
            part.margins = (0, 0, 0, 0)
            section.addWidget(part.native)
        section.layout().setContentsMargins(0, 2, 0, 2)
        section.setDuration(0)
        section.toggled.connect(lambda: self._show_what_applies())
        heading = section.toggleButton()
        heading.setIconSize(QSize(0, 0))  # Our arrow is text, so that it follows napari's theme.
        heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        return section

    def _frame_axes(self, menu: Any) -> list[tuple[str, int]]:
        if self.layer is None:
            return []
        sizes = zip(self.layer.axis_labels, full_resolution(self.layer).shape, strict=False)
        return [(f"{label} ({size})", axis) for axis, (label, size) in enumerate(sizes)]

    def _other_channels(self, select: Any) -> list[tuple[str, Image]]:
        return [
            (layer.name, layer)
            for layer in self._viewer.layers
            if isinstance(layer, Image)
            and self.layer not in (None, layer)
            and full_resolution(layer).shape == full_resolution(self.layer).shape
            and not made_by_a_run(layer)
        ]

    def _changed(self, name: str) -> None:
        if name == "frame_axis" and self.layer is not None:
            axis = self[name].value
            source = Source.of([self.layer], self._viewer.dims.axis_labels)
            self["axes"].value = "" if axis is None else source.axes_with_frames_at(axis)
        self._show_what_applies()
        self.changed.emit(name)

    def _is_set(self, name: str) -> bool:
        return name in self._rows and self[name].value != self._untouched[name]

    def _applies(self, name: str) -> bool:
        if name in ABOUT_AXES and made_by_a_run(self.layer):
            return False  # An earlier step has settled them.
        if name == "registration_channel":
            return self._channels > 1 or bool(self.layer and self.layer.rgb)
        if name == "channels":
            return bool(self[name].choices)
        shown = FIELDS[name].shown
        if self._is_set(shown.unless):
            return False
        if shown.needs not in self._rows:
            return True
        return self[shown.needs].value == shown.being if shown.being else self._is_set(shown.needs)

    def _show_what_applies(self) -> None:
        for name, row in self._rows.items():
            row.enabled = self._applies(name)
        for title, section in self.sections.items():
            arrow = "▾" if section.isExpanded() else "▸"
            in_force = ", ".join(filter(None, map(self._in_force, self._names[title])))
            section.setText(f"{arrow} {title}: {in_force}" if in_force else f"{arrow} {title}")
            section.content().setVisible(section.isExpanded())  # Keeps Tab out of folded fields.

    def _in_force(self, name: str) -> str:
        """A word for the heading, so that no setting acts unseen from a folded section."""
        if name == "optics":
            return self[name].summary()
        if not (self._is_set(name) and self._applies(name)):
            return ""
        return "channels together" if name == "channels" else self[name].label.lower()


def _split_from(layer: Image | None) -> Stack | None:
    origin = origin_of(layer)
    return origin.channel_of if origin else None
