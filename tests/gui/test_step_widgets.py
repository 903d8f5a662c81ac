"""Register, Resample and Reconstruct, each from the layer of the step before."""

import numpy as np
import pytest


def run(widget, settle):
    widget.run_button.click()
    settle()
    assert widget.last_run is not None, widget.status.text()
    return widget.last_run


def test_the_steps_chain(viewer, dock, settle, beads):
    source = viewer.add_image(beads.frames.copy(), name="beads", translate=(0, 4, 9))
    registration = run(dock("Register"), settle).registration
    assert registration.shifts == pytest.approx(beads.shifts, abs=0.05)
    source.data[:] = 0  # The later steps have the frames as they were.

    resample = dock("Resample")
    assert resample.layer.value.name == "beads registered"
    resample.scale.value = 4
    assert run(resample, settle).resampled.is_null.sum() == 7
    names = [layer.name for layer in viewer.layers]
    assert names[-2:] == ["beads uniform frames", "beads null-frame fills"]

    result = run(dock("Reconstruct"), settle).result
    assert (result.options.method, result.scale) == ("multilevel", (4, 4))
    assert result.shifts == pytest.approx(registration.shifts, abs=1e-6)
    found, truth = beads.in_world(viewer.layers["beads 4x"], source)
    assert found == pytest.approx(truth, abs=0.1)


def test_a_registration_is_applied_to_images_labels_and_points(viewer, dock, settle, beads):
    jumps = [(0, 0)] * 8 + [(2, 3)]
    frames = np.stack(
        [np.roll(f, jump, (0, 1)) for f, jump in zip(beads.frames, jumps, strict=True)]
    )
    source = viewer.add_image(frames, scale=(1, 2, 2))
    widget = dock("Register")
    run(widget, settle)
    places = np.column_stack([np.arange(9), 2 * (beads.first - beads.shifts + jumps)])
    targets = [
        viewer.add_image(frames + 0, scale=(1, 2, 2)),
        viewer.add_labels(7 * (frames > 400).astype(np.uint8), scale=(1, 2, 2)),
        viewer.add_points(places, features={"number": np.arange(9)}),
    ]
    for target in targets:
        widget.target.value = target
        widget.apply_button.click()
        settle()
    image, labels, points = viewer.layers[-3:]
    found, truth = beads.in_world(image, source, 8)
    assert found == pytest.approx(truth, abs=0.15)
    assert np.unique(labels.data).tolist() == [0, 7]
    assert (labels.data[8, 8, 11], labels.data[8, 10, 13]) == (7, 0)
    assert points.data[:, 1:] == pytest.approx(np.tile(truth, (9, 1)), abs=0.15)
    assert points.features["number"].tolist() == list(range(9))
