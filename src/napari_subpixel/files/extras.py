"""Libraries that only some users need."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from ..stack.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs the `{extra}` extra, which is not installed. Install it with: "
            f"pip install {module.replace('_', '-')}"
        )
    return import_module(module)
