"""Holding the stated blur to what the frames' spectrum allows.

Blur that all frames share cannot be measured from them, only bounded. A specimen's spectrum is at
most flat, as for a field of points, so a blur whose undoing makes it rise is too wide.
"""

from dataclasses import replace

import numpy as np

from ..model.optics import Optics
from ..model.spectrum import RADII, Rings

SHARES = np.r_[np.geomspace(1, 0.003, 40), 0]
FAR_STRONGER = 100.0  # Undoing a true blur makes no ring this much stronger than all that are seen.
PLAIN_RISE = 2.0  # more than chance and the bumps of real spectra give
# A spectrum falls as a power of the frequency. Even beads have a size, so that power is never 0.
LEAST_SLOPE, USUAL_SLOPE = 0.3, 1.5
CAUTION = 0.55  # The bound is only a bound, and too wide a PSF does more harm than too narrow.


def allowed_optics(rings: Rings, stated: Optics) -> Optics:
    """`stated`, or if that would ring, optics narrowed until the spectrum falls as it should."""
    if _rise(rings, stated, LEAST_SLOPE, clear=4) < PLAIN_RISE:
        return stated
    narrower = [replace(stated, narrowing=float(share)) for share in SHARES]
    rises = np.array([_rise(rings, optics, USUAL_SLOPE, clear=2) for optics in narrower])
    widest = SHARES[np.argmax(rises <= max(1.5, 1.2 * rises.min()))]
    return replace(stated, narrowing=CAUTION * float(widest))


def _rise(rings: Rings, optics: Optics, slope: float, clear: float) -> float:
    """How far the spectrum climbs back above a lower ring, once these optics are undone.

    It is expected to fall as the frequency to the power `slope`. Only rings with `clear` times the
    noise's power count.
    """
    power = rings.typical
    transfer = rings.transfer(optics)
    # A ring's power lies mostly at its inner edge, where more passes.
    passed = transfer * np.r_[transfer[0], transfer[:-1]] + 1e-30
    counted, signal = power > clear * rings.noise, power - rings.noise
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
    rise = np.max(undone[2:] / lowest[:-1], initial=1)
    return float(max(rise, impossible))
