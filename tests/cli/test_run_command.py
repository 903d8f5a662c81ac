"""`subpixel run` on one stack."""

import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_subpixel as sp
from napari_subpixel.cli.views import VIEWS


def test_the_command_saves_what_python_gives(subpixel, sample):
    printed = subpixel(
        "run in.tif -o out.tif --scale 2,3 --na 0.75 --wavelength 0.52 --exclude 3-2"
    )
    expected = sp.reconstruct(sample.stack, (2, 3), psf=sp.Airy(0.75, 0.52), exclude=(2, 3))
    saved = sp.read("out.tif")
    np.testing.assert_allclose(saved, expected.image, rtol=1e-5)
    assert saved.spacing == pytest.approx({"Y": 0.65 / 2, "X": 0.65 / 3})
    assert expected.verdict.reason in printed
    assert str(expected.resolution) in printed


def test_help_lists_every_option_and_loads_no_engine():
    script = (
        "import sys; from napari_subpixel.cli.app import main; main(['run', '--help']);"
        "assert not {'numba', 'scipy', 'dask', 'napari', 'zarr', 'tifffile'} & set(sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", script]).split()
    for option in fields(sp.Options):
        assert f"--{option.name}".replace("_", "-").encode() in words


def test_a_small_run_loads_only_what_it_needs(subpixel):
    script = (
        "import sys; from napari_subpixel.cli.app import main;"
        "assert main('run in.tif -o out.tif'.split()) == 0;"
        "print('loaded', *{'dask', 'napari', 'zarr', 'matplotlib', 'skimage'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1] == b"loaded"


def test_a_run_needs_no_home_folder(subpixel):
    """Nothing can be made below a file, not even by an administrator."""
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(Path("in.tif", "home").absolute()))
    script = (
        "from napari_subpixel.cli.app import main;"
        "assert main('run in.tif -o out.zarr'.split()) == 0;"
        "assert main('run --repeat out.zarr -o again.tif'.split()) == 0"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, check=True)
    assert sp.read("again.tif").shape == (96, 112)


def test_the_table_the_report_and_every_view(subpixel, sample):
    subpixel(f"run in.tif -o out.ome.tif --scale 4 --table --report --views {','.join(VIEWS)}")
    np.testing.assert_allclose(sp.read_shifts("out-frames.csv"), sample.shifts, atol=0.05)
    assert "<html" in Path("out-report.html").read_text(encoding="utf-8")
    expected = {
        "residuals": ((8, 48, 56), 1),
        "coverage": ((48, 56), 1),
        "control": ((192, 224), 4),
        "uniform": ((16, 48, 56), 1),
        "level1": ((4, 96, 112), 2),
    }
    for name, (shape, scale) in expected.items():
        view = sp.read(f"out-{name}.ome.tif")
        assert (view.shape, view.pixel_size) == (shape, pytest.approx(0.65 / scale))


def test_a_large_result_goes_tile_by_tile_and_is_the_same(subpixel, monkeypatch):
    subpixel("run in.tif -o held.tif --tile-size 64")
    monkeypatch.setattr("napari_subpixel.cli.job.LARGEST_HELD", 0)
    subpixel("run in.tif -o tiled.zarr --tile-size 64")
    np.testing.assert_allclose(sp.read("tiled.zarr"), sp.read("held.tif"), rtol=1e-5)


def test_numbered_images_that_the_shell_listed_are_one_stack(subpixel, sample):
    for number, frame in enumerate(sample.stack, 5):
        tifffile.imwrite(f"f{number}.tif", frame)
    subpixel(f"run {' '.join(sorted(map(str, Path().glob('f*.tif'))))} -o out.tif")
    subpixel("run --repeat out.tif -o again.tif")
    np.testing.assert_allclose(sp.read("again.tif"), sp.reconstruct(sample.stack).image, rtol=1e-5)


def test_clipping_is_told_and_a_repeat_keeps_the_type(subpixel, sample):
    frames = sample.stack.data * (255 / sample.stack.data.max())
    tifffile.imwrite("dim.tif", frames.astype(np.uint16))
    assert "were clipped to fit uint8" in subpixel("run dim.tif -o out.tif --dtype uint8")
    subpixel("run --repeat out.tif -o again.tif")
    np.testing.assert_array_equal(sp.read("again.tif"), sp.read("out.tif"), strict=True)


def test_two_channels_on_alternate_pages_in_two_files(subpixel, sample):
    pages = np.stack([sample.stack.data, sample.stack.data[:, ::-1]], 1).reshape(16, 48, 56)
    tifffile.imwrite("rec_1.tif", pages[:9])
    tifffile.imwrite("rec_2.tif", pages[9:])
    for command in ("check", "run -o out.tif"):
        assert "period of 2" in subpixel(f"{command} rec_1.tif rec_2.tif", status=1)
    subpixel("check rec_1.tif rec_2.tif --axes TYX")
    subpixel("run rec_1.tif rec_2.tif -o out.tif --axes TCYX --registration-channel 0")
    subpixel("run --repeat out.tif -o again.tif")
    assert sp.read("again.tif").sizes == {"C": 2, "Y": 96, "X": 112}


def test_a_run_is_repeated_after_its_side_files_are_gone(subpixel, sample):
    rng = np.random.default_rng(0)
    side = {
        "dark": rng.normal(100, 1, (3, 48, 56)),
        "flat": rng.normal(1000, 10, (48, 56)),
        "mask": (rng.random((48, 56)) < 0.02).astype(np.uint8),
        "psf": np.exp(-np.sum((np.indices((9, 9)) - 4) ** 2, axis=0) / 2),
    }
    for name, image in side.items():
        tifffile.imwrite(f"{name}.tif", image, photometric="minisblack")
    flags = " ".join(f"--{name} {name}.tif" for name in side)
    subpixel(f"run in.tif -o out.tif {flags} --psf-oversampling 4 --prior huber")
    for name in side:
        Path(f"{name}.tif").unlink()
    subpixel("run --repeat out.tif -o again.tif")
    np.testing.assert_allclose(sp.read("again.tif"), sp.read("out.tif"), rtol=1e-5)
    subpixel("run --repeat out.tif -o finer.tif --scale 3")
    options = sp.read("finer.tif").record["options"]
    assert (sp.read("finer.tif").shape, options["prior"]) == ((144, 168), "huber")


@pytest.mark.parametrize(
    ("order", "signs"), [([0, 1], (1, 1)), ([0, 1], (-1, -1)), ([1, 0], (1, -1))]
)
def test_stage_positions_work_however_the_camera_is_mounted(subpixel, sample, order, signs):
    y, x = (1500 - 0.65 * sample.shifts[:, order] * signs).T
    sp.write_table("stage.csv", {"Stage X (µm)": x, "Stage Y (µm)": y})
    printed = subpixel("run in.tif -o out.tif --shifts stage.csv --no-refine")
    transforms = np.array(sp.read("out.tif").record["transforms"])
    np.testing.assert_allclose(transforms[:, :2, 2], sample.shifts, atol=1e-5)
    assert ("were taken as" in printed) == (signs != (1, 1))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.tif -o out.tif", "no file or folder"),
        ("run -o out.tif", "Name the stack"),
        ("run in.tif -o in.tif --overwrite", "overwrite the input"),
        ("run in.tif -o flat.tif", "exists already"),
        ("run in.tif -o flat.tif --flat flat.tif --overwrite", "overwrite the input"),
        ("run in.tif -o out.tif --dtype uint8", "uint8 holds only 0 to 255"),
        ("run in.tif -o out.png", ".ome.tif"),
        ("run flat.tif -o out.tif", "single 2D image"),
        ("run in.tif -o out.tif --scale 2.5", "whole number"),
        ("run in.tif -o out.tif --scale 0", "whole number"),
        ("run in.tif -o out.tif --scale two", "takes numbers"),
        ("run in.tif -o out.tif --exclude 5-", "frames and ranges"),
        ("run in.tif -o out.tif --na 0.75", "--wavelength"),
        ("run in.tif -o out.tif --views nothing", "no view"),
        ("run in.tif -o out.tif --shifts short.csv", "2 shifts for 8 frames"),
        ("run --repeat in.tif -o out.tif", "no record"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(subpixel, line, cause):
    tifffile.imwrite("flat.tif", np.ones((48, 56)))
    Path("short.csv").write_text("dy,dx\n0,0\n1,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = subpixel(line, status=1).splitlines()[-1]
    assert message.startswith("Error: ")
    assert cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
