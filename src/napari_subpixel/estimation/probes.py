"""A few telling patches of the field, on which motion, light and noise are estimated."""

import math
from dataclasses import dataclass

import numpy as np

from ..camera.optics import Optics
from ..camera.tile import Region, Scale, Tile
from ..registration.fit import Equations, normal_equations
from ..solver.solve import Estimate
from ..solver.spectrum import ring_powers
from ..stack.threads import spans
from .model import Model
from .outliers import SPECKLED, Cleaned, without
from .sensor import shared_by_pairs

FINE_PIXELS = 48_000  # in all probes together; places a frame to a few thousandths of a pixel
FRAME_PIXELS = 1_500_000  # of all frames together; errors of many frames' shifts average out
LEAST_SIDE = 36  # camera pixels; a smaller probe is mostly rim
RIM = 3  # camera pixels
NOISE_SAMPLES = 12_000  # give the variance to about 1%


def probe_scale(optics: Optics, scale: Scale) -> Scale:
    """A grid that holds nearly all that the frames record; else aliasing would pass for noise."""
    beyond = np.array([1.3])
    passes_more = abs(optics.radial(beyond) * optics.pixel_transfer(beyond))[0] > 0.02
    return (min(max(scale[0], 2), 4), min(max(scale[1], 2), 4)) if passes_more else (2, 2)


def choose_probes(
    thumbnail: np.ndarray,
    binning: int,
    region: Region,
    scale: Scale,
    frames: int,
    more: int = 1,
    larger: float = 1,
) -> list[Tile]:
    """The whole region if it is small, else the patch with most detail in each of its parts.

    There are `more` times as many as usual, of a `larger` area.
    """
    area = min(FINE_PIXELS // (scale[0] * scale[1]), FRAME_PIXELS // frames)
    side = max(LEAST_SIDE, math.isqrt(int(area * larger / 4)))
    top, bottom, left, right = region
    height, width = bottom - top, right - left
    if height * width <= 7 * side**2 * more:
        parts = 1 if height * width < 2 * LEAST_SIDE**2 else 2 * more
        cores = _divided(region, parts)
    else:
        detail = _detail(thumbnail)
        # Capped, so that one speck of dirt does not draw a probe.
        detail = np.minimum(detail, np.quantile(detail[::2, ::2], 0.995))
        cores = [_most_detailed(detail, binning, part, side) for part in _divided(region, 4 * more)]
    # The outermost pixels, which settle last, tell little; the solver need not wait for them.
    return [Tile.around(_shrunk(core), scale, RIM) for core in cores]


def usual_detail(thumbnail: np.ndarray, binning: int, region: Region, probes: list[Tile]) -> float:
    """The power of the region's detail as a share of that in its probes, which have the most."""
    power = _detail(thumbnail) ** 2

    def within(part: Region) -> float:
        top, bottom, left, right = (max(edge, 0) // binning for edge in part)
        patch = power[top : bottom + 1, left : right + 1]
        return float(patch.sum()) / max(patch.size, 1)

    probed = float(np.mean([within(probe.core) for probe in probes]))
    return float(np.clip(within(region) / probed, 0.2, 1)) if probed > 0 else 1.0


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    known = np.isfinite(thumbnail)
    return np.nan_to_num(np.hypot(*np.gradient(np.where(known, thumbnail, np.nan))))


def _shrunk(region: Region) -> Region:
    top, bottom, left, right = region
    return top + RIM, bottom - RIM, left + RIM, right - RIM


def _divided(region: Region, parts: int) -> list[Region]:
    if parts == 1:
        return [region]
    top, bottom, left, right = region
    if bottom - top >= right - left:
        halves = (top, (top + bottom) // 2, left, right), ((top + bottom) // 2, bottom, left, right)
    else:
        halves = (top, bottom, left, (left + right) // 2), (top, bottom, (left + right) // 2, right)
    return [part for half in halves for part in _divided(half, parts // 2)]


def _most_detailed(detail: np.ndarray, binning: int, part: Region, side: int) -> Region:
    top, bottom, left, right = part
    height = min(bottom - top, max(side, side**2 // (right - left)))
    width = min(right - left, side**2 // height)
    sums = detail[top // binning : bottom // binning, left // binning : right // binning]
    sums = np.pad(sums.cumsum(0, float).cumsum(1), ((1, 0), (1, 0)))
    down, across = (
        max(1, min(n // binning, m - 1)) for n, m in zip((height, width), sums.shape, strict=True)
    )
    totals = (
        sums[down:, across:]
        - sums[:-down, across:]
        - sums[down:, :-across]
        + sums[:-down, :-across]
    )
    row, col = divmod(int(totals.argmax()), totals.shape[1]) if totals.size else (0, 0)
    row, col = min(top + row * binning, bottom - height), min(left + col * binning, right - width)
    return row, row + height, col, col + width


@dataclass(frozen=True, eq=False)
class Reading:
    """What one probe shows.

    Attributes
    ----------
    samples : (4, N) array
        For some of its pixels: the residual, scaled to a frame of weight 1; the predicted
        brightness; the steepness; and the squared gradient.
    pairs : (3,) array
        See `shared_by_pairs`.
    """

    estimate: Estimate
    equations: Equations
    samples: np.ndarray
    powers: np.ndarray
    pairs: np.ndarray
    has_outliers: bool


def read_probe(model: Model, cleaned: Cleaned, terms: int, probes: int, quiet: float) -> Reading:
    sampling, block, estimate = cleaned.sampling, cleaned.block, cleaned.estimate
    samplers = sampling.samplers(estimate.spline)
    if cleaned.moving is not None:
        block = without(block, sampling.onto_block(cleaned.moving))
    if cleaned.outliers is not None:
        # A frame that is contradicted all over is misplaced or alien, which must show in its fit.
        outliers = cleaned.outliers & np.isfinite(block)
        block = without(block, outliers & (outliers.mean((1, 2), keepdims=True) < 2 * SPECKLED))
    precisions = model.light.precision(model.noise)
    equations = normal_equations(
        block,
        sampling,
        samplers,
        model.noise,
        model.field,
        terms,
        precisions,
        estimate.steepness,
        quiet,
    )

    seen = np.flatnonzero(model.used & (equations.pixels > 0))
    picks = np.array(
        [seen[run][0] for run in spans(len(seen), -(-len(seen) // 10)) if len(seen)], int
    )
    samples, pairs = np.zeros((4, 0), np.float32), np.zeros(3)
    if len(picks):
        predicted, down, across = (sample(picks) for sample in samplers)
        residuals = block[picks] - predicted
        residuals[np.isinf(residuals)] = np.nan
        if cleaned.outliers is not None:
            residuals[cleaned.outliers[picks]] = np.nan
        pairs = shared_by_pairs(residuals, sampling.origins[picks], model.noise)
        residuals *= np.sqrt(model.weights[picks]).astype(np.float32)[:, None, None]
        known = np.flatnonzero(np.isfinite(residuals))
        known = known[:: (len(known) * probes // NOISE_SAMPLES) | 1]
        residual, light, down, across = (
            a.ravel()[known] for a in (residuals, predicted, down, across)
        )
        steepness = sampling.onto_block(estimate.steepness, picks).flat[known]
        samples = np.array([residual, light, steepness, down**2 + across**2])

    coverage = estimate.fused.coverage[:: sampling.tile.scale[0], 1 :: sampling.tile.scale[1]]
    seen_share = float(np.mean(coverage > 1e-3 * coverage.max()))
    powers = ring_powers(estimate.spectrum, sampling.tile, seen_share)
    return Reading(estimate, equations, samples, powers, pairs, cleaned.outliers is not None)
