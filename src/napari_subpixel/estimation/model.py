"""Everything that is estimated about one plane's frames, and is shared by all its tiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..camera.noise import Noise
from ..camera.sampling import Sampling
from ..camera.tile import Tile
from ..registration.fit import field_coordinates
from ..solver.priors import Evidence
from ..solver.spectrum import Rings
from ..stack.plane import Plane
from .light import Light


@dataclass(frozen=True, eq=False)
class Model:
    """How a plane's frames were made from the scene.

    Attributes
    ----------
    transforms : (T, 3, 3) array
        From each frame to the field of the result; NaN for a frame that has no place.
    motion : str
        The model that the transforms follow.
    weights : (T,) array
        Relative precision; 0 for a frame that is left out, with the cause in `reasons`.
    anchor : int
        A frame in use, which shows the specimen where that moves.
    evidence : Evidence
        The noise, and the spectrum of the scene as the optics deliver it.
    uncertainty : (T,) array
        The standard error of each shift, in camera pixels.
    rings, usual_detail
        The spectrum as it was measured on the probes, and the share of it that the whole field has.
    """

    plane: Plane
    transforms: np.ndarray
    motion: str
    light: Light
    weights: np.ndarray
    reasons: tuple[str, ...]
    anchor: int
    evidence: Evidence
    uncertainty: np.ndarray
    rings: Rings | None = None
    usual_detail: float = 1.0

    @property
    def noise(self) -> Noise:
        return self.evidence.noise

    @property
    def used(self) -> np.ndarray:
        return self.weights > 0

    @cached_property
    def field(self) -> np.ndarray:
        return field_coordinates(self.plane.shape)

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.plane.shape) - 1) / 2

    def cut(self, tile: Tile) -> tuple[Sampling, np.ndarray]:
        """The corrected patches of all frames on a tile."""
        sampling = Sampling(tile, self.transforms, self.plane.shape)
        block = sampling.cut(self.plane.read)
        self.light.correct(block, sampling, self.field)
        return sampling, block
