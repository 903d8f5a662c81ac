"""Folders of numbered images, and OME-Zarr."""

import imagecodecs
import ngff_zarr
import numpy as np
import pytest
import tifffile
import zarr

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


@pytest.mark.parametrize(
    "names",
    [
        ["a 9-58-30", "a 9-59-45", "a 10-01-00"],
        ["10-00-00", "10-00-30", "10-01-00", "10-01-30"],
        ["2024-01-31_23-59-59", "2024-02-01_00-00-00", "2024-02-01_00-00-01"],
        ["img1_20240101_120058", "img2_20240101_120059", "img3_20240101_120059"],
        ["t_1s", "t_1.25s", "t_1.5s", "t_1.75s"],
        [f"t_{half / 2}s" for half in range(8)],
        [f"{tenth / 10}" for tenth in range(12)],
        ["t_0,5", "t_1,0", "t_1,5", "t_2,0"],
        [f"cell1.{number}" for number in range(1, 13)],
        ["img1_x0.5_y0", "img2_x0_y0.5", "img3_x0.25_y0.25"],
        ["a_488nm_f1", "a_488nm_f2", "a_488nm_f3"],
    ],
)
def test_names_that_are_one_series(tmp_path, names):
    stack = sp.read(save(tmp_path, [f"{name}.tif" for name in names]))
    assert stack.axes == "TYX"
    np.testing.assert_array_equal(stack, FRAMES[: len(names)])


@pytest.mark.parametrize("name", ["f{}.tif", "t_{}.5s.tif", "c1_{:06}.tif"])
def test_a_gap_in_the_numbers_gets_a_note(tmp_path, name):
    assert sp.read(save(tmp_path, map(name.format, (1, 2, 3)))).notes == ()
    (note,) = sp.read(save(tmp_path, map(name.format, (5, 6)))).notes
    assert f"gap after {name.format(3)}," in note


def test_wavelengths_in_the_names_are_channels(tmp_path):
    stack = sp.read(save(tmp_path, [f"t{t}_{nm}nm.tif" for t in range(6) for nm in (488, 561)]))
    assert stack.axes == "TCYX"
    np.testing.assert_array_equal(stack, FRAMES.reshape(6, 2, 10, 11))


@pytest.mark.parametrize(
    "name", ["run{}_frame{}", "{}_{}", "cell{}.{:03}", "01_{:02}_{:02}", "20240101_12000{}_f{}"]
)
def test_two_runs_of_unequal_length_are_not_one_series(tmp_path, name):
    names = [name.format(run, t) + ".tif" for run, count in ((1, 7), (2, 5)) for t in range(count)]
    with pytest.raises(sp.InputError, match="2 series") as refusal:
        sp.read(save(tmp_path, names))
    np.testing.assert_array_equal(sp.read(str(refusal.value).split('"')[1]), FRAMES[:7])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1_DAPI.tif", "2_DAPI.tif", "1_GFP.tif", "2_GFP.tif"], r"2 numbered series.*\*_DAPI"),
        (["t1_c1.tif", "t1_c2.tif", "t2_c1.tif"], "2 channels, but not all"),
        (["t1_488nm.tif", "t1_561nm.tif", "t2_488nm.tif"], r"2 channels, but.*t\*_488nm"),
        (["1_488nm.tif", "2_561nm.tif", "3_488nm.tif"], "2 channels, but not all"),
        (["run1_f1.tif", "run1_f2.tif", "run2_f3.tif"], "2 series"),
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


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_ome_zarr_of_another_writer(tmp_path, version):
    image = ngff_zarr.to_ngff_image(
        FRAMES[:, None],
        dims=("t", "c", "y", "x"),
        scale={"t": 1, "c": 1, "y": 200, "x": 200},
        translation={"t": 0, "c": 0, "y": 3000, "x": 0},
        axes_units={"y": "nanometer", "x": "nanometer"},
    )
    ngff_zarr.to_ngff_zarr(tmp_path / "a.zarr", ngff_zarr.to_multiscales(image, []), version)
    stack = sp.read(tmp_path / "a.zarr")
    assert (stack.axes, stack.pixel_size) == ("TYX", pytest.approx(0.2))
    assert stack.origin == pytest.approx({"Y": 3})
    np.testing.assert_array_equal(stack, FRAMES)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_the_transforms_of_the_whole_image_follow_the_levels(tmp_path, version):
    def transforms(scale, shift):
        return [
            {"type": "scale", "scale": [1, scale, scale]},
            {"type": "translation", "translation": [0, shift, -shift]},
        ]

    axes = [{"name": "t", "type": "time"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    image = {"axes": axes, "coordinateTransformations": transforms(162.5, 4000)}
    image["datasets"] = [{"path": "0", "coordinateTransformations": transforms(2, 8)}]
    if version == "0.4":
        root = zarr.create_group(tmp_path, zarr_format=2)
        root.attrs["multiscales"] = [image | {"version": version}]
    else:
        root = zarr.create_group(tmp_path)
        root.attrs["ome"] = {"version": version, "multiscales": [image]}
    root.create_array("0", data=FRAMES)
    stack = sp.read(tmp_path)
    assert stack.pixel_size == pytest.approx(0.325)
    assert stack.origin == pytest.approx({"Y": 5.3, "X": -5.3})


@pytest.mark.parametrize("about", [{"version": "0.2"}, {"version": "0.3", "axes": list("tczyx")}])
def test_early_versions_of_ome_zarr(tmp_path, about):
    root = zarr.create_group(tmp_path, zarr_format=2)
    root.attrs["multiscales"] = [about | {"datasets": [{"path": "0"}]}]
    root.create_array("0", data=FRAMES.reshape(6, 2, 1, 10, 11))
    assert sp.read(tmp_path).sizes == {"T": 6, "C": 2, "Y": 10, "X": 11}


def test_a_bare_zarr_array_opens_and_a_bare_group_does_not(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=FRAMES, dimension_names=["time", "y", "x"])
    assert sp.read(tmp_path / "a.zarr").axes == "TYX"
    zarr.create_group(tmp_path / "b.zarr")
    with pytest.raises(sp.InputError, match="not an OME-Zarr image"):
        sp.read(tmp_path / "b.zarr")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.czi", "a.lif", "a.nd2", "a.mov", "a.doc"])
@pytest.mark.parametrize("content", [None, b"", b"not an image at all" * 9])
def test_missing_empty_and_foreign_files(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(sp.InputError, match=name):
        sp.read(tmp_path / name)
