"""A plane's image, tile by tile."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..camera.tile import Region, Scale, Tile
from ..solver.solve import Solver
from ..solver.tiles import core_image
from .model import Model
from .outliers import clean


@dataclass(frozen=True, eq=False)
class Solved:
    """A tile's solution, and what is needed to inspect it later.

    Attributes
    ----------
    outliers : array or None
        The ignored pixels of the tile's block, packed by `numpy.packbits` along the last axis.
    moving : array or None
        Where the specimen itself moves, on the tile's camera grid.
    """

    tile: Tile
    spectrum: np.ndarray
    costs: list[float]
    outliers: np.ndarray | None = None
    moving: np.ndarray | None = None


Method = Callable[["Imager", Region], Solved]


def solve_jointly(imager: "Imager", core: Region) -> Solved:
    """One MAP problem for all frames."""
    tile = imager.solver.tile(core, imager.grid)
    cleaned = clean(imager.model, tile, imager.solver)
    estimate = imager.solver.finish(cleaned.estimate)
    packed = None if cleaned.outliers is None else np.packbits(cleaned.outliers, -1)
    return Solved(tile, estimate.spectrum, estimate.costs, packed, cleaned.moving)


@dataclass(frozen=True, eq=False)
class Imager:
    """Solves any part of one plane. Tiles agree because they share the model and the solver.

    `scale` is that of the result and `grid` the one that is solved on. With `remembers`, solved
    tiles are kept for inspection.
    """

    model: Model
    solver: Solver
    scale: Scale
    grid: Scale
    method: Method = solve_jointly
    remembers: bool = False
    _solved: dict[Region, Solved] = field(default_factory=dict, init=False, repr=False)

    def solved(self, core: Region) -> Solved:
        found = self._solved.get(core) or self.method(self, core)
        if self.remembers:
            self._solved[core] = found
        return found

    def pixels(self, solved: Solved) -> np.ndarray:
        """The core of a solved tile, in the frames' own units."""
        plane = self.model.plane
        image = core_image(solved.spectrum, solved.tile, self.scale) * np.float32(plane.unit)
        image += np.float32(plane.level)
        return image if self.solver.floor is None else np.maximum(image, 0)

    def image(self, core: Region) -> np.ndarray:
        return self.pixels(self.solved(core))
