"""Units of length and time as files spell them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

_MICROMETRES = {
    "pm": 1e-6, "picometer": 1e-6, "å": 1e-4, "angstrom": 1e-4, "ångström": 1e-4,
    "nm": 1e-3, "nanometer": 1e-3,
    "μm": 1.0, "um": 1.0, "micron": 1.0, "micrometer": 1.0, "mm": 1e3, "millimeter": 1e3,
    "cm": 1e4, "centimeter": 1e4, "m": 1e6, "meter": 1e6, "inch": 25_400.0,
}  # fmt: skip
_SECONDS = {
    "μs": 1e-6, "us": 1e-6, "microsecond": 1e-6, "ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3,
    "s": 1.0, "sec": 1.0, "second": 1.0, "min": 60.0, "minute": 60.0,
    "h": 3600.0, "hr": 3600.0, "hour": 3600.0,
}  # fmt: skip


def factor(unit: object, axis: str = "X") -> float | None:
    """Micrometres in one `unit`, or seconds along T; None if it is no such unit."""
    table = _SECONDS if axis == "T" else _MICROMETRES
    # ImageJ writes µ and Å as Java's escapes, and Unicode has two of each.
    name = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(unit))
    name = unicodedata.normalize("NFKC", name)
    name = name.strip().lower().replace("metre", "meter")
    return table.get(name) or table.get(name.removesuffix("s"))


def spacing_from(steps: Mapping[str, tuple[Any, object]]) -> dict[str, float]:
    """The usable ones of each axis's (value, unit), in micrometres and seconds."""
    spacing = {
        axis: abs(float(value or 0)) * (factor(unit, axis) or 0)
        for axis, (value, unit) in steps.items()
    }
    return {axis: step for axis, step in spacing.items() if 0 < step < math.inf}
