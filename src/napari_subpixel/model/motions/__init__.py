"""The kinds of motion that a whole frame can have. Each is a file of this folder, which holds:

BASIS : (6, n) array
    The changes that it allows, in the shift along rows and columns and the four linear terms.
nearest(linear) : (T, 2, 2) array
    The linear parts of this kind that come closest to the given ones.
"""

from importlib import import_module
from types import ModuleType
from typing import Literal, get_args

KindName = Literal["translation", "rigid", "affine"]  # from the simplest on
KINDS: tuple[str, ...] = get_args(KindName)
STAGE_KINDS = KINDS[: KINDS.index("rigid") + 1]  # those that keep the specimen's size and shape


def kind_named(name: str) -> ModuleType:
    return import_module(f".{name}", __name__)
