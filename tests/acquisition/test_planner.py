"""Planning an acquisition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import fibres, simulate

import napari_subpixel as sp


@pytest.mark.parametrize(
    ("optics", "scale", "frames"),
    [
        ((1.4, 0.52, 6.5, 100), 1, 1),
        ((0.75, 0.52, 6.5, 20), 2, 18),
        ((0.2, 0.52, 6.5, 4), 3, 18),
        ((0.5, 0.52, 13, 4), 4, 32),
    ],
)
def test_usual_microscopes(optics, scale, frames):
    plan = sp.plan(*optics)
    assert (plan.scale, plan.frames) == (scale, frames)
    assert f"scale {scale}" in str(plan)


@given(st.floats(0.02, 1.7), st.floats(0.3, 1.5), st.floats(0.02, 50))
def test_offsets_reach_every_fine_pixel(aperture, wavelength, pixel_size):
    plan = sp.plan(aperture, wavelength, pixel_size)
    cells = np.floor(plan.offsets / pixel_size * plan.scale + 1e-6) % plan.scale
    assert len(np.unique(cells, axis=0)) == plan.scale**2
    assert not plan.offsets[0].any()


def test_following_the_plan_gains_resolution(tmp_path):
    plan = sp.plan(0.75, 0.52, 0.325)
    sp.write_table(tmp_path / "stage.csv", plan.table)
    shifts = sp.read_shifts(tmp_path / "stage.csv", pixel_size=0.325)
    np.testing.assert_allclose(shifts, -plan.offsets / 0.325, atol=1e-4)
    truth = simulate(fibres, shifts=shifts, psf=lambda f: np.maximum(1 - f / plan.cutoff, 0))
    verdict = sp.quick_verdict(truth.frames(1), plan.scale)
    assert (verdict.gains_resolution, verdict.justified_scale) == (True, plan.scale)


@pytest.mark.parametrize(
    ("optics", "cause"),
    [
        ((20, 0.52, 6.5), "numerical aperture"),
        ((0.75, 520, 6.5), "micrometres"),
        ((0.75, 0.52, None), "pixel size"),
        ((0.75, 0.52, 6.5, 0), "magnification"),
    ],
)
def test_bad_optics(optics, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.plan(*optics)
