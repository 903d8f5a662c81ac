"""Raw frames of a colour camera, and RGB frames whose colours are tied, against known truths."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, ndimage
from simulation import fibres, smooth, texture

import napari_subpixel as sp
from napari_subpixel.estimation.fringes import Fringe
from napari_subpixel.estimation.mosaic import fitting_patterns
from napari_subpixel.model.grid import Grid
from napari_subpixel.model.optics import Optics
from napari_subpixel.model.psf import GaussianPSF
from napari_subpixel.solver.colour import ColourBlur
from napari_subpixel.solver.problem import dot
from napari_subpixel.stack.mosaic import Sites, corners_of, interleaved, site_of
from napari_subpixel.stack.plane import Frames, Plane

PATTERNS = ["RGGB", "GRBG", "GBRG", "BGGR"]
SIDE, FINE, PSF = 48, 4, 0.3
RESPONSE = np.array([0.6, 1.0, 0.45])  # A camera favours green.
SHIFTS = np.vstack([(0, 0), np.random.default_rng(0).uniform(-2, 2, (9, 2))])


def stained(seed=0):
    """(rows, cols, 3): fine detail that all colours share, under a broad stain."""
    rng, shape = np.random.default_rng(seed), (SIDE * FINE,) * 2
    detail, stain = texture(shape, FINE, rng), (smooth(shape, FINE, rng) - 100) / 150
    return detail[..., None] * (1 + stain[..., None] * (1, 0, -1)) * RESPONSE


def seen(scene, shifts, psf=PSF):
    """(T, rows, cols, 3) the light on each pixel, from a scene that wraps around."""
    blurred = ndimage.fourier_gaussian(fft.fft2(scene, axes=(0, 1)), (psf * FINE,) * 2 + (0,))
    moved = (ndimage.fourier_shift(blurred, (*-FINE * shift, 0)) for shift in shifts)
    return np.array([binned(fft.ifft2(one, axes=(0, 1)).real, 1) for one in moved])


def binned(scene, scale):
    size = SIDE * scale
    return scene.reshape(size, FINE // scale, size, FINE // scale, 3).mean((1, 3))


def raw(light, pattern="RGGB", noise=0.5):
    rows, cols = np.indices(light.shape[1:3])
    colours = np.reshape(["RGB".index(letter) for letter in pattern], (2, 2))[rows % 2, cols % 2]
    frames = light[:, rows, cols, colours]
    return (frames + np.random.default_rng(1).normal(0, noise, frames.shape)).astype(np.float32)


def error(image, truth, rim=6):
    return np.sqrt(np.mean((np.asarray(image) - truth)[rim:-rim, rim:-rim] ** 2))


SCENE = stained()
LIGHT, TRUTH = seen(SCENE, SHIFTS), binned(SCENE, 2)
FRAMES = raw(LIGHT)


def run(frames=FRAMES, scale=2, **options):
    return sp.reconstruct(frames, scale, **{"psf": PSF, "bayer": "RGGB"} | options)


@pytest.fixture(scope="module")
def result():
    return run()


def test_the_mosaic_gives_a_finer_colour_image_in_the_cameras_values(result):
    assert (result.axes, result.image.shape) == ("YXS", (96, 96, 3))
    assert error(result.image, TRUTH) < 0.3 * error(result.views.control, TRUTH)
    np.testing.assert_allclose(result.image.mean((0, 1)), TRUTH.mean((0, 1)), rtol=0.003)
    np.testing.assert_allclose(result.shifts, SHIFTS, atol=0.02)
    assert result.frame_table["left_out"].tolist() == [""] * len(SHIFTS)


def test_the_verdict_and_the_resolution_are_in_camera_pixels(result):
    assert result.verdict.gains_resolution
    assert 1 <= result.resolution.value < 2.5
    assert result.resolution.nyquist in (0.25, pytest.approx(0.25 * np.sqrt(2)))


def test_views_of_the_frames_are_mosaics_and_the_preview_is_the_result(result):
    assert result.residuals.shape == FRAMES.shape
    assert np.nanstd(result.residuals) == pytest.approx(0.45, abs=0.12)
    assert np.asarray(result.views.coverage)[10:-10, 10:-10].min() == len(SHIFTS)
    aligned = np.asarray(result.views.registered)
    assert error(aligned[3], FRAMES[0]) < 0.6 * error(FRAMES[3], FRAMES[0])
    blue = result.preview((11, 30, 7, 28), {"S": 2})
    assert error(blue, result.image[22:60, 14:56, 2], 1) < 0.3
    with pytest.raises(sp.InputError, match="uniform frames"):
        _ = result.uniform


def test_a_saved_result_is_in_colour_and_repeats_its_run(result, tmp_path):
    result.save(tmp_path / "colour.ome.tif")
    saved = sp.read(tmp_path / "colour.ome.tif")
    assert (saved.axes, saved.bayer) == ("YXS", None)
    np.testing.assert_array_equal(saved, result.image)
    assert sp.options_from_record(saved.record)["bayer"] == "RGGB"
    result.report(tmp_path / "report.html")
    assert "raw RGGB mosaic" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_odd_frames_and_regions_keep_the_phase_in_lazy_tiles(result):
    stack = sp.Stack(FRAMES[:, 1:, 1:], "TYX", bayer="BGGR")
    part = sp.reconstruct(stack, 1, psf=PSF, region=(5, 47, 3, 47), tile_size=32, lazy=True)
    image, truth = pickle.loads(pickle.dumps(part.image)).compute(), binned(SCENE, 1)[6:, 4:]
    assert image.shape == truth.shape
    assert error(image, truth, 3) < error(result.image, TRUTH)
    assert np.abs(image - truth)[-1].mean() < 2
    assert any("BGGR, as the file states" in note for note in part.notes)


def test_still_frames_of_a_grey_edge_get_no_false_colour_and_no_zipper():
    rows, cols = np.indices((SIDE * FINE,) * 2) / FINE - SIDE / 2
    grey = ndimage.gaussian_filter(40 + 120.0 * (np.hypot(rows, cols) < 14), FINE / 3)
    scene = grey[..., None] * RESPONSE
    found = run(raw(seen(scene, 2 * np.rint(SHIFTS[:6] / 2)), noise=1), 1)
    balanced = found.image / RESPONSE
    assert np.ptp(balanced, axis=-1).max() < 0.05 * 120
    assert error(found.image, binned(scene, 1)) < 0.5 * error(found.views.control, binned(scene, 1))
    assert found.verdict.gains_resolution is False


def test_faults_fringes_and_unequal_greens_cost_little(result):
    light = LIGHT.copy()
    light[..., 0] = seen(SCENE, np.add(SHIFTS, (0.3, -0.2)))[..., 0]
    frames = raw(light) * np.linspace(1, 0.8, len(SHIFTS), dtype=np.float32)[:, None, None]
    frames[:, 0::2, 1::2] *= 1.02
    frames[:, 1::2, 0::2] *= 0.98
    frames[:, [9, 20, 33], [14, 31, 21]] = 900
    frames[4, 25, 12] += 700
    found = run(frames)
    assert error(found.image, TRUTH) < 1.25 * error(result.image, TRUTH)
    assert any("3 hot or dead" in note for note in found.notes)
    assert any("off green" in note for note in found.notes)


def test_four_frames_lose_nothing_to_bleaching_or_to_cosmic_rays():
    frames = raw(LIGHT[:4])
    spoiled = frames * np.geomspace(1, 0.5, 4)[:, None, None]
    spoiled[np.arange(4), [10, 17, 30, 37], [12, 31, 11, 24]] += 800
    result, twin = (sp.reconstruct(one, 2, psf=PSF, bayer="RGGB") for one in (spoiled, frames))
    assert result.imager().model.motion.bends is None
    assert error(result.image, TRUTH) < 1.25 * error(twin.image, TRUTH)


def test_a_movie_shows_a_moving_object_where_it_is():
    rows, cols = np.indices((SIDE, SIDE))
    spots = np.exp(-((rows - 24) ** 2 + (cols - 6 - 4 * np.arange(10)[:, None, None]) ** 2) / 12)
    movie = run(raw(LIGHT + 150 * spots[..., None] * (1, 0, 0)), 1, window=5, moment="reference")
    assert (movie.axes, movie.image.shape) == ("TYXS", (2, SIDE, SIDE, 3))
    for image, k in zip(movie.image, (2, 7), strict=True):
        added = ndimage.gaussian_filter(np.nan_to_num(image - binned(SCENE, 1))[..., 0], 1)
        place = np.unravel_index(added.argmax(), added.shape)
        np.testing.assert_allclose(place, np.add((24, 6 + 4 * k), SHIFTS[k]), atol=1)
        assert added.max() > 100


def test_given_shifts_a_dark_and_a_flat_keep_the_colours(result):
    falloff = np.linspace(1.2, 0.8, SIDE)
    flat = raw(np.ones((1, SIDE, SIDE, 1)) * 200 * RESPONSE, noise=0)[0] * falloff + 100
    found = run(FRAMES * falloff + 100, dark=100, flat=flat, registration=SHIFTS, refine=False)
    np.testing.assert_allclose(found.shifts, SHIFTS, atol=1e-9)
    assert error(found.image, TRUTH) < 1.1 * error(result.image, TRUTH)


def test_a_mosaic_that_is_not_stated_is_named_and_a_wrong_one_refused():
    frames = raw(LIGHT[:4], "GRBG")
    notes = sp.reconstruct(frames, prior="gaussian", lazy=True).notes
    assert any("GRBG or GBRG" in note for note in notes)
    with pytest.raises(sp.InputError, match=r"RGGB does not fit.*GRBG or GBRG"):
        run(frames)


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (LIGHT, {}, "in colour already"),
        (FRAMES, {"method": "multilevel"}, "no model of a colour mosaic"),
        (FRAMES, {"solver": "descent"}, "too slow"),
        (FRAMES, {"bayer": "RGBG"}, "not one of RGGB"),
        (FRAMES[:, :10], {"axes": "TYX"}, "at least 24 pixels"),
    ],
)
def test_what_cannot_be_raw_colour_is_refused(frames, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        run(frames, **options)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from(PATTERNS), st.integers(0, 99), st.sampled_from([texture, fibres]))
def test_a_mosaic_is_told_from_grey_frames_with_a_sensors_lines(pattern, seed, draw):
    rng = np.random.default_rng(seed)
    grey = draw((192, 192), 2, rng)[None, ::2, ::2] + 20
    assert pattern in fitting_patterns(Plane(Frames.of(raw(grey[..., None] * RESPONSE, pattern))))
    grey[..., ::2] += 3
    grey[0, 30, 30] = 1e4
    assert fitting_patterns(Plane(Frames.of(grey))) is None


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(PATTERNS), st.integers(4, 9), st.integers(4, 9), st.integers(0, 1))
def test_sites_hold_every_pixel_once(pattern, rows, cols, first):
    frames = np.arange(2 * rows * cols).reshape(2, rows, cols)
    sites = [site_of(frames, corner) for corner in corners_of(pattern)]
    np.testing.assert_array_equal(interleaved(sites, pattern, (rows, cols)), frames)
    for n, site in enumerate(sites):
        part = Sites(frames, pattern)[n, :, first:, ::2]
        np.testing.assert_array_equal(part, site[:, first:, ::2])


def test_the_colours_blur_has_its_adjoint():
    rng, tile = np.random.default_rng(0), Grid.around((0, 9, 0, 12), (2, 3))
    optics = tuple(Optics(GaussianPSF(sigma)) for sigma in (0.2, 0.3, 0.5))
    blur = ColourBlur(optics, np.linalg.qr(rng.normal(size=(3, 3)))[0], tile)
    x, y = rng.normal(size=(2, 3, *tile.fine_shape)).astype(np.float32)
    assert dot(blur.apply(x), y) == pytest.approx(dot(x, blur.adjoint(y.copy())), rel=1e-4)


def test_a_fringe_that_grows_over_the_field_is_a_magnification():
    places = np.array([(-300, -250), (-200, 320), (280, -310), (240, 200.0)])
    fringe = Fringe.fitted(places, (0.1, 0) + 1e-3 * places, corner=700)
    assert (fringe.zoom, *fringe.shift) == pytest.approx((1e-3, 0.1, 0))
    scattered = Fringe.fitted(places, 0.2 + 0.02 * np.eye(4, 2), corner=700)
    assert (scattered.zoom, *scattered.shift) == pytest.approx((0, 0.2, 0.2))


def test_rgb_frames_are_tied_only_where_their_colours_show_the_same():
    noise = np.random.default_rng(2).normal(0, 3, LIGHT.shape)
    tied = sp.reconstruct(LIGHT + noise, psf=PSF)
    apart = sp.reconstruct(LIGHT + noise, psf=PSF, axes="TYXC")
    assert error(tied.image, TRUTH) < 0.92 * error(apart.image, TRUTH)

    grey = (LIGHT + 2 * noise)[..., [1, 1, 1]]  # Its colours share their noise too.
    alone, together = (sp.reconstruct(one, psf=PSF).image for one in (grey[..., 0], grey))
    assert error(together[..., 1], TRUTH[..., 1]) < 1.05 * error(alone, TRUTH[..., 1])

    dyes = np.dstack([stained(seed)[..., 1] for seed in range(3)])
    frames = seen(dyes, SHIFTS) + noise
    images = [sp.reconstruct(frames, psf=PSF, axes=axes).image for axes in ("TYXS", "TYXC")]
    np.testing.assert_array_equal(*images)
