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
    noise : all that the estimate does not explain, apart from the specimen's own change
    grain : the noise as the finest detail shows it, against which change is judged
    frames : the sum of the frames' weights
    steepness : the frames' mean squared gradient
    freedom : the number of unknowns that the frames determine, for each camera pixel
    emptiness : 1 for an even texture, and tens where most of the field is background
    sparseness : how much stronger the detail is where it lies than on average
    background : the steepness below which an estimate holds only noise
    leverage : the share of a frame's own noise that an estimate follows
    changing : the share of the probes' area in which the specimen changes
    usual_detail : the power of the field's detail over that of the probes, which have the most
    unexplained : the mean size of the residuals where the detail lies; 0 until it is known
    """

    spectrum: Spectrum
    noise: Noise
    grain: Noise
    frames: float
    steepness: float
    freedom: float = 1.0
    emptiness: float = 1.0
    sparseness: float = 1.0
    background: float = 0.0
    leverage: float = 0.0
    changing: float = 0.0
    usual_detail: float = 1.0
    unexplained: float = 0.0

    def averaging_out(self) -> "Statistics":
        """As if all misfit were noise. The frames are then followed as closely as they allow."""
        return replace(self, steepness=self.steepness / (1 + LASTING_MISFIT * self.frames))

    @property
    def variance(self) -> float:
        """Of one sample, with the model's misfit."""
        misfit = self.noise.misfit * self.steepness
        return self.noise.typical + misfit * (1 + LASTING_MISFIT * self.frames)
