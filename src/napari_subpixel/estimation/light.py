"""Each frame's gain and offset: bleaching, flicker, and uneven light that stays with the camera."""

from dataclasses import dataclass, replace

import numpy as np

from ..camera.noise import Noise
from ..camera.sampling import Sampling
from ..registration.fit import GAIN, GAIN_TILT, OFFSET, OFFSET_TILT, Step
from ..stack.plane import Plane

# Terms that are fitted only where the frames plainly differ in them.
GROUPS = {"gain": [GAIN], "offset": [OFFSET], "tilt": np.r_[OFFSET_TILT, GAIN_TILT].tolist()}
WIDEST_RANGE = np.log(30)  # No frame is taken as further than this from the mean brightness.
BRIGHTEST = 4.0  # No frame counts for more than this many others.


@dataclass(frozen=True, eq=False)
class Light:
    """`corrected = frame · exp(-log_gain) + lift`.

    Both are (T, 3): a slope along each of the field coordinates, and the value at the centre. As
    the specimen drifts through uneven light, the ratio of two frames is nearly such a slope.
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
        """In the frames' own units, for `frame = gain · scene + offset`."""
        return plane.level - self.gain * (plane.level + plane.unit * self.lift[:, 2])

    def precision(self, noise: Noise) -> np.ndarray:
        """Correcting a dim frame magnifies its noise: read noise by its gain, shot by the root."""
        gain = (self.gain / np.median(self.gain)).clip(0.02, 50)
        read_share = min(noise.read / noise.typical, 1)
        return np.minimum(1 / (read_share / gain**2 + (1 - read_share) / gain), BRIGHTEST)

    def factors(self, sampling: Sampling, k: int, field: np.ndarray) -> tuple[np.ndarray, ...]:
        """The multiplier and the lift of patch `k`."""
        planes = np.array([self.log_gain[k], self.lift[k]])
        if planes[:, :2].any():
            rows, cols = sampling.positions(k)
            planes = planes @ field
            planes[:, 2] += planes[:, :2] @ sampling.tile.origin
            log_gain, lift = (a * rows + b * cols + c for a, b, c in planes.tolist())
        else:
            log_gain, lift = planes[:, 2].astype(np.float32)
        return np.exp(-log_gain), lift

    def correct(self, block: np.ndarray, sampling: Sampling, field: np.ndarray) -> None:
        for k in np.flatnonzero(self.log_gain.any(1) | self.lift.any(1)).tolist():
            multiplier, lift = self.factors(sampling, k, field)
            block[k] *= multiplier
            block[k] += lift

    def advanced(self, change: np.ndarray) -> "Light":
        """After a step of the fit, which found `corrected = (1 + gain) · scene + offset`."""
        wanted = self.log_gain[:, 2:] + np.log(np.clip(1 + change[:, GAIN, None], 0.2, 5))
        gain = np.exp(wanted.clip(-WIDEST_RANGE, WIDEST_RANGE) - self.log_gain[:, 2:])
        tilt = (change[:, GAIN_TILT] / gain).clip(-0.5, 0.5)
        lift = (self.lift - np.c_[change[:, OFFSET_TILT], change[:, OFFSET]]) / gain
        lift[:, :2] -= lift[:, 2:] * tilt
        return Light(self.log_gain + np.c_[tilt, np.log(gain)], lift)

    def centred(self, weights: np.ndarray, evenly_lit: np.ndarray) -> "Light":
        """The same light for a scene that has the frames' mean brightness, by `weights`, and is
        lit like their mean by `evenly_lit`."""
        log_gain, lift = (
            np.r_[np.average(planes[:, :2], 0, evenly_lit), np.average(planes[:, 2], 0, weights)]
            for planes in (self.log_gain, self.lift)
        )
        lift = (self.lift - lift) * np.exp(log_gain[2])
        lift[:, :2] += lift[:, 2:] * log_gain[:2]
        return Light(self.log_gain - log_gain, lift)

    def as_seen_by(self, shares: np.ndarray, plane: Plane) -> tuple["Light", Plane]:
        """The same scene, with a level and a unit that give it the brightness of some frames."""
        gain = float(np.average(self.gain, weights=shares))
        lift = float(np.average(self.lift[:, 2] * self.gain, weights=shares)) / gain
        log_gain, lifts = self.log_gain - (0, 0, np.log(gain)), self.lift.copy()
        lifts[:, :2] += lift * np.exp(-log_gain[:, 2:]) * log_gain[:, :2]
        lifts[:, 2] -= lift * np.exp(-log_gain[:, 2])
        pattern = None if plane.pattern is None else plane.pattern / np.float32(gain)
        level, unit = plane.level - plane.unit * gain * lift, plane.unit * gain
        return Light(log_gain, lifts), replace(plane, level=level, unit=unit, pattern=pattern)

    def varying(
        self, step: Step, used: np.ndarray, shifts: np.ndarray, sparseness: float
    ) -> list[str]:
        """The groups in which the used frames differ by more than chance, after `step`."""
        after = self.advanced(step.change)
        totals = np.zeros_like(step.change)
        totals[:, GAIN], totals[:, GAIN_TILT] = after.log_gain[:, 2], after.log_gain[:, :2]
        totals[:, OFFSET], totals[:, OFFSET_TILT] = after.lift[:, 2], after.lift[:, :2]
        precision = np.divide(1, step.variance, np.zeros_like(totals), where=step.variance > 0)[
            used
        ]
        mean = np.sum(totals[used] * precision, 0) / (precision.sum(0) + 1e-30)
        scatter = np.mean((totals[used] - mean) ** 2 * precision, axis=0)
        # With few details, the errors at each of them do not average out as noise would.
        chance = (2 + 4 / np.sqrt(used.sum())) * np.sqrt(sparseness)
        found = [name for name, terms in GROUPS.items() if scatter[terms].max() > chance]
        # A tilt that is in use stays while it shows, or the rounds would swing between two fits.
        in_use = self.log_gain[:, :2].any()
        if "tilt" in found and (in_use or _follows(totals[used][:, GROUPS["tilt"]], shifts[used])):
            return list(GROUPS)
        # A gain turns about the plane's level, not about zero, so it needs an offset beside it.
        return ["gain", "offset"] if "gain" in found else ["offset"] * ("offset" in found)

    def only(self, groups: list[str]) -> "Light":
        tilted = "tilt" in groups
        return Light(
            self.log_gain * (tilted, tilted, "gain" in groups),
            self.lift * (tilted, tilted, "offset" in groups),
        )


def _follows(tilts: np.ndarray, shifts: np.ndarray) -> bool:
    """Uneven light tilts a frame in proportion to its shift; a specimen that changes does not."""
    tilts, shifts = tilts - tilts.mean(0), shifts - shifts.mean(0)
    fitted = shifts @ np.linalg.lstsq(shifts, tilts)[0]
    return bool(np.sum(fitted**2) > 0.8 * np.sum(tilts**2))
