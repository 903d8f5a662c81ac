"""Small input widgets that magicgui lacks."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from magicgui.widgets import ComboBox, FloatSpinBox, LineEdit, Slider
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from ...stack.errors import InputError
from ...stack.limits import MAX_FRAMES


class Menu(ComboBox):
    """A drop-down list that does not grow with its longest entry."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)
        self.native.setMinimumContentsLength(6)


def layer_menu(
    viewer: ViewerModel, fits: Callable[[Layer], bool], *first: tuple[str, Any], **keywords: Any
) -> Menu:
    """A list of the viewer's layers that fit, after some other entries."""

    def choices(menu: Menu) -> list[tuple[str, Any]]:
        return [*first, *((layer.name, layer) for layer in viewer.layers if fits(layer))]

    return Menu(choices=choices, **keywords)


class OptionalCount(FloatSpinBox):
    """A whole number, which shows a word when it is turned below its least value."""

    def __init__(self, least: int, most: int, word: str) -> None:
        super().__init__(value=least - 1, min=least - 1, max=most, step=1)
        self.native.setDecimals(0)  # magicgui's box for integers cannot show a word.
        self.native.setSpecialValueText(word)

    @property
    def count(self) -> int | None:
        """The number, or None."""
        return None if self.value == self.min else round(self.value)


class Multiplier(Slider):
    """A slider from 1/32 to 32 times, in even ratios. Its label shows the factor."""

    STEPS_PER_DOUBLING = 4

    def __init__(self, title: str) -> None:
        reach = 5 * self.STEPS_PER_DOUBLING
        super().__init__(value=0, min=-reach, max=reach, readout=False, label=f"{title} ×1")
        self.changed.connect(lambda: setattr(self, "label", f"{title} ×{self.factor:g}"))

    @property
    def factor(self) -> float:
        """The factor, to the two digits that are shown."""
        return float(f"{2 ** (self.value / self.STEPS_PER_DOUBLING):.2g}")


def line(placeholder: str) -> LineEdit:
    """A line of text that shows what applies while it is empty."""
    edit = LineEdit()
    edit.native.setPlaceholderText(placeholder)
    return edit


def number(edit: LineEdit) -> float | None:
    """The number in a line, written with a decimal point or comma."""
    text = edit.value.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{edit.label}: is the comma in {text} a decimal one? Use a point or none."
        )
    try:
        return float(text.replace(",", ".")) if text else None
    except ValueError:
        raise InputError(f"{edit.label}: {text!r} is not a number. Give one, or none.") from None


def frames_in(text: str) -> list[int]:
    """The frames in a text such as "3, 7-9"."""
    frames: set[int] = set()
    for part in re.findall(r"[^,;\s]+", re.sub(r"\s*[-–]\s*", "-", text)):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        ends = sorted(map(int, match.groups(match[1]))) if match else None
        if ends is None or ends[1] >= MAX_FRAMES:
            raise InputError(f"{part!r} is not a frame. List the frames to leave out as 3, 7-9.")
        frames.update(range(ends[0], ends[1] + 1))
    return sorted(frames)


def frames_text(frames: Iterable[int]) -> str:
    """The shortest such text."""
    chosen = set(frames)
    starts = sorted(frame for frame in chosen if frame - 1 not in chosen)
    ends = sorted(frame for frame in chosen if frame + 1 not in chosen)
    runs = zip(starts, ends, strict=True)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in runs)
