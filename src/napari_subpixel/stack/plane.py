"""The frames of one channel and focal plane, as the engine reads them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .store import private_copy

EVERYTHING = slice(None)
SAMPLE_FRAMES, SAMPLE_SIDE = 5, 160
# A clipped patch this wide hides too much to be bridged from its rim, so it keeps its value.
CLIPPED_PATCH = 5


@dataclass(frozen=True, eq=False)
class Frames:
    """A (T, Y, X) view of a run of frames in a (..., T, Y, X) array."""

    data: Any
    index: tuple[int, ...]
    start: int
    stop: int

    @classmethod
    def of(cls, data: Any, index: tuple[int, ...] = ()) -> "Frames":
        return cls(data, index, 0, data.shape[-3])

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.stop - self.start, self.data.shape[-2], self.data.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        run = range(self.start, self.stop)[key[0]]
        return self.data[(*self.index, slice(run.start, run.stop), *key[1:])]

    def during(self, start: int, stop: int) -> "Frames":
        return replace(self, start=self.start + start, stop=self.start + stop)


@dataclass(frozen=True, eq=False)
class Plane:
    """Frames with their corrections. They are read as float32, with NaN for "no data".

    Values are `((raw - dark) / flat - level) / unit - pattern`. Taking out the level and the unit
    first is what makes every later step blind to the camera's offset, units and dtype.
    """

    frames: Frames
    level: float = 0.0
    unit: float = 1.0
    dark: np.ndarray | None = None  # (Y, X), like flat, pattern and faulty
    flat: np.ndarray | None = None
    pattern: np.ndarray | None = None
    faulty: np.ndarray | None = None
    mask: Frames | None = None
    ceiling: float | None = None

    @property
    def count(self) -> int:
        return self.frames.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.frames.shape[1:]

    def read(self, frames: slice, rows: slice = EVERYTHING, cols: slice = EVERYTHING) -> np.ndarray:
        """A corrected (frames, rows, cols) patch. Infinities may remain; they mean no data too."""
        raw = light = self.frames[frames, rows, cols]
        values = np.empty(raw.shape, np.float32)
        with np.errstate(all="ignore"):
            if self.dark is not None:
                light = light - self.dark[rows, cols]
            if self.flat is not None:
                light = light / self.flat[rows, cols]
            exact = np.result_type(light.dtype, np.float32)
            centred = np.subtract(
                light, self.level, out=values if exact == np.float32 else None, dtype=exact
            )
            np.multiply(centred, 1 / self.unit, out=values)
        if self.pattern is not None:
            values -= self.pattern[rows, cols]
        if self.faulty is not None:
            values[:, self.faulty[rows, cols]] = np.nan
        if self.mask is not None:
            values[self.mask[frames, rows, cols] != 0] = np.nan
        if self.ceiling is not None:
            values[_in_small_patches(raw >= self.ceiling)] = np.nan
        return values

    def sample(self) -> np.ndarray:
        """The middle of a few frames, spread over the stack."""
        rows, cols = (
            slice(max(0, (size - SAMPLE_SIDE) // 2), (size + SAMPLE_SIDE) // 2)
            for size in self.shape
        )
        return np.concatenate([self.read(slice(k, k + 1), rows, cols) for k in self._picks])

    def raw_sample(self) -> np.ndarray:
        """Pixels from all over a few frames, as they were recorded."""
        return self._spread(self.frames)

    def _spread(self, frames: Frames) -> np.ndarray:
        return np.concatenate([frames[k : k + 1, *self._sparse] for k in self._picks])

    @property
    def _picks(self) -> np.ndarray:
        return np.unique(np.linspace(0, self.count - 1, SAMPLE_FRAMES).astype(int))

    @property
    def _sparse(self) -> tuple[slice, ...]:
        return tuple(slice(None, None, -(-size // 64)) for size in self.shape)

    def normalised(self) -> "Plane":
        """This plane with a level and a unit that bring its values near 0 ± 1."""
        light = self.raw_sample().astype(float)
        if self.dark is not None:
            light -= self.dark[self._sparse]
        if self.flat is not None:
            light /= self.flat[self._sparse]
        if self.mask is not None:
            light[self._spread(self.mask) != 0] = np.nan
        light = light[np.isfinite(light)]
        if not light.size:
            return self
        level = float(np.median(light))
        deviation = np.abs(light - level)
        unit = float(max(np.quantile(deviation, 0.9), 1e-3 * deviation.max()) or abs(level) or 1)
        return replace(self, level=level, unit=unit)

    def during(self, start: int, stop: int) -> "Plane":
        mask = self.mask and self.mask.during(start, stop)
        return replace(self, frames=self.frames.during(start, stop), mask=mask)

    def held(self) -> "Plane":
        """This plane on a private copy of its frames."""
        return replace(self, frames=Frames.of(private_copy(self.frames)))


class Blend:
    """Several planes as one (T, Y, X) array, each weighted by how much structure it shows."""

    dtype = np.dtype(np.float32)

    def __init__(self, planes: list[Plane]) -> None:
        self._planes = planes
        self.shape = planes[0].frames.shape
        self._shares = [_structure(plane.sample()) for plane in planes]

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        patches = (plane.read(*key) for plane in self._planes)
        total: np.ndarray = np.zeros(1, np.float32)
        weight = total
        with np.errstate(invalid="ignore"):
            for patch, share in zip(patches, self._shares, strict=True):
                known = np.isfinite(patch)
                total = total + share * np.where(known, patch, 0)
                weight = weight + share * known
            return np.asarray(total / weight)


def _structure(frames: np.ndarray) -> np.float32:
    """The correlation of neighbouring pixels: 0 for noise, 1 for a clean picture."""
    frames = np.nan_to_num(frames, posinf=0, neginf=0).clip(-10, 10)
    frames -= frames.mean((1, 2), keepdims=True)
    shared = np.mean(frames[:, 1:] * frames[:, :-1]) / (np.mean(frames**2) + 1e-12)
    return np.float32(max(shared, 0.01))


def _in_small_patches(clipped: np.ndarray) -> np.ndarray:
    if not clipped.any():
        return clipped
    from scipy import ndimage

    wide = ndimage.minimum_filter(clipped, CLIPPED_PATCH, axes=(1, 2))
    return clipped & ~ndimage.maximum_filter(wide, CLIPPED_PATCH + 2, axes=(1, 2))
