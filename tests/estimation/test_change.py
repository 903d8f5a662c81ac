"""Specimens that change: which moment is shown, and whether its light is kept."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from simulation import decibels, fibres, jitter, simulate, smooth_bends, spots_on, texture

import napari_subpixel as sp
from napari_subpixel import samples

COUNT, SHAPE = 16, (64, 64)
MIDDLE = np.full((1, 1, 2), 32.0)


def run(frames, **options):
    return sp.reconstruct(frames, 2, psf=0.3, **options)


def light_in_middle(image, stack):
    """The flux around the middle of the field, beyond the still specimen's."""
    return np.sum((image - stack.truth)[..., 52:78, 52:78], axis=(-2, -1)) / 4


def flashing(stack, on, height=100.0, sigma=1.5):
    heights = height * np.isin(np.arange(len(stack.light)), on)[:, None]
    return stack.frames() + spots_on(stack, MIDDLE, heights, sigma), height * 2 * np.pi * sigma**2


@pytest.mark.parametrize("reference", [0, 9])
def test_wandering_spots_are_where_the_reference_has_them_and_leave_no_ghosts(reference):
    shifts = jitter(COUNT, np.random.default_rng(0))
    stack = simulate(texture, SHAPE, shifts - shifts[reference])
    tracks = stack.rng.uniform(10, 54, (8, 2)) + stack.rng.normal(0, 2, (COUNT, 8, 2)).cumsum(0)
    still = stack.frames()
    result = run(still + spots_on(stack, tracks, 80), reference=reference)
    twin = run(still + spots_on(stack, tracks[[reference]], 80), reference=reference)
    # One frame alone gives a spot's shape only roughly. Elsewhere only a trace of one may stay.
    near = np.kron(spots_on(stack, tracks[[reference]], 1, 2)[reference] > 0.1, np.ones((2, 2)))
    allowed = 80 * np.where(near, 0.3, 0.16)
    assert (np.abs(result.image - twin.image) < allowed)[8:-8, 8:-8].all()
    assert np.sqrt(np.mean((result.image - twin.image) ** 2)) < 1.5
    assert not any(result.frame_table["left_out"])
    assert any("changes in" in note and f"frame {reference}" in note for note in result.notes)


@pytest.mark.parametrize("method", ["joint", "multilevel"])
@pytest.mark.parametrize("on", [range(6), range(5, 11), [7]])
@pytest.mark.parametrize("sigma", [0.7, 2])
def test_the_mean_keeps_all_light_and_the_reference_its_own(on, sigma, method):
    stack = simulate(texture, SHAPE, COUNT)
    frames, flux = flashing(stack, on, 600 / sigma**2, sigma)
    mean = light_in_middle(run(frames, moment="mean", method=method).image, stack)
    assert mean == pytest.approx(flux * len(on) / COUNT, rel=0.05, abs=15)
    shown = light_in_middle(run(frames, method=method).image, stack)
    assert shown == pytest.approx(flux * (0 in on), abs=0.05 * flux)


def test_flashing_cells_keep_their_mean():
    stack = simulate(fibres, (96, 96), 24)
    centres = np.indices((3, 3)).reshape(2, -1).T[None] * 26 + 22.0
    heights = 10 + 150 * (stack.rng.random((24, 9)) < np.linspace(0.1, 0.7, 9))
    result = run(stack.frames() + spots_on(stack, centres, heights, 3), moment="mean")
    added = ndimage.uniform_filter(result.image - stack.truth, 41) * 41**2 / 4
    fluxes = added[tuple((2 * centres[0]).astype(int).T)]
    np.testing.assert_allclose(fluxes, heights.mean(0) * 2 * np.pi * 9, rtol=0.05)


def test_the_coverage_counts_the_frames_that_show_the_same():
    stack = simulate(texture, SHAPE, COUNT)
    frames = stack.frames()
    frames[1:, 20:44, 20:44] = stack.rng.permuted(frames[1:, 20:44, 20:44], axis=1)
    result = run(frames)
    coverage, changes = np.asarray(result.views.coverage), np.asarray(result.views.moving)
    assert (coverage[32, 32], coverage[8, 8]) == (1, COUNT)
    assert (changes[32, 32], changes[8, 8]) == (1, 0)
    # Where no other frame counts, the result is as good as the reference enlarged.
    alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
    errors = [(image - stack.truth)[40:88, 40:88].std() for image in (result.image, alone)]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize("moment", ["reference", "mean"])
def test_a_cosmic_ray_goes_but_a_spot_in_the_same_frame_stays(moment):
    stack = simulate(texture, SHAPE, COUNT)
    frames, flux = flashing(stack, [0], 1000, 0.8)
    frames[0, 10, 12] += 3000
    frames[0, 50, 20:24] += 800
    result = run(frames, moment=moment)
    error = result.image - stack.truth
    assert max(np.abs(error[12:30, 16:34]).max(), np.abs(error[94:108, 34:54]).max()) < 12
    share = 1 if moment == "reference" else 1 / COUNT
    assert light_in_middle(result.image, stack) == pytest.approx(flux * share, rel=0.07)


def test_frames_that_show_other_detail_are_not_called_blurred():
    first, last = (
        simulate(texture, SHAPE, jitter(COUNT, np.random.default_rng(0)), seed=s) for s in (1, 2)
    )
    angles = np.linspace(0, np.pi / 2, COUNT)[:, None, None]
    frames = 100 + np.cos(angles) * (first.frames() - 100) + np.sin(angles) * (last.frames() - 100)
    result = run(frames)
    assert not any(result.frame_table["left_out"])
    alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
    assert first.error(result.image) < first.error(alone)


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("last_gain", [1, 0.67])
def test_a_few_frames_of_twinkling_granules_beat_the_reference_alone(count, last_gain):
    stack = simulate(texture, (80, 80), count, seed=3)
    centres, heights = stack.rng.uniform(24, 56, (1, 70, 2)), stack.rng.uniform(0, 50, (count, 70))
    light = 10 + spots_on(stack, centres, heights, 0.9)
    frames = light * np.geomspace(1, last_gain, count)[:, None, None]
    frames += stack.rng.normal(0, 5, light.shape)
    truth, alone = (
        ndimage.zoom(one[0], 2, mode="reflect", grid_mode=True) for one in (light, frames)
    )
    image = sp.reconstruct(frames, 2, psf=0).image
    errors = [(one - truth)[48:112, 48:112].std() for one in (image, alone)]
    assert errors[0] < 0.8 * errors[1]


def test_frames_with_a_twentieth_of_the_light_are_placed():
    stack = simulate(texture, SHAPE, COUNT)
    gains = np.where(np.arange(COUNT) % 4 == 2, 0.05, 1)[:, None, None]
    result = run(stack.light * gains + stack.rng.normal(0, 1, stack.light.shape))
    assert not any(result.frame_table["left_out"])
    assert np.abs(result.shifts - stack.shifts).max() < 0.15


def test_noise_that_neighbouring_pixels_share_is_not_taken_for_change():
    stack = simulate(texture, SHAPE, COUNT)
    noise = ndimage.gaussian_filter(stack.rng.normal(0, 20, stack.light.shape), (0, 0.7, 0.7))
    result = run(stack.light + noise)
    assert not any("changes in" in note for note in result.notes)
    assert stack.error(result.image) < stack.error(np.asarray(result.views.control))


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("everywhere", [False, True])
def test_each_image_of_a_movie_keeps_its_own_frames_light(length, everywhere):
    stack, on = simulate(texture, SHAPE, 24), range(10, 10 + length)
    frames, flux = flashing(stack, on, 400, 2)
    if everywhere:
        frames = stack.frames() + 2 * stack.light * np.isin(np.arange(24), on)[:, None, None]
        flux = 2 * stack.truth[52:78, 52:78].sum() / 4
    light = light_in_middle(run(frames, window=8).image, stack)
    np.testing.assert_allclose(light, [0, flux * length / 8, 0], atol=0.05 * flux * length / 8)


def test_a_sliding_movie_shows_every_frame_as_it_was():
    stack = simulate(texture, SHAPE, 12)
    recovery = -70 * np.exp(-np.arange(-4, 8) / 3) * (np.arange(12) >= 4)
    result = run(
        stack.frames() + spots_on(stack, MIDDLE, recovery[:, None], 2), window=5, window_step=1
    )
    assert result.image.shape == (12, 128, 128)
    assert [result.windows[k] for k in (0, 5, 11)] == [(0, 5), (3, 8), (7, 12)]
    light = light_in_middle(result.image, stack) / (2 * np.pi * 4)
    np.testing.assert_allclose(light, recovery, atol=4)


@pytest.mark.parametrize("motion", ["auto", "affine"])
def test_a_movie_keeps_a_change_of_size(motion):
    zooms = np.linspace(1, 0.85, 12)
    offsets = np.indices(SHAPE) - 31.5
    bends = (zooms - 1)[:, None, None, None] * offsets
    stack = simulate(texture, SHAPE, np.zeros((12, 2)), bends=bends)
    frames = stack.frames()
    result = run(frames, window=5, window_step=1, motion=motion)
    binned = result.image.reshape(12, 64, 2, 64, 2).mean((2, 4))
    followed = [ndimage.shift(*pair) for pair in zip(frames, result.shifts, strict=True)]
    assert (binned - followed)[:, 8:-8, 8:-8].std((1, 2)).max() < 5
    np.testing.assert_allclose(
        run(frames, motion="affine").frame_table["zoom"], 1 / zooms, atol=0.003
    )


def test_a_movie_of_a_bending_specimen_gains_from_its_windows():
    stack = simulate(texture, SHAPE, 9, bends=smooth_bends(9, SHAPE, (12, 12)))
    frames = stack.frames()
    first = run(frames, window=7, window_step=1).image[0]
    alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
    assert decibels(stack.error(alone), stack.error(first)) > 3


def test_what_no_frame_of_a_window_covers_is_blank():
    shifts = np.c_[np.zeros(12), np.arange(12) * 2.3]
    result = run(simulate(texture, SHAPE, shifts).frames(), window=4)
    for image in (result.image, np.asarray(result.views.control)):
        blank = np.isnan(image).all(1).sum(1) / 2
        np.testing.assert_allclose(blank, shifts[::4, 1], atol=1)
        assert np.isfinite(image[..., 40:]).all()


def test_cells_that_come_and_go_leave_no_moire_and_no_sensor_pattern():
    count, shape = 24, (80, 80)
    bends = smooth_bends(count, shape, (14, 14), 2.5)
    stack = simulate(texture, shape, count, bends=bends)
    centres = stack.rng.uniform(10, 70, (10, 2)) + stack.rng.normal(0, 2.5, (count, 10, 2)).cumsum(
        0
    )
    cells = spots_on(stack, centres, 400, 4)
    frames = stack.frames() + cells
    result = run(frames)
    truth = stack.truth + ndimage.zoom(cells[0], 2, mode="reflect", grid_mode=True)
    alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
    ours, raw = ((image - truth)[8:-8, 8:-8] for image in (result.image, alone))
    assert ours.std() < raw.std()
    assert np.abs(ours).max() < 2 * np.abs(raw).max()
    assert not any("pattern" in note for note in result.notes)
    assert np.ptp(result.frame_table["gain"]) < 0.3


def test_a_layer_that_slides_over_another_is_change_and_not_noise():
    below = simulate(texture, (96, 96), COUNT, seed=1)
    above = simulate(texture, (96, 96), below.shifts + np.arange(COUNT)[:, None] * (1.5, 0), seed=2)
    frames, both = below.frames() + above.light, replace(below, truth=below.truth + above.truth)
    alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
    assert both.error(run(frames).image) < both.error(alone)


def test_the_images_of_a_movie_undo_one_psf_and_find_no_marks_of_their_own():
    sample = samples.living()
    frames = replace(sample.stack, data=sample.stack.data[:9])
    result = sp.reconstruct(frames, window=7, window_step=1, lazy=True, **sample.options)
    imagers = [result.imager({"T": k}) for k in range(9)]
    assert len({imager.solver.optics.narrowing for imager in imagers}) == 1
    assert all(imager.model.plane.fixtures.covered is None for imager in imagers)
