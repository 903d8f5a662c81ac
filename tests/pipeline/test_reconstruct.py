"""The image, against known truths."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from simulation import decibels, fibres, jitter, simulate, spots, texture

import napari_subpixel as sp
from napari_subpixel.solver.priors import PriorName

PRIORS = get_args(PriorName)


@pytest.mark.parametrize("prior", PRIORS)
def test_every_prior_halves_the_error_of_the_enlarged_average(prior):
    stack = simulate(fibres)
    result = sp.reconstruct(stack.frames(), psf=0.3, prior=prior)
    assert result.image.dtype == np.float32
    assert stack.error(result.image) < 0.5 * stack.error(np.asarray(result.views.control))
    assert result.image.mean() == pytest.approx(stack.light[0].mean(), rel=0.005)


def test_the_adaptive_prior_halves_the_squared_error_on_fibres():
    stack = simulate(fibres, (96, 96))
    frames = stack.frames()
    errors = [
        stack.error(sp.reconstruct(frames, psf=0.3, prior=p).image)
        for p in ("gaussian", "adaptive")
    ]
    assert decibels(*errors) > 3


@settings(max_examples=25)
@given(
    st.tuples(st.integers(1, 16), st.integers(1, 16)),
    st.tuples(st.integers(8, 21), st.integers(8, 21)),
    st.sampled_from([0, -3.5, 4095, 1e-20]),
    st.sampled_from(PRIORS),
)
def test_flat_in_gives_flat_out(scale, shape, level, prior):
    image = sp.reconstruct(np.full((3, *shape), level), scale, prior=prior).image
    assert image.shape == (shape[0] * scale[0], shape[1] * scale[1])
    np.testing.assert_allclose(image, level, rtol=1e-5)


@pytest.mark.parametrize("scale", [1, 2, 3, 5, 8, (1, 4), (3, 2), (16, 2)])
def test_a_ramp_is_exact_up_to_the_rim_at_any_scale(scale):
    shifts = jitter(24, np.random.default_rng(0))
    rows, cols = np.indices((23, 30))
    frames = np.array([3.0 * (rows + down) + 2 * (cols + across) for down, across in shifts])
    image = sp.reconstruct(frames, scale, registration=shifts, refine=False).image
    rows, cols = (
        (i + 0.5) / s - 0.5
        for i, s in zip(np.indices(image.shape), np.broadcast_to(scale, 2), strict=True)
    )
    # A half-pixel offset of the finest grid here would be 0.09.
    assert abs(np.mean(image - 3 * rows - 2 * cols)) < 0.01
    np.testing.assert_allclose(image, 3 * rows + 2 * cols, atol=0.5)


@pytest.mark.parametrize("scale", [1, 3, 6, (2, 3)])
def test_other_scales_match_their_truth(scale):
    stack = simulate(texture, (41, 53), 24, scale=scale)
    assert stack.error(sp.reconstruct(stack.frames(1), scale, psf=0.3).image, border=0) < 2.3


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        (1, 0, np.uint8),
        (16, 30000, ">u2"),
        (1, -100, np.int16),
        (1e-12, 0, np.float32),
        (1e9, 1e12, float),
    ],
)
@pytest.mark.parametrize("prior", ["adaptive", "huber"])
def test_units_offset_and_dtype_do_not_matter(factor, offset, dtype, prior):
    counts = simulate().frames().round()
    expected = sp.reconstruct(counts, prior=prior).image
    image = sp.reconstruct((counts * factor + offset).astype(dtype), prior=prior).image
    np.testing.assert_allclose((image.astype(float) - offset) / factor, expected, atol=0.05)


@pytest.mark.parametrize("prior", ["adaptive", "gaussian"])
def test_beads_keep_their_place_flux_and_width_over_a_hundredfold_range(prior):
    rng = np.random.default_rng(0)
    centres = np.indices((5, 5)).reshape(2, -1).T * 16 + 14 + rng.uniform(0, 1, (25, 2))
    fluxes = rng.permutation(np.geomspace(300, 30000, 25))

    def scene(shape, fineness, rng):
        return 20 + spots(shape, fineness, centres + (shape[0] / fineness - 96) / 2, fluxes)

    stack = simulate(scene, (96, 96), 24)
    image = sp.reconstruct(stack.photons(200), psf=0.3, prior=prior).image - 20
    for centre, flux in zip(centres, fluxes, strict=True):
        fine = (centre + 0.5) * 2 - 0.5
        offsets = np.indices(image.shape) - fine[:, None, None]
        distance = np.hypot(*offsets)
        assert image[distance < 7].sum() / 4 == pytest.approx(flux, rel=0.05)
        spot, true = (np.where(distance < 4, picture, 0) for picture in (image, stack.truth - 20))
        assert np.abs(np.sum(offsets * spot, (1, 2)) / spot.sum()).max() / 2 < 2 / np.sqrt(flux)
        core = np.exp(-(distance**2) / 5)
        width, true_width = (
            np.sqrt(np.average(distance**2, weights=core * p)) for p in (spot, true)
        )
        assert width > 0.97 * true_width


def test_noise_is_not_drawn_into_fibres():
    rng = np.random.default_rng(0)
    frames = rng.normal(100, 10, (16, 96, 96))
    image = sp.reconstruct(frames, registration=jitter(16, rng), refine=False).image
    assert image.std() < 0.5 * frames.mean(0).std()
    # Fibres would give the curvature heavy tails; a Gaussian field has a kurtosis of 3.
    bends = ndimage.laplace(image)[8:-8, 8:-8]
    assert np.mean(bends**4) / np.mean(bends**2) ** 2 < 4


def test_beside_fibres_the_background_stays_without_them():
    def half_empty(shape, fineness, rng):
        return np.where(np.arange(shape[1]) < shape[1] / 2, fibres(shape, fineness, rng), 5)

    stack = simulate(half_empty, (96, 96))
    background = sp.reconstruct(stack.frames(4), psf=0.3).image[8:-8, 110:-8] - 5
    assert background.std() < 4 / 4
    assert np.abs(background).max() < 5.5 * background.std()


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("degrees", [0, np.linspace(0, 3, 16)])
def test_tiles_agree_with_the_whole_far_below_the_noise(prior, degrees):
    frames = simulate(fibres, (70, 90), degrees=degrees).frames(2)
    whole, tiled = (
        sp.reconstruct(frames, psf=0.3, prior=prior, tile_size=s).image for s in (1000, 48)
    )
    assert np.sqrt(np.mean((whole - tiled) ** 2)) < 0.1 * 2
    assert np.abs(whole - tiled)[4:-4, 4:-4].max() < 0.02 * frames.max()


def test_a_region_is_that_part_of_the_whole():
    frames = simulate(shape=(64, 80)).frames()
    part = sp.reconstruct(frames, 3, region=(5, 40, 31, 80)).image
    whole = sp.reconstruct(frames, 3).image[15:120, 93:]
    assert np.sqrt(np.mean((part - whole) ** 2)) < 0.3


def test_strength_smooths_and_the_preview_matches_a_run():
    frames = simulate().frames()
    result, stronger = sp.reconstruct(frames), sp.reconstruct(frames, strength=30, psf=0.3)
    assert (
        ndimage.laplace(sp.reconstruct(frames, strength=30).image).std()
        < 0.8 * ndimage.laplace(result.image).std()
    )
    preview = result.preview((10, 50, 20, 60), strength=30, psf=0.3)
    assert np.sqrt(np.mean((preview - stronger.image[20:100, 40:120]) ** 2)) < 0.2


def test_residuals_are_the_noise_and_do_not_follow_later_edits():
    stack = simulate(shifts=24)
    frames = stack.frames(2)
    noise, given_frames = frames - stack.light, frames.copy()
    result = sp.reconstruct(given_frames, psf=0.3)
    np.testing.assert_array_equal(given_frames, frames)
    given_frames[:] = 0
    known = np.isfinite(result.residuals)
    assert known[0].all()
    assert np.corrcoef(result.residuals[known], noise[known])[0, 1] > 0.9
    assert np.asarray(result.views.misfit).mean() == pytest.approx(0.95, abs=0.06)


def test_the_control_is_the_mean_of_the_enlarged_frames():
    stack = simulate()
    frames = stack.frames()
    enlarged = [
        ndimage.affine_transform(frame, [0.5, 0.5], -0.25 - shift, (128, 128))
        for frame, shift in zip(frames, stack.shifts, strict=True)
    ]
    control = np.asarray(sp.reconstruct(frames).views.control)
    np.testing.assert_allclose(
        control[16:-16, 16:-16], np.mean(enlarged, 0)[16:-16, 16:-16], atol=1
    )


def test_progress_is_reported_and_can_cancel():
    frames, seen = simulate().frames(), []
    result = sp.reconstruct(frames, progress=seen.append)
    assert {"Following the motion", "Fitting the frames", "Solving"} <= {p.stage for p in seen}
    assert seen[-1].image is result.image

    def cancel(progress):
        if progress.stage == "Solving":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sp.reconstruct(frames, progress=cancel)
    np.testing.assert_array_equal(sp.reconstruct(frames).image, result.image)
