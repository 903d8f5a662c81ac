"""What is saved comes back, other programs can read it, and no write loses anything."""

import errno
import subprocess
import sys
from collections import Counter

import dask.array as da
import ngff_zarr
import numpy as np
import pytest
import tifffile
from bioio import BioImage
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_subpixel as sp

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
    stack = sp.Stack(IMAGE, "CYX", STACK.spacing, NAMES, record={"origin": {"Y": -0.5, "X": -1}})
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
    back = sp.read(sp.write_image(path, sp.Stack(values, "YX"), dtype=dtype))
    expected = np.array([[low, low, 0, 2], [100, high, high, high]], dtype)
    np.testing.assert_array_equal(back, expected, strict=True)


def test_each_chunk_is_computed_once(path):
    calls = Counter()

    def solve(block, block_id):
        calls[block_id] += 1
        return block

    tiles = da.from_array(IMAGE, (2, 4, 4)).map_blocks(solve, meta=IMAGE[:0, :0, :0])
    reports = []
    sp.write_image(path, sp.Stack(tiles, "CYX"), progress=reports.append)
    assert list(calls.values()) == [1] * 9
    assert reports[-1].done == reports[-1].total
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
