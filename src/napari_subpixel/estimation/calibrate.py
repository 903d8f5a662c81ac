"""Rounds of solving the probes and fitting each frame to them, until the model settles."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ..camera.noise import Noise
from ..camera.optics import Optics
from ..camera.tile import Region, Scale, Tile
from ..registration import fit, motion
from ..registration.survey import BLOWN_OUT, Survey
from ..solver.priors import Evidence, Wiener
from ..solver.solve import Estimate, Solver
from ..solver.spectrum import Recovery, Spectrum
from ..stack.plane import Plane
from ..stack.threads import each
from . import frames, sensor
from .light import GROUPS, Light
from .model import Model
from .outliers import clean
from .probes import Reading, choose_probes, probe_scale, read_probe, usual_detail

MOST_ROUNDS = 12
PATTERN_ROUNDS = 3
LONGEST_STEP = 1.0  # camera pixels; the fit is linear, and holds no further
COARSE_ERROR = 0.15  # camera pixels; the first estimate is smoothed to allow for it
UNSURE = 0.02  # camera pixels; with shifts less sure than this, more probes are used
FAR_DRIFT = 0.06  # share of the field over which uneven light starts to matter
MOST_BOOST = 30.0
QUIET = 3.0  # In a sparse field, up to this many times the median steepness is background.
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
        self._stride, self._last_step = 2.0, np.zeros((plane.count, 2))
        self.quiet = self.leverage = 0.0
        self.edge_leverage, self.has_outliers, self.boost = 0.0, False, 1.0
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
            Optics(fill_factor=self.task.optics.fill_factor), Wiener(evidence, 1 / self.boost)
        )

    def run(self) -> Model:
        patterns_left, rough = None, True
        for done in range(MOST_ROUNDS):
            before = self.model
            moved, pairs = self._round(done, rough)
            model, was_rough = self.model, rough
            dimmed = np.abs(model.light.log_gain - before.light.log_gain)[model.used].max()
            rough = done < 4 and (moved > 0.3 or dimmed > 0.1)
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
            variances = before.evidence.variance, model.evidence.variance
            # The assumed noise sways the one that is found only as far as the estimate follows it.
            swayed = abs(np.log(variances[0] / variances[1])) * max(self.leverage, 0.1)
            misplaced = moved**2 * model.evidence.steepness / model.evidence.variance
            misplaced = max(misplaced, moved**2 / (model.noise.misfit or np.inf))
            steady = swayed < 0.1 and misplaced < 0.1 and model.motion == before.motion
            if (
                done >= 2
                and steady
                and not was_rough
                and moved < 0.03
                and np.array_equal(model.used, before.used)
            ):
                break
        light, plane = self.model.light.as_seen_by(
            self._shares(self.model.weights), self.model.plane
        )
        self.model = replace(self.model, light=light, plane=plane)
        return self.model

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
            return read_probe(model, cleaned, terms, len(self.probes), self.quiet)

        readings = each(read, zip(self.probes, self.estimates, strict=True), "Fitting the frames")
        self.estimates = [reading.estimate for reading in readings]
        self.has_outliers = any(reading.has_outliers for reading in readings)
        equations = reduce(add, (reading.equations for reading in readings))
        self.leverage = self._update_evidence(readings, equations)
        moved = self._update_frames(equations, done, drifts)
        return moved, np.sum([reading.pairs for reading in readings], axis=0)

    def _update_evidence(self, readings: list[Reading], equations: fit.Equations) -> float:
        """Fit the noise and the spectrum; returns the share of noise that the estimate follows."""
        model, used = self.model, self.model.used
        presence = equations.pixels[used] / max(equations.pixels[used].max(), 1)
        assumed = model.evidence.spectrum
        assumed = replace(assumed, amplitude=assumed.amplitude * self.boost)
        recovery = Recovery.of(
            assumed,
            self.task.optics,
            self.scale,
            motion.shifts_at(model.transforms[used], model.centre / 2),
            model.weights[used] * presence / self.solver.prior.evidence.variance,
        )
        count = max(presence.sum(), 1)
        leverage = min((recovery.freedom + recovery.half_free * (1 - 1 / self.boost)) / count, 0.95)
        self.edge_leverage = min(recovery.edge_freedom / count, 0.5)
        residuals, light, steepness, slopes = np.hstack([reading.samples for reading in readings])
        noise = self.found.noise
        if used.sum() > 1:
            noise = Noise.fit(residuals / np.float32(np.sqrt(1 - leverage)), light, steepness)
        rings = recovery.rings(
            np.sum([r.powers for r in readings], axis=0), assumed, self.task.optics.fill_factor
        )
        mean_steepness = float(steepness.mean()) if steepness.size else 0.0
        evidence = Evidence(
            rings.fit(),
            noise,
            model.weights.sum(),
            mean_steepness,
            max(recovery.freedom, 1e-4),
            _emptiness(slopes),
        )
        self.boost = _boost(slopes, noise.variance(light) / noise.typical)
        self.model = replace(model, evidence=evidence, rings=rings)
        self.quiet = 0.0
        if self.boost > 1:
            self.quiet = QUIET * float(np.median(steepness)) * min(self.boost / 3 - 1 / 3, 1)
        return leverage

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
            self.leverage,
            self.boost,
            settled=done >= 2,
        )
        reasons = [given or found for given, found in zip(task.reasons, reasons, strict=True)]
        weights = weights * [not reason for reason in reasons]
        if not weights.any():
            weights, reasons = 1.0 * model.used, list(model.reasons)
        seen = equations.pixels > 0

        shifts = motion.shifts_at(model.transforms, model.centre)
        groups = (
            model.light.varying(full, (weights > 0) & seen, shifts)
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
        model = self.model
        shifts = step.change[:, fit.SHIFT] * model.used[:, None]
        shifts = shifts - shifts[model.used].mean(0) * model.used[:, None]
        # The estimate follows each frame part of the way, so steps fall short and are lengthened.
        # A step that undoes the last one shows that this went too far.
        repeated = np.sum(shifts * self._last_step) / (np.sum(self._last_step**2) + 1e-30)
        self._stride = min(self._stride / (1 - min(repeated, 0.5)), 1 / (1 - self.edge_leverage))
        self._stride, self._last_step = max(self._stride, 0.3), shifts
        # A blurred frame answers a shift with less than the scene's slopes, so it falls short too.
        bends = equations.gram[:, [fit.RESIDUAL, fit.GAIN], fit.BLUR]
        sharpness = (1 + bends[:, 0] / np.minimum(bends[:, 1], -1e-9)).clip(0.25, 1)
        change = step.change * np.where(model.used, self._stride, 1 / sharpness)[:, None]
        length = np.sqrt(
            np.sum(change[:, fit.SHIFT] ** 2, 1) + np.sum(change[:, fit.LINEAR] ** 2, 1) / 2
        )
        change *= (LONGEST_STEP / np.maximum(length, LONGEST_STEP))[:, None]
        transforms = motion.advanced(model.transforms, change, model.motion, model.field)
        scatter = np.maximum(equations.misfit / np.maximum(equations.pixels, 1), 0.5)
        errors = np.sqrt(step.variance[:, fit.SHIFT].mean(1) * scatter / (1 - self.edge_leverage))
        errors[equations.pixels == 0] = np.nan
        self.model = replace(model, transforms=transforms, uncertainty=errors)
        counted = model.used & (equations.pixels > 0)
        if not counted.any():
            return 0.0
        beyond = np.nan_to_num(np.maximum(length - errors, 0))
        # The reference places the whole result, even if it is left out.
        own = 0.0 if self.task.reference is None else 3 * beyond[self.task.reference]
        is_aside = own and not model.used[self.task.reference]
        return max(float(np.quantile(beyond[counted], 0.9)), own if is_aside else 0.0)


def _nearest(among: np.ndarray, wanted: int) -> int:
    frames = np.flatnonzero(among)
    return int(frames[np.abs(frames - wanted).argmin()])


def _emptiness(slopes: np.ndarray) -> float:
    """The mean squared slope over its median, as a multiple of that for Gaussian slopes."""
    if not slopes.any():
        return 1.0
    return max(float(np.log(2) * slopes.mean() / (np.median(slopes) + 1e-6 * slopes.mean())), 1.0)


def _boost(steepness: np.ndarray, relative_noise: np.ndarray) -> float:
    """How much stronger the detail is, over the noise, where it lies than on average.

    A few bright beads barely raise the mean spectrum, and a prior made from that would blunt just
    what the fit relies on.
    """
    if not steepness.any():
        return 1.0
    where_it_lies = np.average(steepness / relative_noise, weights=steepness) / steepness.mean()
    return float(np.clip(where_it_lies / 3, 1, MOST_BOOST))  # An even texture gives 2 to 3.
