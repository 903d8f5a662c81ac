"""What all tiles of a plane share: the levels, and the solver of each."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from ..camera.optics import to_image, to_spectrum
from ..camera.tile import Scale, Tile
from ..estimation.image import Imager
from ..solver.priors import Gaussian, Mean
from ..solver.solve import Solver
from .cascade import Cascade
from .errors import Errors, local_shifts
from .levels import next_mosaic, solve_groups
from .resample import Links, reach_of
from .steps import Step, level_scales
from .strength import level_priors

PLACES = 8  # at which the phases of frames that turn or drift far are looked at
LEAST_OFFSET = 0.02  # camera pixels; a smaller shift of the whole mosaic is left as it is


@dataclass(frozen=True, eq=False)
class Plan:
    """The levels of one plane.

    Attributes
    ----------
    offset : (2,) how many camera pixels further on the mosaic shows the scene
    are_filters : whether the levels can be solved as one `Cascade`
    """

    steps: list[Step]
    solvers: list[Solver]
    grid: Scale
    offset: np.ndarray
    are_filters: bool
    _cascades: dict[Scale, Cascade] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, imager: Imager, fill_null: bool) -> "Plan":
        model, solver, scale = imager.model, imager.solver, imager.scale
        rows, cols = model.plane.shape
        places = local_shifts(model.transforms, (rows, cols), (0, rows, 0, cols), PLACES)
        links = [Links.of(at, model.weights, scale, reach_of(fill_null)) for at in places]
        links = [here for here in links if len(here.frames)] or links
        errors = Errors.expected(links, model.weights, solver.prior.evidence, solver.optics, scale)
        scales = level_scales(scale)
        steps = [
            Step(before, after, solver.optics, after == scale)
            for before, after in zip([(1, 1), *scales], scales, strict=False)
        ]
        # Zhang's groups lack what the fills would have got wrong, so those errors stand for theirs.
        offset = np.zeros(2)
        if fill_null:
            steps[-1] = replace(steps[-1], blur=(float(errors.blur[0]), float(errors.blur[1])))
            offset = errors.offset if len(places) == 1 else offset
        grid = min(imager.grid[0], scale[0]), min(imager.grid[1], scale[1])
        priors = level_priors(steps, solver.prior, model.evidence.spectrum, errors, grid)
        solvers = [
            replace(solver, prior=prior, floor=solver.floor if step.is_last else None)
            for step, prior in zip(steps, priors, strict=True)
        ]
        are_filters = (
            fill_null
            and type(solver.prior) in (Mean, Gaussian)
            and not solver.descent
            and solver.floor is None
            and not np.iscomplexobj(solver.optics.psf_transfer(*np.full((2, 1), 0.25)))
        )
        return cls(steps, solvers, grid, offset, are_filters)

    def intermediate(self, mosaic: np.ndarray, tile: Tile) -> Iterator[np.ndarray]:
        """The mosaic after each level but the last."""
        for step, solver in zip(self.steps[:-1], self.solvers, strict=False):
            mosaic = next_mosaic(mosaic, tile, step, solver)
            yield mosaic

    def solve(self, mosaic: np.ndarray, tile: Tile) -> tuple[np.ndarray, list[float]]:
        """The last level's spectrum and costs, cut to `grid`: the frames show nothing finer."""
        coarse = replace(tile, scale=self.grid)
        spectrum, costs = np.zeros(coarse.fine_shape, np.float32), [0.0]
        if not self.are_filters:
            mosaic = deque(chain([mosaic], self.intermediate(mosaic, tile)), 1)[0]
            for _, estimate in solve_groups(mosaic, tile, self.steps[-1], self.solvers[-1]):
                spectrum = estimate.spectrum[: len(spectrum), : spectrum.shape[1]]
                costs = estimate.costs
        elif not np.isnan(mosaic[0, 0]):  # A filled mosaic has data everywhere, or nowhere.
            spectrum, costs[0] = self._cascade(coarse).solve(mosaic)
        return self._in_place(_coarsened(spectrum, coarse, tile.scale)), costs

    def _cascade(self, tile: Tile) -> Cascade:
        if tile.shape not in self._cascades:
            priors: Any = [solver.prior for solver in self.solvers]
            self._cascades[tile.shape] = Cascade.of(self.steps, priors, tile)
        return self._cascades[tile.shape]

    def _in_place(self, spectrum: np.ndarray) -> np.ndarray:
        """Frames that lie to one side of their positions would shift the whole image."""
        if np.abs(self.offset).max() < LEAST_OFFSET:
            return spectrum
        from scipy import ndimage

        image = ndimage.shift(to_image(spectrum), self.offset * self.grid, order=5, mode="reflect")
        return to_spectrum(image)


def _coarsened(spectrum: np.ndarray, coarse: Tile, scale: Scale) -> np.ndarray:
    """The first terms of a spectrum at `scale`, such that `core_image` enlarges them back."""
    down, across = (
        (np.sinc(f / new) / np.sinc(f / old) * np.sqrt(new / old)).astype(np.float32)
        for f, old, new in zip(coarse.frequencies(), scale, coarse.scale, strict=True)
    )
    return spectrum * down[:, None] * across
