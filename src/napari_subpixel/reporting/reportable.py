"""What is reported on. A `Result` has all of this, and documents it."""

from typing import Any, Protocol

from ..estimation.imager import Imager
from ..estimation.registration import Registration
from ..stack.stack import Stack


class Reportable(Protocol):
    stack: Stack
    registration: Registration
    imagers: dict[tuple[int, ...], Imager | None]
    options: Any
    windows: list[tuple[int, int]] | None

    def __getattr__(self, name: str) -> Any: ...
