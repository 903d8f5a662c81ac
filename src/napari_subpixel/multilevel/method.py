"""Wu and Hung's method for one tile: resample, fill the null frames, and solve level by level."""

import threading
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ..camera.optics import Optics
from ..camera.sampling import Sampling
from ..camera.tile import Region, Scale, Tile
from ..estimation.image import Imager, Solved
from ..estimation.outliers import Cleaned, clean
from ..estimation.probes import probe_scale
from ..solver.priors import Wiener
from ..solver.solve import Solver
from .fill import fill_and_extend
from .plan import Plan
from .resample import reach_of, to_mosaic

OVERLAP = 5  # camera pixels; the least, as the first level rings about this far from a rim

_plans: WeakKeyDictionary[Imager, dict[bool, Plan]] = WeakKeyDictionary()
_planning = threading.Lock()


@dataclass(frozen=True)
class Multilevel:
    """A `Method`. Without `fill_null` it is Zhang's."""

    fill_null: bool = True

    def __call__(self, imager: Imager, core: Region) -> Solved:
        mosaic, tile, cleaned = self.uniform(imager, core)
        plan = self.plan(imager)
        spectrum, costs = plan.solve(mosaic, tile)
        packed = None if cleaned.outliers is None else np.packbits(cleaned.outliers, -1)
        return Solved(replace(tile, scale=plan.grid), spectrum, costs, packed, cleaned.moving)

    def uniform(self, imager: Imager, core: Region) -> tuple[np.ndarray, Tile, Cleaned]:
        """The mosaic of the corrected frames without their outliers, and the tile it covers."""
        model, optics = imager.model, imager.solver.optics
        least = Tile.around(core, imager.scale, OVERLAP, optics.width)
        tile = max(least, imager.solver.tile(core, imager.scale), key=lambda tile: tile.shape)
        # Outliers show against a coarse estimate as well, as they do in the calibration.
        judge = Solver(
            Optics(fill_factor=optics.fill_factor), Wiener(model.evidence.averaging_out())
        )
        cleaned = clean(model, replace(tile, scale=probe_scale(optics, imager.scale)), judge)
        block = cleaned.kept()
        if self.fill_null:
            _predict_missing(block, cleaned)
        return self.mosaic(block, cleaned.sampling, model.weights, imager.scale), tile, cleaned

    def mosaic(
        self, block: np.ndarray, sampling: Sampling, weights: np.ndarray, scale: Scale
    ) -> np.ndarray:
        """The uniform frames of a block, interleaved."""
        mosaic = to_mosaic(block, sampling, weights, scale, reach_of(self.fill_null))
        if self.fill_null:
            fill_and_extend(mosaic)
        return mosaic

    def plan(self, imager: Imager) -> Plan:
        """Made by the first tile that needs it, and kept for as long as the imager is."""
        with _planning:
            plans = _plans.setdefault(imager, {})
            if self.fill_null not in plans:
                plans[self.fill_null] = Plan.of(imager, self.fill_null)
            return plans[self.fill_null]


def _predict_missing(block: np.ndarray, cleaned: Cleaned) -> None:
    """Replace ignored pixels, and those past a frame's edge, by their prediction.

    The levels' strength suits the nulls of all frames together. Where only a few are left, as on a
    moving specimen, eq. 14 would leave blocks that the levels would turn into ripples.
    """
    sampling = cleaned.sampling
    margin = sampling.tile.margin if sampling.is_shifted else 0
    inside = np.s_[:, margin : block.shape[1] - margin, margin : block.shape[2] - margin]
    predict = sampling.sampler(cleaned.estimate.spline)
    for batch in sampling.batches():
        missing = ~np.isfinite(block[batch][inside])
        if missing.any():
            np.copyto(block[batch][inside], predict(batch)[inside], where=missing)
