"""A local cluster of worker processes on loopback."""

import os
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import napari_subpixel as sp
from napari_subpixel.samples import living


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def dying_once(marker):
    """A step that kills the first worker to reach a tile in the middle."""

    def step(block, block_id=None):
        if block_id[-2:] == (1, 1) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    return step


def test_a_worker_killed_midway_changes_nothing(client, sample, tmp_path):
    frames = sp.read(sp.write_image(tmp_path / "in.tif", sample.stack))
    result = sp.reconstruct(frames, tile_size=32, lazy=True, client=client)
    assert isinstance(result.image, da.Array)
    image = result.image.map_blocks(dying_once(tmp_path / "died"), meta=np.empty((0, 0), "f4"))
    sp.write_image(tmp_path / "out.zarr", sp.Stack(image, "YX"), client=client)
    result.save(tmp_path / "out.tif")
    assert (tmp_path / "died").exists()
    expected = sp.reconstruct(frames, tile_size=32).image
    for name in ("out.zarr", "out.tif"):
        np.testing.assert_allclose(sp.read(tmp_path / name), expected, rtol=1e-5)


def test_one_stack_and_a_batch_from_the_command_line(client, subpixel, sample):
    cluster = f"--scheduler {client.scheduler.address}"
    sp.write_image("in.zarr", sample.stack)
    subpixel(f"run in.zarr -o movie.zarr --window 4 {cluster}")
    movie = sp.reconstruct(sample.stack, window=4).image
    np.testing.assert_allclose(sp.read("movie.zarr"), movie, rtol=1e-5)

    shutil.copytree("in.zarr", "b.zarr")
    Path("empty.tif").touch()
    printed = subpixel(f"run in.tif empty.tif b.zarr -o results {cluster}", status=1)
    assert "2 done, 0 skipped, 1 failed" in printed
    for name in ("in", "b"):
        saved = sp.read(f"results/{name}-subpixel.ome.tif")
        np.testing.assert_allclose(saved, sp.reconstruct(sample.stack).image, rtol=1e-5)


def test_local_motion_is_the_same_on_a_cluster(client):
    frames = living().stack.data[:8, 16:80, 16:88]
    for options in ({"tile_size": 64}, {"window": 4}):
        there, here = (sp.reconstruct(frames, client=one, **options) for one in (client, None))
        assert any("local motion was undone" in note for note in there.notes)
        np.testing.assert_allclose(there.displacements, here.displacements, atol=1e-3)
        np.testing.assert_array_equal(np.isnan(there.image), np.isnan(here.image))
        assert np.nanstd(there.image - here.image) < 0.005 * np.nanstd(here.image)
