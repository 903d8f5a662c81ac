"""Local motion comes back from a saved result, and stays out of the file's header."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from simulation import simulate, smooth_bends, texture

import napari_subpixel as sp
from napari_subpixel.model.bends import Bends
from napari_subpixel.model.motion import Motion
from napari_subpixel.pipeline.motion_record import motion_record

COUNT, SHAPE = 8, (56, 64)
QUICK = {"prior": "gaussian", "psf": 0.3}


@pytest.fixture(scope="module")
def frames():
    return simulate(texture, SHAPE, COUNT, bends=smooth_bends(COUNT, SHAPE, (12, 12))).frames()


@pytest.fixture(scope="module")
def result(frames):
    return sp.reconstruct(frames, reference=2, moment="mean", **QUICK)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
def test_a_reopened_result_has_its_field_and_moment(result, tmp_path, name):
    result.save(tmp_path / name)
    saved = sp.read(tmp_path / name)
    json.dumps(saved.record, allow_nan=False)
    assert saved.record["options"]["moment"] == "mean"
    found = sp.registration_from_record(saved.record)
    assert (found.motion, found.reference) == ("local", 2)
    assert np.asarray(found.displacements).std() > 0.3
    np.testing.assert_array_equal(found.displacements, result.displacements)
    np.testing.assert_array_equal(found.transforms, result.transforms)
    copy = sp.read(sp.write_image(tmp_path / "copy.tif", saved))
    assert copy.record == saved.record


@pytest.mark.parametrize("refine", [False, True])
def test_a_run_from_given_local_motion_is_repeated(frames, result, tmp_path, refine):
    first = sp.reconstruct(frames, registration=result.registration, refine=refine, **QUICK)
    first.save(tmp_path / "a.tif")
    again = sp.reconstruct(frames, **sp.options_from_record(sp.read(tmp_path / "a.tif").record))
    exec(first.script(), names := {"frames": frames})
    for other in (again, names["result"]):
        np.testing.assert_allclose(other.displacements, first.displacements, atol=1e-3)
        # Threads fit the field in no fixed order, so rounding differs. The frames' noise is 2.
        assert np.std(other.image - first.image) < (0.2 if refine else 1e-3)


def test_a_result_stands_for_its_whole_registration(frames, result):
    again = sp.reconstruct(frames, registration=result, refine=False, lazy=True)
    np.testing.assert_allclose(again.displacements, result.displacements, atol=1e-3)


def test_a_script_says_where_to_find_a_field_that_it_cannot_hold(frames, result, monkeypatch):
    monkeypatch.setattr("napari_subpixel.reporting.script.LARGEST_KEPT", 100)
    run = sp.reconstruct(frames, registration=result.registration, refine=False, lazy=True)
    assert "sp.registration_from_record(...),  # Too large" in run.script()


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
def test_millions_of_values_leave_the_header_small(tmp_path, name):
    values = np.random.default_rng(0).normal(size=(12, 2, 1024, 128)).astype(np.float32)
    still = Motion.of_shifts(np.zeros((12, 2)), (1024, 512))
    bent = Motion(still.transforms, still.shape, bends=Bends(values, (1, 4)))
    record = motion_record(sp.Registration.of([still, bent], has_positions=True))
    pixels = np.arange(2 * 64, dtype=np.uint8).reshape(2, 8, 8)
    path = sp.write_image(tmp_path / name, sp.Stack(pixels, "PYX", record=record))
    saved = sp.read(path)
    np.testing.assert_array_equal(saved, pixels)
    first, second = sp.registration_from_record(saved.record).motions
    assert first.bends is None
    np.testing.assert_array_equal(second.bends.values, values)
    if path.is_dir():
        assert (path / ".zattrs").stat().st_size < 10_000
        return
    assert path.stat().st_size < 1.01 * values.nbytes
    assert len(tifffile.tiffcomment(path)) < 10_000
    with Image.open(path) as other_reader:
        np.testing.assert_array_equal(other_reader, pixels[0])


def test_a_field_that_another_program_dropped_is_missed_aloud(result, tmp_path):
    result.save(tmp_path / "a.ome.tif")
    header = tifffile.tiffcomment(tmp_path / "a.ome.tif").encode()
    tifffile.imwrite(tmp_path / "b.tif", result.image, description=header, metadata=None)
    saved = sp.read(tmp_path / "b.tif")
    np.testing.assert_array_equal(saved, result.image)
    with pytest.raises(sp.InputError, match="dropped it"):
        sp.registration_from_record(saved.record)


def test_a_movie_keeps_the_shapes_that_a_given_registration_would_undo(frames, result):
    movie = sp.reconstruct(frames, registration=result.registration, window=4, lazy=True, **QUICK)
    assert not np.asarray(movie.displacements).any()


def test_a_sliding_movie_of_release_0_1_opens_with_its_fewer_images(frames, tmp_path):
    record = sp.reconstruct(frames[:5], window=3, window_step=1, **QUICK).as_stack().record
    del record["options"]["moment"], record["frame_shape"], record["frame_table"]["zoom"]
    images = np.ones((3, 112, 128), np.float32)
    saved = sp.read(sp.write_image(tmp_path / "a.tif", sp.Stack(images, "TYX", record=record)))
    assert (saved.axes, saved.shape, saved.record) == ("TYX", images.shape, record)
    assert sp.options_from_record(saved.record)["window_step"] == 1
    assert sp.registration_from_record(saved.record).frame_shape == SHAPE
