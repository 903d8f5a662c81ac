"""A few telling patches of the field, solved under a model, from which that model is improved."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..model.grid import Grid, Region, Scale, sides
from ..model.model import Model
from ..model.motions import kind_named
from ..model.optics import Optics
from ..solver.solve import Estimate, Solver
from ..stack.threads import each
from . import fit
from .outliers import Cleaned, clean
from .patches import DetailMap, divided, patches_in
from .samples import Samples
from .survey import Survey

FINE_PIXELS = 48_000  # in all probes together; places a frame to a few thousandths of a pixel
FRAME_PIXELS = 1_500_000  # of all frames together; errors of many frames' shifts average out
LEAST_SIDE = 36  # camera pixels; a smaller probe is mostly rim
RIM = 3  # camera pixels
PROBE_DAMAGE = 3e-3  # Probes give sums over many pixels, which a few outliers do not disturb.
UNSURE = 0.02  # camera pixels; with shifts less sure than this, more probes are used
FAR_DRIFT = 0.06  # share of the field over which uneven light starts to matter
MOSTLY_LIGHT = 0.5  # share of the squared residuals that is left after a gain and an offset
TELLING_MOTION = 0.9  # camera pixels; no bead stays on one pixel through this much
# Shares of the residual variance that frames must have in common on the sensor. While the model is
# rough, its own errors are shared too, so only a plain pattern counts.
FAINTEST_PATTERN, PLAIN_PATTERN = 0.04, 0.15


@dataclass(frozen=True)
class Scope:
    """What is to be estimated: a `region` of the field, for an image at `scale`.

    The motion may take any of `kinds`. With none, it is exact as it is. If it `may_bend`, local
    motion is fitted where the frames show any. If it `may_blend`, the user has not chosen a moment.
    """

    region: Region
    scale: Scale
    kinds: tuple[str, ...]
    may_bend: bool = False
    may_blend: bool = False


@dataclass(frozen=True, eq=False)
class Probe:
    """One patch, solved.

    Attributes
    ----------
    samples : Samples
    detail : (2, T) array
        The summed steepness for which each frame counts, and that which it sees.
    """

    cleaned: Cleaned
    equations: fit.Equations
    samples: Samples
    detail: np.ndarray

    @property
    def estimate(self) -> Estimate:
        return self.cleaned.estimate


@dataclass(frozen=True, eq=False)
class Probes:
    """The probes of one plane, as they came out under `model`.

    A model that `is_rough` may have whole frames misplaced, so little is concluded from misfit.
    """

    model: Model
    survey: Survey
    scope: Scope
    tiles: list[Grid]
    multiple: int
    usual_detail: float  # see `Statistics`
    solved: tuple[Probe, ...] = ()
    is_rough: bool = True

    @classmethod
    def placed(cls, model: Model, survey: Survey, scope: Scope, multiple: int = 1) -> "Probes":
        """A `multiple` of the usual number of probes, where the specimen has most detail."""
        k, scale = model.anchor, probe_scale(model.optics, scope.scale)
        detail = DetailMap.of_thumbnail(survey.thumbnails[k], survey.binning, model.motion[[k]])
        cores = probe_cores(scope.region, scale, model.plane.count, detail, multiple)
        tiles = [Grid.around(core, scale, RIM) for core in cores]
        probed = np.mean([detail.power_in(core) for core in cores]) + 1e-30
        usual = float(np.clip(detail.power_in(scope.region) / probed, 0.2, 1))
        return cls(model, survey, scope, tiles, multiple, usual)

    def are_too_few(self, model: Model) -> bool:
        """Whether the shifts that these probes gave to `model` are too unsure."""
        errors = model.uncertainty[model.used]
        is_unsure = np.isnan(errors).any() or np.median(errors) > UNSURE
        return bool(self.scope.kinds and self.multiple == 1 and not self.is_rough and is_unsure)

    def under(self, model: Model, is_rough: bool) -> "Probes":
        """The probes solved under another model, starting from their estimates so far."""
        probes = self.placed(model, self.survey, self.scope, 4) if self.are_too_few(model) else self
        probes, solver = replace(probes, model=model, is_rough=is_rough), Solver.neutral(model)
        solver = replace(solver, tolerance=solver.tolerance * (3 if is_rough else 0.5))

        def solve(n: int) -> Probe:
            start = probes.solved[n].estimate if probes.solved else None
            return probes._read(
                clean(model, probes.tiles[n], solver, start, PROBE_DAMAGE, is_rough)
            )

        solved = each(solve, range(len(probes.tiles)), "Fitting the frames")
        return replace(probes, solved=tuple(solved))

    @cached_property
    def equations(self) -> fit.Equations:
        return fit.total(probe.equations for probe in self.solved)

    @cached_property
    def agreement(self) -> np.ndarray:
        """(T,) how far each frame counts where the detail lies: 1 unless the specimen changes."""
        return np.divide(*np.sum([probe.detail for probe in self.solved], axis=0) + 1e-30)

    @property
    def changing(self) -> float:
        """The share of the probes' area in which the specimen changes."""
        mendings = [(probe.cleaned.mending, probe.estimate.tile.inner()) for probe in self.solved]
        return float(np.mean([one.changes[core].mean() if one else 0 for one, core in mendings]))

    @property
    def overviews(self) -> np.ndarray:
        """(T, N) values from all over each frame, before its light is corrected."""
        return self.survey.thumbnails.reshape(len(self.survey.thumbnails), -1)

    @cached_property
    def drifts_far(self) -> bool:
        """Whether the specimen travels far enough to show uneven light."""
        far = FAR_DRIFT * min(self.model.plane.shape) + 4
        return bool(self.model.travel.max() > far and self.model.used.sum() >= 8)

    @property
    def motion_terms(self) -> np.ndarray:
        """The basis of the motion in the fit; empty if the motion is exact."""
        return fit.motion_terms(self.model.motion.basis[:, : 6 * bool(self.scope.kinds)])

    @cached_property
    def free_step(self) -> fit.Step:
        """The step of each frame if its motion, light and focus may all change."""
        tilts = fit.terms(fit.OFFSET_TILT, fit.GAIN_TILT)[:, : 4 * self.drifts_far]
        return self.equations.solve(np.c_[fit.APPEARANCE, tilts, self.motion_terms])

    @cached_property
    def are_unequally_lit(self) -> bool:
        """Whether light that the rough model lacks makes most of the residuals.

        The estimate then follows each frame's light as false detail, which would pass for bends.
        """
        if not self.is_rough:
            return False
        equations = self.equations.only(self.model.used)
        evened = equations.freed(fit.terms(fit.OFFSET, fit.GAIN))
        left, whole = (one.gram[:, fit.RESIDUAL, fit.RESIDUAL].sum() for one in (evened, equations))
        return bool(left < MOSTLY_LIGHT * whole)

    @cached_property
    def show_new_pattern(self) -> bool:
        """Whether the sensor has a pattern that the model lacks, to which any fit is drawn."""
        model, (product, square, count) = (
            self.model,
            np.sum([p.samples.pairs for p in self.solved], axis=0),
        )
        can_tell = model.used.sum() >= 4 and model.travel.max() >= TELLING_MOTION
        if model.sensor.pattern is not None or not (count and square and can_tell):
            return False
        least = PLAIN_PATTERN if self.is_rough else FAINTEST_PATTERN
        return bool(product / square > least + 5 / np.sqrt(count))

    @property
    def bend(self) -> np.ndarray:
        """The rms motion that the model lacks, in camera pixels: in all, and within the probes."""
        *shared, expected = np.sum([probe.samples.bends for probe in self.solved], axis=0).T
        seen = expected > 0
        if not seen.any():
            return np.zeros(2)
        # The median, so that a few frames that show something else do not decide.
        squared = np.median(np.array(shared)[:, seen] / expected[seen], axis=1)
        return np.sqrt(squared * (squared > 5 / np.sqrt(expected.sum())))

    def _read(self, cleaned: Cleaned) -> Probe:
        model, sampling, estimate = self.model, cleaned.sampling, cleaned.estimate
        may_turn = any(kind_named(kind).BASIS[2:].any() for kind in self.scope.kinds)
        count = fit.TERMS if self.drifts_far else (fit.LINEAR if may_turn else fit.SHIFT).stop
        equations = fit.against_estimate(model, sampling, cleaned.recorded(), estimate, count)
        frames = np.flatnonzero(model.used & (equations.pixels > 0))
        may_bend = self.scope.may_bend
        samples = Samples.of(model, cleaned, frames, len(self.tiles), may_bend)
        detail = np.full((2, len(model.used)), estimate.steepness.sum())
        if cleaned.mending:
            seen = sampling.onto_block(estimate.steepness) * np.isfinite(cleaned.block)
            detail = np.sum([seen * cleaned.mending.trust, seen], (2, 3))
        return Probe(cleaned, equations, samples, detail)


def probe_scale(optics: Optics, scale: Scale) -> Scale:
    """A grid that holds nearly all that the frames record; else aliasing would pass for noise."""
    beyond = np.array([1.3])
    passes_more = abs(optics.radial(beyond) * optics.pixel_transfer(beyond))[0] > 0.02
    return tuple(min(max(size, 2), 4) if passes_more else 2 for size in scale)


def probe_cores(
    region: Region, scale: Scale, frames: int, detail: DetailMap, multiple: int, larger: float = 1
) -> list[Region]:
    """A `multiple` of the usual number of probes, of a `larger` area; all of a small region."""
    area = min(FINE_PIXELS // math.prod(scale), FRAME_PIXELS // frames)
    side, field = max(LEAST_SIDE, math.isqrt(int(area * larger / 4))), math.prod(sides(region))
    if field <= 7 * side**2 * multiple:
        cores = divided(region, 1 if field < 2 * LEAST_SIDE**2 else 2 * multiple)
    else:
        cores = patches_in(region, side, 4 * multiple, detail)
    # The outermost pixels settle last and tell little, so the solver need not wait for them.
    return [
        (top + RIM, bottom - RIM, left + RIM, right - RIM) for top, bottom, left, right in cores
    ]
