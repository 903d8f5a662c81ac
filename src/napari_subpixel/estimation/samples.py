"""What the residuals of a few frames on one probe say of the noise, the sensor and the motion."""

from dataclasses import dataclass

import numpy as np

from ..model.model import Model
from ..stack.threads import evenly, kernel
from .bands import BANDS, energies
from .fields import shared_by_cells, whitened
from .outliers import Cleaned
from .pairs import shared_by_pairs

# Sixth differences keep only the finest checkerboard, which optics hardly pass.
FINEST = np.array([1, -6, 15, -20, 15, -6, 1]) / np.sqrt(924)
PAIRS = 5  # of consecutive frames
NOISE_SAMPLES = 12_000  # on all probes together; they give the variance to about 1%


@dataclass(frozen=True, eq=False)
class Samples:
    """Residuals are scaled to a frame of weight 1.

    Attributes
    ----------
    pixels : (6, N) array
        For some pixels: the residual less the specimen's change; the residual's finest detail;
        the predicted brightness; that of the pixels which make the finest detail; the steepness;
        and the squared gradient.
    energies : two (BANDS, M) arrays
        Around some pixels, that of the difference between consecutive frames, and between frames
        that are far apart in time, over the grain's.
    pairs : (3,) array
        See `shared_by_pairs`.
    bends : (T, 3) array
        See `shared_by_cells`; zero for the frames that were not looked at.
    unexplained : (2,) array
        The summed size of the residuals, weighted by the steepness, and the summed weights.
    """

    pixels: np.ndarray
    energies: list[np.ndarray]
    pairs: np.ndarray
    bends: np.ndarray
    unexplained: np.ndarray

    @classmethod
    def of(
        cls, model: Model, cleaned: Cleaned, frames: np.ndarray, probes: int, may_bend: bool
    ) -> "Samples":
        """From some of the `frames` on one of a number of `probes`."""
        sampling, estimate, noise = cleaned.sampling, cleaned.estimate, model.noise
        bends, found = np.zeros((len(model.used), 3)), list[np.ndarray]()
        none = [np.zeros((BANDS, 0), np.float32)] * 2
        if not len(frames):
            return cls(np.zeros((6, 0), np.float32), none, np.zeros(3), bends, np.zeros(2))
        firsts = evenly(np.arange(0, max(len(frames) - 1, 1), 2), PAIRS)
        picks = frames[np.union1d(firsts, np.minimum(firsts + 1, len(frames) - 1))]
        predicted, down, across = (sample(picks) for sample in sampling.samplers(estimate.spline))
        steepness = sampling.onto_block(estimate.steepness, picks)
        residuals = cleaned.block[picks] - predicted
        residuals[np.isinf(residuals)] = np.nan
        if may_bend:
            variances = noise.variance(predicted[::2]) + steepness[::2] * np.float32(noise.misfit)
            fine = whitened(residuals[::2], down[::2], across[::2])
            bends[picks[::2]] = shared_by_cells(*fine, variances)
        if cleaned.specks is not None:
            residuals[cleaned.specks[picks]] = np.nan
        # All frames share their difference from the moment that is shown, as they would a pattern.
        mended = residuals
        if mending := cleaned.mending:
            mended = (mending.frames[picks] - predicted) * np.sqrt(mending.trust[picks].clip(0, 1))
        # Misplaced frames err alike at edges, where they must not drown what the sensor adds.
        at_edges = 1 + steepness[: 1 if sampling.is_shifted else None] * np.float32(
            noise.misfit / noise.typical
        )
        pairs = shared_by_pairs(mended / at_edges, sampling.origins[picks], noise)

        roots = np.sqrt(model.weights[picks]).astype(np.float32)[:, None, None]
        residuals, mended = residuals * roots, mended * roots
        if len(picks) > 1 and cleaned.specks is not None:
            grain = model.statistics.grain
            variances = grain.variance(predicted) + steepness * np.float32(grain.misfit)
            early, late = np.arange(len(picks) // 2 * 2).reshape(-1, 2).T
            for later in (late, np.roll(late, len(late) // 2)):
                apart = residuals[later] - residuals[early]
                both = energies(apart, variances[later] + variances[early])
                found.append(both[:, np.isfinite(apart)][:, ::7])
        is_seen = np.isfinite(residuals)
        sizes = np.where(is_seen, np.abs(residuals), np.float32(0))
        unexplained = [np.einsum("kij,kij->", one, steepness) for one in (sizes, is_seen)]
        known = np.flatnonzero(np.isfinite(mended))
        known = known[:: (len(known) * probes // NOISE_SAMPLES) | 1]
        left, light, steep, *slopes = (
            image.take(known) for image in (mended, predicted, steepness, down, across)
        )
        finest, around = both = np.full((2, len(known)), np.nan, np.float32)
        _finest(residuals, predicted, known, both)
        pixels = np.array([left, finest, light, around, steep, slopes[0] ** 2 + slopes[1] ** 2])
        return cls(pixels, found or none, pairs, bends, np.array(unexplained, float))


@kernel()
def _finest(
    residuals: np.ndarray, predicted: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    """At some flat `places`, the residuals' finest detail and the brightness that makes it.

    They go into the two rows of `out`, except near the rim and in every second frame.
    """
    _, rows, cols = residuals.shape
    for n in range(len(places)):
        k, r, c = places[n] // (rows * cols), places[n] // cols % rows, places[n] % cols
        if k % 2 == 0 and 3 <= r < rows - 3 and 3 <= c < cols - 3:
            detail = light = 0.0
            for i in range(7):
                for j in range(7):
                    weight = FINEST[i] * FINEST[j]
                    detail += weight * residuals[k, r + i - 3, c + j - 3]
                    light += weight * weight * predicted[k, r + i - 3, c + j - 3]
            out[0, n], out[1, n] = detail, light
