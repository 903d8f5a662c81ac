"""Holding the stated blur to what the frames' spectrum allows.

Blur that all frames share cannot be measured from them, only bounded. A specimen's spectrum is at
most flat, as for a field of points, so a blur whose undoing makes it rise is too wide.
"""

from dataclasses import replace

import numpy as np

from ..model.optics import Optics
from ..model.spectrum import RADII, Rings

SHARES = np.r_[np.geomspace(1, 0.003, 40), 0]
FAR_STRONGER = 100.0
SLIGHT = 0.22  # camera pixels; behind a wider PSF, the pixel's own area hardly shows
NEAR_NULL = 0.75  # cycles per camera pixel; a whole pixel records nothing at 1
PLAIN_RISE = 2.0  # more than chance and the bumps of real spectra give
# Spectra fall as these powers of the frequency: at least, as even beads have a size, and usually.
LEAST_SLOPE, USUAL_SLOPE = 0.3, 1.5
CAUTION = 0.55  # The bound is only a bound, and too wide a PSF does more harm than too narrow.


def allowed_optics(rings: Rings, stated: Optics, is_dithered: bool) -> Optics:
    """`stated`, or if that would ring, optics narrowed until the spectrum falls as it should."""
    pixel_only = replace(stated, narrowing=0.0)
    # The rings near a pixel's own null are faint, so both of their measures must agree.
    # Without motion they are the prior's guess.
    if (
        is_dithered
        and stated.width < SLIGHT
        and (
            min(
                _rise(rings, pixel_only, power=power, clear=2, beyond=NEAR_NULL)
                for power in (rings.power, rings.typical)
            )
            > 1.5
        )
    ):
        candidates = [replace(pixel_only, fill_factor=stated.fill_factor * s**2) for s in SHARES]
        return _widest(rings, candidates)
    if _rise(rings, stated, rings.typical, LEAST_SLOPE) < PLAIN_RISE:
        return stated
    widest = _widest(rings, [replace(stated, narrowing=float(share)) for share in SHARES])
    return replace(widest, narrowing=CAUTION * widest.narrowing)


def _widest(rings: Rings, candidates: list[Optics]) -> Optics:
    rises = np.array(
        [_rise(rings, optics, rings.typical, USUAL_SLOPE, clear=2) for optics in candidates]
    )
    return candidates[int(np.argmax(rises <= max(1.5, 1.2 * rises.min())))]


def _rise(
    rings: Rings,
    optics: Optics,
    power: np.ndarray,
    slope: float = 0,
    clear: float = 4,
    beyond: float = 0,
) -> float:
    """How far the spectrum climbs back above a lower ring, among those `clear` times the noise.

    Only a climb `beyond` a frequency counts.
    """
    transfer = rings.transfer(optics)
    # A ring's power lies mostly at its inner edge, where more passes.
    passed = transfer * np.r_[transfer[0], transfer[:-1]] + 1e-30
    counted, signal = power > clear * rings.noise, power - rings.noise
    # No blur can have left a ring far stronger than all that the frames show.
    impossible = np.max(signal / passed, initial=0, where=counted) / (
        FAR_STRONGER * np.abs(signal).max() + 1e-300
    )
    counted &= (rings.terms > 100) & (RADII > 0.06)
    # Gratings and stars have little power below their own frequency; that is no dip.
    counted[: np.argmax(counted * power * np.sqrt(RADII))] = False
    if counted.sum() < 4:
        return max(1.0, float(impossible))
    undone = (signal * RADII**slope / passed)[counted]
    # A dip must be two rings wide, or a gap between a pattern's harmonics would count.
    lowest = np.minimum.accumulate(np.maximum(undone[1:], undone[:-1]))
    rise = np.max(undone[2:] / lowest[:-1], initial=1, where=RADII[counted][2:] > beyond)
    return float(max(rise, impossible))
