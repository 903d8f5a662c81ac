"""Every option of a run, defined once for Python, the widgets and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..model.psf import Airy, MeasuredPSF

OnePSF = float | Airy | MeasuredPSF | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """How a stack is reconstructed.

    Parameters
    ----------
    scale
        Fine pixels per camera pixel: a whole number from 1 to 16, or one each for rows and
        columns.
    axes
        One letter for each axis of the stack, such as TYX, TCYX or TYXS. T holds the frames that
        are fused; C is channels, Z planes, P stage positions and S the colours of an RGB image.
    method
        "joint" solves for all frames at once and is the more exact. "multilevel" is Wu and Hung's
        method, which doubles the resolution step by step.
    prior
        What fills in where the frames are unsure. "adaptive" smooths along fibres and edges but
        not across them, "huber" keeps edges, "gaussian" smooths all alike and is the fastest, and
        "mean" stays near the enlarged average.
    psf
        The blur of the optics: a Gaussian's sigma in camera pixels (0 for none), an Airy or a
        measured PSF, or a list with one for each channel. If unknown, a slight blur is assumed.
    fill_factor
        The share of a camera pixel's area that collects light.
    pixel_size
        One camera pixel at the specimen, in micrometres, where the stack does not say.
    motion
        How the frames may move. "auto" takes the simplest kind that fits them.
    registration
        Known shifts (rows, columns, in camera pixels), transforms or a Registration to start from.
    refine
        Improve the motion against the reconstruction. Off, the given registration is exact.
    registration_channel
        The channel, counted from 0, that shows the motion best. By default all are used.
    reference
        The frame, counted from 0, whose field of view the result has. By default the first that
        can be placed.
    exclude
        Frames to leave out, counted from 0.
    region
        Reconstruct only this part of the reference frame: top, bottom, left and right, in camera
        pixels.
    strength
        How strongly to smooth, as a multiple of what the noise calls for. By default 1.
    threshold
        The Huber prior keeps edges whose Laplacian is above this, in the image's own units. By
        default it follows from the cut-off ratio.
    cutoff_ratio
        The share of pixels that the Huber prior treats as smooth.
    solver
        "cg" is conjugate gradients. "descent" is the papers' steepest descent, which is slower.
    fill_null
        In the multilevel method, fill the sub-pixel positions that no frame reached from their
        neighbours. Off, it is Zhang's method.
    window
        Make a movie, with this many frames in each of its images.
    window_step
        Frames from one image of the movie to the next; 1 slides. By default a whole window.
    dark
        What the camera records without light: a level, a frame or a stack of frames. It is
        subtracted, and the result is kept from going below zero.
    flat
        A frame or a stack of frames of an evenly lit field, to divide by.
    mask
        True where pixels must be ignored: one frame for all, or the shape of the stack.
    saturation
        The value at which the camera clips. By default it is found from the frames.
    tile_size
        Fine pixels along the side of a tile. It changes speed and memory, not the result.
    """

    scale: int | tuple[int, int] = 2
    axes: str | None = None
    method: Literal["joint", "multilevel"] = "joint"
    prior: Literal["adaptive", "huber", "gaussian", "mean"] = "adaptive"
    psf: OnePSF | Sequence[OnePSF] = None
    fill_factor: float = 1.0
    pixel_size: float | None = None
    motion: Literal["auto", "translation", "rigid", "affine"] = "auto"
    registration: Any = None
    refine: bool = True
    registration_channel: int | None = None
    reference: int | None = None
    exclude: Sequence[int] = ()
    region: tuple[int, int, int, int] | None = None
    strength: float | None = None
    threshold: float | None = None
    cutoff_ratio: float = 0.5
    solver: Literal["cg", "descent"] = "cg"
    fill_null: bool = True
    window: int | None = None
    window_step: int | None = None
    dark: Any = None
    flat: Any = None
    mask: Any = None
    saturation: float | None = None
    tile_size: int | None = None
