"""Holding the stated blur to what the frames' spectrum allows.

Blur that all frames share cannot be measured from them, only bounded. A specimen's spectrum is at
most flat, as for a field of points, so a blur whose undoing makes it rise is too wide.
"""

from dataclasses import replace

import numpy as np

from ..camera.optics import Optics
from ..solver.spectrum import RADII, Rings

SHARES = np.linspace(1, 0, 21)
PLAIN_RISE = 2.0
USUAL_SLOPE = 1.5  # Specimens fall at least about this fast, as a power of the frequency.


def allowed_optics(rings: Rings, stated: Optics) -> Optics:
    """`stated`, or if that would ring, optics narrowed until the spectrum falls as it should."""
    pixel_only = replace(stated, narrowing=0.0)
    # The rings near a pixel's own null are faint, so both of their measures must agree.
    if (
        min(
            _rise(rings, pixel_only, power=power, clear=2) for power in (rings.power, rings.typical)
        )
        > 1.5
    ):
        candidates = [replace(pixel_only, fill_factor=stated.fill_factor * s**2) for s in SHARES]
    elif _rise(rings, stated, rings.typical) > PLAIN_RISE:
        candidates = [replace(stated, narrowing=float(share)) for share in SHARES]
    else:
        return stated
    rises = np.array(
        [_rise(rings, optics, rings.typical, USUAL_SLOPE, clear=2) for optics in candidates]
    )
    return candidates[int(np.argmax(rises <= max(1.5, 1.2 * rises.min())))]


def _rise(
    rings: Rings, optics: Optics, power: np.ndarray, slope: float = 0, clear: float = 4
) -> float:
    """How far the spectrum climbs back above a lower ring, among those `clear` times the noise."""
    counted = (power > clear * rings.noise) & (rings.terms > 100) & (RADII > 0.06)
    if counted.sum() < 4:
        return 1.0
    undone = ((power - rings.noise) * RADII**slope / (rings.transfer(optics) ** 2 + 1e-30))[counted]
    # A dip must be two rings wide, or a gap between a pattern's harmonics would count.
    lowest = np.minimum.accumulate(np.maximum(undone[1:], undone[:-1]))
    return float(np.max(undone[2:] / lowest[:-1]))
