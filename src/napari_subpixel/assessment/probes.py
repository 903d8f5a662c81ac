"""The frames on a few telling parts of the field, cleaned of all that could pass for aliases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from ..camera.optics import Optics
from ..camera.sampling import Sampling
from ..camera.tile import Region, Tile
from ..estimation.light import Light
from ..estimation.model import Model
from ..estimation.outliers import Cleaned, clean
from ..estimation.probes import choose_probes
from ..solver.priors import Wiener
from ..solver.solve import Solver
from ..stack.plane import Frames
from .aliases import NYQUIST
from .window import hann, window_power

GRID = (2, 2)
MOST_FRAMES, MOST_TURNED_FRAMES = 192, 64
LEAST_SIDE, OVERLAP = 64, 4  # camera pixels
CLIPPED_SHARE = 0.15  # of the frames; in fewer, a clipped pixel is a mere hole
PILED_SHARE = 0.01  # With this many pixels at the highest value, the camera clips there.
SLIP_FREQUENCY = 0.14  # cycles per camera pixel; true aliases are faint below it
RINGS = 128  # for each cycle per camera pixel
LARGER = 2.5  # Faint detail takes more pixels to show than motion does.
THUMBNAIL_SIDE = 256


@dataclass(frozen=True, eq=False)
class Probe:
    """A tile's frames, less all that lies within the camera's limit.

    That part is put back later. Without it, holes and the window's edge leak next to nothing.

    Attributes
    ----------
    rest : block
        What is left of the frames; 0 where a pixel is not `known`.
    coarse : array
        What was taken out, on the tile's camera grid.
    usable : array
        On that grid, from 1 to 0 where the specimen moves or the camera clips.
    slips, mended : (T, 2) array
        How far each frame seems to be from its place, in camera pixels, and how far `rest` was
        moved for that.
    """

    sampling: Sampling
    rest: np.ndarray
    known: np.ndarray
    coarse: np.ndarray
    usable: np.ndarray
    slips: np.ndarray
    mended: np.ndarray

    @cached_property
    def _ring_power(self) -> np.ndarray:
        """Of `coarse`, through a window as wide as the probe, in rings of 1 / `RINGS` cycles."""
        core = self.coarse[self.sampling.tile.inner()]
        window = np.outer(*(hann((np.arange(size) + 0.5) / size - 0.5) for size in core.shape))
        sizes = np.maximum(core.shape, RINGS)
        power = np.abs(fft.fft2((core - core.mean()) * window, sizes)) ** 2
        rows, cols = (fft.fftfreq(size) * RINGS for size in sizes)
        rings = np.rint(np.hypot(rows[:, None], cols)).astype(int).ravel()
        return np.bincount(rings, power.ravel()) / np.bincount(rings) + 1e-30

    def own_share(self, radii: np.ndarray, side: int) -> np.ndarray:
        """The share of a patch's amplitude that its window did not spread there from lower down."""
        power = self._ring_power
        kernel = window_power((np.arange(-RINGS // 4, RINGS // 4 + 1) + 1e-3) * side / RINGS)
        spread = ndimage.convolve1d(power, kernel / kernel.sum(), mode="mirror")
        return np.sqrt(
            np.interp(radii * RINGS, np.arange(len(power)), np.minimum(power / spread, 1))
        )


class _Picked:
    """Some frames, as a (T, Y, X) array."""

    def __init__(self, frames: Frames, picks: np.ndarray) -> None:
        self._frames, self._picks = frames, picks
        self.shape = (len(picks), *frames.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return self._frames.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        picks = self._picks[key[0]]
        runs = np.split(picks, np.flatnonzero(np.diff(picks) > 1) + 1)
        return np.concatenate([self._frames[(slice(r[0], r[-1] + 1), *key[1:])] for r in runs])


def thinned(model: Model) -> Model:
    """The model of only the frames that are compared: those in use, or a random sample of them."""
    used = np.flatnonzero(model.used)
    others = np.random.default_rng(0).permutation(used[used != model.anchor])
    most = MOST_FRAMES if model.motion == "translation" else MOST_TURNED_FRAMES
    picks, plane = np.sort([model.anchor, *others[: most - 1]]), model.plane
    mask = plane.mask and Frames.of(_Picked(plane.mask, picks))
    return replace(
        model,
        plane=replace(plane, frames=Frames.of(_Picked(plane.frames, picks)), mask=mask),
        transforms=model.transforms[picks],
        light=Light(model.light.log_gain[picks], model.light.lift[picks]),
        weights=model.weights[picks],
        reasons=("",) * len(picks),
        anchor=int(np.searchsorted(picks, model.anchor)),
        evidence=replace(model.evidence, frames=model.weights[picks].sum()),
        uncertainty=model.uncertainty[picks],
    )


def surroundings(region: Region, shape: tuple[int, int]) -> Region:
    """The region, grown within the frame if it is too small to judge."""
    starts, stops = np.array(region[::2]), np.array(region[1::2])
    sides = np.minimum(np.maximum(stops - starts, LEAST_SIDE), shape)
    top, left = np.clip((starts + stops - sides) // 2, 0, shape - sides).tolist()
    return top, top + int(sides[0]), left, left + int(sides[1])


def probe_tiles(model: Model, region: Region) -> list[Tile]:
    """The parts of the region in which the anchor frame shows most detail."""
    binning = -(-max(model.plane.shape) // THUMBNAIL_SIDE)
    every = slice(None, None, binning)
    thumbnail = model.plane.read(slice(model.anchor, model.anchor + 1))[0, every, every]
    to_frame = np.linalg.inv(model.transforms[model.anchor])
    to_frame[:2, 2] /= binning
    thumbnail = ndimage.affine_transform(thumbnail, to_frame, order=0, cval=np.nan)
    region = surroundings(region, model.plane.shape)
    tiles = choose_probes(thumbnail, binning, region, GRID, model.plane.count, larger=LARGER)
    return [Tile.around(tile.core, GRID, OVERLAP) for tile in tiles]


def read_probe(model: Model, tile: Tile, fill_factor: float) -> Probe:
    """Cut the frames on a tile, without their outliers."""
    solver = Solver(Optics(fill_factor=fill_factor), Wiener(model.evidence.averaging_out()))
    cleaned = clean(model, tile, solver)
    sampling, estimate = cleaned.sampling, cleaned.estimate
    within = np.outer(*(frequency < NYQUIST for frequency in tile.frequencies()))
    spline = estimate.blur.apply(estimate.spectrum * within)
    predicted, *slopes = (sample() for sample in sampling.samplers(spline))
    rest = cleaned.kept() - predicted
    known = np.isfinite(rest)
    rest, gradient = np.where(known, rest, 0), np.where(known, slopes, 0)
    usable = _usable(model, cleaned)

    def slips_along(slopes: np.ndarray) -> np.ndarray:
        weighted = slopes * sampling.onto_block(usable)
        normal = np.einsum("ikrc,jkrc->kij", weighted, gradient).astype(float)
        # Along stripes no shift shows, and none does harm.
        normal += 0.03 * np.trace(normal, axis1=1, axis2=2)[:, None, None] * np.eye(2)
        return np.einsum("kij,jk->ki", np.linalg.pinv(normal), np.sum(weighted * rest, (2, 3)))

    # A wrong shift leaves the specimen's slope in a frame, in step with the phase that the frame
    # is wrongly given. That is just what an alias does, so no such slope may stay.
    slips = slips_along(gradient)
    gentle = np.outer(*(np.exp(-((f / SLIP_FREQUENCY) ** 2)) for f in tile.frequencies()))
    smooth = estimate.blur.apply(estimate.spectrum * gentle.astype(np.float32))
    sure = slips_along(np.where(known, [sample() for sample in sampling.samplers(smooth)[1:]], 0))
    rest -= np.einsum("ki,ikrc->krc", sure.astype(np.float32), gradient)

    places = np.indices(tile.shape) * GRID[0] + (GRID[0] - 1) / 2
    coarse = ndimage.map_coordinates(spline, places, prefilter=False, mode="reflect")
    return Probe(sampling, rest, known, coarse, usable, slips, sure)


def _usable(model: Model, cleaned: Cleaned) -> np.ndarray:
    sampling = cleaned.sampling
    spoilt = np.zeros(sampling.tile.shape, bool) if cleaned.moving is None else cleaned.moving
    # Clipping makes edges sharper than any that the optics passed. The model has no ceiling
    # where much is clipped, as the image keeps those values.
    raw = sampling.cut(lambda *part: model.plane.frames[part])
    values, ceiling = raw[np.isfinite(raw)], model.plane.ceiling
    if ceiling is None and values.size and np.mean(values == values.max()) > PILED_SHARE:
        ceiling = values.max()
    if ceiling is not None:
        frames = np.array([sampling.onto_tile(frame, k) for k, frame in enumerate(raw)])
        spoilt = spoilt | (np.mean(frames >= ceiling, axis=0) > CLIPPED_SHARE)
    around = ndimage.maximum_filter(spoilt, 7).astype(np.float32)
    return (1 - ndimage.gaussian_filter(around, 1.5)).clip(0, 1)
