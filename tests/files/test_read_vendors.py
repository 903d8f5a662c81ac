"""The makers' formats: their pixels, colours and calibration."""

import pickle
import sys

import numpy as np
import pytest
from vendor_files import write_lif, write_nd2

import napari_subpixel as sp

FRAMES = np.random.default_rng(0).integers(0, 60_000, (6, 2, 10, 12), dtype=np.uint16)
RGB = np.random.default_rng(1).integers((190, 90, 0), (210, 110, 20), (4, 10, 12, 3), np.uint8)
BGR = np.ascontiguousarray(RGB[..., ::-1])


@pytest.fixture
def czi():
    return pytest.importorskip("pylibCZIrw.czi", reason="It has no wheel for this Python.")


def test_czi(tmp_path, czi):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, c in np.ndindex(6, 2):
            file.write(FRAMES[t, c, ..., None], plane={"T": t, "C": c})
        file.write_metadata(channel_names={0: "a", 1: "b"}, scale_x=2e-7, scale_y=2e-7)
    stack = sp.read(tmp_path / "a.czi")
    assert (stack.axes, stack.channel_names) == ("TCYX", ("a", "b"))
    assert stack.pixel_size == pytest.approx(0.2)
    np.testing.assert_array_equal(stack, FRAMES)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_colour_czi_is_rgb(tmp_path, czi, dtype):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, frame in enumerate(BGR):
            file.write(frame.astype(dtype), plane={"T": t})
    stack = sp.read(tmp_path / "a.czi")
    assert (stack.axes, stack.pixel_size) == ("TYXS", None)
    np.testing.assert_array_equal(stack, RGB)


@pytest.mark.parametrize("pixel_size", [0.25, 1.0, None])
def test_an_nd2_has_a_pixel_size_only_if_it_is_calibrated(tmp_path, pixel_size):
    stack = sp.read(
        write_nd2(tmp_path / "a.nd2", np.moveaxis(FRAMES, 1, -1), pixel_size=pixel_size)
    )
    assert (stack.axes, stack.channel_names) == ("TCYX", ("dye 0", "dye 1"))
    assert (stack.pixel_size, stack.spacing["T"]) == (pixel_size, 0.25)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack)), FRAMES)


def test_a_colour_nd2_is_rgb(tmp_path):
    stack = sp.read(write_nd2(tmp_path / "a.nd2", BGR))
    assert stack.axes == "TYXS"
    np.testing.assert_array_equal(stack, RGB)


def test_a_stopped_nd2_gives_no_black_frames(tmp_path):
    stack = sp.read(write_nd2(tmp_path / "a.nd2", BGR, announced=9))
    assert stack.notes == ("The acquisition stopped after 4 of 9 time points.",)
    np.testing.assert_array_equal(stack, RGB)


@pytest.mark.parametrize(("unit", "pixel_size"), [("m", 0.2), ("", None)])
def test_lif(tmp_path, unit, pixel_size):
    stack = sp.read(write_lif(tmp_path / "a.lif", FRAMES, "TCYX", unit=unit))
    assert (stack.axes, stack.channel_names) == ("TCYX", ("Blue", "Green"))
    assert (stack.pixel_size, stack.spacing["T"]) == pytest.approx((pixel_size, 2))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack)), FRAMES)


def test_a_colour_lif_is_rgb(tmp_path):
    stack = sp.read(write_lif(tmp_path / "a.lif", BGR, "TYXS"))
    assert stack.axes == "TYXS"
    np.testing.assert_array_equal(stack, RGB)


def test_a_scan_of_one_line_is_refused(tmp_path):
    with pytest.raises(sp.InputError, match="no YX plane"):
        sp.read(write_lif(tmp_path / "a.lif", FRAMES, "TCZX"))


def test_cut_off_files_are_refused(tmp_path):
    for path in (write_lif(tmp_path / "a.lif", BGR, "TYXS"), write_nd2(tmp_path / "a.nd2", BGR)):
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(sp.InputError, match="cut off"):
            sp.read(path)


@pytest.mark.parametrize(("name", "module"), [("a.nd2", "nd2"), ("a.mp4", "av")])
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"content")
    with pytest.raises(sp.InputError, match=rf"extra.*pip install {module}"):
        sp.read(tmp_path / name)
