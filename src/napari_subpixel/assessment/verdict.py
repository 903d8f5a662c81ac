"""Whether a stack gains resolution, in words."""

import math
from dataclasses import dataclass, replace

from .aliases import NYQUIST
from .findings import GAIN_BANDS, Findings
from .patches import FEWEST_FRAMES, SIDES
from .phases import LEAST_DITHER

ENOUGH_FRAMES = 8  # With fewer, each half may miss a gain that all frames together have.
GOOD_DITHER = 0.6
NOTABLE_CHANGE, GREAT_CHANGE = 0.015, 0.04  # shares of the coarse structure's power
NOTABLE_AREA, GREAT_AREA = 0.02, 0.6  # shares of the examined field in which the specimen changes
OUT_OF_FOCUS = 0.4  # share of the frames
SCALE_SLACK = 0.1  # A grid this little too coarse, in fine pixels per camera pixel, loses nothing.

_HEADLINES = {
    True: "This stack gains resolution.",
    False: "This stack gains no resolution.",
    None: "Whether this stack gains resolution cannot be told.",
}
_MOMENTS = {
    False: "The result shows one moment, with less noise wherever other frames show the same.",
    True: "The result is the mean of the frames, which lowers the noise but blurs what differs.",
}
_DITHER = "Move the stage by fractions of a pixel between frames; the planner lists offsets."
_CORRECT = "Give a dark and a flat frame, or the known shifts."
_MORE_FRAMES = f"Take {ENOUGH_FRAMES} frames or more, on different sub-pixel positions."


@dataclass(frozen=True)
class Verdict:
    """Whether the frames together hold finer detail than the camera can record in one.

    Attributes
    ----------
    gains_resolution : bool or None
        None if the frames are too few to tell.
    reason : str
        Why, and what was gained instead.
    justified_scale : int
        The least scale that holds all the detail that was found; 1 without a gain.
    advice : str
        What to change at the microscope or in the run; may be empty.
    """

    gains_resolution: bool | None
    reason: str
    justified_scale: int = 1
    advice: str = ""

    @property
    def headline(self) -> str:
        """The answer as a sentence."""
        return _HEADLINES[self.gains_resolution]

    def __str__(self) -> str:
        return " ".join(filter(None, (self.headline, self.reason, self.advice)))


def judge(found: Findings, scale: int, cutoff: float | None) -> Verdict:
    """`scale` is the run's; `cutoff` is that of the stated optics, in cycles per camera pixel."""
    if mismatch := _mismatch(found):
        return mismatch
    if found.gains.any():
        return _gain(found, scale, cutoff)
    verdict = _no_gain(found, cutoff)
    if found.change > NOTABLE_CHANGE or found.changing > NOTABLE_AREA:
        benefit = f"The specimen or the focus also changes. {_MOMENTS[found.shows_mean]}"
    elif found.usable == 1:
        benefit = "The result is one frame, enlarged."
    else:
        benefit = f"Noise is about {math.sqrt(found.averaged):.1f} times lower than in one frame."
    return replace(verdict, reason=f"{verdict.reason} {benefit}")


def _mismatch(found: Findings) -> Verdict | None:
    """The verdict on frames that are not pictures of one still specimen."""
    matches_nothing = found.usable < FEWEST_FRAMES and found.unplaced >= found.usable
    if matches_nothing or (found.compared and found.limit is None):
        return Verdict(
            False,
            "The frames show nothing in common that stands out from their noise.",
            advice="Check that they are pictures of one field, and collect more light in each.",
        )
    many_differ = found.unlike and found.unlike + found.unplaced >= OUT_OF_FOCUS * found.frames
    # Sharp frames scattered among blurred ones are good frames; a run of them is one focal plane.
    left_focus = many_differ and (found.is_one_run or found.usable < FEWEST_FRAMES)
    if left_focus or found.change > GREAT_CHANGE or found.changing > GREAT_AREA:
        return Verdict(
            False,
            "The picture changes from frame to frame, as in a z-stack or a living specimen. "
            + _MOMENTS[found.shows_mean],
            advice="Take the frames at one focus, faster than the specimen moves. If this axis is "
            "depth, name it Z and take several frames of each plane.",
        )
    return None


def _gain(found: Findings, scale: int, cutoff: float | None) -> Verdict:
    limit = max(found.limit or 0, GAIN_BANDS[0])
    justified = max(2, math.ceil(2 * limit - SCALE_SLACK))
    reason = (
        "The camera undersamples the optics and the frames fall on different sub-pixel positions. "
        "Two halves of them agree on detail finer than one frame can hold"
    )
    if limit > GAIN_BANDS[0]:
        reason += f", up to {limit / NYQUIST:.1f} times"
    advice = []
    if not found.gains.all():
        gained, other = ("y", "x") if found.gains[0] else ("x", "y")
        reason += f", though surely only along {gained}"
        if found.dither[int(found.gains[0])] < GOOD_DITHER:
            advice.append(f"Move the stage by fractions of a pixel along {other} too.")
    if scale < justified:
        advice.append(f"Scale {scale} cannot show all of it; use {justified}.")
    elif scale > justified:
        advice.append(f"Scale {scale} adds pixels, but no more detail than {justified}.")
    if cutoff is not None and limit > 1.15 * cutoff:
        advice.append("The stated optics cannot pass such detail: check them and the pixel size.")
    return Verdict(
        True, f"{reason}. The data justify scale {justified}.", justified, " ".join(advice)
    )


def _no_gain(found: Findings, cutoff: float | None) -> Verdict:
    ends_early = found.ends_early
    enlarge = (
        "use a higher numerical aperture for finer detail, or less magnification and shifted "
        "frames for this detail over a wider field."
    )
    if cutoff is not None and cutoff <= GAIN_BANDS[0]:
        reason = (
            f"The stated optics pass no period finer than {1 / cutoff:.1f} pixels, so the camera "
            "samples them well already."
        )
        return Verdict(False, reason, advice=enlarge.capitalize())
    is_still = found.usable + found.copies > 1 and found.dither.max() < LEAST_DITHER
    if is_still and not ends_early:
        reason = (
            "The frames do not move, or only by whole pixels, so they all sample the same points "
            "of the specimen."
        )
        hidden = f" If it did move, a pattern of the sensor may hide that. {_CORRECT}"
        return Verdict(False, reason, advice=_DITHER + hidden * found.is_misplaced)
    if found.usable < FEWEST_FRAMES:
        reason = (
            f"Only {found.usable} of the frames can be used, and checking one half against the "
            f"other takes at least {FEWEST_FRAMES}."
        )
        return Verdict(None, reason, advice=_MORE_FRAMES)
    if not found.compared:
        reason = (
            f"No patch of {SIDES[-1]} x {SIDES[-1]} pixels is seen by {FEWEST_FRAMES} frames "
            "without being saturated, masked or in motion."
        )
        return Verdict(None, reason, advice="Use a larger field that stays in view, unsaturated.")
    if found.is_misplaced:
        reason = (
            "The finest detail does not move as the frames were found to: it is a pattern of the "
            "sensor, or the frames are placed too roughly."
        )
        return Verdict(None, reason, advice=_CORRECT)
    if not ends_early and (found.compared < ENOUGH_FRAMES or found.may_gain):
        reason = (
            f"Detail reaches the camera's limit, but {found.compared} frames of this field are too "
            "few to prove or to rule out anything finer."
        )
        more = "Take more frames, or collect more light in each."
        return Verdict(
            None, reason, advice=_MORE_FRAMES if found.compared < ENOUGH_FRAMES else more
        )
    if not ends_early and found.dither.max() < GOOD_DITHER:
        reason = "The frames' sub-pixel positions lie too close together to yield finer detail."
        return Verdict(False, reason, advice=_DITHER)

    assert found.limit is not None
    reason = (
        f"Detail ends at a period of {1 / found.limit:.1f} pixels, and the camera's limit is 2. "
    )
    light = "Check the focus, and collect more light or more frames."
    if cutoff is not None:
        reason += (
            "The stated optics pass more, but noise or blur hides it, or the specimen has none."
        )
        advice = light
    else:
        reason += "Either the camera samples the optics well, or noise hides what is finer."
        advice = f"If the frames are noisy, collect more light. If not, {enlarge}"
    if is_still:
        reason += " Nor do the frames move by fractions of a pixel."
    return Verdict(False, reason, advice=advice)


def combined(verdicts: dict[str, Verdict], planes: int) -> Verdict:
    """One verdict from those of some named planes, out of `planes`. The first one leads."""
    (name, lead), *others = verdicts.items()
    if planes == 1:
        return lead
    reason = f"In {name}: {lead.reason[0].lower()}{lead.reason[1:]}"
    endings = {
        True: "A gain is also found in",
        False: "No gain is found in",
        None: "It cannot be told for",
    }
    for answer, words in endings.items():
        if names := [name for name, verdict in others if verdict.gains_resolution is answer]:
            reason += f" {words} {'; '.join(names)}."
    if planes > len(verdicts):
        reason += f" The other {planes - len(verdicts)} of {planes} planes were not examined."
    return replace(lead, reason=reason)
