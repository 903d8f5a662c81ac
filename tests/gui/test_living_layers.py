"""Layers of a specimen that bends, and of movies."""

import numpy as np
import pytest
from napari.layers import Labels, Points, Vectors
from simulation import places_of, simulate, smooth_bends, texture

import napari_subpixel as sp
from napari_subpixel.gui.layers.aligned import align
from napari_subpixel.gui.layers.run import run_of
from napari_subpixel.gui.layers.source import Source
from napari_subpixel.gui.panels.estimate import LiveImage
from napari_subpixel.gui.panels.preview import _pictures
from napari_subpixel.gui.request import RunRequest

COUNT, SHAPE = 8, (56, 64)
BENDS = smooth_bends(COUNT, SHAPE, (12, 12))
QUICK = {"prior": "gaussian", "psf": 0.3}


@pytest.fixture(scope="module")
def bent():
    stack = simulate(texture, SHAPE, COUNT, bends=BENDS)
    return stack.frames(), places_of(stack.transforms, BENDS)


@pytest.fixture(scope="module")
def drifting():
    return simulate(texture, (40, 48), np.linspace((0, 0), (0.9, 13.3), COUNT)).frames()


def test_arrows_lead_from_a_frames_pixels_to_their_true_places(model, bent):
    frames, places = bent
    source = model.add_image(frames, scale=(2, 0.5, 0.25), translate=(4, 30, -7), rotate=20)
    result, arrows = sp.enhance(model, source, layers=["displacements"], **QUICK)
    assert isinstance(arrows, Vectors)
    assert run_of(arrows) is run_of(result)
    assert model.dims.nsteps[0] == COUNT
    starts, moves = arrows.data[:, 0].astype(int), arrows.data[:, 1, 1:]
    assert arrows.data_to_world(starts[9]) == pytest.approx(source.data_to_world(starts[9]))
    k, rows, cols = starts.T
    transforms = result.metadata["result"].transforms[k]
    ends = np.einsum("nij,nj->ni", transforms[:, :2], np.c_[rows, cols, 1 + 0 * k]) + moves
    assert np.median(np.abs(ends - places[k, :, rows, cols])) < 0.06


@pytest.mark.parametrize(("axes", "ndim"), [("split", 3), ("CTYX", 3), ("TCYX", 4), ("TYXS", 3)])
def test_channels_share_one_layer_of_few_arrows(model, bent, monkeypatch, axes, ndim):
    monkeypatch.setattr("napari_subpixel.gui.layers.arrows.MOST_ARROWS", 300)
    if axes == "split":
        source, axes = model.add_image(np.stack([bent[0]] * 2), channel_axis=0), None
    else:
        data = np.stack([bent[0]] * 3, axes.replace("S", "C").index("C"))
        source = model.add_image(data, rgb="S" in axes)
    known = {"registration": sp.register(bent[0]), "refine": False}
    added = sp.enhance(model, source, layers=["displacements"], axes=axes, **known, **QUICK)
    (arrows,) = [layer for layer in added if isinstance(layer, Vectors)]
    assert arrows.ndim == ndim
    assert 50 < len(arrows.data) <= 300
    starts = arrows.data[:, 0].astype(int)
    field = np.asarray(known["registration"].displacements)
    expected = field[starts[:, 0], :, starts[:, -2], starts[:, -1]]
    np.testing.assert_allclose(arrows.data[:, 1, -2:], expected, atol=1e-3)
    assert set(starts[:, 1]) == {0, 1, 2} or ndim == 3


def test_the_steps_carry_local_motion_to_other_layers_and_to_the_result(model, bent, tmp_path):
    frames, places = bent
    source = model.add_image(frames, scale=(1, 2, 2))
    run = RunRequest.of(model, [source], {}).register(None)
    marks = np.zeros(frames.shape, np.uint8)
    marks[5, 27:34, 27:34] = 3
    labels = align(run, Labels(marks, scale=(1, 2, 2)))()()
    points = align(run, Points([(5, 60, 60)]))()()
    assert points.data[0, 1:] / 2 == pytest.approx(places[5, :, 30, 30], abs=0.15)
    assert np.argwhere(labels.data[5]).mean(0) == pytest.approx(places[5, :, 30, 30], abs=0.5)

    known = {"registration": run.registration, "scale": 2}
    resampled = RunRequest(run.source, known, run.frames).resample(None)
    result = RunRequest(run.source, resampled.options, run.frames).reconstruct(None).result
    result.save(tmp_path / "a.tif")
    from_file = {"registration": tmp_path / "a.tif", "refine": False}
    again = RunRequest.of(model, [source], from_file).register(None).registration
    for later in (result, again):
        np.testing.assert_allclose(later.displacements, run.registration.displacements, atol=1e-3)


def test_a_sliding_movie_lies_on_its_frames_and_is_blank_where_unseen(model, drifting, tmp_path):
    source = model.add_image(drifting, scale=(0.5, 1, 1), translate=(7, 0, 0), units=("s", *"mm"))
    options = {"window": 3, "window_step": 1, "scale": 2, "dark": 1.0, "strength": 1.0, **QUICK}
    (movie,) = sp.enhance(model, source, layers=["displacements"], **options)
    assert (len(movie.data), movie.scale[0], movie.translate[0]) == (COUNT, 0.5, 7)
    blank = np.isnan(movie.data)
    assert blank[-1, :, :16].all()
    assert np.isfinite([movie.contrast_limits, movie.contrast_limits_range]).all()

    for frame in (0, COUNT - 1):
        (preview,) = _pictures(run_of(movie), (0, 40, 0, 48), {"T": frame}, options)
        np.testing.assert_allclose(preview.origin.shown, movie.data[frame], rtol=0.02)

    live = LiveImage(model)
    live.about = Source.of([source]), run_of(movie).frames, options
    live.show(movie.data)
    np.testing.assert_allclose(live.shown.layers[0].extent.world, movie.extent.world)

    movie.metadata["result"].save(tmp_path / "whole.zarr", dtype="uint16")
    saved = sp.read(tmp_path / "whole.zarr")
    assert saved.spacing["T"] == 0.5
    np.testing.assert_array_equal(np.asarray(saved) == 0, blank)
