"""A simulated microscope for tests and benchmarks. It shares no code with the product.

A scene is drawn on a grid finer than any result, blurred, moved, and averaged over each pixel.
Lengths are in camera pixels, and a scene's brightest point is near 200.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage


def texture(shape, fineness, rng, slope=1.3):
    """Detail at every size, like tissue."""
    radius = np.hypot(*np.meshgrid(fft.rfftfreq(shape[1]), fft.fftfreq(shape[0]))) * fineness
    noise = fft.rfft2(rng.normal(size=shape))
    image = fft.irfft2(noise * (radius + 0.03) ** -slope * np.exp(-2 * radius**2), shape)
    return 100 + 25 * image / image.std()


def smooth(shape, fineness, rng):
    image = ndimage.gaussian_filter(rng.normal(size=shape), 4 * fineness, mode="wrap")
    return 100 + 25 * image / image.std()


def fibres(shape, fineness, rng):
    """Thin arcs on a dim background, like a fluorescence field."""
    image = np.zeros(shape)
    along = np.arange(-40, 40, 0.2 / fineness)
    for _ in range(max(4, image.size // (350 * fineness**2))):
        angle = rng.uniform(0, np.pi) + along * rng.normal(0, 0.02)
        steps = 0.2 * np.array([np.sin(angle), np.cos(angle)])
        path = (np.cumsum(steps, axis=1) + rng.uniform(0, shape)[:, None]).astype(int)
        np.add.at(image, (path[0] % shape[0], path[1] % shape[1]), rng.uniform(0.3, 1))
    image = ndimage.gaussian_filter(image, 0.35 * fineness, mode="wrap")
    return 5 + 195 * image / np.quantile(image, 0.9995)


def spots(shape, fineness, centres, fluxes, sigma=0.4):
    """Gaussian beads; `centres` are in camera pixels of the scene, and fluxes sum over those."""
    rows, cols = ((np.arange(size) + 0.5) / fineness - 0.5 for size in shape)
    down, across = (
        np.exp(-((axis - at[:, None]) ** 2) / (2 * sigma**2))
        for axis, at in zip((rows, cols), np.transpose(centres), strict=True)
    )
    return (down.T * fluxes) @ across / (2 * np.pi * sigma**2)


def beads(shape, fineness, rng):
    """Few beads over a hundredfold range of brightness."""
    count = max(8, shape[0] * shape[1] // (400 * fineness**2))
    centres = rng.uniform(0, np.divide(shape, fineness), (count, 2))
    return 2 + spots(shape, fineness, centres, 2 * 10 ** rng.uniform(0, 2, count))


def lattice(shape, fineness, rng, period=6.3):
    rows, cols = (np.cos(2 * np.pi * np.arange(size) / (period * fineness)) for size in shape)
    return 20 + 40 * np.outer(1 + rows, 1 + cols)


def jitter(count, rng, reach=2.0):
    shifts = rng.uniform(-reach, reach, (count, 2))
    return shifts - shifts[0]


def transforms_of(shifts, shape, degrees=0.0, stretch=0.0):
    """Shifts at the centre, with a turn and a stretch of the rows about it."""
    angle = np.radians(np.broadcast_to(degrees, len(shifts)))
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear[:, 0] *= 1 + np.asarray(stretch)
    transforms, centre = np.tile(np.eye(3), (len(shifts), 1, 1)), (np.array(shape) - 1) / 2
    transforms[:, :2, :2] = np.moveaxis(linear, -1, 0)
    transforms[:, :2, 2] = shifts + centre - transforms[:, :2, :2] @ centre
    return transforms


def places_of(transforms, bends):
    """(T, 2, rows, cols) where each frame's pixels lie on the reference."""
    pixels = np.r_[np.indices(bends.shape[2:]), np.ones((1, *bends.shape[2:]))]
    return np.einsum("kij,jrc->kirc", transforms[:, :2], pixels) + bends


def smooth_bends(count, shape, sigmas, size=1.0, seed=0):
    """Random displacements of this rms, smooth over `sigmas` pixels, and none in frame 0."""
    noise = np.random.default_rng(seed).normal(size=(count, 2, *shape))
    bends = ndimage.gaussian_filter(noise, (0, 0, *sigmas), mode="wrap")
    return (bends - bends[0]) * size / (np.sqrt(2) * bends.std())


def spots_on(stack, centres, heights, sigma=1.0):
    """(T, rows, cols) Gaussian spots at (T, N, 2) places of the reference, with (T, N) heights."""
    rows, cols = (
        np.arange(size) + (stack.shifts[:, None, axis] - centres[..., axis])[..., None]
        for axis, size in enumerate(stack.light.shape[1:])
    )
    down, across = (np.exp(-(along**2) / (2 * sigma**2)) for along in (rows, cols))
    return np.einsum("kn,kni,knj->kij", np.broadcast_to(heights, down.shape[:2]), down, across)


@dataclass
class Simulated:
    """Noise-free `light`, and the `truth` at the scale asked for, which frame 0 covers."""

    light: np.ndarray
    truth: np.ndarray
    shifts: np.ndarray
    transforms: np.ndarray
    rng: np.random.Generator

    def frames(self, noise=2.0):
        return self.light + self.rng.normal(0, noise, self.light.shape)

    def photons(self, at_200):
        """Counted photons, in the truth's units."""
        return self.rng.poisson(self.light.clip(0) * at_200 / 200) * (200 / at_200)

    def error(self, image, border=4):
        """Root mean square, away from the rim."""
        rim = border * len(self.truth) // self.light.shape[1]
        inner = slice(rim, -rim or None)
        return float(np.sqrt(np.mean((image - self.truth)[inner, inner] ** 2)))

    def shift_error(self, shifts):
        """Root mean square over the frames that were placed, less their common offset."""
        error = (shifts - self.shifts)[np.isfinite(shifts[:, 0])]
        return float(np.sqrt(np.mean((error - error.mean(0)) ** 2)))


def simulate(
    scene=texture,
    shape=(64, 64),
    shifts=16,
    *,
    scale=2,
    psf=0.3,
    seed=0,
    fineness=None,
    bends=None,
    **motion,
):
    """`shifts` is an array, or a number of frames that jitter. `psf` is a sigma or an OTF.

    `bends` are (T, 2, rows, cols) displacements on top of each frame's transform.
    """
    rng = np.random.default_rng(seed)
    shifts = jitter(shifts, rng) if np.isscalar(shifts) else np.asarray(shifts, float)
    scale = np.broadcast_to(scale, 2)
    fineness = fineness or int(np.lcm(*scale)) * -(-4 // int(np.lcm(*scale)))
    transforms = transforms_of(shifts, shape, **motion)
    corners = np.array([[0, 0, shape[0], shape[0]], [0, shape[1], 0, shape[1]], [1, 1, 1, 1]])
    pad = int(np.abs(transforms @ corners - corners).max()) + 8
    pad += 0 if bends is None else int(np.abs(bends).max())
    world = scene(tuple(fineness * (size + 2 * pad) for size in shape), fineness, rng)

    rows, cols = fft.fftfreq(len(world))[:, None], fft.rfftfreq(world.shape[1])
    radius = np.hypot(rows, cols) * fineness
    blur = psf(radius) if callable(psf) else np.exp(-2 * (np.pi * psf * radius) ** 2)
    for frequency in (rows, cols):
        blur = blur * np.sinc(fineness * frequency) / np.sinc(frequency)
    spline = ndimage.spline_filter(fft.irfft2(fft.rfft2(world) * blur, world.shape))
    to_world = np.diag([fineness, fineness, 1.0])
    to_world[:2, 2] = (pad + 0.5) * fineness - 0.5
    light = [
        ndimage.affine_transform(spline, to_world @ t, output_shape=shape, prefilter=False)
        for t in transforms
    ]
    if bends is not None:
        places = places_of(transforms, bends) * fineness + to_world[0, 2]
        light = [ndimage.map_coordinates(spline, one, prefilter=False) for one in places]
    seen = world[pad * fineness : -pad * fineness, pad * fineness : -pad * fineness]
    blocks = (shape[0] * scale[0], fineness // scale[0], shape[1] * scale[1], fineness // scale[1])
    return Simulated(np.array(light), seen.reshape(blocks).mean((1, 3)), shifts, transforms, rng)


def decibels(worse, better):
    """How much larger one error is than another."""
    return 20 * np.log10(worse / better)
