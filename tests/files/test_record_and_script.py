"""A result can be made again from its record or its script, in this release and in later ones."""

import ast
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_subpixel as sp
from napari_subpixel.samples import fluorescence

STORED = Path(__file__).parent / "stored"
SHAPE = (48, 56)
RNG = np.random.default_rng(0)
SPOT = np.exp(-np.sum((np.indices((9, 9)) - 4) ** 2, axis=0) / 2)


@pytest.fixture(scope="module")
def stack():
    whole = fluorescence().stack
    return replace(whole, data=whole.data[:6, 40:88, 40:96].copy())


def run_script(script, **names):
    exec(script, names)
    return names["result"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": (2, 3), "psf": sp.Airy(0.75, 0.52), "exclude": range(2, 4), "prior": "huber"},
        {"psf": sp.MeasuredPSF(SPOT, 4), "region": (4, 40, 8, 50), "reference": np.int64(1)},
        {"dark": RNG.normal(100, 1, SHAPE), "mask": RNG.random(SHAPE) < 0.02, "window": 3},
        {"registration": [[0, 0], [np.nan] * 2, *RNG.random((4, 2))], "refine": False},
        {"method": "multilevel", "strength": 2.0, "saturation": np.inf, "dark": 100},
    ],
    ids=lambda options: "+".join(options),
)
def test_record_and_script_give_the_same_image(stack, tmp_path, options):
    result = sp.reconstruct(stack, **options)
    result.save(tmp_path / "result.tif")
    record = sp.read(tmp_path / "result.tif").record
    json.dumps(record, allow_nan=False)
    assert record["verdict"]["reason"] == result.verdict.reason
    np.testing.assert_array_equal(np.array(record["transforms"], float), result.transforms)
    for again in (
        sp.reconstruct(stack, **sp.options_from_record(record)),
        run_script(result.script(), frames=stack.data),
    ):
        np.testing.assert_allclose(again.image, result.image, rtol=1e-5)


def test_names_stay_text_in_a_script(stack, tmp_path):
    path = sp.write_image(tmp_path / "it's np. {a}.tif", stack)
    result = sp.reconstruct(sp.read(path), registration=sp.register(stack))
    np.testing.assert_allclose(run_script(result.script()).image, result.image, rtol=1e-5)
    name = "a'\"]\nraise SystemExit  # \\"
    tree = ast.parse(result.script(layer_name=name))
    assert name in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(tree))


def test_an_array_too_large_to_keep_is_read_again_or_named(stack, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_subpixel.files.records.LARGEST_KEPT", 100)
    flat = np.random.default_rng(1).normal(1000, 10, SHAPE)
    record = sp.reconstruct(stack, flat=flat).as_stack().record
    with pytest.raises(sp.InputError, match=r"`flat`.*came from no file"):
        sp.options_from_record(record)
    assert "flat" not in sp.options_from_record(record, without=["flat"])

    path = tmp_path / "flat.tif"
    tifffile.imwrite(path, flat)
    record = sp.reconstruct(stack, flat=sp.read(path)).as_stack().record
    np.testing.assert_array_equal(sp.options_from_record(record)["flat"], flat)
    tifffile.imwrite(path, flat + 1)
    with pytest.raises(sp.InputError, match=r"`flat`.*has changed"):
        sp.options_from_record(record)
    path.unlink()
    with pytest.raises(sp.InputError, match=r"`flat`.*no file"):
        sp.options_from_record(record)


@pytest.mark.parametrize("name", ["format-1.ome.tif", "format-1.ome.zarr"])
def test_results_of_format_1_keep_opening(stack, name):
    """These files are never written again: they stand for the ones that users have."""
    saved = sp.read(STORED / name)
    assert (saved.axes, saved.channel_names) == ("CYX", ("DAPI", "GFP"))
    assert saved.pixel_size == pytest.approx(0.325)
    first_pixel = saved.record["origin"]
    assert saved.origin == pytest.approx({axis: 0.325 * first_pixel[axis] for axis in "YX"})
    np.testing.assert_array_equal(saved, np.arange(2 * 16 * 16).reshape(2, 16, 16))
    assert saved.record["format_version"] == 1
    options = sp.options_from_record(saved.record)
    assert options["psf"][0] == sp.Airy(0.75, 0.52, 0.65)
    np.testing.assert_allclose(options["psf"][1].image, SPOT)
    assert options["mask"].sum() == 48
    channels = np.stack([stack.data] * 2, axis=1)
    assert sp.reconstruct(channels, **options).image.shape == saved.shape


def test_the_image_of_a_later_format_opens_without_its_record(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("napari_subpixel.files.stored.FORMAT_VERSION", 99)
        sp.write_image(tmp_path / "a.tif", sp.Stack(SPOT, "YX", record={"options": "changed"}))
    saved = sp.read(tmp_path / "a.tif")
    np.testing.assert_array_equal(saved, SPOT)
    assert saved.record is None
    assert "later napari-subpixel" in saved.notes[0]
