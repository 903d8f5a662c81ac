"""What is saved comes back, other programs can read it, and no write loses anything."""

import errno
import subprocess
import sys
import threading
from collections import Counter
from pathlib import PureWindowsPath

import dask.array as da
import ngff_zarr
import numpy as np
import ome_types
import pytest
import tifffile
from bioio import BioImage
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_subpixel as sp
from napari_subpixel.files.paths import common_folder

IMAGE = np.arange(2 * 9 * 11, dtype=np.float32).reshape(2, 9, 11)
NAMES = ('<b>"DAPI" &amp; µ', "GFP")
STACK = sp.Stack(IMAGE, "CYX", {"Y": 0.25, "X": 0.125}, NAMES, record={"note": "</OME> &lt; µ"})


@pytest.fixture(params=["result.ome.tif", "result.ome.zarr"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@settings(max_examples=25)
@given(data=st.data())
def test_any_layout_comes_back(tmp_path_factory, name, data):
    others = data.draw(st.lists(st.sampled_from("TCZPS"), unique=True, max_size=3))
    axes = "".join(data.draw(st.permutations([*others, "Y", "X"])))
    shape = [data.draw(st.integers(4, 6) if axis in "YX" else st.integers(1, 3)) for axis in axes]
    pixels = np.random.default_rng(0).random(shape, dtype=np.float32)
    chunks = data.draw(st.sampled_from([None, 2, 4]))
    stack = sp.Stack(da.from_array(pixels, chunks) if chunks else pixels, axes, {"Y": 2, "X": 3})
    back = sp.read(sp.write_image(tmp_path_factory.mktemp("out") / name, stack))
    assert (back.axes, back.spacing) == (axes, stack.spacing)
    np.testing.assert_array_equal(back, pixels, strict=True)


def test_names_and_record_come_back(path):
    back = sp.read(sp.write_image(path, STACK))
    assert (back.channel_names, back.record) == (NAMES, STACK.record)


@pytest.mark.filterwarnings("ignore:.*parser argument is ignored")  # bioio's call of ome-types.
@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_bioio_and_imagej_find_the_pixel_size(tmp_path, name):
    sp.write_image(tmp_path / name, STACK)
    image = BioImage(tmp_path / name)
    assert tuple(image.physical_pixel_sizes) == (None, 0.25, 0.125)
    assert tuple(image.channel_names) == NAMES
    np.testing.assert_array_equal(image.get_image_data("CYX"), IMAGE)
    with tifffile.TiffFile(tmp_path / name) as tiff:
        assert tiff.pages.first.get_resolution("micrometer") == pytest.approx((8, 4))


def test_ome_zarr_is_valid_and_lies_over_its_source(tmp_path):
    stack = sp.Stack(IMAGE, "CYX", STACK.spacing, NAMES, origin={"Y": -0.125, "X": -0.125})
    sp.write_image(tmp_path / "a.zarr", stack)
    store = ngff_zarr.from_ngff_zarr(tmp_path / "a.zarr", validate=True)
    image = store.images[0]
    assert (image.scale["x"], image.axes_units["x"]) == (0.125, "micrometer")
    assert (image.translation["y"], image.translation["x"]) == (-0.125, -0.125)
    assert tuple(channel.label for channel in store.metadata.omero.channels) == NAMES


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "uint32"])
def test_integers_clip_and_never_wrap(path, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.float32([[-np.inf, -1e12, np.nan, 1.6], [100.4, high + 1, 1e12, np.inf]])
    with pytest.warns(UserWarning, match=r"5 of 8 values \(62%\).*clipped"):
        back = sp.read(sp.write_image(path, sp.Stack(values, "YX"), dtype=dtype))
    expected = np.array([[low, low, 0, 2], [100, high, high, high]], dtype)
    np.testing.assert_array_equal(back, expected, strict=True)


@pytest.mark.parametrize("spacing", [{"Z": 2, "Y": 0.25, "X": 0.25}, {}])
def test_each_stage_position_keeps_its_place(path, spacing):
    origin = {"Z": (3, 4), "Y": (-0.25, 1200.5), "X": (7, 0)}
    relative = {} if spacing else {"Y": 0.5, "X": 1 / 3}
    stack = sp.Stack(
        np.stack([IMAGE] * 2), "PZYX", spacing, origin=origin, relative_spacing=relative
    )
    back = sp.read(sp.write_image(path, stack))
    assert (back.origin, back.spacing, back.steps) == (origin, spacing, pytest.approx(stack.steps))
    assert sp.read(path, series=1).origin == {"Z": 4, "Y": 1200.5}


def test_ome_zarr_has_a_pyramid_and_shows_its_data(tmp_path):
    pixels = np.random.default_rng(0).random((2, 2101, 530), np.float32) * [[[0.01]], [[300]]]
    pixels[0, 0, :2] = np.nan, 5
    sp.write_image(tmp_path / "a.zarr", sp.Stack(pixels, "CYX", {"Y": 2, "X": 2}, origin={"X": 10}))
    store = ngff_zarr.from_ngff_zarr(tmp_path / "a.zarr", validate=True)
    assert [image.data.shape[1] for image in store.images] == [2101, 1050, 525, 262, 131]
    quarter = store.images[2]
    means = pixels[:, :2100, :528].reshape(2, 525, 4, 132, 4).mean((2, 4))
    np.testing.assert_allclose(quarter.data, means, rtol=1e-5)
    assert (quarter.scale["x"], quarter.translation["x"]) == (8, 13)
    channels = store.metadata.omero.channels
    assert [channel.color for channel in channels] == ["00FF00", "FF00FF"]
    assert [channel.window.end for channel in channels] == pytest.approx([0.01, 300], rel=0.01)
    assert channels[0].window.max == 5


def test_rgb_in_ome_zarr_keeps_its_colours_and_their_balance(tmp_path):
    sp.write_image(tmp_path / "a.zarr", sp.Stack(IMAGE[0, ..., None] * [1, 2, 3], "YXS"))
    channels = ngff_zarr.from_ngff_zarr(tmp_path / "a.zarr").metadata.omero.channels
    assert [channel.color for channel in channels] == ["FF0000", "00FF00", "0000FF"]
    assert channels[0].window == channels[2].window


def test_several_positions_in_ome_zarr_are_listed_in_ome_xml(tmp_path):
    sp.write_image(tmp_path / "a.zarr", sp.Stack(IMAGE, "PYX", STACK.spacing))
    xml = (tmp_path / "a.zarr/OME/METADATA.ome.xml").read_bytes()
    images = ome_types.from_xml(xml, validate=True).images
    assert [(one.id, one.pixels.size_x) for one in images] == [("Image:0", 11), ("Image:1", 11)]


def test_a_lazy_save_keeps_to_the_cores_that_it_may_use(path, monkeypatch):
    def note_thread(block):
        seen.add(threading.get_ident())
        return block

    seen = set()
    monkeypatch.setattr("napari_subpixel.files.blocks.core_count", lambda: 1)
    tiles = da.from_array(IMAGE, 2).map_blocks(note_thread, meta=IMAGE[:0, :0, :0])
    sp.write_image(path, sp.Stack(tiles, "CYX"))
    assert len(seen) == 1


def test_a_missing_drive_is_named(path, monkeypatch):
    """On Windows not even the root of such a path exists."""
    with monkeypatch.context() as patch:
        for test in ("exists", "is_dir"):
            patch.setattr(type(path), test, lambda path: False)
        with pytest.raises(sp.InputError, match="no drive"):
            sp.write_image(path, STACK)
        with pytest.raises(sp.InputError, match="No images"):
            sp.read(path.with_name("*.tif"))


def test_paths_on_two_drives_have_no_common_folder():
    paths = [PureWindowsPath(name) for name in ("C:/a/b/1.tif", "c:/A/2.tif", "D:/a/3.tif")]
    assert (common_folder(paths[:2]), common_folder(paths)) == (PureWindowsPath("C:/a"), None)


def test_each_chunk_is_computed_once(path):
    calls = Counter()

    def solve(block, block_id):
        calls[block_id] += 1
        return block

    tiles = da.from_array(IMAGE, (2, 4, 4)).map_blocks(solve, meta=IMAGE[:0, :0, :0])
    reports = []
    sp.write_image(path, sp.Stack(tiles, "CYX"), progress=reports.append)
    assert list(calls.values()) == [1] * 9
    assert any(report.done == report.total for report in reports)
    np.testing.assert_array_equal(sp.read(path), IMAGE)


def test_an_existing_file_is_replaced_only_on_request_and_an_input_never(path):
    sp.write_image(path, STACK)
    other = sp.Stack(IMAGE + 1, "CYX")
    with pytest.raises(sp.InputError, match="exists already"):
        sp.write_image(path, other)
    for source in (path, path.parent, path.parent / "res*", path.parent / "." / path.name):
        with pytest.raises(sp.InputError, match="overwrite the input"):
            sp.write_image(path, other, overwrite=True, inputs=[source])
    with pytest.raises(sp.InputError, match="overwrite the input"):
        sp.write_image(path, sp.read(path), overwrite=True)
    np.testing.assert_array_equal(sp.read(path), IMAGE)
    sp.write_image(path, other, overwrite=True)
    np.testing.assert_array_equal(sp.read(path), IMAGE + 1)
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_of_other_things_is_never_replaced(path):
    path.mkdir()
    (path / "thesis.txt").write_text("years of work")
    with pytest.raises(sp.InputError, match="is a folder"):
        sp.write_image(path, STACK, overwrite=True)
    assert (path / "thesis.txt").exists()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    def fill_disk(block, block_id):
        if block_id == (0, 1, 1):
            raise OSError(errno.ENOSPC, "No space left on device")
        return block + 1

    sp.write_image(path, STACK)
    tiles = da.from_array(IMAGE, 4).map_blocks(fill_disk, meta=IMAGE[:0, :0, :0])
    with pytest.raises(OSError, match="No space"):
        sp.write_image(path, sp.Stack(tiles, "CYX"), overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_array_equal(sp.read(path), IMAGE)


def test_a_kill_leaves_nothing_that_looks_complete(path):
    script = (
        "import os, sys, numpy, napari_subpixel as sp;"
        "sp.write_image(sys.argv[1], sp.Stack(numpy.ones((4, 9, 9)), 'TYX'),"
        " progress=lambda progress: progress.done == 2 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    (left,) = path.parent.iterdir()
    for opened in (left, path.parent):
        with pytest.raises(sp.InputError):
            sp.read(opened)


def test_unknown_formats_and_types_are_refused(tmp_path):
    with pytest.raises(sp.InputError, match=r"\.ome\.tif"):
        sp.write_image(tmp_path / "a.png", STACK)
    with pytest.raises(sp.InputError, match="uint16"):
        sp.write_image(tmp_path / "a.tif", STACK, dtype="12 bit")
    assert not list(tmp_path.iterdir())
