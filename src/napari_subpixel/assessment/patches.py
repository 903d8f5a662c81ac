"""Small patches of the specimen as each frame saw them, in the specimen's own frequencies.

The window moves with the specimen and the transform is taken at the pixels' true places, so a
frequency has the same value in every frame, under any motion. Only its aliases differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from ..camera.optics import Optics
from ..camera.sampling import Sampling
from ..camera.tile import Region, Tile
from ..estimation.model import Model
from ..estimation.outliers import Cleaned, clean
from ..estimation.probes import choose_probes
from ..solver.priors import Wiener
from ..solver.solve import Solver
from .aliases import NYQUIST, Aliases, aliases_for

GRID = (2, 2)
SIDES = (32, 24, 16)  # camera pixels; the largest that fits is taken
SPREAD = 0.141  # the standard deviation of a squared Hann window, over its side
FEWEST_FRAMES = 4  # Each half needs two to tell anything from its aliases.
WHOLE = 0.9  # A frame must see this share of what the better frames see of a patch.
CLIPPED_SHARE = 0.15  # of the frames; in fewer, a clipped pixel is a mere hole
SLIP_FREQUENCY = 0.14  # cycles per camera pixel; true aliases are faint below it
RINGS = 128  # for each cycle per camera pixel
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
        window = np.outer(*(_hann((np.arange(size) + 0.5) / size - 0.5) for size in core.shape))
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


@dataclass(frozen=True, eq=False)
class Patch:
    """A square of a probe, around the tile's camera pixel `centre`, and the frames that see it."""

    probe: Probe
    centre: np.ndarray
    side: int
    frames: np.ndarray
    detail: float

    @property
    def aliases(self) -> Aliases:
        return aliases_for(self.side)

    @property
    def linear(self) -> np.ndarray:
        """(frames, 2, 2) from a step in each frame to a step over the specimen."""
        return self.probe.sampling.cameras[self.frames, :, :2]

    @property
    def in_block(self) -> np.ndarray:
        """(frames, 2) where the centre lies in each frame's part of the probe."""
        corners = self.probe.sampling.cameras[self.frames, :, 2]
        return np.linalg.solve(self.linear, (self.centre - corners)[..., None])[..., 0]

    @property
    def on_sensor(self) -> np.ndarray:
        """(frames, 2) where the centre lies on the sensor; its fraction is the sub-pixel phase."""
        return self.in_block + self.probe.sampling.origins[self.frames]

    @property
    def sensor_shifts(self) -> np.ndarray:
        """(frames, 2) where one pixel of the sensor lies on the specimen."""
        places = self.on_sensor - self.probe.mended[self.frames]
        return np.einsum("kij,kj->ki", self.linear, places.mean(0) - places)

    def spectra(self) -> tuple[np.ndarray, np.ndarray]:
        """The probe's `rest` as (cells, orders, frames, bins), and `coarse` as (cells, bins)."""
        probe, aliases, linear = self.probe, self.aliases, self.linear
        is_shifted = probe.sampling.is_shifted
        nearest = np.rint(self.in_block).astype(int)
        offsets = np.einsum("kij,kj->ki", linear, nearest - self.in_block)
        reach = self.side // 2
        if not is_shifted:
            reach = min(int(np.ceil(reach * np.abs(np.linalg.inv(linear)).sum(2).max())), 2 * reach)
        steps = np.arange(-reach, reach + 1)
        down, across = (
            (linear[:, axis, 0, None, None] * steps[:, None] + offsets[:, axis, None, None])
            + linear[:, axis, 1, None, None] * steps
            for axis in (0, 1)
        )
        window = _hann(down / self.side) * _hann(across / self.side)
        if probe.usable.min() < 1:
            places = [down + self.centre[0], across + self.centre[1]]
            window *= ndimage.map_coordinates(probe.usable, places, order=1)
        rest, known = (
            _around(block, self.frames, nearest, steps) * window
            for block in (probe.rest, probe.known)
        )
        density = np.abs(np.linalg.det(linear)) * window.sum((1, 2))
        rest *= (density / np.maximum(known.sum((1, 2)), 1e-9))[:, None, None]

        # Turned frames need frequencies between the transform's own, so theirs is made finer.
        size = self.side * (2 if is_shifted else 4)
        spectra = _sampled_transform(rest, steps, size, aliases.frequencies, linear, is_shifted)
        by_bin, by_order = (
            np.exp(-2j * np.pi * (part @ offsets.T)).astype(np.complex64)
            for part in (aliases.base, aliases.orders)
        )
        spectra *= by_bin.transpose(0, 2, 1)[:, None]
        spectra *= by_order[..., None]

        steps = np.arange(-self.side // 2, self.side // 2 + 1)
        coarse, window = (
            _around(image[None], np.zeros(1, int), self.centre[None], steps)
            for image in (probe.coarse, probe.usable)
        )
        window = window * np.outer(*(_hann(steps / self.side),) * 2)
        coarse = (coarse - np.sum(coarse * window) / window.sum()) * window
        base = aliases.base[:, None]
        coarse = _sampled_transform(coarse, steps, 2 * self.side, base, linear, True)
        return spectra, coarse[:, 0, 0] * probe.own_share(aliases.radii[:, 0], self.side)


def _hann(place: np.ndarray) -> np.ndarray:
    return np.cos(np.float32(np.pi) * place.clip(-0.5, 0.5).astype(np.float32)) ** 2


def window_power(steps: np.ndarray) -> np.ndarray:
    """The power that the window spreads this many steps of its transform away; 1 at none."""
    return (np.sinc(steps) / (1 - steps**2)) ** 2


def _around(
    block: np.ndarray, frames: np.ndarray, centres: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    rows, cols = (
        (centres[:, axis, None] + steps).clip(0, block.shape[axis + 1] - 1) for axis in (0, 1)
    )
    return block[frames[:, None, None], rows[:, :, None], cols[:, None]]


def _sampled_transform(
    images: np.ndarray,
    steps: np.ndarray,
    size: int,
    frequencies: np.ndarray,
    linear: np.ndarray,
    is_shifted: bool,
) -> np.ndarray:
    """Each image's transform about its middle, at (cells, orders, bins) of the specimen."""
    padded = np.zeros((len(images), size, size), np.float32)
    padded[:, steps[:, None] % size, steps % size] = images
    transforms = fft.fft2(padded).reshape(len(images), -1)
    in_frames = frequencies.reshape(-1, 2) @ (np.eye(2)[None] if is_shifted else linear)
    bins = np.rint(in_frames * size).astype(np.int32) % size
    values = np.take_along_axis(transforms, bins[..., 0] * size + bins[..., 1], 1)
    return np.moveaxis(values.reshape(-1, *frequencies.shape[:-1]), 0, 2)


def surroundings(region: Region, shape: tuple[int, int]) -> Region:
    """The region, grown within the frame if it is too small to judge."""
    starts, stops = np.array(region[::2]), np.array(region[1::2])
    sides = np.minimum(np.maximum(stops - starts, 2 * SIDES[0]), shape)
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
    tiles = choose_probes(thumbnail, binning, region, GRID, model.plane.count)
    return [Tile.around(tile.core, GRID, SIDES[-1] // 4) for tile in tiles]


def read_probe(model: Model, tile: Tile, fill_factor: float) -> Probe:
    """Cut the frames on a tile, without their outliers."""
    solver = Solver(Optics(fill_factor=fill_factor), Wiener(model.evidence.averaging_out()))
    cleaned = clean(model, tile, solver)
    sampling, estimate = cleaned.sampling, cleaned.estimate
    within = np.outer(*(frequency < NYQUIST for frequency in tile.frequencies()))
    spline = estimate.blur.apply(estimate.spectrum * within)
    predicted, *slopes = (sample() for sample in sampling.samplers(spline))
    rest = cleaned.kept() - predicted
    known = np.isfinite(rest) & model.used[:, None, None]
    rest, gradient, usable = (
        np.where(known, rest, 0),
        np.where(known, slopes, 0),
        _usable(model, cleaned),
    )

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
    if model.plane.ceiling is not None:
        # Clipping makes edges sharper than any that the optics passed.
        raw = sampling.cut(lambda *part: model.plane.frames[part])
        frames = np.array([sampling.onto_tile(raw[k], k) for k in np.flatnonzero(model.used)])
        spoilt = spoilt | (np.mean(frames >= model.plane.ceiling, axis=0) > CLIPPED_SHARE)
    around = ndimage.maximum_filter(spoilt, 7).astype(np.float32)
    return (1 - ndimage.gaussian_filter(around, 1.5)).clip(0, 1)


def patches_of(probes: list[Probe], used: np.ndarray) -> list[Patch]:
    """Overlapping patches of the largest size that enough frames see, the most detailed first."""
    for side in SIDES:
        patches = [patch for probe in probes for patch in _patches(probe, used, side)]
        if patches:
            most = max(len(patch.frames) for patch in patches)
            patches = [patch for patch in patches if len(patch.frames) >= 0.75 * most]
            if most >= 0.75 * used.sum() or side == SIDES[-1] or len(patches) > 3:
                return sorted(patches, key=lambda patch: -patch.detail * len(patch.frames))
    return []


def _patches(probe: Probe, used: np.ndarray, side: int) -> Iterator[Patch]:
    tile, frames = probe.sampling.tile, np.flatnonzero(used)
    known = np.array(
        [probe.sampling.onto_tile(probe.known[k].view(np.uint8), k) for k in frames], np.float32
    )
    # Patches lie where most frames do, and in the core as far as that is large enough.
    count = known.sum(0)
    shared = count >= 0.5 * count.max()
    centres, windows = [], []
    for axis, core in enumerate(tile.inner()):
        seen = np.flatnonzero(shared.any(1 - axis))
        first = max(seen[0] + side // 2 - 2, core.start + side // 4)
        last = min(seen[-1] - side // 2 + 2, core.stop - side // 4)
        if last < first:
            return
        along = np.linspace(first, last, 1 + round(2 * (last - first) / side + 0.2)).astype(int)
        centres.append(along)
        windows.append(_hann((np.arange(tile.shape[axis]) - along[:, None]) / side) ** 2)

    def mean(images: np.ndarray) -> np.ndarray:
        return windows[0] @ images @ windows[1].T / (3 * side / 8) ** 2

    usable = probe.usable**2
    shares, details = mean(known * usable), mean(np.hypot(*np.gradient(probe.coarse)) * usable)
    enough = np.maximum(WHOLE * np.quantile(shares, 0.75, axis=0), 0.5 * mean(usable))
    for i, j in np.argwhere(mean(usable) > 0.15):
        seeing = frames[shares[:, i, j] >= enough[i, j]]
        if len(seeing) >= FEWEST_FRAMES:
            centre = np.array([centres[0][i], centres[1][j]])
            yield Patch(probe, centre, side, seeing, float(details[i, j]))
