"""PNG, JPEG and BMP files, which hold one frame each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from ..stack.errors import InputError
from ..stack.limits import check_size
from ..stack.stack import Stack
from .damage import reading
from .planes import Planes


@dataclass(frozen=True)
class PictureSource:
    """One picture, which is decoded whole for each read."""

    path: Path
    dtype: np.dtype

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    def read(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        pixels = _decode(self.path)
        if pixels.dtype != self.dtype:
            raise InputError(f"{self.path} differs in bit depth. Save the frames in one type.")
        return pixels[rows, cols]


def read_pictures(paths: Sequence[Path]) -> list[Stack]:
    """A lazy stack for each picture. One of each size and kind is decoded to learn its type."""
    stacks = []
    kinds: dict[object, tuple[tuple[int, ...], np.dtype]] = {}
    for path in paths:
        with reading(path), Image.open(path) as header:
            kind = (header.format, header.mode, header.size)
            check_size(header.size, "XY")
        if kind not in kinds:
            pixels = _decode(path)
            kinds[kind] = pixels.shape, pixels.dtype
        shape, dtype = kinds[kind]
        stacks.append(
            Stack(Planes(PictureSource(path, dtype), (), shape, dtype), "YXS"[: len(shape)])
        )
    return stacks


def _decode(path: Path) -> np.ndarray:
    # Pillow would cut 16-bit colour down to 8 bits.
    with reading(path):
        return np.asarray(imagecodecs.imread(path))
