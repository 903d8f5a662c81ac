"""The levels, on simulated frames with a known truth."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, transform

import napari_subpixel as sp
from napari_subpixel.model.optics import Optics, to_image
from napari_subpixel.multilevel.levels import groups
from napari_subpixel.multilevel.method import mosaic_of
from napari_subpixel.multilevel.rungs import Rung, level_scales

SCENE = data.camera()[60:300, 130:370].astype(float)
NINE = np.array(list(np.ndindex(3, 3)))
MULTILEVEL = {"method": "multilevel", "prior": "mean", "psf": 0}


def binned(image, block):
    rows, cols = np.broadcast_to(block, 2)
    return image.reshape(len(image) // rows, rows, -1, cols).mean((1, 3))


def seen(offsets, block, scene=SCENE, noise=0.5):
    """Frames of `scene`, moved by whole pixels of it and averaged over blocks."""
    padded, (rows, cols) = np.pad(scene, 16, "symmetric"), scene.shape
    frames = [binned(padded[16 + r :, 16 + c :][:rows, :cols], block) for r, c in offsets]
    return frames + np.random.default_rng(0).normal(0, noise, np.shape(frames))


def exactly(offsets, block, scene=SCENE, **options):
    known = {"registration": np.divide(offsets, block), "refine": False}
    return sp.reconstruct(seen(offsets, block, scene), block, **MULTILEVEL | known | options)


def error(image, truth=SCENE):
    return np.sqrt(np.mean((image - truth)[8:-8, 8:-8] ** 2))


def bilinear(block):
    return transform.resize(binned(SCENE, block), SCENE.shape, order=1, mode="edge")


@pytest.fixture(scope="module")
def nine():
    return sp.reconstruct(seen(NINE, 4), 4, **MULTILEVEL)


def test_the_group_1_3_9_11():
    """Their Fig. 2, with the uniform frames numbered from 1."""
    numbers = np.arange(1, 17).reshape(4, 4)
    found = [
        numbers[g].ravel().tolist() for g in groups((4, 4), Rung((1, 1), (2, 2), Optics(), False))
    ]
    assert found == [[1, 3, 9, 11], [2, 4, 10, 12], [5, 7, 13, 15], [6, 8, 14, 16]]


def test_scales_go_by_their_prime_factors():
    assert level_scales((8, 8)) == [(2, 2), (4, 4), (8, 8)]
    assert level_scales((6, 3)) == [(2, 3), (6, 3)]
    assert level_scales((1, 12)) == [(1, 2), (1, 4), (1, 12)]
    assert level_scales((1, 1)) == [(1, 1)]


def test_nine_frames_leave_seven_nulls_with_estimated_shifts(nine):
    assert list(np.flatnonzero(nine.uniform.is_null) + 1) == [4, 8, 12, 13, 14, 15, 16]
    frames = seen(NINE, 4)
    alone = sp.resample(frames, sp.register(frames), 4)
    np.testing.assert_array_equal(alone.is_null, nine.uniform.is_null)
    np.testing.assert_allclose(alone.frames[~alone.is_null], frames, atol=1e-3)
    assert error(nine.uniform.frames[5], frames[4]) < 0.5


def test_the_methods_rank_as_in_print(nine):
    zhang = sp.reconstruct(seen(NINE, 4), 4, **MULTILEVEL, fill_null=False)
    joint = sp.reconstruct(seen(NINE, 4), 4, prior="mean", psf=0)
    assert error(joint.image) < error(nine.image) < 0.9 * error(zhang.image)
    assert error(zhang.image) < 0.9 * error(bilinear(4))


def test_the_chosen_strength_is_near_the_best(nine):
    others = [nine.preview(nine.region, strength=strength) for strength in (0.1, 0.3, 3, 10)]
    errors = list(map(error, others))
    assert error(nine.image) < min(1.2 * min(errors), errors[0], errors[-1])
    np.testing.assert_allclose(nine.preview(nine.region), nine.image, atol=0.5)


@pytest.mark.parametrize("prior", ["adaptive", "huber", "gaussian", "mean"])
@pytest.mark.parametrize("fill_null", [True, False])
def test_every_prior_improves_on_interpolation(prior, fill_null):
    result = exactly(NINE, 4, prior=prior, fill_null=fill_null)
    assert error(result.image) < (0.65 if fill_null else 0.9) * error(bilinear(4))


def test_steepest_descent_arrives_where_conjugate_gradients_do():
    descent = exactly(NINE, 4, solver="descent")
    assert error(descent.image, exactly(NINE, 4).image) < 0.1 * error(descent.image)
    assert len(descent.convergence.image) > 5
    assert np.all(np.diff(descent.convergence.image) <= 0)


@pytest.mark.parametrize("scale", [2, 3, 5, 6, 8, (2, 3), (1, 4), (6, 2)])
def test_any_scale_recovers_detail_in_place(scale):
    offsets = np.array(list(np.ndindex(*np.broadcast_to(scale, 2))))
    offsets[1:] -= np.multiply(scale, (1, -1))
    result = exactly(offsets, scale)
    assert error(result.image) < 0.6 * error(bilinear(scale))
    assert result.image.mean() == pytest.approx(SCENE.mean(), abs=0.2)


def test_scale_1_averages_the_noise_away():
    offsets = np.array(list(np.ndindex(3, 3)))
    frames = seen(offsets, 1, noise=8)
    result = sp.reconstruct(frames, 1, **MULTILEVEL, registration=offsets, refine=False)
    assert error(result.image) < 8 / 2.5


@pytest.mark.parametrize(("scale", "prior"), [(8, "mean"), (6, "gaussian"), ((3, 2), "mean")])
@pytest.mark.parametrize("fill_factor", [1, 0.7])
def test_the_cascade_is_the_solver_on_every_group(scale, prior, fill_factor):
    offsets = np.random.default_rng(2).integers(-6, 6, (20, 2)) * np.c_[np.arange(20) > 0]
    result = exactly(offsets, scale, prior=prior, psf=0.2, fill_factor=fill_factor)
    imager = result.imager()
    tile = replace(imager.solved(result.region).tile, scale=result.scale)
    sampling, block = imager.model.cut(tile)
    mosaic = mosaic_of(block, sampling, imager.model.weights, result.scale, fill_null=True)
    plan = imager.ladder
    assert plan.are_filters
    at_once, by_groups = (
        to_image(way.solve(mosaic, tile)[0])[tile.inner(plan.grid_scale)]
        for way in (plan, replace(plan, are_filters=False))
    )
    assert error(at_once, by_groups) < 0.004 * at_once.std()


def test_frames_to_one_side_of_their_positions_do_not_move_a_bead():
    scene = np.zeros((240, 240))
    scene[40::40, 40::40] = 1e5
    scene = ndimage.gaussian_filter(scene, 7)
    offsets = np.array([(0, 0), (2, 0), (0, 2), (2, 2)])
    frames = seen(offsets, 8, scene)
    image = sp.reconstruct(frames, 2, **MULTILEVEL, registration=offsets / 8, refine=False).image
    around = np.s_[25:35, 25:35]
    found, true = (ndimage.center_of_mass(i[around]) for i in (image, binned(scene, 4)))
    np.testing.assert_allclose(found, true, atol=0.04)


def test_turned_frames_are_reconstructed():
    rng, centre = np.random.default_rng(3), np.full(2, 29.5)
    frames, transforms = [], []
    for k, angle in enumerate(np.radians(np.r_[0, rng.uniform(-6, 6, 23)])):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        shift = centre - turn @ centre + rng.uniform(-1, 1, 2) * (k > 0)
        fine = 4 * shift + 1.5 - turn @ (1.5, 1.5)
        frames.append(binned(ndimage.affine_transform(SCENE, turn, fine, mode="reflect"), 4))
        transforms.append(np.r_[np.c_[turn, shift], [[0, 0, 1]]])
    result = sp.reconstruct(
        np.array(frames), 4, **MULTILEVEL, registration=transforms, refine=False
    )
    assert error(result.image) < 0.7 * error(bilinear(4))


def test_outliers_are_kept_out_of_the_image_and_the_uniform_frames():
    offsets = np.array(list(np.ndindex(4, 4)))
    frames = seen(offsets, 4)
    frames[5, 20, 30] = frames[9, 41, 12] = 5000
    result = sp.reconstruct(frames, 4, **MULTILEVEL)
    assert np.abs(result.image - exactly(offsets, 4).image).max() < 40
    assert result.uniform.frames.max() < 300
    assert result.views.outliers[5, 20, 30].compute()


def test_an_area_that_one_frame_sees_alone_does_not_ripple():
    offsets = list(np.ndindex(4, 4))
    mask = np.zeros((16, 60, 60), bool)
    mask[1:, 15:45, 15:45] = True
    image, area = exactly(offsets, 4, mask=mask).image, np.s_[60:180, 60:180]
    assert error(image[area], SCENE[area]) < error(bilinear(4)[area], SCENE[area])


@pytest.mark.parametrize("options", [{}, {"prior": "adaptive"}, {"fill_null": False}])
def test_flat_frames_stay_flat_up_to_the_edge(options):
    frames = np.full((3, 13, 17), 100.0) + np.random.default_rng(0).normal(0, 1e-3, (3, 13, 17))
    known = {"registration": [(0, 0), (1.3, -0.4), (-2.6, 0.7)], "refine": False}
    image = sp.reconstruct(frames, 4, **MULTILEVEL | known | options).image
    np.testing.assert_allclose(image, 100, atol=0.01)


def test_tiles_leave_no_seams(nine):
    tiled = sp.reconstruct(seen(NINE, 4), 4, **MULTILEVEL, tile_size=64)
    assert np.abs(tiled.image - nine.image)[8:-8, 8:-8].max() < 0.2 * error(nine.image)
    difference = tiled.uniform.frames - nine.uniform.frames
    assert np.abs(difference[:, 2:-2, 2:-2]).max() < 1e-3


@pytest.mark.parametrize("method", ["joint", "multilevel"])
def test_each_level_shows_the_scene_at_its_shifts(method):
    offsets = list(np.ndindex(8, 8))
    result = exactly(offsets, 8, method=method, region=(4, 26, 2, 28))
    assert [level.scale for level in result.levels] == [(2, 2), (4, 4), (8, 8)]
    for level in result.levels:
        images, block = level.images.compute(), 8 // level.scale[0]
        assert images.shape == (block**2, 22 * level.scale[0], 26 * level.scale[1])
        for image, (top, left) in zip(images, (8 * level.shifts).astype(int), strict=True):
            around = [SCENE[top + r - 1 :, left + c - 1 :][:176, :208] for r, c in NINE]
            assert np.argmin([error(image, binned(scene, block)) for scene in around]) == 4
    if method == "multilevel":
        np.testing.assert_array_equal(images[0], result.image)


def test_zhangs_groups_without_a_frame_have_no_image():
    result = exactly([(0, 0), (2, 2), (1, 0)], 4, fill_null=False)
    is_empty = np.isnan(result.levels[0].images.compute()).all((1, 2))
    assert list(is_empty) == [False, True, False, True]
    assert np.isfinite(result.image).all()


def test_channels_and_lazy_results_travel_to_a_cluster():
    frames = np.stack([seen(NINE, 4), 2 * seen(NINE, 4) + 50], 1)
    result = sp.reconstruct(frames, 4, **MULTILEVEL, axes="TCYX", lazy=True)
    image = pickle.loads(pickle.dumps(result.image)).compute()
    np.testing.assert_allclose(image[1], 2 * image[0] + 50, atol=0.5)
    assert result.levels[0].images.shape == (4, 2, 120, 120)
    assert result.uniform.frames.shape == (16, 2, 60, 60)


def test_a_movie_is_made_but_has_no_single_set_of_uniform_frames():
    offsets = list(np.ndindex(2, 2)) * 2
    result = exactly(offsets, 2, window=4)
    assert max(map(error, result.image)) < 0.6 * error(bilinear(2))
    with pytest.raises(sp.InputError, match="one window"):
        _ = result.uniform
