"""Workers call back on the viewer's thread, and never after a cancel."""

import gc
import threading
import weakref

import dask.array as da
import numpy as np
import pytest
from qtpy.QtWidgets import QLabel, QProgressBar

from napari_subpixel.gui.layers.origin import Origin
from napari_subpixel.gui.layers.pictures import Picture
from napari_subpixel.gui.layers.placement import Placement
from napari_subpixel.gui.worker import Worker, wait_for
from napari_subpixel.stack.progress import Progress
from napari_subpixel.stack.stack import Stack


def fail(report):
    raise RuntimeError("broken")


def test_work_runs_in_a_thread_and_ends_on_the_viewers(settle):
    heard = []

    def hear(value):
        heard.append((value, threading.current_thread() is threading.main_thread()))

    def work(report):
        report(Progress("Working"))
        return threading.current_thread() is threading.main_thread()

    Worker(hear).start(work, hear, lambda progress: hear(progress.stage))
    settle()
    assert heard == [("Working", True), (False, True)]


def test_a_runtime_error_is_passed_on(settle):
    errors = []
    worker = Worker(errors.append)
    worker.start(fail, errors.append)
    settle()
    assert [str(error) for error in errors] == ["broken"]
    assert not worker.busy
    with pytest.raises(RuntimeError, match="broken"):
        wait_for(fail)


def test_a_job_that_cannot_be_interrupted_is_dropped_at_once(settle):
    heard, started, release = [], threading.Event(), threading.Event()

    def compiling(report):
        started.set()
        release.wait(30)
        report(Progress("Too late"))
        heard.append("went on")

    worker = Worker(heard.append)
    worker.start(compiling, heard.append, heard.append)
    started.wait(30)
    worker.cancel()
    assert not worker.busy
    worker.start(lambda report: "superseded", heard.append)
    worker.start(lambda report: "next", heard.append)
    release.set()
    settle()
    assert heard == ["next"]


def test_lazy_layers_are_computed_when_looked_at(viewer, settle):
    computed = []

    def compute(block, block_id):
        computed.append(block_id[0])
        return block + block_id[0] + 1

    source = viewer.add_image(np.zeros((4, 8, 8)))
    viewer.dims.set_point(0, 2)
    lazy = da.zeros((4, 8, 8), chunks=(1, 8, 8)).map_blocks(compute, meta=np.empty((0, 0, 0)))
    origin = Origin(lazy, Stack(lazy, "TYX"))
    picture = Picture("lazy", Placement.of(source), {"contrast_limits": (0, 9)}, origin)
    layer = viewer.add_layer(picture.layer(visible=False))
    settle()
    assert computed == []
    layer.visible = True
    settle()
    assert layer.get_value((2, 3, 3)) == 3
    assert set(computed) == {2}
    assert np.asarray(layer.data[1]).mean() == 2


def test_a_job_shows_its_progress_in_the_activity_dock(viewer, qapp, qtbot, settle):
    release = threading.Event()

    def work(report):
        report(Progress("Counting", 3, 7))
        release.wait(30)

    def shown():
        labels = [one for one in qapp.allWidgets() if isinstance(one, QLabel)]
        rows = [one.parent() for one in labels if one.text().startswith("Counting sheep")]
        bars = [row.findChild(QProgressBar) for row in rows if not row.isHidden()]
        return [(bar.value(), bar.maximum()) for bar in bars]

    for _ in range(5):  # Jobs that end at once must leave the dock working.
        wait_for(lambda report: None, "Blinking")
    Worker(pytest.fail).start(work, lambda nothing: None, title="Counting sheep")
    qtbot.waitUntil(lambda: shown() == [(3, 7)], timeout=30_000)
    release.set()
    settle()
    assert shown() == []


def test_napari_does_not_keep_the_arrays_of_a_finished_job(viewer, settle):
    frames = np.zeros(3)
    alive = weakref.ref(frames)
    Worker(pytest.fail).start(lambda report, kept=frames: kept, len)
    del frames
    settle()
    gc.collect()
    assert alive() is None
