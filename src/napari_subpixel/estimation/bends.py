"""Local motion: telling whether the specimen bends, and refining each frame's field."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..model.bends import Bends
from ..model.grid import Grid
from ..model.model import Model
from ..model.motion import Motion
from ..model.sampling import Sampling
from ..solver.tiles import cut_up, tile_side
from ..stack.boxes import box_mean
from ..stack.threads import each
from .fields import STAGE, CellSums, Smoothness, batches, fitted_fields, whitened
from .flow import first_flow
from .probes import RIM, Probes
from .sketch import sketched
from .sweep import BEYOND

FINEST_CELL = 1, 4  # camera pixels; each row has its own, for the tremor of raster scans
MOST_CELLS = 2**23  # of all frames together; a long stack of large frames gets larger ones
LEAST_BEND = 0.04  # camera pixels, as an rms; less does not blur the result
MOST_STEPS = 6
CONVERGED = 0.012  # see `fitted_fields`, for an even texture; empty places slow the solver down
# Camera pixels, as an rms, that the cells may be too large to hold: at first, and in later steps.
NEGLIGIBLE = 0.02, 0.005
FOLLOWED = 0.63  # of the frequencies that the solver follows, as a sketch is smoother
# Noise variances for each pixel with detail. A step that explains less than this is the last.
SETTLED = 0.05

# For each frame, the pixel at which its patch of a tile starts, and the patch's `CellSums`.
Patches = list[tuple[np.ndarray, np.ndarray]]


def with_fitted_bends(models: list[Model], probes: list[Probes]) -> list[Model]:
    """The models with the local motion that they share, fitted anew if the probes lack any."""
    scope, motion = probes[0].scope, models[0].motion
    if not scope.may_bend or models[0].used.sum() < 2 or any(p.show_new_pattern for p in probes):
        return models
    if any(one.are_unequally_lit for one in probes):
        return models
    # Frames that are still being moved as a whole seem to be out of place by about as much.
    step = np.nanmedian(motion.distance_to(probes[0].model.motion)[models[0].used])
    overall, within = np.max([one.bend for one in probes], axis=0)
    has_kind = len(scope.kinds) < 2 or probes[0].model.rings is not None
    if max(within, overall * (has_kind and overall > 2 * step)) < LEAST_BEND:
        return models
    # The probes see too little of a broad bend to tell whether a fit could start from none.
    bent = _refined(models, probes[0], motion if motion.bends else first_flow(models))
    if bent is None:
        return [replace(model, motion=motion.without_bends()) for model in models]
    if motion.bends is None:
        models = list(map(_without_misfit, models, probes))
    return [replace(model, motion=bent.with_mean_bend_as_shift()) for model in models]


def _without_misfit(model: Model, probes: Probes) -> Model:
    """The model less what the bends, while they were not known, have done to its statistics."""
    noise = replace(model.statistics.grain, misfit=0.0)
    spectrum = probes.model.statistics.spectrum
    statistics = replace(model.statistics, spectrum=spectrum, noise=noise, sparseness=1.0)
    return replace(model, statistics=statistics)


def _refined(models: list[Model], probes: Probes, motion: Motion) -> Motion | None:
    """The motion after Gauss-Newton steps of its bends; None if the frames prove none."""
    cell, scale, anchor = FINEST_CELL, probes.tiles[0].scale, models[0].anchor
    while len(motion) * np.prod(motion.shape) > MOST_CELLS * np.prod(cell):
        cell = (2 * cell[0], max(cell[1], 2 * cell[0]))
    region = tuple(np.add(probes.scope.region, (-BEYOND, BEYOND) * 2).tolist())
    cores = cut_up(region, tile_side(scale, len(motion)))
    items = list(product(models, [Grid.around(core, scale, RIM) for row in cores for core in row]))
    voters = np.flatnonzero(np.any([model.used for model in models], axis=0))
    emptiness = max(model.statistics.emptiness for model in models)
    pixels = len(voters) * np.prod(np.diff(region)[::2]) / emptiness
    sketches: dict[int, np.ndarray] = {}

    def compare(n: int) -> Patches:
        # The frames are not mended, as that would hide how the anchor differs from the others.
        model, tile = items[n]
        sampling, block = replace(model, motion=motion).cut(tile)
        sketches[n] = sketched(model, sampling, block, sketches.get(n))
        return _sums(model, sampling, block, sketches[n], cell)

    for done in range(MOST_STEPS):
        sums = _gathered(each(compare, range(len(items)), STAGE), motion, cell)
        if (
            fitted := _stepped(motion, sums, voters, NEGLIGIBLE[done > 0], CONVERGED / emptiness)
        ) is None:
            return None
        motion = replace(motion, bends=fitted[0])
        if done and fitted[1] < SETTLED * pixels:
            break
    return motion.relative_to(anchor).then(motion[[anchor]].without_bends())


def _gathered(tiles: list[Patches], motion: Motion, cell: tuple[int, ...]) -> CellSums:
    """The sums of whole frames. Tiles are added in order, so that every run rounds alike."""
    sums = CellSums.empty(len(motion), motion.shape, cell)

    def gather(frames: slice) -> None:
        for k, patches in product(range(frames.start, frames.stop), tiles):
            sums.add(k, *patches[k])

    each(gather, batches(len(motion), sums.padded), STAGE)
    return sums


def _stepped(
    motion: Motion, sums: CellSums, voters: np.ndarray, negligible: float, converged: float
) -> tuple[Bends, float] | None:
    """The bends that the sums call for, and the noise variances that this explains."""
    assert motion.bends is not None
    # The anchor is bent like any other frame, about a shape that is the mean of all.
    bends, mean = motion.bends, motion.bends.values[voters].mean(0, keepdims=True)
    smoothness = Smoothness.of(sums, replace(bends, values=bends.values - mean), voters)
    if not smoothness.power.any():
        return None
    cell = smoothness.cell(sums.cell, negligible)
    usual = replace(bends, values=mean).on_cells(cell, motion.shape).values
    variance = smoothness.on(CellSums.empty(0, motion.shape, cell))

    def fit(frames: slice) -> tuple[np.ndarray, np.ndarray]:
        own, before = sums[frames].binned(cell), bends[frames].on_cells(cell, motion.shape).values
        moves = fitted_fields(own, before, usual, variance, converged)
        return moves, np.sum((moves - before) * own.times(moves - before), (1, 2, 3))

    parts = each(fit, batches(len(motion), variance.shape[1:]), STAGE)
    moves, explained = map(np.concatenate, zip(*parts, strict=True))
    return Bends(moves, cell), float(explained[voters].sum())


def _sums(
    model: Model, sampling: Sampling, block: np.ndarray, spline: np.ndarray, cell: tuple[int, ...]
) -> Patches:
    """The sums of the block's pixels in the tile's core, against a sketch."""
    samplers, beliefs = sampling.samplers(spline), _beliefs(spline, sampling.tile, model)
    grain, parts = model.statistics.grain, Patches()
    precision = model.light.precision(grain).astype(np.float32)[:, None, None]
    for batch in sampling.batches():
        predicted, down, across = (sample(batch) for sample in samplers)
        residuals, down, across = whitened(block[batch] - predicted, down, across)
        # Where the specimen also changes, the residual is more than noise, and says less.
        energy = box_mean(residuals**2, 5)
        variances = np.maximum(grain.variance(predicted) / precision[batch], energy / 2)
        with np.errstate(divide="ignore"):
            variances /= sampling.onto_block(beliefs, batch)
        corners = sampling.origins[batch]
        sums = CellSums.of(corners, cell, residuals, down, across, variances)
        parts += zip(corners, sums.sums, strict=True)
    return parts


def _beliefs(spline: np.ndarray, tile: Grid, model: Model) -> np.ndarray:
    """Weights that are small where the sketch's slopes are only its noise, and 0 off the core."""
    statistics, beliefs = model.statistics, np.zeros(tile.shape, np.float32)
    # The squared slope of noise that fills a disc of the frequencies that a sketch follows.
    chance = (
        2
        * np.pi
        * (FOLLOWED * statistics.freedom) ** 2
        * statistics.grain.typical
        / statistics.frames
    )
    slopes = np.gradient(spline[:: tile.scale[0], :: tile.scale[1]])
    steepness = box_mean((slopes[0] ** 2 + slopes[1] ** 2)[None], 7)[0] + np.float32(1e-20)
    beliefs[tile.inner()] = np.maximum(1 - chance / steepness[tile.inner()], 1e-3)
    return beliefs
