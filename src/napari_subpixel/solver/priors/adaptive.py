"""The adaptive prior, which smooths along fibres and edges but not across them.

It penalises `vᵀ M v` at every pixel. v is the image's Hessian, and M is about the inverse of v's
covariance C nearby, as the estimate before shows it. Along a fibre C has rank one, so everything
but the fibre's own profile is smoothed. The same holds within a membrane of a volume.

The constants have no units. They were chosen by a search for the least error on simulated stacks
of a dozen specimens, from tissue to single beads.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ...model.grid import Scale, outer_sum
from ...model.optics import Optics, to_image, to_spectrum
from ...model.spectrum import Spectrum
from ...model.statistics import Statistics
from ...stack.threads import kernel
from ..curvature import Images, VolumeHessian
from ..problem import Penalty, Problem
from .base import Wiener

STIFFNESS = 0.5  # of M, relative to the Wiener prior where that and the frames weigh the same
FLAT_FLOOR = 0.01  # added to C, as a share of its mean: nowhere is certain to be flat
# Where the first estimate is nearly all noise, its curvature says nothing about the specimen, and
# following it would draw fibres. So C's floor rises steeply as the share of noise nears one.
DOUBT_SHARE, DOUBT_POWER = 4.0, 16
ROUNDNESS = 0.004  # added to C, as a share of its trace: no fibre is certain to be straight
# Each round sharpens what the last one found, which would make an even texture clump. So this
# share of the first estimate's C stays in every round.
FIRST_SHARE = 0.33
WIENER_SHARE = 0.005  # of the Wiener prior stays, for what the specimen's spectrum rules out
# The window's sigma is one fine pixel where the frames reach this frequency, in cycles per fine
# pixel, and grows as a power of how much less they reach.
WINDOW_FREQUENCY, WINDOW_POWER, WINDOW_LIMITS = 0.4, 0.7, (0.6, 4.0)
# A few small objects in an empty field want more smoothing, less trust in the first estimate, which
# rings around them, and a narrower window. So those three are scaled by these powers of
# `Statistics.emptiness`, which is capped at the last number.
STIFFER, FORGETFUL, NARROWER, EMPTIEST = 0.1, -1.6, -0.18, 12.0
STEEPEST_FALL = 14.0  # A larger `Spectrum.fall` is too steep for a Hessian; see `_whitening`.
# Where the specimen is an even texture, with less `Statistics.emptiness` than this, neither a
# second round nor a finer grid gains a tenth of a decibel.
EVEN_TEXTURE = 2.2
# The preconditioner's steps grow with C, up to this many times their usual length. Beyond that the
# frames hold the image, and not the prior.
MOST_EASING = np.float32(15)
# Each second difference is smoothed sideways by this much, so that no direction is favoured.
ASIDE = np.float32(0.15)
CROSS = np.float32(np.sqrt(2) / 4)  # from the four corners to √2 times the mixed derivative


@dataclass(frozen=True)
class Adaptive(Wiener):
    is_checked = True
    description = "a locally adaptive prior on the image's second derivatives"

    @property
    def rounds(self) -> int:
        return 1 if self.statistics.emptiness < EVEN_TEXTURE else 3

    @property
    def coarsest_grid(self) -> int:
        """It sharpens edges past what the frames hold, for which it needs room."""
        return 2 if self.statistics.emptiness < EVEN_TEXTURE else 4

    def reweighted(self, first: Problem, history: list[np.ndarray]) -> Penalty:
        tile, statistics = first.fused.tile, self.statistics
        energy, stiffness, floor, window = _constants(statistics, self.optics, tile.scale)
        whitening = _whitening(statistics, *tile.frequencies())
        hessian = _hessian_for(statistics, tile.scale)
        shares = [(history[0], FIRST_SHARE * _emptiness(statistics) ** FORGETFUL)]
        images = (
            (to_image(spectrum * (whitening * np.float32(energy**-0.5))), share)
            for spectrum, share in [*shares * (len(history) > 1), (history[-1], 1.0)]
        )
        weight = np.float32(STIFFNESS * stiffness * self.strength)
        covariance = hessian.covariance(images, window)
        easing, usual = _eased(covariance, floor, hessian.entries)
        metric, typical = hessian.inverted(covariance, weight, np.float32(floor)), weight / usual
        fine = (f / size for f, size in zip(tile.frequencies(), tile.scale, strict=True))

        def under(metric: np.ndarray, factor: float, spectrum: np.ndarray) -> np.ndarray:
            image = to_image(spectrum * whitening)
            hessian.penalise(image, metric)
            pressed = to_spectrum(image)
            if factor != 1 or whitening.ndim:
                pressed *= whitening * np.float32(factor)
            return pressed

        typical *= hessian.stiffness
        stationary = np.minimum(first.penalty.stationary, np.float32(first.fused.density))
        stationary *= np.float32(WIENER_SHARE)
        return Penalty(
            stationary,
            partial(under, metric, 1),
            np.float32(typical) * whitening**2 * hessian.response(*fine),
            easing=partial(under, easing, float(typical)),
        )


PRIOR = Adaptive


class PlaneHessian:
    """The Hessian of a plane. See `VolumeHessian` for what its methods do."""

    entries, stiffness = 3, 1.0

    def response(self, *frequencies: np.ndarray) -> np.ndarray:
        return hessian_response(*frequencies)

    def covariance(self, images: Images, sigma: float) -> np.ndarray:
        for n, (image, share) in enumerate(images):
            if not n:
                products = np.zeros((len(image), 6, image.shape[1]), np.float32)
            _add_hessian_products(image, np.float32(share), products)
        reach = int(2.5 * sigma) + 1
        window = np.exp(-0.5 * (np.arange(reach + 1) / sigma) ** 2)
        window = np.r_[0.5, window[1:], [0] * (1 - reach % 2)]
        return _smoothed(products, (window / (2 * window.sum())).astype(np.float32))

    def inverted(self, covariance: np.ndarray, weight: np.float32, floor: np.float32) -> np.ndarray:
        _invert(covariance, weight, floor)
        return covariance

    def penalise(self, image: np.ndarray, metric: np.ndarray) -> None:
        _penalise(image, metric)


def _eased(covariance: np.ndarray, floor: float, entries: int) -> tuple[np.ndarray, float]:
    """About the inverse of M, as a multiple of its value at a usual place, and C's size there.

    C's entries lie along the last axis but one, and the first `entries` are its diagonal.
    """
    rows = covariance.reshape(-1, *covariance.shape[-2:])
    sizes = rows[::5, :entries, ::4].mean(1) + np.float32(floor)
    usual = float(np.exp(np.log(sizes).mean()))
    easing = _capped(rows, entries, np.float32(floor), np.float32(usual))
    return easing.reshape(covariance.shape), usual


def _hessian_for(statistics: Statistics, scale: Scale) -> PlaneHessian | VolumeHessian:
    if len(scale) == 2:
        return PlaneHessian()
    return VolumeHessian(statistics.spectrum.aspect * scale[0] / math.sqrt(scale[1] * scale[2]))


@lru_cache(32)
def _constants(
    statistics: Statistics, optics: Optics, scale: Scale
) -> tuple[float, float, float, float]:
    """The mean of trace C, the Wiener prior's equivalent of M, C's floor and the window's sigma."""
    *frequencies, area, transfer = optics.band(scale)
    cells, hessian = math.prod(scale), _hessian_for(statistics, scale)
    power = statistics.spectrum.over(*frequencies) * cells + 1e-30
    signal = statistics.frames / cells * transfer**2 * power
    recovered = signal / (signal + statistics.variance)
    fine = (f / size for f, size in zip(frequencies, scale, strict=True))
    response = hessian.response(*fine).astype(float) * _whitening(statistics, *frequencies) ** 2
    # The prior matters most at the frequencies that the frames only half recover.
    contested = area * recovered * (1 - recovered) + 1e-300

    def typical(values: np.ndarray) -> float:
        return float(np.exp(np.average(np.log(values), weights=contested)))

    along_z = (f * statistics.spectrum.aspect for f in frequencies[:-2])
    squared = outer_sum(f**2 for f in (*along_z, *frequencies[-2:])) / (scale[-2] * scale[-1])
    reach, emptiness = typical(np.sqrt(squared)), _emptiness(statistics)
    sigma = np.clip(
        (WINDOW_FREQUENCY * emptiness**NARROWER / reach) ** WINDOW_POWER, *WINDOW_LIMITS
    )
    shown = area * response * power * recovered + 1e-300
    doubt = DOUBT_SHARE * float(np.average(1 - recovered, weights=shown)) ** DOUBT_POWER
    stiffness = typical(statistics.variance / (power * response)) * emptiness**STIFFER
    return (
        max(float(shown.sum() / area.sum()), 1e-16),
        stiffness * (1 + 3 * doubt),
        FLAT_FLOOR + doubt,
        float(sigma),
    )


def _emptiness(statistics: Statistics) -> float:
    return min(statistics.emptiness, EMPTIEST)


def _whitening(statistics: Statistics, *frequencies: np.ndarray) -> np.ndarray | np.float32:
    """A filter before the Hessian, for spectra that fall more steeply than a Hessian can follow."""
    spectrum = statistics.spectrum
    excess = max(spectrum.fall - STEEPEST_FALL, 0)
    z_excess = max(spectrum.z_fall - STEEPEST_FALL * spectrum.aspect**2, 0)
    if not (excess or z_excess):
        return np.float32(1)
    single = (f.astype(np.float32) for f in frequencies)
    return Spectrum(1, 0, 1, excess, z_fall=z_excess).over(*single) ** -0.5


def hessian_response(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """(rows, cols): |v|² of a wave, for frequencies in cycles per fine pixel."""
    down, across = ((4 * np.sin(np.pi * f) ** 2).astype(np.float32) for f in (rows, cols))
    straight = np.outer(down**2, (1 - ASIDE * across) ** 2) + np.outer(
        (1 - ASIDE * down) ** 2, across**2
    )
    return straight + np.outer(CROSS**2 * down * (4 - down), across * (4 - across))


@kernel()
def _hessian(above: np.ndarray, here: np.ndarray, below: np.ndarray, c: int) -> tuple:
    """(x_rr, x_cc, √2·x_rc) at column c + 1."""
    two, middle = np.float32(2), np.float32(1) - np.float32(2) * ASIDE
    corners = above[c] + above[c + 2] + below[c] + below[c + 2]
    upright, level = above[c + 1] + below[c + 1], here[c] + here[c + 2]
    return (
        ASIDE * (corners - two * level) + middle * (upright - two * here[c + 1]),
        ASIDE * (corners - two * upright) + middle * (level - two * here[c + 1]),
        CROSS * (above[c] + below[c + 2] - above[c + 2] - below[c]),
    )


@kernel()
def _hessian_row(image: np.ndarray, r: int, v: np.ndarray) -> None:
    above, here, below = image[r - 1], image[r], image[r + 1]
    rr, cc, rc = v[0, 1:], v[1, 1:], v[2, 1:]
    for c in range(len(here) - 2):
        rr[c], cc[c], rc[c] = _hessian(above, here, below, c)


# Where each of the six entries of a symmetric 3 x 3 matrix is stored, and the other way round.
_PAIRS = np.array([(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)])
_ENTRY = np.array([(0, 3, 4), (3, 1, 5), (4, 5, 2)])


@kernel()
def _add_hessian_products(image: np.ndarray, share: np.float32, products: np.ndarray) -> None:
    """Add `share` times v vᵀ of a (rows, cols) image to the (rows, 6, cols) `products`."""
    rows, cols = image.shape
    v = np.zeros((3, cols), np.float32)
    for r in range(1, rows - 1):
        _hessian_row(image, r, v)
        for entry in range(6):
            a, b, out = v[_PAIRS[entry, 0]], v[_PAIRS[entry, 1]], products[r, entry]
            for c in range(cols):
                out[c] += share * a[c] * b[c]


@kernel()
def _smoothed(products: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The (rows, 6, cols) products under a symmetric window, with zeros beyond the rim.

    `window` is one half, of even length, with half the weight of the middle.
    """
    rows, _, cols = products.shape
    reach = len(window) - 1
    out, nothing = np.zeros((rows, 6, cols), np.float32), np.zeros(cols, np.float32)
    sums = np.zeros(cols + 2 * reach, np.float32)
    for r in range(rows):
        for entry in range(6):
            for n in range(len(sums)):
                sums[n] = 0
            for lag in range(0, reach, 2):
                a = products[r - lag, entry] if r >= lag else nothing
                b = products[r + lag, entry] if r + lag < rows else nothing
                c = products[r - lag - 1, entry] if r > lag else nothing
                d = products[r + lag + 1, entry] if r + lag + 1 < rows else nothing
                _add_pairs(sums[reach : reach + cols], window[lag], a, b, window[lag + 1], c, d)
            for lag in range(0, reach, 2):
                a, b = sums[reach - lag :], sums[reach + lag :]
                c, d = sums[reach - lag - 1 :], sums[reach + lag + 1 :]
                _add_pairs(out[r, entry], window[lag], a, b, window[lag + 1], c, d)
    return out


@kernel(inline="always")
def _add_pairs(
    out: np.ndarray,
    near: np.float32,
    a: np.ndarray,
    b: np.ndarray,
    far: np.float32,
    c: np.ndarray,
    d: np.ndarray,
) -> None:
    for n in range(len(out)):
        out[n] += near * (a[n] + b[n]) + far * (c[n] + d[n])


@kernel()
def _capped(
    covariance: np.ndarray, entries: int, floor: np.float32, usual: np.float32
) -> np.ndarray:
    """(C + floor) / usual, levelling off at `MOST_EASING`, as (rows, entries of C, cols)."""
    easing = np.empty(covariance.shape, np.float32)
    factor = np.empty(covariance.shape[2], np.float32)
    for r in range(len(covariance)):
        for c in range(len(factor)):
            factor[c] = 0
        for entry in range(entries):
            source = covariance[r, entry]
            for c in range(len(factor)):
                factor[c] += source[c]
        for c in range(len(factor)):
            factor[c] = np.float32(1) / (usual + factor[c] / MOST_EASING)
        for entry in range(covariance.shape[1]):
            source, out = covariance[r, entry], easing[r, entry]
            added = floor if entry < entries else np.float32(0)
            for c in range(len(factor)):
                out[c] = (source[c] + added) * factor[c]
    return easing


@kernel()
def _invert(covariance: np.ndarray, weight: np.float32, flat: np.float32) -> None:
    """Replace each C of a (rows, 6, cols) array by M = weight · (C + floor)⁻¹."""
    cols = covariance.shape[2]
    for r in range(len(covariance)):
        line = covariance[r]
        m0, m1, m2, m3, m4, m5 = line[0], line[1], line[2], line[3], line[4], line[5]
        for c in range(cols):
            # Divided by the trace, so that the determinant stays within float32.
            unit = np.float32(1) / (m0[c] + m1[c] + m2[c] + flat)
            floor = flat * unit + np.float32(ROUNDNESS)
            xx, yy, zz = m0[c] * unit + floor, m1[c] * unit + floor, m2[c] * unit + floor
            xy, xz, yz = m3[c] * unit, m4[c] * unit, m5[c] * unit
            first, second, third = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
            size = weight * unit / (xx * first + xy * second + xz * third)
            m0[c], m3[c], m4[c] = size * first, size * second, size * third
            m1[c], m2[c] = size * (xx * zz - xz * xz), size * (xx * yy - xy * xy)
            m5[c] = size * (xy * xz - xx * yz)


@kernel()
def _penalise(image: np.ndarray, metric: np.ndarray) -> None:
    """Replace a (rows, cols) image by DᵀM D·image, with D the Hessian and M the `metric`."""
    rows, cols = image.shape
    v = np.zeros((3, cols), np.float32)
    # M v of three rows in turn, each with a zero at both ends.
    pressed = np.zeros((3, 3, cols + 2), np.float32)
    for r in range(rows + 1):
        inside = 1 <= r < rows - 1
        if inside:
            _hessian_row(image, r, v)
        v0, v1, v2 = v[0], v[1], v[2]
        for i in range(3):
            out = pressed[r % 3, i, 1:]
            if inside:
                a, b, d = metric[r, _ENTRY[i, 0]], metric[r, _ENTRY[i, 1]], metric[r, _ENTRY[i, 2]]
                for c in range(cols):
                    out[c] = a[c] * v0[c] + b[c] * v1[c] + d[c] * v2[c]
            else:
                for c in range(cols):
                    out[c] = 0
        if r >= 1:
            # Row r - 1 has been read for the last time. Each stencil of D is its own transpose.
            target = image[r - 1]
            above, here, below = pressed[(r + 1) % 3], pressed[(r + 2) % 3], pressed[r % 3]
            a0, h0, b0 = above[0], here[0], below[0]
            for c in range(cols):
                target[c] = _hessian(a0, h0, b0, c)[0]
            a1, h1, b1, a2, b2 = above[1], here[1], below[1], above[2], below[2]
            for c in range(cols):
                target[c] += _hessian(a1, h1, b1, c)[1] + _hessian(a2, a2, b2, c)[2]
