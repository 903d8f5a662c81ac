"""Rounds of solving the probes and fitting each frame to them, until the model settles."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ..camera.optics import Optics
from ..camera.tile import Region, Scale, Tile
from ..registration import fit, motion
from ..registration.survey import BLOWN_OUT, Survey
from ..solver.priors import Evidence, Wiener
from ..solver.solve import Estimate, Solver
from ..solver.spectrum import Spectrum
from ..stack.plane import Plane
from ..stack.threads import each
from . import frames, sensor
from .defocus import with_placed
from .light import GROUPS, Light
from .model import Model
from .outliers import clean
from .probes import Reading, choose_probes, probe_scale, read_probe, usual_detail
from .statistics import Following, measured
from .steps import Mover

MOST_ROUNDS = 12  # Clean stacks take three.
PATTERN_ROUNDS = 3  # By then only the broadest part is left, which a little motion cannot tell.
SETTLED = 0.03  # camera pixels; after such a step, the next is about a tenth of it
ROUGH_STEP, ROUGH_GAIN = (
    0.3,
    0.1,
)  # After larger changes, whole frames may still look like outliers.
UNSEEN_WEIGHT = 0.05
COARSE_ERROR = 0.15  # camera pixels; the first estimate is smoothed to allow for it
UNSURE = 0.02  # camera pixels; with shifts less sure than this, more probes are used
FAR_DRIFT = 0.06  # share of the field over which uneven light starts to matter
PROBE_DAMAGE = 3e-3  # Probes give sums over many pixels, which a few outliers do not disturb.


@dataclass(frozen=True, eq=False)
class Task:
    """What a calibration starts from.

    Attributes
    ----------
    reasons : for each frame, why it is ruled out from the start, or ""
    motion : the model of `transforms`, and whether a richer one `may_grow` from it
    refine : whether the transforms may change
    reference : the frame whose brightness the result has; None for the mean of all
    """

    transforms: np.ndarray
    reasons: tuple[str, ...]
    motion: str
    may_grow: bool
    refine: bool
    reference: int | None
    region: Region
    scale: Scale
    optics: Optics


class Calibration:
    """Estimates a `Model`, and keeps the probes for the joint estimation that follows."""

    def __init__(self, plane: Plane, found: Survey, task: Task) -> None:
        self.found, self.task = found, task
        self.scale = probe_scale(task.optics, task.scale)
        weights = np.array([not reason for reason in task.reasons], float)
        ceiling = found.ceiling if plane.ceiling is None else plane.ceiling
        if plane.ceiling is None and found.clipped_share > BLOWN_OUT:
            ceiling = None
        noise = replace(found.noise, misfit=COARSE_ERROR**2 if task.refine else 0)
        self.model = Model(
            replace(plane, ceiling=ceiling),
            task.transforms,
            task.motion,
            Light.steady(plane.count),
            weights,
            task.reasons,
            self._anchor(weights),
            Evidence(Spectrum(), noise, weights.sum(), steepness=0.1),
            np.full(plane.count, np.nan),
        )
        self.following, self.has_outliers, self._mover = Following(), False, Mover(plane.count)
        # Until the motion is known well enough to tell them from beads, all spikes are ignored.
        faulty = sensor.faulty_pixels(found, self.model, task.optics, all_spikes=True)
        self.model = replace(self.model, plane=replace(self.model.plane, faulty=faulty))
        self._place_probes()

    def _anchor(self, weights: np.ndarray) -> int:
        wanted = len(weights) // 2 if self.task.reference is None else self.task.reference
        return _nearest(weights > 0.3 * np.median(weights[weights > 0]), wanted)

    def _shares(self, weights: np.ndarray) -> np.ndarray:
        """How much each frame has to say about the brightness of the result."""
        if self.task.reference is None:
            return 1.0 * (weights > 0)
        return np.eye(1, len(weights), _nearest(weights > 0, self.task.reference))[0]

    def _place_probes(self, more: int = 1) -> None:
        model, found = self.model, self.found
        shift = motion.shifts_at(model.transforms[model.anchor], model.centre) / found.binning
        thumbnail = np.roll(found.thumbnails[model.anchor], np.rint(shift).astype(int), (0, 1))
        self.probes = choose_probes(
            thumbnail, found.binning, self.task.region, self.scale, model.plane.count, more
        )
        share = usual_detail(thumbnail, found.binning, self.task.region, self.probes)
        self.model = replace(model, usual_detail=share)
        self.estimates: list[Estimate | None] = [None] * len(self.probes)

    @property
    def solver(self) -> Solver:
        """For the scene as the optics deliver it, so that a wrong PSF cannot mislead the model."""
        evidence = self.model.evidence.averaging_out()
        return Solver(
            Optics(fill_factor=self.task.optics.fill_factor),
            Wiener(evidence, 1 / self.following.boost),
        )

    def run(self) -> Model:
        patterns_left, rough = None, True
        for done in range(MOST_ROUNDS):
            before = self.model
            moved, pairs = self._round(done, rough)
            model, was_rough = self.model, rough
            dimmed = np.abs(model.light.log_gain - before.light.log_gain)[model.used].max()
            rough = done < 4 and (moved > ROUGH_STEP or dimmed > ROUGH_GAIN)
            if done == 1:
                rough |= self._settle_spikes()
                self._add_probes_if_unsure()
            if patterns_left is None and sensor.shows_pattern(pairs, before, done < 2):
                # That round was drawn to the pattern, so only what it learnt of the light is kept.
                patterns_left = PATTERN_ROUNDS
                undone = ("transforms", "motion", "reasons", "anchor")
                weights = before.used * model.light.precision(model.noise)
                self.model = replace(
                    self.model, weights=weights, **{name: getattr(before, name) for name in undone}
                )
            if patterns_left:
                patterns_left -= 1
                self.model = sensor.with_better_pattern(
                    self.model, self.task.region, self.solver, self.scale
                )
                continue
            if done >= 2 and not was_rough and self._is_settled(before, moved):
                break
        model, shares = self.model, self._shares(self.model.weights)
        reference = self.task.reference
        if (
            self.task.refine
            and reference is not None
            and model.reasons[reference] == frames.BLURRED
        ):
            model = with_placed(model, reference, [found for found in self.estimates if found])
        light, plane = model.light.as_seen_by(shares, model.plane)
        self.model = replace(model, light=light, plane=plane)
        if self.task.refine and model.used.sum() > 1:
            # A frame that no probe sees keeps the coarse search's place, and counts accordingly.
            unseen = np.isnan(model.uncertainty)
            self.model = replace(
                self.model,
                uncertainty=np.where(unseen, COARSE_ERROR * self.found.binning, model.uncertainty),
                weights=np.where(unseen, UNSEEN_WEIGHT, 1) * model.weights,
            )
        return self.model

    def _is_settled(self, before: Model, moved: float) -> bool:
        """Whether another round would change the motion or the noise by less than a tenth."""
        model, evidence = self.model, self.model.evidence
        # The assumed noise sways the one that is found only as far as the estimate follows it.
        swayed = abs(np.log(before.evidence.variance / evidence.variance)) * max(
            self.following.leverage, 0.1
        )
        misplaced = moved**2 * max(
            evidence.steepness / evidence.variance, 1 / (evidence.noise.misfit or np.inf)
        )
        is_same = model.motion == before.motion and np.array_equal(model.used, before.used)
        return bool(is_same and max(swayed, misplaced) < 0.1 and moved < SETTLED)

    def _settle_spikes(self) -> bool:
        """Give back the spikes that may be beads; returns whether the fit must start afresh."""
        model = self.model
        faulty = sensor.faulty_pixels(self.found, model, self.task.optics)
        self.model = replace(model, plane=replace(model.plane, faulty=faulty))
        freed = model.plane.faulty is not None and faulty is None
        if not (freed and self.task.refine) or sensor.travel(model).any():
            return False
        # Without them there was nothing to hold on to, so they are the specimen, and at rest.
        at_rest = 0 * model.transforms + np.eye(3)
        self.model = replace(self.model, transforms=at_rest, light=Light.steady(len(at_rest)))
        return True

    def _add_probes_if_unsure(self) -> None:
        errors = self.model.uncertainty[self.model.used]
        if np.isnan(errors).any() or np.median(errors) > UNSURE:
            self._place_probes(more=4)

    def _round(self, done: int, rough: bool) -> tuple[float, np.ndarray]:
        """Update the whole model; returns how far frames still moved, and `shared_by_pairs`."""
        model, solver = self.model, self.solver
        solver = replace(solver, tolerance=solver.tolerance * (3 if rough else 0.5))
        drifts = sensor.travel(model).max() > FAR_DRIFT * min(model.plane.shape) + 4
        drifts &= model.used.sum() >= 8
        may_turn = self.task.refine and (self.task.may_grow or model.motion != "translation")
        terms = fit.TERMS if drifts else fit.LINEAR.stop if may_turn else fit.SHIFT.stop

        def read(probe: tuple[Tile, Estimate | None]) -> Reading:
            cleaned = clean(model, probe[0], solver, probe[1], PROBE_DAMAGE, rough)
            return read_probe(model, cleaned, terms, len(self.probes), self.following.quiet)

        readings = each(read, zip(self.probes, self.estimates, strict=True), "Fitting the frames")
        self.estimates = [reading.estimate for reading in readings]
        self.has_outliers = any(reading.has_outliers for reading in readings)
        equations = reduce(add, (reading.equations for reading in readings))
        self.model, self.following = measured(
            model, readings, self.following.boost, self.task.optics, self.scale
        )
        moved = self._update_frames(equations, done, drifts)
        return moved, np.sum([reading.pairs for reading in readings], axis=0)

    def _update_frames(self, equations: fit.Equations, done: int, drifts: bool) -> float:
        model, task = self.model, self.task
        kind = model.motion
        if task.may_grow and task.refine and done:
            kind = motion.simplest(model.transforms, equations, model.weights, model.field, UNSURE)
            model = replace(
                model, transforms=motion.restricted(model.transforms, kind, model.centre)
            )
        movement = motion.MODELS[kind] if task.refine else np.zeros((fit.TERMS, 0))

        def step_with(groups: list[str]) -> fit.Step:
            free = [fit.BLUR] + [term for group in groups for term in GROUPS[group]]
            return equations.solve(np.c_[fit.terms(*free), movement])

        full = step_with(list(GROUPS)[: 3 if drifts else 2])
        weights, reasons = frames.judge(
            equations,
            full,
            model.light,
            model.noise,
            model.weights,
            self.following.leverage,
            self.following.boost,
            settled=done >= 2,
        )
        reasons = [given or found for given, found in zip(task.reasons, reasons, strict=True)]
        weights = weights * [not reason for reason in reasons]
        if not weights.any():
            weights, reasons = 1.0 * model.used, list(model.reasons)
        seen = equations.pixels > 0

        shifts = motion.shifts_at(model.transforms, model.centre)
        groups = (
            model.light.varying(full, (weights > 0) & seen, shifts, self.following.boost)
            if seen[weights > 0].any()
            else []
        )
        change = step_with(groups).change * np.c_[[frames.is_placed(reason) for reason in reasons]]
        light = model.light.advanced(change).only(groups).centred(weights, self._shares(weights))
        weights = weights * light.precision(model.noise)
        self.model = replace(
            model,
            motion=kind,
            light=light,
            weights=weights,
            reasons=tuple(reasons),
            anchor=self._anchor(weights),
            evidence=replace(model.evidence, frames=weights.sum()),
        )
        return self.move(equations, replace(full, change=change)) if task.refine else 0.0

    def move(self, equations: fit.Equations, step: fit.Step) -> float:
        """Take the step's motion; returns its length beyond what noise accounts for."""
        self.model, beyond = self._mover.moved(
            self.model, equations, step, self.following.edge_leverage
        )
        counted = beyond[self.model.used & np.isfinite(beyond)]
        return float(np.quantile(counted, 0.9)) if counted.size else 0.0


def _nearest(among: np.ndarray, wanted: int) -> int:
    frames = np.flatnonzero(among)
    return int(frames[np.abs(frames - wanted).argmin()])
