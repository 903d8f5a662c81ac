"""A saved result lies over its source, records what the run used and harms no input."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr

import napari_subpixel as sp
from napari_subpixel.samples import fluorescence

SHAPE = (48, 56)
QUICK = {"prior": "gaussian"}


@pytest.fixture(scope="module")
def stack():
    whole = fluorescence().stack
    return replace(whole, data=whole.data[:6, 40:88, 40:96].copy())


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize("step", [0.5, None])
def test_a_result_lies_over_its_source_wherever_that_is(stack, tmp_path, name, step):
    spacing = dict.fromkeys("YX", step) if step else {}
    sp.write_image(tmp_path / name, replace(stack, spacing=spacing, origin={"Y": 100, "X": -30}))
    source = sp.read(tmp_path / name)
    sp.reconstruct(source, (2, 4), region=(4, 40, 8, 50), **QUICK).save(tmp_path / f"fine-{name}")
    saved, size = sp.read(tmp_path / f"fine-{name}"), step or 1
    assert (saved.steps["Y"], saved.steps["X"]) == pytest.approx((size / 2, size / 4))
    # The outer edges of the first pixels meet.
    assert saved.origin["Y"] - size / 4 == pytest.approx(100 + 3.5 * size)
    assert saved.origin["X"] - size / 8 == pytest.approx(-30 + 7.5 * size)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_result_that_starts_at_zero_stays_there(stack, tmp_path, name):
    source = replace(stack, spacing={"Y": 1, "X": 1}, origin={"Y": 0.25, "X": 0.25})
    sp.reconstruct(source, **QUICK).save(tmp_path / name)
    assert sp.read(tmp_path / name).origin == {}


def test_no_input_of_a_run_is_replaced(stack, tmp_path):
    images = {
        "dark": np.full(SHAPE, 90.0),
        "flat": np.full(SHAPE, 1000.0),
        "mask": np.zeros(SHAPE, np.uint8),
        "psf": np.exp(-np.sum((np.indices((9, 9)) - 4) ** 2, axis=0) / 2),
    }
    paths = {name: tmp_path / f"{name}.tif" for name in images}
    for name, image in images.items():
        tifffile.imwrite(paths[name], image)
    paths["frames"] = tmp_path / "frames.zarr"
    result = sp.reconstruct(
        zarr.create_array(paths["frames"], data=stack.data),
        dark=sp.read(paths["dark"]),
        flat=tifffile.memmap(paths["flat"], mode="r"),
        mask=sp.read(paths["mask"]).data,
        psf=sp.MeasuredPSF(sp.read(paths["psf"]), 4),
        **QUICK,
    )
    for path in paths.values():
        for save in (result.save, result.report):
            with pytest.raises(sp.InputError, match="overwrite the input"):
                save(path, overwrite=True)
        with pytest.raises(sp.InputError, match="overwrite the input"):
            sp.write_image(path, result.as_stack(), overwrite=True)


def test_the_record_holds_arrays_as_the_run_used_them(stack, tmp_path):
    dark, mask, shifts = np.full(SHAPE, 90.0), np.zeros(SHAPE, bool), [[0.0, 0.0] for _ in range(6)]
    tifffile.imwrite(tmp_path / "flat.tif", np.full(SHAPE, 1000.0))
    flat = sp.read(tmp_path / "flat.tif")
    result = sp.reconstruct(stack, dark=dark, mask=mask, flat=flat, registration=shifts, **QUICK)
    dark[:], mask[:], shifts[1][0] = 0, True, 5
    tifffile.imwrite(tmp_path / "flat.tif", np.ones((9, 9)))
    used = sp.options_from_record(result.as_stack().record)
    found = [np.max(used[name]) for name in ("dark", "mask", "flat", "registration")]
    assert found == [90, False, 1000, 0]


def test_the_checksum_of_a_large_file_is_that_of_the_run(stack, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_subpixel.files.records.LARGEST_TRIED", 100)
    dark = zarr.create_array(tmp_path / "dark.zarr", data=np.full(SHAPE, 90.0))
    result = sp.reconstruct(stack, dark=sp.read(tmp_path / "dark.zarr"), **QUICK)
    dark[0, 0] = 0
    with pytest.raises(sp.InputError, match="has changed since"):
        sp.options_from_record(result.as_stack().record)


@pytest.mark.parametrize(
    ("gain", "offset", "dtype", "cause"),
    [
        (1, 0, "uint8", "only 0 to 255"),
        (1, -500, "uint16", "only 0"),
        (1e-4, 0, "uint16", "nothing"),
    ],
)
def test_a_type_that_cannot_hold_the_frames_is_refused(stack, tmp_path, gain, offset, dtype, cause):
    result = sp.reconstruct(stack.data.astype(float) * gain + offset, **QUICK)
    with pytest.raises(sp.InputError, match=cause):
        result.save(tmp_path / "a.tif", dtype=dtype)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("lazy", [False, True])
def test_what_sharpening_pushes_past_the_type_is_counted(stack, tmp_path, lazy):
    frames = (stack.data * (255 / stack.data.max())).astype(np.uint16)
    result = sp.reconstruct(frames, lazy=lazy, **QUICK)
    image = np.rint(np.asarray(result.image))
    with pytest.warns(
        UserWarning, match=f"^{np.sum((image < 0) | (image > 255))} of 10,752 values"
    ):
        result.save(tmp_path / "a.tif", dtype="uint8")
