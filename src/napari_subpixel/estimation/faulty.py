"""Telling hot and dead pixels from beads: they stay put while the specimen moves."""

import math
from dataclasses import replace

import numpy as np

from ..model.model import Model
from .probes import TELLING_MOTION, Probes


def with_faulty_pixels(model: Model, probes: Probes) -> Model:
    """The model without those of the survey's spikes and lines that cannot be the specimen."""
    survey, travel = probes.survey, model.travel
    # With little motion a bead may stay on its pixel, but the optics and that motion still spread
    # some of its light to the neighbours. Optics are trusted only so far, as they may be misstated.
    wander = np.minimum(model.motion.shifts[model.used].var(0), travel**2 / 4).min()
    sigma = math.sqrt(min(model.optics.width, 0.3) ** 2 + wander + 1e-6)
    least_halo = 2 * math.erfc(0.5 / (math.sqrt(2) * sigma))
    spikes = (survey.halos < 0.8 * least_halo) & (least_halo > 0.1)
    # Before the first solve all spikes are masked, or the fit could lock on to a fault. After it,
    # they all are if the specimen moved so far that no bead could have stayed on its pixel.
    spikes |= not probes.solved or travel.max() >= TELLING_MOTION
    rows, cols = (
        line & (far >= 2 * TELLING_MOTION) for line, far in zip(survey.lines, travel, strict=True)
    )
    faulty = None
    if spikes.any() or rows.any() or cols.any():
        faulty = rows[:, None] | cols
        faulty[tuple(survey.spikes[spikes].T)] = True
    return replace(model, sensor=replace(model.sensor, faulty=faulty))
