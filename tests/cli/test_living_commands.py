"""The commands on a specimen that bends and changes."""

from dataclasses import replace

import numpy as np
import pytest

import napari_subpixel as sp
from napari_subpixel.samples import living

QUICK = "--prior gaussian --psf 0.3"


@pytest.fixture(scope="module")
def sample():
    whole = living()
    return replace(whole, stack=replace(whole.stack, data=whole.stack.data[:8, 16:80, 16:88]))


def field_in(path):
    return np.asarray(sp.registration_from_record(sp.read(path).record).displacements)


def test_the_field_is_saved_repeated_and_taken_up_again(subpixel):
    subpixel(f"run in.tif -o a.tif --motion local --moment mean --views displacements {QUICK}")
    first, view = sp.read("a.tif"), sp.read("a-displacements.tif")
    assert first.record["options"]["moment"] == "mean"
    assert (view.axes, view.channel_names) == ("TCYX", ("rows", "columns"))
    assert np.std(view) > 0.2
    np.testing.assert_array_equal(view, field_in("a.tif"))

    subpixel("run --repeat a.tif -o b.tif")
    np.testing.assert_allclose(field_in("b.tif"), view, atol=1e-3)
    assert np.std(np.subtract(sp.read("b.tif"), first)) < 0.005 * np.std(first)
    subpixel(f"run in.tif -o c.zarr --registration a.tif --no-refine --report {QUICK}")
    np.testing.assert_allclose(field_in("c.zarr"), view, atol=1e-3)
    subpixel("run --repeat c.zarr -o d.tif")
    np.testing.assert_allclose(sp.read("d.tif"), sp.read("c.zarr"), rtol=1e-4)


def test_aligned_frames_keep_the_field_and_a_table_says_that_it_cannot(subpixel):
    assert "cannot hold the local motion" in subpixel("register in.tif -o a.csv")
    assert "The motion is local" in subpixel("register in.tif -o a.tif")
    np.testing.assert_allclose(
        field_in("a.tif"), sp.register(sp.read("in.tif")).displacements, atol=1e-3
    )
    subpixel("resample in.tif -o uniform.tif --registration a.tif --no-refine")
    assert sp.read("uniform.tif").shape == (4, 64, 72)
    assert "resolution" in subpixel("check in.tif --motion local --moment mean")
