"""What two halves of the frames each say of every frequency, and on how much they rightly agree.

A half's estimate is a weighted sum of its frames that passes the wanted frequency unchanged and
cancels its aliases as far as the phases allow. No prior smooths it. What still leaks into both
halves follows from the weights, and is taken off their product.
"""

from dataclasses import dataclass

import numpy as np

from ..model.model import Model
from .aliases import CELLS, LAGS, ORDERS
from .patches import Patch
from .phases import balanced_splits
from .window import MEAN_SQUARE, SPREAD, window_power

SWEEPS = 2  # The first takes off what lower frequencies leak, the second what higher ones do.
# Along which axes a sensor's pattern varies: that of its pixels, of its columns and of its rows.
PATTERNS = np.array([[1, 1], [0, 1], [1, 0]])
AMPLE_FRAMES = 48  # A half of these has all the phases that it needs.
TYPICAL_FREQUENCY = 0.7  # cycles per camera pixel, where a sensor's pattern could pass for a gain


@dataclass(frozen=True, eq=False)
class Agreement:
    """Sums over patches that share their frames and phases, each (cells, orders, bins).

    Attributes
    ----------
    shared : the product of the halves' estimates, less the aliases that leak into both
    power : the mean of their squares
    chance : the variance of `shared` from noise alone
    patterns : what each of `PATTERNS`, along a first axis, would add to `shared` at unit power
    weight : the share of signal that is expected in a half, by which to average along a ring
    whole : that share for all the frames together
    expected : the power that the specimen is expected to have
    """

    shared: np.ndarray
    power: np.ndarray
    chance: np.ndarray
    patterns: np.ndarray
    weight: np.ndarray
    whole: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True, eq=False)
class _Split:
    """`weights` holds each half's (cells, orders, frames); `unmix` is (cells, orders, orders)."""

    weights: np.ndarray
    unmix: np.ndarray
    patterns: np.ndarray
    share: np.ndarray


def agreement_of(
    patches: list[Patch], spectra: list[tuple[np.ndarray, np.ndarray]], model: Model
) -> Agreement:
    """For patches that all have the frames and the sub-pixel phases of the first."""
    aliases = patches[0].aliases
    expected = model.statistics.spectrum.at(np.sum(aliases.centres**2, -1))
    expected = expected * model.optics.pixel_transfer(aliases.centres).prod(-1) ** 2
    splits, whole = _splits(patches[0], model, expected)
    weights = np.concatenate([split.weights for split in splits], 2)
    unmix = np.array([split.unmix for split in splits], np.complex64)
    shared, power, chance = np.zeros((3, *aliases.frequencies.shape[:-1]))
    area = (MEAN_SQUARE * aliases.side) ** 2  # of the squared window
    for rest, coarse in spectra:
        estimates = np.moveaxis(weights @ rest, 2, 0)
        first, second = estimates[::2], estimates[1::2]
        own = unmix @ (first * second.conj())
        own[:, :, 0] += (first[:, :, 0] + coarse) * coarse.conj() + coarse * second[:, :, 0].conj()
        estimates[:, :, 0] += coarse
        own = own.mean(0) / area
        shared += own.real
        power += np.mean(np.abs(estimates) ** 2, axis=0) / area
        chance += own.imag**2  # Noise scatters both parts alike, and the specimen is in only one.
    # A pattern that is even along an axis shows only where the window spreads frequency zero to.
    near_axes = window_power(aliases.base * aliases.side)
    profiles = np.prod(near_axes ** (1 - PATTERNS[:, None, None]), -1)[:, :, None]
    patterns = np.mean([split.patterns for split in splits], axis=0)[..., None] * profiles
    by_cell = np.mean([split.share for split in splits], axis=0), whole, expected * len(patches)
    by_bin = (np.broadcast_to(part[..., None], shared.shape) for part in by_cell)
    return Agreement(shared, power, chance, patterns * len(patches), *by_bin)


def _splits(patch: Patch, model: Model, expected: np.ndarray) -> tuple[list[_Split], np.ndarray]:
    aliases, statistics = patch.aliases, model.statistics
    noise = statistics.noise.typical + statistics.noise.misfit * statistics.steepness
    noises = noise / model.weights[patch.frames]
    coherence = _alias_coherence(patch)
    harmful = expected.copy()
    if not patch.probe.sampling.is_shifted:
        # Turned frames cannot cancel each other's aliases, but the strongest is out already.
        harmful[:, 0] = np.minimum(harmful[:, 0], 3 * noise + harmful[:, 1])
    harm = np.zeros((*aliases.lags.shape[:2], len(LAGS)))
    np.put_along_axis(harm, aliases.lags, harmful[:, None] * (1 - np.eye(ORDERS)), 2)

    def best(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least-variance weights that sum to one, and the share of signal in their estimate."""
        among = coherence[:, frames[:, None], frames]
        covariance = np.tensordot(harm, among, 1) + np.diag(noises[frames])
        weights = np.linalg.solve(covariance, np.ones(len(frames)))
        precision = weights.sum(-1).real
        return weights.conj() / precision[..., None], 1 - 1 / (1 + expected * precision)

    splits = []
    for halves in balanced_splits(patch.on_sensor):
        (first, share), (second, other_share) = map(best, halves)
        across = np.ix_(*halves)
        pairs = (first[..., None] * second.conj()[..., None, :]).reshape(*harm.shape[:2], -1)
        leaks = pairs @ coherence[:, across[0], across[1]].reshape(len(LAGS), -1).T
        unmix = _unmixing(np.take_along_axis(leaks, aliases.lags, 2))
        weights = np.zeros((2, *harm.shape[:2], len(noises)), np.complex64)
        weights[0][..., halves[0]], weights[1][..., halves[1]] = first, second
        leaks = np.stack([_pattern_leak(patch, varies, *weights) for varies in PATTERNS], -1)
        patterns = np.moveaxis((unmix @ leaks).real, -1, 0)
        splits.append(
            _Split(np.moveaxis(weights, 0, 2), unmix, patterns, np.sqrt(share * other_share))
        )
    if len(noises) > AMPLE_FRAMES:
        return splits, 2 * splits[0].share / (1 + splits[0].share)
    return splits, best(np.arange(len(noises)))[1]


def _alias_coherence(patch: Patch) -> np.ndarray:
    """(lags, frames, frames): how alike two frames show the alias that lies a lag away."""
    carriers = np.exp(-2j * np.pi * LAGS @ patch.on_sensor.T)
    coherence = carriers[:, :, None] * carriers[:, None].conj()
    if patch.probe.sampling.is_shifted:
        return coherence
    # Between turned frames the phase changes across the patch.
    sources = np.einsum("li,kij->lkj", LAGS, np.linalg.inv(patch.linear))
    apart = np.sum((sources[:, :, None] - sources[:, None]) ** 2, -1)
    return coherence * np.exp(-2 * (np.pi * SPREAD * patch.side) ** 2 * apart)


def _pattern_leak(
    patch: Patch, varies: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """What two sets of weights share of a white pattern, which `varies` along rows and columns."""
    aliases, spread, places = patch.aliases, SPREAD * patch.side, patch.sensor_shifts
    apart = (places[:, None] - places) * varies
    turned = np.sum((patch.linear[:, None] - patch.linear) ** 2, (2, 3)) / 2
    overlap = np.sinc(apart / CELLS).prod(-1) * np.exp(
        -np.sum(apart**2, -1) / (8 * spread**2)
        - 2 * (np.pi * spread * TYPICAL_FREQUENCY) ** 2 * turned
    )
    base = aliases.centres[:, :1] * varies
    turns = np.exp(2j * np.pi * (aliases.orders @ patch.on_sensor.T - base @ places.T))
    return np.sum((first * turns) @ overlap * (second * turns).conj(), axis=-1)


def _unmixing(leaks: np.ndarray) -> np.ndarray:
    """Gauss-Seidel sweeps for `products = leaks @ powers`, as a matrix.

    Unlike an inverse, they give what the frames cannot tell apart to the lowest frequency.
    """
    lower, upper = np.linalg.inv(np.tril(leaks)), np.triu(leaks, 1)
    unmix = lower
    for _ in range(SWEEPS - 1):
        unmix = lower - lower @ upper @ unmix
    return unmix
