"""PNG, JPEG and BMP files, which hold one frame each."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from ..stack.errors import InputError
from ..stack.limits import check_size
from ..stack.stack import Stack
from .damage import reading
from .planes import Planes


def read_pictures(paths: Sequence[Path]) -> list[Stack]:
    """A lazy stack for each picture. One of each size and kind is decoded to learn its type."""
    stacks = []
    kinds: dict[object, tuple[tuple[int, ...], np.dtype]] = {}
    for path in paths:
        with reading(path), Image.open(path) as header:
            kind = (header.format, header.mode, header.size)
            check_size(header.size, "XY")
            if kind not in kinds:
                pixels = np.asarray(imagecodecs.imread(path))  # Pillow cuts colour to 8 bits.
                kinds[kind] = pixels.shape, pixels.dtype
        shape, dtype = kinds[kind]
        data = Planes(partial(_decode, path, dtype), (), shape, dtype, [path])
        stacks.append(Stack(data, "YXS"[: len(shape)]))
    return stacks


def _decode(path: Path, dtype: np.dtype, plane: int, rows: slice, cols: slice) -> np.ndarray:
    with reading(path):
        pixels = np.asarray(imagecodecs.imread(path))
    if pixels.dtype != dtype:
        raise InputError(f"{path} differs in bit depth. Save the frames in one type.")
    return pixels[rows, cols]
