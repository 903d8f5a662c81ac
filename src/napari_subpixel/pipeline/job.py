"""A stack with its checked options, and what follows from the two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..camera.optics import Optics
from ..camera.psf import Gaussian
from ..camera.tile import Region, Scale
from ..estimation.calibrate import Task
from ..estimation.strength import Wishes
from ..stack.stack import Stack
from .checks import region_in, scale_of
from .options import OnePSF, Options
from .planes import Index, Layout

# A PSF that is too wide rings, while one that is too narrow is merely soft, and the frames cannot
# prove a blur that they all share. So an unknown one is taken as narrow as real optics get.
ASSUMED_SIGMA = 0.18
LEAST_PROBED = 64  # camera pixels; a smaller region is calibrated with its surroundings


@dataclass(frozen=True, eq=False)
class Job:
    """A stack with its checked options. With `remote`, planes are still on the user's own data."""

    stack: Stack
    options: Options
    remote: bool = False
    remembers: bool = True

    @property
    def layout(self) -> Layout:
        return Layout(self.stack)

    @property
    def scale(self) -> Scale:
        return scale_of(self.options.scale)

    @property
    def region(self) -> Region:
        return region_in(self.options.region, self.stack)

    @property
    def windows(self) -> list[tuple[int, int]]:
        """The frames of each image: all of them, unless a movie is asked for."""
        count = self.stack.sizes["T"]
        length = self.options.window or count
        starts = range(0, count - length + 1, self.options.window_step or length)
        return [(start, start + length) for start in starts]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """In the engine's order of axes."""
        top, bottom, left, right = self.region
        sides = (bottom - top) * self.scale[0], (right - left) * self.scale[1]
        return (*self.layout.shape, len(self.windows), *sides)

    def optics(self, psf: OnePSF) -> Optics:
        psf = ASSUMED_SIGMA if psf is None else psf
        return Optics(Gaussian(psf) if isinstance(psf, float) else psf, self.options.fill_factor)

    def wishes(self, index: Index) -> Wishes:
        options: Any = self.options
        psf = (
            options.psf[self.layout.channel(index)]
            if isinstance(options.psf, list)
            else options.psf
        )
        return Wishes(
            options.prior,
            self.optics(psf),
            self.scale,
            options.strength or 1.0,
            options.threshold,
            options.cutoff_ratio,
            descent=options.solver == "descent",
            non_negative=options.dark is not None,
        )

    def task(self, index: Index, transforms: np.ndarray, reasons: list[str], **rest: Any) -> Task:
        sides = []
        for start, stop, size in zip(
            self.region[::2], self.region[1::2], (self.stack.sizes[a] for a in "YX"), strict=True
        ):
            more = max(0, LEAST_PROBED - (stop - start))
            start = max(0, min(start - more // 2, size - LEAST_PROBED)) if more else start
            sides += [start, min(size, max(stop, start + LEAST_PROBED))]
        region = sides[0], sides[1], sides[2], sides[3]
        optics = self.wishes(index).optics
        return Task(
            transforms, tuple(reasons), region=region, scale=self.scale, optics=optics, **rest
        )
