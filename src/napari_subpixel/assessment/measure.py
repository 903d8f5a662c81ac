"""Measuring one plane: its halves' agreement by frequency, its dither and how much it changes."""

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from ..camera.optics import Optics
from ..camera.tile import Region
from ..estimation.model import Model
from ..stack.threads import each
from .aliases import REACH, Aliases
from .halves import Agreement, agreement_of
from .patches import FEWEST_FRAMES, Patch, patches_of, probe_tiles, read_probe
from .phases import dither

STAGE = "Comparing two halves of the frames"
MOST_FRAMES = 96
# Patches times frames, and the same for patches that each need weights of their own.
MOST_SPECTRA, MOST_WEIGHTS = 1200, 320
FEWEST_PATCHES = 4
# Neighbouring frequencies of a Hann window, and overlapping patches, share their noise.
REDUNDANCY = 4.5
PATTERN_DOUBT = 0.25  # No sensor's pattern is quite white, so its share is known only so well.
CHANGE_BAND = 0.05, 0.2  # cycles per camera pixel, where aliases are faint beside the specimen


@dataclass(frozen=True, eq=False)
class Correlations:
    """For each of some sets of frequencies: the halves' correlation and its standard error.

    `needed` is the correlation at which all the frames together correlate 0.5 with the truth.
    """

    value: np.ndarray
    error: np.ndarray
    needed: np.ndarray


@dataclass(frozen=True, eq=False)
class Measurement:
    """What the patches of one plane show.

    Attributes
    ----------
    agreement : Agreement
        With a leading axis for the groups of patches. The sensor's pattern is out of `shared`,
        and `pattern` holds what was taken.
    frames : int
        Those that see a typical patch, of the ones that were compared.
    sampled : float
        The share of the usable frames that was compared.
    dither : (2,) array
        See `phases.dither`.
    change : float
        The share of the specimen's coarse structure that changes slowly through the stack.
    """

    aliases: Aliases
    agreement: Agreement
    frames: int
    sampled: float
    dither: np.ndarray
    change: float

    def sums(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Of (groups, cells, orders, bins) values, for each label from 0 up; -1 is left out."""
        return np.bincount(labels.ravel() + 1, values.sum(0).ravel())[1:]

    def correlations(self, labels: np.ndarray) -> Correlations:
        found, weight = self.agreement, self.agreement.weight
        shared, power, pattern = (
            self.sums(weight * part, labels) for part in (found.shared, found.power, found.pattern)
        )
        power += 1e-300
        chance = REDUNDANCY * self.sums(weight**2 * found.chance, labels)
        error = np.sqrt(chance + (PATTERN_DOUBT * pattern) ** 2) / power
        half, whole = (
            self.sums(share * found.expected, labels) / (self.sums(found.expected, labels) + 1e-300)
            for share in (weight, found.thinning)
        )
        thinning = np.maximum(whole * (1 - half) / (half * (1 - whole) + 1e-300), 2)
        return Correlations(
            (shared / power).clip(-1, 1), error, 1 / (1 + 3 * thinning / self.sampled)
        )


def measure(model: Model, region: Region, fill_factor: float, share: float) -> Measurement | None:
    """None if no patch is seen by enough frames. The model has a `share` of the stack's frames."""
    usable = int(model.used.sum())
    if usable < FEWEST_FRAMES:
        return None
    model = _thinned(model)
    read = partial(read_probe, model, fill_factor=fill_factor)
    patches = patches_of(each(read, probe_tiles(model, region), STAGE), model.used)
    if not patches:
        return None
    groups, optics = _grouped(patches), Optics(fill_factor=fill_factor)

    def compare(group: list[Patch]) -> tuple[Agreement, np.ndarray]:
        spectra = [patch.spectra() for patch in group]
        change = np.sum([_change(group[0].aliases, *pair) for pair in spectra], axis=0)
        return agreement_of(group, spectra, model, optics), change

    agreements, changes = zip(*each(compare, groups, STAGE), strict=True)
    agreement = Agreement(
        *(np.array([getattr(one, part.name) for one in agreements]) for part in fields(Agreement))
    )
    aliases, patches = patches[0].aliases, [patch for group in groups for patch in group]
    changing, steady = np.sum(changes, axis=0)
    return Measurement(
        aliases,
        _without_pattern(agreement, aliases),
        int(np.median([len(patch.frames) for patch in patches])),
        share * int(model.used.sum()) / usable,
        np.mean([dither(patch.on_sensor) for patch in patches], axis=0),
        float(changing / (steady + abs(changing) + 1e-300)),
    )


def _thinned(model: Model) -> Model:
    """The model with only the frames that are compared; the others are not even read."""
    used = np.flatnonzero(model.used)
    others = np.random.default_rng(0).permutation(used[used != model.anchor])
    kept = np.isin(np.arange(len(model.used)), [model.anchor, *others[: MOST_FRAMES - 1]])
    transforms = np.where(kept[:, None, None], model.transforms, np.nan)
    return replace(model, weights=model.weights * kept, transforms=transforms)


def _grouped(patches: list[Patch]) -> list[list[Patch]]:
    """As many patches as the budget allows. Under translation those with the same frames join."""
    frames = max(len(patch.frames) for patch in patches)
    groups: dict[object, list[Patch]] = {}
    room = MOST_SPECTRA // frames
    for patch in patches:
        key = patch.frames.tobytes() if patch.probe.sampling.is_shifted else patch
        if room and (key in groups or len(groups) < max(FEWEST_PATCHES, MOST_WEIGHTS // frames)):
            groups.setdefault(key, []).append(patch)
            room -= 1
    return list(groups.values())


def _change(aliases: Aliases, rest: np.ndarray, coarse: np.ndarray) -> tuple[float, float]:
    """The power that successive frames share beyond the mean of all, and that of the mean."""
    radii = aliases.radii[:, 0]
    band = (radii > CHANGE_BAND[0]) & (radii < CHANGE_BAND[1])
    frames = np.moveaxis(rest[:, 0], 1, 0)[:, band] * radii[band]
    mean = frames.mean(0)
    frames = frames - mean
    scatter = np.sum(np.abs(frames) ** 2) / (len(frames) - 1)
    noise = np.sum(np.abs(np.diff(frames, axis=0)) ** 2) / (2 * len(frames) - 2)
    return scatter - noise, np.sum(np.abs(mean + coarse[band] * radii[band]) ** 2)


def _without_pattern(found: Agreement, aliases: Aliases) -> Agreement:
    """Fit the sensor's pattern where the specimen has least to show, and take it out everywhere.

    Patterns of rows and of columns lie along the axes, so those frequencies have their own fit.
    """
    on_axes = np.abs(aliases.base) < 2 / aliases.side
    kinds = np.broadcast_to((on_axes @ (1, 2))[:, None], aliases.radii.shape)
    chance = found.chance.mean(-1, keepdims=True)
    trust = found.pattern / (chance + (10 * found.expected) ** 2 + 1e-300)
    trust = trust * (np.arange(aliases.orders.shape[1]) > 0)[:, None]
    seen, response = (
        np.bincount(kinds.ravel(), np.sum(trust * part, axis=0).ravel(), 4)
        for part in (found.shared, found.pattern)
    )
    pattern = found.pattern * np.maximum(seen / (response + 1e-300), 0)[kinds]
    return replace(found, shared=found.shared - pattern, pattern=pattern)


def ring_labels(aliases: Aliases) -> tuple[np.ndarray, np.ndarray]:
    """Each frequency's ring, and the rings' radii.

    Past the camera's limit a ring keeps only what single frames cannot record, not their corners.
    """
    rings = (aliases.radii * aliases.side).astype(int)
    is_corner = (rings >= aliases.side // 2) & (np.arange(rings.shape[1]) == 0)[:, None]
    count = int(REACH * aliases.side)
    return np.where(is_corner | (rings >= count), -1, rings), (
        np.arange(count) + 0.5
    ) / aliases.side
