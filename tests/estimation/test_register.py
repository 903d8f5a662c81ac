"""Registration against known motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from simulation import beads, fibres, jitter, lattice, simulate, smooth, texture

import napari_subpixel as sp
from napari_subpixel import samples


def drift(count, far, seed=0):
    return np.linspace(0, 1, count)[:, None] * far + jitter(count, np.random.default_rng(seed), 0.5)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(4, 20), st.sampled_from([texture, fibres]))
def test_shifts_are_found_to_a_hundredth_of_a_pixel(seed, count, scene):
    stack = simulate(scene, (61, 74), count, seed=seed)
    found = sp.register(stack.frames())
    assert found.motion == "translation"
    assert np.abs(found.shifts - stack.shifts).max() < 0.02


def test_scipy_shift_aligns_a_frame_and_transforms_agree():
    stack = simulate(smooth)
    found = sp.register(stack.frames(0.1), reference=3)
    aligned = ndimage.shift(stack.light[7], found.shifts[7])
    np.testing.assert_allclose(aligned[8:-8, 8:-8], stack.light[3, 8:-8, 8:-8], atol=0.1)
    np.testing.assert_array_equal(found.transforms[3], np.eye(3))
    np.testing.assert_allclose(found.transforms[:, :2, 2], found.shifts)


def test_uncertainty_is_the_size_of_the_error():
    stack = simulate(texture, shifts=40)
    found = sp.register(stack.photons(50))
    assert 0.45 < stack.shift_error(found.shifts) / found.uncertainty.mean() < 1.2


@pytest.mark.parametrize(
    ("motion", "kind"),
    [
        ({"degrees": np.linspace(0, 0.4, 12)}, "rigid"),
        ({"degrees": np.linspace(0, 25, 12)}, "rigid"),
        ({"degrees": np.r_[[0] * 6, [35] * 6]}, "rigid"),
        ({"stretch": np.linspace(0, 0.05, 12)}, "affine"),
    ],
)
def test_auto_takes_the_simplest_motion_that_fits(motion, kind):
    stack = simulate(texture, (80, 80), 12, **motion)
    found = sp.register(stack.frames())
    assert found.motion == kind
    corners = np.array([[0, 0, 79, 79], [0, 79, 0, 79], [1, 1, 1, 1]])
    assert np.abs((found.transforms - stack.transforms) @ corners).max() < 0.04
    np.testing.assert_allclose(found.rotations, motion.get("degrees", 0), atol=0.02)


@pytest.mark.parametrize("motion", ["translation", "rigid", "affine"])
def test_a_chosen_motion_is_kept(motion):
    stack = simulate(shifts=8)
    found = sp.register(stack.frames(), motion=motion)
    assert found.motion == motion
    assert stack.shift_error(found.shifts) < 0.01


@pytest.mark.parametrize("scene", [texture, fibres, smooth])
def test_drift_across_most_of_the_field(scene):
    stack = simulate(scene, (80, 80), drift(20, np.array([62, -30])))
    assert np.abs(sp.register(stack.frames()).shifts - stack.shifts).max() < 0.1


def test_a_sudden_jump():
    shifts = drift(12, 1)
    shifts[5:] += (-27, 19)
    stack = simulate(fibres, (80, 80), shifts)
    assert np.abs(sp.register(stack.frames()).shifts - stack.shifts).max() < 0.02


def test_a_few_photons_a_pixel():
    stack = simulate(fibres, (96, 96), 24)
    assert stack.shift_error(sp.register(stack.photons(6)).shifts) < 0.05


def test_sparse_beads():
    stack = simulate(beads, (96, 96))
    assert stack.shift_error(sp.register(stack.frames(0.5)).shifts) < 0.02


def test_a_lattice_is_followed_along_its_track():
    stack = simulate(lattice, (80, 80), drift(20, np.array([15, 9])))
    assert np.abs(sp.register(stack.frames()).shifts - stack.shifts).max() < 0.05


def test_the_moire_of_a_star_target_is_not_followed():
    sample = samples.target()
    assert np.abs(sp.register(sample.stack).shifts - sample.shifts).max() < 0.05


def test_light_and_dust_that_stay_with_the_camera_are_not_followed():
    stack = simulate(texture, (80, 80), drift(16, np.array([20, 12])))
    rows, cols = np.ogrid[-1:1:80j, -1:1:80j]
    dust = ndimage.gaussian_filter(1.0 * (stack.rng.random((80, 80)) < 0.01), 1.2)
    frames = stack.frames() * np.exp(-(rows**2) - cols**2) * (1 - 3 * dust)
    assert stack.shift_error(sp.register(frames).shifts) < 0.1


@pytest.mark.parametrize("scene", [smooth, lambda *grid: 10 * beads(*grid)])
def test_a_sensor_pattern_does_not_pin_the_shifts_to_zero(scene):
    stack = simulate(scene, (96, 96), 20, seed=2)
    frames = stack.frames() + stack.rng.normal(0, 6, (96, 96))
    assert stack.shift_error(sp.register(frames).shifts) < 0.06


def test_frames_that_cannot_be_placed_get_no_shift():
    stack = simulate(shifts=10)
    frames = stack.frames()
    frames[0], frames[4] = stack.rng.normal(0, 2, (64, 64)), simulate(seed=9).frames()[0]
    found = sp.register(frames)
    assert found.reference == 1
    assert np.flatnonzero(np.isnan(found.shifts[:, 0])).tolist() == [0, 4]
    assert all("could not be placed" in found.reasons[k] for k in (0, 4))
    np.testing.assert_allclose(found.shifts[7], stack.shifts[7] - stack.shifts[1], atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_is_not_placed(seed):
    found = sp.register(np.random.default_rng(seed).normal(size=(16, 64, 64)))
    assert np.isfinite(found.shifts[:, 0]).sum() == 1


def test_known_shifts_are_a_start_or_exact():
    stack = simulate()
    rough = stack.shifts + stack.rng.uniform(-0.5, 0.5, stack.shifts.shape)
    frames = stack.frames()
    assert stack.shift_error(sp.register(frames, registration=rough).shifts) < 0.01
    exact = sp.register(frames, registration=rough, refine=False)
    np.testing.assert_allclose(exact.shifts, rough - rough[0], atol=1e-12)


def test_a_registration_moves_images_labels_and_points():
    stack = simulate(smooth, shifts=6, degrees=np.linspace(0, 10, 6))
    found = sp.register(stack.frames(0.1))
    aligned = np.asarray(found.apply(stack.light))
    assert np.nanmax(np.abs(aligned - stack.light[0])[:, 12:-12, 12:-12]) < 0.2
    assert np.isnan(aligned[5]).any()

    labels = np.zeros(stack.light.shape, np.uint64)
    labels[5, 20:25, 40:45] = 2**60 + 1
    moved = np.asarray(found.apply(labels, order=0))
    assert set(np.unique(moved)) == {0, 2**60 + 1}
    point = found.apply_to_points([[5, 22, 42]])[0]
    np.testing.assert_allclose(point[1:], (stack.transforms[5] @ (22, 42, 1))[:2], atol=0.02)
    np.testing.assert_allclose(np.argwhere(moved).mean(0), point, atol=0.3)
    with pytest.raises(sp.InputError, match="6 frames of 64 x 64"):
        found.apply(labels[:3])


@pytest.mark.parametrize("seed", [1, 4])
def test_a_faulty_row_and_column_do_not_hold_a_smooth_specimen_in_place(seed):
    stack = simulate(smooth, (96, 96), drift(16, np.array([12, -8]), seed), seed=seed)
    frames = stack.frames()
    frames[:, :, 40] = 0
    frames[:, 20] += 200
    assert np.abs(sp.register(frames).shifts - stack.shifts).max() < 0.05


@pytest.mark.parametrize(("scene", "seed"), [(texture, 1), (texture, 5), (fibres, 0), (fibres, 3)])
def test_the_track_does_not_follow_stray_frames_that_resemble_each_other(scene, seed):
    stack = simulate(scene, (64, 64), 14, seed=seed)
    frames, sound = stack.frames(), np.r_[:5, 7:14]
    frames[5:7] = 200 - frames[4] + stack.rng.normal(0, 1, frames[5:7].shape)
    assert np.abs(sp.register(frames).shifts - stack.shifts)[sound].max() < 0.05
