"""What the residuals of a few frames on one probe say of the noise, the sensor and the motion."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model.model import Model
from ..stack.threads import evenly
from .bands import BANDS, energies
from .fields import shared_by_cells, whitened
from .outliers import Cleaned
from .pairs import shared_by_pairs

FINEST_REACH = 0.9  # camera pixels; the sigma of the squares of a sixth difference's weights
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
    energies : (BANDS, M) array
        Around some pixels, that of the difference between consecutive frames, over the grain's.
    pairs : (3,) array
        See `shared_by_pairs`.
    bends : (T, 3) array
        See `shared_by_cells`; zero for the frames that were not looked at.
    unexplained : (2,) array
        The summed size of the residuals, weighted by the steepness, and the summed weights.
    """

    pixels: np.ndarray
    energies: np.ndarray
    pairs: np.ndarray
    bends: np.ndarray
    unexplained: np.ndarray

    @classmethod
    def of(
        cls, model: Model, cleaned: Cleaned, frames: np.ndarray, probes: int, may_bend: bool
    ) -> "Samples":
        """From some of the `frames` on one of a number of `probes`."""
        sampling, estimate, noise = cleaned.sampling, cleaned.estimate, model.noise
        bends, found = np.zeros((len(model.used), 3)), np.zeros((BANDS, 0), np.float32)
        if not len(frames):
            return cls(np.zeros((6, 0), np.float32), found, np.zeros(3), bends, np.zeros(2))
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
        pairs = shared_by_pairs(mended, sampling.origins[picks], noise)

        roots = np.sqrt(model.weights[picks]).astype(np.float32)[:, None, None]
        residuals, mended = residuals * roots, mended * roots
        finest = np.full_like(residuals, np.nan)
        # Sixth differences keep only the finest checkerboard, which optics hardly pass.
        finest[::2, 3:-3, 3:-3] = np.diff(np.diff(residuals[::2], 6, 1), 6, 2) / math.comb(12, 6)
        if len(picks) > 1 and cleaned.specks is not None:
            grain = model.statistics.grain
            variances = grain.variance(predicted) + steepness * np.float32(grain.misfit)
            apart = residuals[1::2] - residuals[:-1:2]
            found = energies(apart, variances[1::2] + variances[:-1:2])
            found = found[:, np.isfinite(apart)][:, ::7]
        unexplained = (
            np.nansum(np.abs(residuals) * steepness),
            np.sum(steepness * np.isfinite(residuals)),
        )
        known = np.flatnonzero(np.isfinite(mended))
        known = known[:: (len(known) * probes // NOISE_SAMPLES) | 1]
        around = predicted.copy()
        around[::2] = ndimage.gaussian_filter(predicted[::2], FINEST_REACH, radius=2, axes=(1, 2))
        images = mended, finest, predicted, around, steepness, down, across
        parts = [image.flat[known] for image in images]
        return cls(
            np.array([*parts[:5], parts[5] ** 2 + parts[6] ** 2]),
            found,
            pairs,
            bends,
            np.array(unexplained),
        )
