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
# A richer model must explain this many times what noise would let it explain.
SIGNIFICANT = 6.0


def kind_of(transforms: np.ndarray) -> str:
    """The simplest model that holds these transforms."""
    linear = transforms[np.isfinite(transforms).all((1, 2)), :2, :2]
    if np.allclose(linear, np.eye(2), rtol=0, atol=1e-9):
        return "translation"
    is_rigid = np.allclose(linear @ linear.transpose(0, 2, 1), np.eye(2), rtol=0, atol=1e-6)
    return "rigid" if is_rigid else "affine"


def supported(equations: Equations, kind: str, votes: np.ndarray, least_pixels: float) -> str:
    """`kind`, or a richer model if that fits plainly better and moves pixels by `least_pixels`."""
    votes = votes * (equations.pixels > 0)
    if not votes.any():
        return kind
    scatter = np.maximum(equations.misfit / np.maximum(equations.pixels, 1), 0.2)
    simple = equations.solve(np.c_[APPEARANCE, MODELS[kind]])
    for richer in list(MODELS)[list(MODELS).index(kind) + 1 :]:
        rich = equations.solve(np.c_[APPEARANCE, MODELS[richer]])
        gained = np.average((rich.explained - simple.explained) / scatter, weights=votes)
        moved = np.sum((rich.change - simple.change)[:, LINEAR] ** 2, axis=1) / 2
        moved = np.sqrt(np.average(moved, weights=votes))
        extra = MODELS[richer].shape[1] - MODELS[kind].shape[1]
        # With many pixels anything is significant, so it must also matter.
        matters = gained > 0.02 * np.average(equations.pixels, weights=votes) or moved > 0.15
        if gained > SIGNIFICANT * extra and moved > least_pixels and matters:
            kind, simple = richer, rich
    return kind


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
