"""Each frame's gain and offset: bleaching, flicker, and uneven light that stays with the camera."""

from dataclasses import dataclass

import numpy as np

from ..stack.plane import Plane
from .noise import Noise
from .sampling import Sampling

WIDEST_RANGE = np.log(30)  # No frame is taken as further than this from the mean brightness.
BRIGHTEST = 4.0  # No frame counts for more than this many others.


@dataclass(frozen=True, eq=False)
class Light:
    """`corrected = frame · exp(-log_gain) + lift`.

    Both are (T, 3): the slopes along rows and columns per `Motion.radius`, and the value at the
    centre. The slopes model uneven light: as the specimen drifts through it, the ratio of two
    frames is nearly a plane. `lift` is in the plane's normalised units.
    """

    log_gain: np.ndarray
    lift: np.ndarray

    @classmethod
    def steady(cls, count: int) -> "Light":
        return cls(np.zeros((count, 3)), np.zeros((count, 3)))

    @property
    def gain(self) -> np.ndarray:
        return np.exp(self.log_gain[:, 2])

    def offset(self, plane: Plane) -> np.ndarray:
        """(T,) in the frames' own units, for `frame = gain · scene + offset`."""
        return plane.level - self.gain * (plane.level + plane.unit * self.lift[:, 2])

    def precision(self, noise: Noise) -> np.ndarray:
        """(T,) the frames' relative inverse variances after correction.

        Correcting a dim frame magnifies its noise: read noise by its gain, shot noise by the root.
        """
        gain = (self.gain / np.median(self.gain)).clip(0.02, 50)
        read_share = min(noise.read / noise.typical, 1)
        return np.minimum(1 / (read_share / gain**2 + (1 - read_share) / gain), BRIGHTEST)

    def factors(self, sampling: Sampling, k: int) -> tuple[np.ndarray, ...]:
        """The multiplier and the lift of patch `k`: two numbers, or two images if they tilt."""
        planes = np.array([self.log_gain[k], self.lift[k]], np.float32)
        log_gain, lift = planes[:, 2]
        if planes[:, :2].any():
            rows, cols = sampling.field_coordinates(slice(k, k + 1))[0]
            log_gain, lift = (a * rows + b * cols + c for a, b, c in planes)
        return np.exp(-log_gain), lift

    def correct(self, block: np.ndarray, sampling: Sampling) -> None:
        """Correct a (T, rows, cols) block in place."""
        for k in np.flatnonzero(self.log_gain.any(1) | self.lift.any(1)).tolist():
            multiplier, lift = self.factors(sampling, k)
            block[k] *= multiplier
            block[k] += lift

    def advanced(self, gains: np.ndarray, offsets: np.ndarray) -> "Light":
        """After the fit has found `corrected = (1 + gains) · scene + offsets`, both (T, 3)."""
        wanted = self.log_gain[:, 2:] + np.log(np.clip(1 + gains[:, 2:], 0.2, 5))
        gain = np.exp(wanted.clip(-WIDEST_RANGE, WIDEST_RANGE) - self.log_gain[:, 2:])
        tilt = (gains[:, :2] / gain).clip(-0.5, 0.5)
        lift = (self.lift - offsets) / gain
        lift[:, :2] -= lift[:, 2:] * tilt
        return Light(self.log_gain + np.c_[tilt, np.log(gain)], lift)

    def centred(self, weights: np.ndarray, evenly_lit: np.ndarray) -> "Light":
        """The light relative to a scene with the frames' mean brightness and mean tilt.

        The (T,) `weights` weigh the frames' brightness, and the (T,) `evenly_lit` their tilt.
        """
        log_gain, lift = (
            np.r_[np.average(planes[:, :2], 0, evenly_lit), np.average(planes[:, 2], 0, weights)]
            for planes in (self.log_gain, self.lift)
        )
        lift = (self.lift - lift) * np.exp(log_gain[2])
        lift[:, :2] += lift[:, 2:] * log_gain[:2]
        return Light(self.log_gain - log_gain, lift)

    def as_seen_by(self, shares: np.ndarray) -> tuple["Light", float, float]:
        """The light relative to the frames' mean under (T,) `shares`; that mean's gain and lift."""
        gain = float(np.average(self.gain, weights=shares))
        lift = float(np.average(self.lift[:, 2] * self.gain, weights=shares)) / gain
        log_gain, lifts = self.log_gain - (0, 0, np.log(gain)), self.lift.copy()
        lifts[:, :2] += lift * np.exp(-log_gain[:, 2:]) * log_gain[:, :2]
        lifts[:, 2] -= lift * np.exp(-log_gain[:, 2])
        return Light(log_gain, lifts), gain, lift
