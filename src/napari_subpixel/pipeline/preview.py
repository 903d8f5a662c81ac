"""Solving a region again with another strength or PSF, from frames that are fused only once."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..camera.tile import Region, place
from ..estimation.image import Imager, Solved, solve_jointly
from ..estimation.outliers import clean
from ..estimation.strength import Wishes, choose_solver
from ..solver.fusion import Fused
from ..solver.tiles import cut_up, tile_for, tile_side
from ..stack.threads import each

KEPT_PLANES = 4  # enough for the colours of one picture
WIDEST_DRAGGED = 0.6  # camera pixels; tiles leave room for such a PSF, so that they can be kept


class Previewer:
    def __init__(self) -> None:
        self._fused = lru_cache(KEPT_PLANES)(_fused_tiles)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Previewer, ()

    def image(self, imager: Imager, region: Region, wishes: Wishes) -> np.ndarray:
        solver, _ = choose_solver(imager.model, wishes, region)
        changed = replace(imager, solver=solver, remembers=False)
        top, bottom, left, right = region
        image = np.empty(
            ((bottom - top) * imager.scale[0], (right - left) * imager.scale[1]), np.float32
        )

        def paint(solved: Solved) -> None:
            image[place(solved.tile.core, (top, left), imager.scale)] = changed.pixels(solved)

        def solve(fused: Fused) -> None:
            paint(Solved(fused.tile, solver.solve(fused).spectrum, []))

        if imager.method is solve_jointly:
            width = solver.optics.width
            room = WIDEST_DRAGGED if width <= WIDEST_DRAGGED else float(np.ceil(width))
            each(solve, self._fused(imager, region, room), "Previewing")
        else:
            each(lambda core: paint(changed.solved(core)), _cores(imager, region), "Previewing")
        return image


def _cores(imager: Imager, region: Region) -> list[Region]:
    side = tile_side(imager.grid, imager.model.plane.count)
    return [core for row in cut_up(region, side) for core in row]


def _fused_tiles(imager: Imager, region: Region, blur: float) -> list[Fused]:
    def fused(core: Region) -> Fused:
        tile = tile_for(core, imager.grid, blur, imager.model.evidence.freedom**-0.5)
        return clean(imager.model, tile, imager.solver).estimate.fused

    return each(fused, _cores(imager, region), "Fusing the frames")
