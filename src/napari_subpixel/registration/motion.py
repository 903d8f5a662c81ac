"""Motion models: which changes of a transform each allows, and which the data call for."""

import numpy as np

from .fit import BLUR, GAIN, LINEAR, OFFSET, SHIFT, Equations, terms

_ROTATION = terms(LINEAR) @ np.array([[0], [-1], [1], [0]])
# From the simplest on, each with its basis in the terms of the fit.
MODELS = {
    "translation": terms(SHIFT),
    "rigid": np.c_[terms(SHIFT), _ROTATION],
    "affine": terms(SHIFT, LINEAR),
}
APPEARANCE = terms(OFFSET, GAIN, BLUR)
SIGNIFICANT = 4.0  # times the variance that noise alone would give a turn or a strain


def kind_of(transforms: np.ndarray) -> str:
    """The simplest model that holds these transforms."""
    linear = transforms[np.isfinite(transforms).all((1, 2)), :2, :2]
    if np.allclose(linear, np.eye(2), rtol=0, atol=1e-9):
        return "translation"
    is_rigid = np.allclose(linear @ linear.transpose(0, 2, 1), np.eye(2), rtol=0, atol=1e-6)
    return "rigid" if is_rigid else "affine"


def simplest(
    transforms: np.ndarray, equations: Equations, votes: np.ndarray, field: np.ndarray, least: float
) -> str:
    """The simplest model that holds the frames after a free step.

    Turns and strains count if they are beyond chance, and move pixels by `least` (as an rms).
    """
    voters = (votes > 0) & (equations.pixels > 50)
    if voters.sum() < 2:
        return kind_of(transforms)
    step = equations.solve(np.c_[APPEARANCE, MODELS["affine"]])
    linear = advanced(transforms, step.change, "affine", field)[voters, :2, :2]
    angles = angles_of(linear)
    strains = (turns(-angles) @ linear).reshape(-1, 4)[:, [0, 1, 3]]
    scatter = np.maximum(equations.misfit / np.maximum(equations.pixels, 1), 0.2)
    variance = (step.variance[:, LINEAR].mean(1) * scatter)[voters, None]
    # Frames that barely overlap the probes tell little, and no single frame may decide.
    trust = np.minimum(votes[voters, None], 1) ** 2 / (variance + np.median(variance))
    # What counts is the motion where the detail lies. One bead, or one corner, has little lever.
    firmness = np.einsum("kii->k", equations.gram[voters][:, SHIFT, SHIFT])
    lever = min(4 / np.median(step.variance[voters, LINEAR].mean(1) * firmness + 1e-30), 1)
    for kind, parts in (("affine", strains), ("rigid", angles[:, None])):
        pixels = (parts - np.sum(trust * parts, 0) / trust.sum()) / field[0, 0]
        moved, chance = (np.sum(trust * part, 0) / trust.sum() for part in (pixels**2, variance))
        if moved.max() > max(least**2 / lever, SIGNIFICANT * chance[0]):
            return kind
    return "translation"


def restricted(transforms: np.ndarray, kind: str, centre: np.ndarray) -> np.ndarray:
    """The nearest transforms of a model, with the same shift at `centre`."""
    if kind == "affine":
        return transforms
    nearest = translations(shifts_at(transforms, centre))
    if kind == "rigid":
        nearest[:, :2, :2] = turns(angles_of(transforms))
        nearest[:, :2, 2] += centre - nearest[:, :2, :2] @ centre
    return nearest


def angles_of(m: np.ndarray) -> np.ndarray:
    return np.arctan2(m[..., 1, 0] - m[..., 0, 1], m[..., 0, 0] + m[..., 1, 1])


def turns(angles: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)


def advanced(
    transforms: np.ndarray, change: np.ndarray, kind: str, field: np.ndarray
) -> np.ndarray:
    """The transforms after a step of the fit."""
    per_pixel = field[0, 0]
    linear = np.eye(2) + change[:, LINEAR].reshape(-1, 2, 2) * per_pixel
    if kind == "rigid":
        linear /= np.sqrt(np.linalg.det(linear))[:, None, None]
    centre = -field[:2, 2] / per_pixel
    step = translations(change[:, SHIFT] + centre - linear @ centre)
    step[:, :2, :2] = linear
    return step @ transforms


def translations(shifts: np.ndarray) -> np.ndarray:
    transforms = np.tile(np.eye(3), (len(shifts), 1, 1))
    transforms[:, :2, 2] = shifts
    transforms[~np.isfinite(shifts).all(1)] = np.nan
    return transforms


def shifts_at(transforms: np.ndarray, point: np.ndarray) -> np.ndarray:
    """How far the transforms move a point of each frame."""
    return transforms[..., :2, :2] @ point + transforms[..., :2, 2] - point


def relative_to(transforms: np.ndarray, reference: int) -> np.ndarray:
    """The same motion, in the coordinates of another frame."""
    moved = np.linalg.inv(transforms[reference]) @ transforms
    moved[reference] = np.eye(3)
    return moved
