"""He and Kondi's joint estimation: motion and image in turn, down one fixed cost (eq. 9 to 12)."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ..camera.sampling import NUDGE
from ..camera.tile import Scale, Tile
from ..registration import fit, motion
from ..solver.fusion import fuse
from ..solver.iterate import dot
from ..solver.solve import Solver
from ..stack.threads import each
from .calibrate import PROBE_DAMAGE, Calibration
from .outliers import Cleaned, clean
from .probes import RIM

STAGE = "Refining the motion"
# Their stopping rule: this many iterations, or a relative squared change of the image below this.
MOST_ITERATIONS, SETTLED = 20, 1e-6


def estimate_jointly(calibration: Calibration, solver: Solver, scale: Scale) -> list[float]:
    """Refine the calibration's motion on its probes; returns the cost after each iteration."""
    model = calibration.model
    probes = [
        Tile.around(probe.core, scale, RIM, solver.optics.width) for probe in calibration.probes
    ]
    basis = np.c_[fit.terms(fit.BLUR), motion.MODELS[model.motion]]
    terms = fit.SHIFT.stop if model.motion == "translation" else fit.LINEAR.stop

    precisions = model.light.precision(model.noise)

    def begin(probe: Tile) -> Cleaned:
        harmless = PROBE_DAMAGE if calibration.has_outliers else np.inf
        cleaned = clean(model, probe, solver, None, harmless)
        return Cleaned(cleaned.sampling, cleaned.kept(), solver.finish(cleaned.estimate))

    def equations_of(probe: Cleaned) -> fit.Equations:
        samplers = probe.sampling.samplers(probe.estimate.spline)
        return fit.normal_equations(
            probe.block,
            probe.sampling,
            samplers,
            model.noise,
            model.field,
            terms,
            precisions,
            probe.estimate.steepness,
            calibration.following.quiet,
        )

    def solve_again(probe: Cleaned) -> Cleaned:
        sampling = probe.sampling.moved(calibration.model.transforms)
        estimate = solver.resume(probe.estimate, fuse(probe.block, sampling, model.weights))
        return replace(probe, sampling=sampling, estimate=estimate)

    state = each(begin, probes, STAGE)
    costs = [_cost(state)]
    while len(costs) < MOST_ITERATIONS:
        before = calibration.model
        equations = reduce(add, each(equations_of, state, STAGE))
        step = equations.solve(basis)
        # Frames that are left out were placed already, and do not enter the cost.
        moved = calibration.move(equations, replace(step, change=step.change * model.used[:, None]))
        travelled = motion.shifts_at(
            calibration.model.transforms - model.transforms + np.eye(3), np.zeros(2)
        )
        if model.motion == "translation" and np.nanmax(np.abs(travelled)) > NUDGE:
            break
        previous, state = state, each(solve_again, state, STAGE)
        if _cost(state) > costs[-1]:
            calibration.model = replace(calibration.model, transforms=before.transforms)
            break
        costs.append(_cost(state))
        if moved == 0 or _relative_change(previous, state) < SETTLED:
            break
    return costs


def _cost(probes: list[Cleaned]) -> float:
    return sum(probe.estimate.costs[-1] for probe in probes)


def _relative_change(before: list[Cleaned], after: list[Cleaned]) -> float:
    """|Δz|² / |z|², less the mean of z, or a camera offset would end the iterations early."""
    change = size = 0.0
    for old, new in zip(before, after, strict=True):
        spectrum = new.estimate.spectrum
        difference = spectrum - old.estimate.spectrum
        change += dot(difference, difference)
        size += dot(spectrum, spectrum) - float(spectrum[0, 0]) ** 2
    return change / size if size > 0 else 0.0
