"""Folders of numbered images, OME-Zarr and the makers' formats."""

import sys

import imagecodecs
import ngff_zarr
import numpy as np
import pytest
import tifffile
import zarr
from pylibCZIrw import czi

import napari_subpixel as sp
from napari_subpixel.stack.axes import as_stack

FRAMES = np.random.default_rng(0).integers(0, 60_000, (12, 10, 11), dtype=np.uint16)


def save(folder, names, frames=FRAMES):
    folder.mkdir(exist_ok=True)
    for name, frame in zip(names, frames, strict=False):
        imagecodecs.imwrite(folder / name, frame)
    return folder


@pytest.mark.parametrize("name", ["frame{}.tif", "Frame_{}.png", "{}.tif"])
def test_frame2_comes_before_frame10(tmp_path, name):
    folder = save(tmp_path / "run [1]", [name.format(number) for number in range(12)])
    (folder / "notes.txt").write_text("not an image")
    (folder / f"._{name.format(0)}").write_text("macOS")
    for path in (folder, folder / name.format("*"), sorted(folder.glob("[!.n]*"))):
        stack = sp.read(path)
        assert stack.axes == "TYX"
        np.testing.assert_array_equal(stack, FRAMES, strict=True)


def test_a_stray_image_is_left_out_with_a_note(tmp_path):
    stack = sp.read(save(tmp_path, ["f1.tif", "f2.tif", "f3.tif", "dark.tif"]))
    np.testing.assert_array_equal(stack, FRAMES[:3])
    assert "dark.tif" in stack.notes[0]


def test_channels_in_the_names_are_an_axis(tmp_path):
    names = [f"img_channel{c:03}_time{t:03}_z000.tif" for c in range(2) for t in range(6)]
    stack = sp.read(save(tmp_path, names))
    assert stack.axes == "CTYX"
    np.testing.assert_array_equal(stack, FRAMES.reshape(2, 6, 10, 11))


def test_a_time_of_day_is_one_axis(tmp_path):
    stack = sp.read(save(tmp_path, ["a 9-58-30.tif", "a 9-59-45.tif", "a 10-00-10.tif"]))
    np.testing.assert_array_equal(stack, FRAMES[:3])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1_DAPI.tif", "2_DAPI.tif", "1_GFP.tif", "2_GFP.tif"], r"2 numbered series.*\*_DAPI"),
        (["t1_c1.tif", "t1_c2.tif", "t2_c1.tif"], "2 channels, but not all"),
        (["cell_ch1.tif", "cell_ch2.tif"], "channels are not fused"),
        (["DAPI.tif", "GFP.tif", "TRITC.tif"], "not numbered"),
        ([], "No images"),
    ],
)
def test_names_that_may_be_channels_are_not_fused(tmp_path, names, cause):
    with pytest.raises(sp.InputError, match=cause):
        as_stack(sp.read(save(tmp_path, names)))


def test_unequal_images_and_whole_stacks_are_not_joined(tmp_path):
    with pytest.raises(sp.InputError, match=r"unequal size.*2\.tif"):
        sp.read(save(tmp_path, ["1.tif", "2.tif"], [FRAMES[0], FRAMES[1, :9]]))
    for name in ("1.tif", "2.tif"):
        tifffile.imwrite(tmp_path / name, FRAMES)
    with pytest.raises(sp.InputError, match="a stack itself"):
        sp.read(tmp_path)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_of_another_writer(tmp_path, version):
    image = ngff_zarr.to_ngff_image(
        FRAMES[:, None],
        dims=("t", "c", "y", "x"),
        scale={"t": 1, "c": 1, "y": 200, "x": 200},
        axes_units={"y": "nanometer", "x": "nanometer"},
    )
    ngff_zarr.to_ngff_zarr(tmp_path / "a.zarr", ngff_zarr.to_multiscales(image, []), version)
    stack = sp.read(tmp_path / "a.zarr")
    assert (stack.axes, stack.pixel_size) == ("TYX", pytest.approx(0.2))
    np.testing.assert_array_equal(stack, FRAMES)


def test_a_bare_zarr_array_opens_and_a_bare_group_does_not(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=FRAMES, dimension_names=["time", "y", "x"])
    assert sp.read(tmp_path / "a.zarr").axes == "TYX"
    zarr.create_group(tmp_path / "b.zarr")
    with pytest.raises(sp.InputError, match="not an OME-Zarr image"):
        sp.read(tmp_path / "b.zarr")


def test_czi(tmp_path):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for number, frame in enumerate(FRAMES):
            file.write(frame[..., None], plane={"T": number // 2, "C": number % 2})
        file.write_metadata(channel_names={0: "a", 1: "b"}, scale_x=2e-7, scale_y=2e-7)
    stack = sp.read(tmp_path / "a.czi")
    assert (stack.axes, stack.channel_names) == ("TCYX", ("a", "b"))
    assert stack.pixel_size == pytest.approx(0.2)
    np.testing.assert_array_equal(stack, FRAMES.reshape(6, 2, 10, 11))


def test_a_missing_extra_is_named_with_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioio_nd2", None)
    (tmp_path / "a.nd2").write_bytes(b"content")
    with pytest.raises(sp.InputError, match=r"`nd2` extra.*pip install bioio-nd2"):
        sp.read(tmp_path / "a.nd2")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.czi", "a.lif", "a.doc"])
@pytest.mark.parametrize("content", [None, b"", b"not an image at all" * 9])
def test_missing_empty_and_foreign_files(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(sp.InputError, match=name):
        sp.read(tmp_path / name)
