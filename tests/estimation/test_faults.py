"""Each kind of fault, under the defaults, against a twin stack without it."""

import numpy as np
import pytest
from scipy import ndimage
from simulation import decibels, fibres, jitter, simulate, smooth, spots, texture

import napari_subpixel as sp
from napari_subpixel import samples

COUNT, SHAPE = 20, (72, 72)


def run(frames, **options):
    return sp.reconstruct(frames, 2, psf=0.3, **options)


def hot_and_dead(frames, rng):
    frames = frames + (rng.random(SHAPE) < 0.004) * 10 ** rng.uniform(1.5, 3.5, SHAPE)
    frames[:, rng.random(SHAPE) < 0.002] = frames[:, :, 40] = 0
    return frames


def fixed_pattern(frames, rng):
    return frames + rng.normal(0, 3, SHAPE) + rng.normal(0, 1.5, SHAPE[1])


def cosmic_rays(frames, rng):
    return frames + (rng.random(frames.shape) < 0.001) * 10 ** rng.uniform(1.5, 4.5, frames.shape)


def missing_values(frames, rng):
    holes = rng.choice([0, np.nan, np.inf, -np.inf], frames.shape, p=[0.985, 0.005, 0.005, 0.005])
    holes[3, 20:50] = np.nan
    return frames + holes


def debris(frames, rng):
    k, rows, cols = np.ogrid[:COUNT, : SHAPE[0], : SHAPE[1]]
    return frames + 150 * (k > 0) * np.exp(
        -((rows - 20 - 3 * k) ** 2 + (cols - 15 - 5 * k) ** 2) / 40
    )


def dirty_frame(frames, rng):
    frames = frames.copy()
    frames[1, 20:40, 30:50] = 255
    return frames


def all_at_once(frames, rng):
    for fault in (fixed_pattern, debris, cosmic_rays, hot_and_dead, missing_values):
        frames = fault(frames, rng)
    return frames


@pytest.mark.parametrize("scene", [texture, fibres])
@pytest.mark.parametrize(
    ("fault", "allowed"),
    [
        (hot_and_dead, 1),
        (fixed_pattern, 1),
        (cosmic_rays, 0.5),
        (missing_values, 0.5),
        (debris, 1),
        (dirty_frame, 0.5),
        (all_at_once, 2.5),
    ],
)
def test_a_fault_of_some_pixels_costs_little(scene, fault, allowed):
    stack = simulate(scene, SHAPE, COUNT, seed=1)
    frames = stack.frames()
    result = run(fault(frames, stack.rng))
    assert decibels(stack.error(result.image), stack.error(run(frames).image)) < allowed
    assert stack.shift_error(result.shifts) < 0.02


def test_a_clean_stack_loses_nothing_to_the_defences():
    result = run(simulate(fibres, SHAPE, COUNT).frames())
    assert result.notes == ()
    np.testing.assert_allclose(result.frame_table["weight"], 1, atol=0.02)
    np.testing.assert_allclose(result.frame_table["gain"], 1)
    assert not np.asarray(result.views.outliers).any()


def test_outliers_are_shown_where_they_are():
    frames = simulate(shape=SHAPE).frames()
    frames[5, 30, 41] += 500
    outliers = np.asarray(run(frames).views.outliers)
    assert outliers[5, 30, 41]
    assert outliers.sum() <= 2  # Noise may pass for one, once in some hundred thousand pixels.


def test_bleaching_and_flicker_are_measured_and_undone():
    stack = simulate(texture, SHAPE, COUNT)
    gain = np.geomspace(1, 0.3, COUNT) * np.r_[1, stack.rng.normal(1, 0.1, COUNT - 1)]
    offset = np.r_[0, stack.rng.normal(0, 5, COUNT - 1)]
    noise = stack.frames() - stack.light
    result = run(stack.light * gain[:, None, None] + offset[:, None, None] + noise)
    np.testing.assert_allclose(result.frame_table["gain"], gain, atol=0.01)
    np.testing.assert_allclose(result.frame_table["offset"], offset, atol=1)
    twin = run(stack.light + noise / np.sqrt(np.mean(gain**2)))
    assert decibels(stack.error(result.image), stack.error(twin.image)) < 0.5
    assert np.nanstd(result.residuals[-1]) == pytest.approx(2, rel=0.2)


def test_blank_repeated_and_defocused_frames_are_left_out_with_a_reason():
    stack = simulate(texture, SHAPE, COUNT)
    frames = stack.frames()
    noise = frames - stack.light
    frames[3], frames[8] = noise[3], frames[7]
    for k in (0, 12):
        frames[k] = ndimage.gaussian_filter(stack.light[k], 1.2) + noise[k]
    result = run(frames)
    reasons = {k: text for k, text in enumerate(result.frame_table["left_out"]) if text}
    assert reasons.keys() == {0, 3, 8, 12}
    assert (reasons[0], reasons[12], reasons[8]) == ("blurred", "blurred", "a copy of frame 7")
    assert "blank" in reasons[3]
    assert result.reference == 0
    twin = run(stack.light + noise, exclude=list(reasons), reference=0)
    assert decibels(stack.error(result.image), stack.error(twin.image)) < 0.5


def test_a_blank_reference_gives_way_to_its_neighbour():
    frames = simulate().frames()
    frames[2] = 0
    result = run(frames, reference=2)
    assert result.reference == 1
    assert any("Frame 2 could not be placed" in note for note in result.notes)


def test_uneven_light_under_long_drift_leaves_no_seams():
    shifts = np.linspace(0, 18, COUNT)[:, None] + jitter(COUNT, np.random.default_rng(0), 0.5)
    stack = simulate(texture, SHAPE, shifts)
    even = stack.error(run(stack.frames()).image)
    for images in (stack.light, stack.truth):
        along = (np.arange(images.shape[-1]) + 0.5) / images.shape[-1] - 0.5
        images *= np.exp(-np.add.outer(along**2, along**2))
    assert stack.error(run(stack.frames()).image) < 1.25 * even


def test_shot_and_read_noise_are_measured():
    stack = simulate(fibres, (96, 96), 24)
    result = run(stack.photons(400) + stack.rng.normal(0, 1.5, stack.light.shape))
    normalised, bright = np.asarray(result.views.normalised_residuals), stack.light > 60
    assert np.nanstd(normalised[bright]) == pytest.approx(1, abs=0.12)
    assert np.nanstd(normalised[stack.light < 10]) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("dark", [None, 100])
def test_a_dim_background_is_not_biased(dark):
    stack = simulate(fibres, (96, 96), 24)
    image = run(stack.photons(10) + 100, dark=dark).image - (100 - (dark or 0))
    background = ndimage.maximum_filter(stack.truth, 7) < 6
    assert image[background].mean() == pytest.approx(stack.truth[background].mean(), rel=0.06)


def test_values_below_zero_are_ruled_out_only_by_a_known_dark_level():
    stack = simulate(lambda *grid: fibres(*grid) - 5)
    frames = stack.frames(4)
    free, held = run(frames).image, run(frames, dark=0).image
    assert free.min() < -1
    assert held.min() == 0
    assert stack.error(held) < stack.error(free)


def test_dark_and_flat_frames_are_applied():
    stack = simulate(shape=SHAPE)
    frames = stack.frames()
    dark, flat = stack.rng.normal(500, 20, SHAPE), stack.rng.uniform(0.6, 1.4, SHAPE)
    flat /= flat.mean()
    result = run(frames * flat + dark, dark=np.stack([dark - 1, dark + 1]), flat=900 * flat + dark)
    np.testing.assert_allclose(result.image, run(frames, dark=0).image, atol=0.05)


def test_masked_pixels_are_ignored_and_uncovered_places_are_marked():
    stack = simulate(shape=SHAPE)
    frames, mask = stack.frames(), np.zeros(SHAPE, bool)
    mask[30:45, 30:45] = True
    result = run(np.where(mask, 1e6, frames), mask=mask)
    np.testing.assert_allclose(
        result.image, run(np.where(mask, -7, frames), mask=mask).image, atol=0.5
    )
    coverage = np.asarray(result.views.coverage)
    assert (coverage[37, 37], coverage[10, 10]) == (0, len(frames))
    assert np.isfinite(result.image).all()


def test_saturated_peaks_are_bridged():
    centres = np.random.default_rng(0).uniform(10, 80, (25, 2))
    stack = simulate(
        lambda shape, fine, rng: 5 + spots(shape, fine, centres, 2500, 1.0), SHAPE, COUNT
    )
    frames = stack.frames().clip(None, 255)
    result = run(frames)
    assert any("saturated" in note for note in result.notes)
    assert stack.error(result.image) < 0.5 * stack.error(run(frames, saturation=np.inf).image)


def test_a_specimen_that_moves_is_marked_and_leaves_no_ghost():
    stack = simulate(texture, SHAPE, COUNT)
    k, rows, cols = np.ogrid[:COUNT, : SHAPE[0], : SHAPE[1]]
    rows, cols = rows + stack.shifts[:, :1, None], cols + stack.shifts[:, 1:, None]
    cell = 150 / (1 + np.exp(2 * (np.hypot(rows - 36, cols - 25 - k) - 7)))
    result = run(stack.frames() + cell)
    moving = np.asarray(result.views.moving)
    assert moving[36, 33]
    assert not moving[8, 8]
    # The cell is whole where the reference frame has it, and absent from the rest of its path.
    added = ndimage.uniform_filter(result.image - stack.truth, 5)
    assert added[72, 42:60].min() > 135
    assert np.abs(added[72, 74:110]).max() < 8


@pytest.mark.parametrize("reach", [0, 0.1, 0.3])
def test_beads_survive_in_a_stack_that_hardly_moves(reach):
    centres = np.indices((5, 5)).reshape(2, -1).T * 12 + 20
    stack = simulate(
        lambda shape, fine, rng: 10 + spots(shape, fine, centres, 500, 0.15),
        SHAPE,
        jitter(COUNT, np.random.default_rng(0), reach),
        psf=0.15,
        fineness=8,
    )
    result = sp.reconstruct(stack.frames())
    assert result.image.max() > 0.8 * stack.truth.max()
    assert np.sum(result.image - 10) == pytest.approx(np.sum(stack.truth - 10), rel=0.03)


def test_hot_pixels_go_even_with_half_pixel_steps():
    stack = simulate(texture, SHAPE, np.tile(np.indices((2, 2)).reshape(2, -1).T / 2, (3, 1)))
    frames = stack.frames()
    result = run(frames + 3000 * (stack.rng.random(SHAPE) < 0.004))
    assert decibels(stack.error(result.image), stack.error(run(frames).image)) < 1


@pytest.mark.parametrize("sigma", [0.8, 1.5, 2.5])
def test_a_blurred_reference_does_not_displace_the_result(sigma):
    stack = simulate(fibres, (96, 96), COUNT, seed=3)
    frames = stack.frames()
    frames[0] += ndimage.gaussian_filter(stack.light[0], sigma) - stack.light[0]
    result = run(frames)
    assert (result.reference, result.frame_table["left_out"][0]) == (0, "blurred")
    assert np.abs(result.shifts - stack.shifts).max() < 0.02


def test_deep_bleaching_of_a_smooth_specimen_is_not_taken_for_blur():
    stack = simulate(smooth, (100, 100), COUNT, seed=2)
    result = run(stack.frames() - stack.light * np.linspace(0, 0.9, COUNT)[:, None, None])
    assert not any(result.frame_table["left_out"])
    assert stack.error(result.image) < 0.6


@pytest.mark.parametrize("noise", [0, 2])
def test_one_bead_alone(noise):
    stack = simulate(
        lambda shape, fine, rng: 3 + spots(shape, fine, [[34.3, 36.1]], 800, 0.6), (48, 48)
    )
    result = run(stack.frames(noise))
    assert result.registration.motion == "translation"
    assert np.abs(result.image - stack.truth).max() < 0.1 * stack.truth.max()


def test_the_end_of_a_fibre_at_the_rim_is_no_hot_pixel():
    sample = samples.nine_frames()
    assert sp.reconstruct(sample.stack, lazy=True, **sample.options).notes == ()


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("scene", [texture, fibres])
def test_cosmic_rays_go_from_very_few_frames(scene, count):
    stack = simulate(scene, SHAPE, count)
    frames = stack.frames(1)
    struck = frames.copy()
    struck[np.arange(6) % count, *stack.rng.integers(8, 64, (2, 6))] += 800
    assert np.abs(run(struck).image - run(frames).image).max() < 60


def test_the_reference_is_shown_if_no_frames_match():
    frames = np.array([simulate(texture, SHAPE, 2, seed=seed).frames()[0] for seed in range(5)])
    result = run(frames, reference=3)
    shown = result.image.reshape(72, 2, 72, 2).mean((1, 3))
    assert np.corrcoef(shown.ravel(), frames[3].ravel())[0, 1] > 0.95
