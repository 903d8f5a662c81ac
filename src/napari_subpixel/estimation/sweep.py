"""A pass over the whole field, for what the probes cannot stand in for."""

from collections.abc import Callable

import numpy as np

from ..model.grid import Region
from ..model.model import Model
from ..solver.solve import Solver
from ..solver.tiles import cut_up, tile_side
from ..stack.threads import each
from .outliers import HARMLESS, Cleaned, clean
from .probes import Probes

BEYOND = 3  # camera pixels past the region, as its tiles use the frames' pixels there too


def sweep(
    model: Model,
    probes: Probes,
    visit: Callable[[Cleaned, np.ndarray], None],
    stage: str,
    harmless: float = HARMLESS,
    rough: bool = True,
) -> None:
    """Solve each tile, and `visit` it with the pixels of its block that no other tile gets.

    `harmless` and `rough` are as for `clean`.
    """
    solver, scale = Solver.neutral(model), probes.tiles[0].scale

    def solve(core: Region) -> None:
        cleaned = clean(model, solver.tile(core, scale), solver, None, harmless, rough)
        in_core = np.zeros(cleaned.sampling.tile.shape, bool)
        in_core[cleaned.sampling.tile.inner()] = True
        visit(cleaned, cleaned.sampling.onto_block(in_core))

    region = tuple(np.add(probes.scope.region, (-BEYOND, BEYOND) * 2).tolist())
    cores = cut_up(region, tile_side(scale, model.plane.count))
    each(solve, [core for row in cores for core in row], stage)
