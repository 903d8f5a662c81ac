"""What is known of the specimen and the noise, the same for all tiles."""

from dataclasses import dataclass, replace

from .noise import Noise
from .spectrum import Spectrum

# What the model cannot explain does not average out over frames. This share of its variance
# counts as noise in the fused image, however many frames there are.
LASTING_MISFIT = 0.4


@dataclass(frozen=True)
class Statistics:
    """Brightness is in the plane's units, and lengths are in camera pixels.

    Attributes
    ----------
    frames : the sum of the frames' weights
    steepness : the frames' mean squared gradient
    freedom : the number of unknowns that the frames determine, for each camera pixel
    emptiness : 1 for an even texture, and tens where most of the field is background
    sparseness : how much stronger the detail is where it lies than on average
    background : the steepness below which an estimate holds only noise
    leverage : the share of a frame's own noise that an estimate follows
    """

    spectrum: Spectrum
    noise: Noise
    frames: float
    steepness: float
    freedom: float = 1.0
    emptiness: float = 1.0
    sparseness: float = 1.0
    background: float = 0.0
    leverage: float = 0.0

    def averaging_out(self) -> "Statistics":
        """As if all misfit were noise. The frames are then followed as closely as they allow."""
        return replace(self, steepness=self.steepness / (1 + LASTING_MISFIT * self.frames))

    @property
    def variance(self) -> float:
        """Of one sample, with the model's misfit."""
        misfit = self.noise.misfit * self.steepness
        return self.noise.typical + misfit * (1 + LASTING_MISFIT * self.frames)
