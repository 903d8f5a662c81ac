"""`subpixel run` on many stacks."""

import csv
import shutil
from pathlib import Path, PureWindowsPath

import pytest
import tifffile
import zarr

import napari_subpixel as sp
from napari_subpixel.cli.discovery import result_stems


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
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*-subpixel*"))


@pytest.mark.parametrize("output", ["results", "day"])
def test_a_batch_goes_on_past_a_bad_file_and_then_skips_what_is_done(subpixel, day, output):
    printed = subpixel(f"run day -o {output}", status=1)
    assert "3 done, 0 skipped, 1 failed" in printed
    assert "bad.tif is cut off" in printed
    assert len(printed.splitlines()) == 4 + 1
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


def test_one_table_holds_every_verdict_and_resolution(subpixel, day):
    def table():
        with Path("results/subpixel-summary.csv").open(encoding="utf-8") as file:
            return {Path(row["input"]).name: row for row in csv.DictReader(file)}

    subpixel("run day/a.tif day/bad.tif -o results", status=1)
    first, expected = table(), sp.reconstruct(sp.read("day/a.tif"))
    assert float(first["a.tif"]["resolution"]) == pytest.approx(expected.resolution.value, 1e-3)
    assert first["a.tif"]["reason"] == expected.verdict.reason
    assert (first["bad.tif"]["state"], "cut off" in first["bad.tif"]["reason"]) == ("failed", True)
    subpixel("run day/a.tif -o results")
    assert table() == {"a.tif": first["a.tif"] | {"state": "skipped"}}
    subpixel("run in.tif -o results")
    assert [row["state"] for row in table().values()] == ["done", "earlier"]


def test_a_zarr_whose_pixels_were_rewritten_is_not_skipped(subpixel, sample):
    sp.write_image("in.zarr", sample.stack)
    subpixel("run in.zarr -o results")
    assert "1 skipped" in subpixel("run in.zarr -o results")
    zarr.open_array("in.zarr/0")[0] = sample.stack[1]
    assert "another input" in subpixel("run in.zarr -o results", status=1)


@pytest.mark.parametrize("extra", ["--table", "--views levels"])
def test_extra_outputs_of_an_earlier_run_are_not_finished(subpixel, extra):
    subpixel(f"run in.tif -o results --scale 4 {extra}")
    assert "left from an earlier run" in subpixel("run in.tif -o results --exclude 1 --overwrite")
    assert "other options" in subpixel(f"run in.tif -o results --exclude 1 {extra}", status=1)


def test_extra_outputs_add_up(subpixel):
    subpixel("run in.tif -o results --table")
    subpixel("run in.tif -o results --views coverage")
    assert "1 skipped" in subpixel("run in.tif -o results --table --views coverage")
    Path("results/in-subpixel-frames.csv").unlink()
    assert "1 done" in subpixel("run in.tif -o results --table --views coverage")


def test_stacks_beside_and_below_numbered_frames_are_found(subpixel, day):
    Path("day/frames/below").mkdir()
    for name in ("beside.tif", "below/a.tif"):
        shutil.copy("in.tif", f"day/frames/{name}")
    subpixel("run day/frames -o results")
    names = ("frames", "frames/below/a", "frames/beside")
    assert results("results") == [f"{name}-subpixel.ome.tif" for name in names]


def test_inputs_on_two_drives_get_a_folder_each():
    stacks = [PureWindowsPath(name) for name in ("C:/a/x.tif", "D:/a/x.tif", "//nas/lab/x.tif")]
    assert [Path(stem).as_posix() for stem in result_stems(stacks)] == [
        "C/a/x",
        "D/a/x",
        "nas_lab/x",
    ]
