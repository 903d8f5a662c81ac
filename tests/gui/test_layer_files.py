"""Opening and saving through napari."""

import numpy as np
import pytest
import tifffile
from napari.layers import Image
from npe2 import PluginManager
from qtpy.QtWidgets import QFileDialog

import napari_subpixel as sp
from napari_subpixel.gui.reader import get_reader

PLUGIN = "napari-subpixel"


@pytest.fixture
def fiji_file(tmp_path, beads):
    path = tmp_path / "beads.tif"
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(path, beads.frames, imagej=True, resolution=(2.5, 2.5), metadata=metadata)
    return path


def test_plain_tiffs_are_left_to_napari(model, fiji_file):
    model.open(fiji_file)
    readers = PluginManager.instance().iter_compatible_readers([fiji_file])
    assert [reader.plugin_name for reader in readers] == ["napari"]


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr"])
def test_a_stack_from_naparis_reader_is_saved_calibrated(model, fiji_file, tmp_path, suffix):
    (source,) = model.open(fiji_file)
    result = sp.enhance(model, source, layers=[], prior="gaussian")[0]
    assert (source.scale.tolist(), result.scale.tolist()) == ([1, 1, 1], [0.5, 0.5])
    (path,) = result.save(str(tmp_path / f"result{suffix}"))
    saved = sp.read(path)
    assert saved.pixel_size == pytest.approx(0.2)
    assert saved.record["options"]["prior"] == "gaussian"
    np.testing.assert_array_equal(saved, result.data)


@pytest.mark.parametrize("name", ["part.ome.tif", "part.ome.zarr"])
@pytest.mark.parametrize("unit", ["um", "nm", "pixel"])
def test_a_saved_result_opens_where_it_was(model, beads, tmp_path, name, unit):
    place = {"scale": (1, 0.4, 0.4), "translate": (0, 50, -7), "units": ("pixel", unit, unit)}
    source = model.add_image(beads.frames, **place)
    result = sp.enhance(model, source, scale=3, region=(2, 30, 5, 40), layers=[])[0]
    result.metadata["result"].save(tmp_path / f"button-{name}")
    for path in (result.save(str(tmp_path / name))[0], tmp_path / f"button-{name}"):
        ((data, keywords, _),) = get_reader(str(path))(path)
        extent = Image(data, **keywords).extent.world * (1000 if unit == "nm" else 1)
        assert extent == pytest.approx(result.extent.world)


def test_only_folders_that_are_a_stack_are_taken(tmp_path, beads):
    (tmp_path / "notes.txt").write_text("no image")
    assert get_reader(str(tmp_path)) is None
    for name in ("DAPI", "GFP"):
        tifffile.imwrite(tmp_path / f"{name}.tif", beads.frames[0])
    assert get_reader(str(tmp_path)) is None
    for number, frame in enumerate(beads.frames):
        tifffile.imwrite(tmp_path / f"frame{number}.tif", frame)
    np.testing.assert_array_equal(get_reader(str(tmp_path))(tmp_path)[0][0], beads.frames)


def test_saving_never_overwrites_the_file_of_a_dark_layer(model, beads, tmp_path):
    path = sp.write_image(tmp_path / "dark.ome.tif", sp.Stack(np.full((40, 48), 90.0), "YX"))
    (dark,) = model.open(path, plugin="napari")
    layers = sp.enhance(model, model.add_image(beads.frames), dark=dark, layers=["control"])
    for layer in layers:
        with pytest.raises(OSError, match="overwrite the input"):
            layer.save(str(path))


def test_pictures_in_turn_are_fused_only_when_the_axes_are_given(model, beads):
    source = model.add_image(
        np.stack([beads.frames, beads.frames.mT.reshape(9, 40, 48)], 1).reshape(18, 40, 48)
    )
    with pytest.raises(sp.InputError, match="period of 2"):
        sp.enhance(model, source)
    with pytest.raises(sp.InputError, match="subpixel run"):
        sp.enhance(model, source, axes="TCYX")
    assert sp.enhance(model, source, axes="TYX", layers=[])[0].data.shape == (80, 96)


def test_saving_never_overwrites_the_input(model, beads, tmp_path):
    path = sp.write_image(tmp_path / "beads.ome.tif", sp.Stack(beads.frames, "TYX"))
    result = sp.enhance(model, model.open(path)[0], layers=[], prior="gaussian")[0]
    with pytest.raises(OSError, match="overwrite the input"):
        result.save(str(path))
    np.testing.assert_array_equal(sp.read(path), beads.frames)


def test_any_layer_is_saved_with_its_own_units(model, tmp_path):
    data = np.arange(3 * 8 * 9, dtype=np.uint16).reshape(3, 8, 9)
    layer = model.add_image(data, scale=(500, 80, 80), units="nm", axis_labels=("z", "y", "x"))
    saved = sp.read(layer.save(str(tmp_path / "volume.ome.tif"))[0])
    assert (saved.axes, saved.record) == ("ZYX", None)
    assert saved.spacing == pytest.approx({"Z": 0.5, "Y": 0.08, "X": 0.08})
    np.testing.assert_array_equal(saved, data)


def test_channels_open_as_named_layers_that_run_together(viewer, dock, settle, beads, tmp_path):
    data = np.stack([beads.frames, beads.frames / 2], 1)
    stack = sp.Stack(data, "TCYX", {"Y": 0.4, "X": 0.4}, ("GFP", "DAPI"))
    widget = dock()
    layers = viewer.open(sp.write_image(tmp_path / "cell.ome.tif", stack), plugin=PLUGIN)
    assert [layer.name for layer in layers] == ["cell GFP", "cell DAPI"]
    assert layers[0].axis_labels == ("frame", "y", "x")
    assert layers[0].scale.tolist() == [1, 0.4, 0.4]
    settle()
    optics = widget.form["optics"]
    optics.kind.value = "objective"
    optics.channels[1]["objective"].value = 460
    widget.run_button.click()
    settle()
    result = widget.last_run.result
    assert result.image.shape == (2, 80, 96)
    assert [psf.wavelength for psf in result.options.psf] == [0.52, 0.46]


def test_the_open_button_calibrates_a_plain_tiff(viewer, dock, settle, choose_file, fiji_file):
    widget = dock()
    choose_file(fiji_file)
    widget.opener.menu().actions()[0].trigger()
    settle()
    assert widget.layer.value.scale == pytest.approx([1, 0.4, 0.4])
    assert "0.4" in widget.form["pixel_size"].native.placeholderText()


def test_the_open_button_joins_a_recording(viewer, dock, settle, monkeypatch, beads, tmp_path):
    names = [str(tmp_path / f"rec_{number}.tif") for number in (1, 2)]
    for name, part in zip(names, np.split(beads.frames, [7]), strict=True):
        tifffile.imwrite(name, part)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *arguments: (names, ""))
    widget = dock()
    widget.opener.menu().actions()[-1].trigger()
    settle()
    np.testing.assert_array_equal(widget.layer.value.data, beads.frames)
