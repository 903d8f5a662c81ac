"""Channels and planes on alternate pages are noticed, and shifts that recur are not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_subpixel as sp
from napari_subpixel.stack.axes import as_stack
from napari_subpixel.stack.period import find_period


def pages(scenes, shifts, noise=0.2):
    """Aliased frames of several scenes in turn, each shifted by its own quarter pixels."""
    rng = np.random.default_rng(0)
    truths = ndimage.gaussian_filter(rng.normal(size=(scenes, 256, 256)), (0, 2, 2))
    moved = [np.roll(truths[k % scenes], shift, (0, 1)) for k, shift in enumerate(shifts)]
    frames = np.reshape(moved, (-1, 64, 4, 64, 4)).mean((2, 4))
    return frames / frames.std() + rng.normal(0, noise, frames.shape)


@pytest.mark.parametrize("period", [2, 3, 4, 7])
def test_pictures_in_turn_are_refused_until_axes_split_them(period):
    frames = pages(period, np.random.default_rng(1).integers(-8, 8, (6 * period + 1, 2)))
    for run in (sp.reconstruct, sp.register, sp.quick_verdict):
        with pytest.raises(sp.InputError, match=f"period of {period}.*TCYX or TZYX"):
            run(frames)
    split = as_stack(sp.Stack(frames, "TYX", {"T": 1.0}), "TZYX")
    np.testing.assert_array_equal(split, frames[:-1].reshape(6, period, 64, 64))
    assert (split.spacing, "last 1 " in split.notes[0]) == ({"T": period}, True)


def test_an_empty_channel_on_every_other_page_is_noticed():
    frames = pages(1, [(0, 0), (1, 2), (3, 1)] * 4)
    frames[1::2] = np.random.default_rng(2).normal(0, 0.2, (6, 64, 64))
    assert as_stack(frames, "TCYX").shape == (6, 2, 64, 64)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(6, 24))
def test_frames_that_are_spoiled_at_random_have_no_period(seed, count):
    rng = np.random.default_rng(seed)
    frames = pages(1, rng.integers(-8, 8, (count, 2))) * rng.uniform(0.7, 1.3, (count, 1, 1))
    frames += 200 * rng.random(frames.shape) * (rng.random(frames.shape) < 0.001)
    frames[rng.integers(count)] = 0
    assert find_period(as_stack(frames)) is None


@pytest.mark.parametrize("noise", [0, 1, 5, 50])
@pytest.mark.parametrize("step", [2, 18])
def test_a_stage_that_goes_round_is_no_period(noise, step):
    stack = as_stack(pages(1, [(0, 0), (0, step), (step, step), (step, 0)] * 5, noise))
    assert find_period(stack) is None
    with pytest.raises(sp.InputError, match="have 4 letters"):
        as_stack(stack, "TCYX")
