"""What all tiles of a plane share: the levels, and the solver of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ..model.grid import Grid, Scale, whole
from ..model.model import Model
from ..model.optics import to_image, to_spectrum
from ..solver.solve import Solver
from ..solver.tiles import enlargement
from .cascade import Cascade
from .errors import Errors, local_shifts
from .levels import next_mosaic, solve_groups
from .resample import Links, reach_of
from .rungs import Rung, level_scales
from .strength import level_priors

PLACES = 8  # Frames that turn or drift far change phase across the field, so sample it this often.
LEAST_OFFSET = 0.02  # camera pixels; a smaller shift of the whole mosaic is left as it is


@dataclass(frozen=True, eq=False)
class Ladder:
    """The levels of one plane.

    Attributes
    ----------
    offset : (2,) how many camera pixels further on the mosaic shows the scene
    are_filters : whether the levels can be solved as one `Cascade`
    """

    rungs: list[Rung]
    solvers: list[Solver]
    grid_scale: Scale
    offset: np.ndarray
    are_filters: bool
    _cascades: dict[Scale, Cascade] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, model: Model, solver: Solver, scale: Scale, grid_scale: Scale, fill_null: bool
    ) -> "Ladder":
        places = local_shifts(model.motion, whole(model.plane.shape), PLACES)
        links = [Links.of(at, model.weights, scale, reach_of(fill_null)) for at in places]
        links = [here for here in links if len(here.frames)] or links
        errors = Errors.expected(
            links, model.weights, solver.prior.statistics, solver.optics, scale
        )
        scales = level_scales(scale)
        rungs = [
            Rung(before, after, solver.optics, after == scale)
            for before, after in zip([(1, 1), *scales], scales, strict=False)
        ]
        # Without fills the mosaic has no common blur and shift to undo.
        offset = np.zeros(2)
        if fill_null:
            rungs[-1] = replace(rungs[-1], blur=tuple(errors.blur.tolist()))
            offset = errors.offset if len(places) == 1 else offset
        grid = tuple(map(min, grid_scale, scale))
        priors = level_priors(rungs, solver.prior, model.statistics.spectrum, errors, grid)
        solvers = [
            replace(solver, prior=prior, floor=solver.floor if rung.is_last else None)
            for rung, prior in zip(rungs, priors, strict=True)
        ]
        are_filters = (
            fill_null
            and not solver.prior.rounds
            and not solver.descent
            and solver.floor is None
            and not np.iscomplexobj(solver.optics.psf_transfer(*np.full((2, 1), 0.25)))
        )
        return cls(rungs, solvers, grid, offset, are_filters)

    def intermediate(self, mosaic: np.ndarray, tile: Grid) -> Iterator[np.ndarray]:
        """The mosaic after each level but the last. All have the tile's fine shape."""
        for rung, solver in zip(self.rungs[:-1], self.solvers, strict=False):
            mosaic = next_mosaic(mosaic, tile, rung, solver)
            yield mosaic

    def solve(self, mosaic: np.ndarray, tile: Grid) -> tuple[np.ndarray, list[float]]:
        """The last level's spectrum on the tile at `grid_scale`, and costs in noise variances."""
        coarse = replace(tile, scale=self.grid_scale)
        spectrum, costs = np.zeros(coarse.fine_shape, np.float32), [0.0]
        if not self.are_filters:
            for level in self.intermediate(mosaic, tile):
                mosaic = level
            for _, estimate in solve_groups(mosaic, tile, self.rungs[-1], self.solvers[-1]):
                spectrum = estimate.spectrum[: len(spectrum), : spectrum.shape[1]]
                costs = estimate.costs
        elif not np.isnan(mosaic[0, 0]):  # A filled mosaic has data everywhere, or nowhere.
            spectrum, costs[0] = self._cascade(coarse).solve(mosaic)
        return self._in_place(spectrum / enlargement(coarse, tile.scale)), costs

    def _cascade(self, tile: Grid) -> Cascade:
        if tile.shape not in self._cascades:
            priors = [solver.prior for solver in self.solvers]
            self._cascades[tile.shape] = Cascade.of(self.rungs, priors, tile)
        return self._cascades[tile.shape]

    def _in_place(self, spectrum: np.ndarray) -> np.ndarray:
        """Undo `offset`: frames that lie to one side of their positions shift the whole image."""
        if np.abs(self.offset).max() < LEAST_OFFSET:
            return spectrum
        image = ndimage.shift(
            to_image(spectrum), self.offset * self.grid_scale, order=5, mode="reflect"
        )
        return to_spectrum(image)
