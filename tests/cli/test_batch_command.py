"""`subpixel run` on many stacks."""

import shutil
from pathlib import Path

import pytest
import tifffile

import napari_subpixel as sp


@pytest.fixture
def day(subpixel, sample):
    """Two stacks of one name, a folder of frames and a cut-off file."""
    for folder in ("day/later", "day/frames"):
        Path(folder).mkdir(parents=True)
    for name in ("day/a.tif", "day/later/a.tif"):
        shutil.copy("in.tif", name)
    Path("day/bad.tif").write_bytes(Path("in.tif").read_bytes()[:5000])
    for number, frame in enumerate(sample.stack):
        tifffile.imwrite(f"day/frames/{number}.tif", frame)


def results(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*subpixel*"))


@pytest.mark.parametrize("output", ["results", "day"])
def test_a_batch_goes_on_past_a_bad_file_and_then_skips_what_is_done(subpixel, day, output):
    printed = subpixel(f"run day -o {output}", status=1)
    assert "3 done, 0 skipped, 1 failed" in printed
    assert "bad.tif is cut off" in printed
    assert printed.split("1 failed")[1].count("bad.tif") == 1
    assert results(output) == [f"{name}-subpixel.ome.tif" for name in ("a", "frames", "later/a")]

    shutil.copy("in.tif", "day/bad.tif")
    assert "1 done, 3 skipped, 0 failed" in subpixel(f"run day -o {output}")


def test_a_result_of_other_options_or_input_is_neither_skipped_nor_replaced(subpixel, sample):
    subpixel("run in.tif -o results --format zarr")
    assert "other options" in subpixel("run in.tif -o results --format zarr --scale 3", status=1)
    tifffile.imwrite("in.tif", sample.stack[:6])
    assert "another input" in subpixel("run in.tif -o results --format zarr", status=1)
    assert sp.read("results/in-subpixel.ome.zarr").shape == (96, 112)
    subpixel("run in.tif -o results --format zarr --scale 3 --overwrite")
    assert sp.read("results/in-subpixel.ome.zarr").shape == (144, 168)


def test_a_missing_extra_output_is_made_up(subpixel):
    subpixel("run in.tif -o results")
    assert "1 done" in subpixel("run in.tif -o results --table")
    assert results("results") == ["in-subpixel-frames.csv", "in-subpixel.ome.tif"]
    assert "1 skipped" in subpixel("run in.tif -o results --table")


def test_names_that_differ_only_in_format_do_not_collide(subpixel, sample):
    sp.write_image("in.zarr", sample.stack)
    subpixel("run in.tif in.zarr in.tif -o results")
    assert results("results") == ["in.tif-subpixel.ome.tif", "in.zarr-subpixel.ome.tif"]
