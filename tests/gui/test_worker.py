"""Workers call back on the viewer's thread, and never after a cancel."""

import gc
import sys
import threading

import dask.array as da
import numpy as np
import pytest

from napari_subpixel.gui.layers.origin import Origin
from napari_subpixel.gui.layers.pictures import Picture
from napari_subpixel.gui.layers.placement import Placement
from napari_subpixel.gui.worker import Worker, wait_for
from napari_subpixel.stack.progress import Progress
from napari_subpixel.stack.stack import Stack


def fail(report):
    raise RuntimeError("broken")


def test_work_runs_in_a_thread_and_ends_on_the_viewers(settle):
    heard, interval, thresholds = [], sys.getswitchinterval(), gc.get_threshold()

    def hear(value):
        heard.append((value, threading.current_thread() is threading.main_thread()))

    def work(report):
        report(Progress("Working"))
        return threading.current_thread() is threading.main_thread()

    Worker(hear).start(work, hear, lambda progress: hear(progress.stage))
    settle()
    assert heard == [("Working", True), (False, True)]
    assert sys.getswitchinterval() == pytest.approx(interval, rel=0.01)
    assert gc.get_threshold() == thresholds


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


def test_lazy_layers_are_computed_when_looked_at_and_off_the_viewers_thread(viewer, settle):
    computed = []

    def compute(block, block_id):
        computed.append((block_id[0], threading.current_thread() is threading.main_thread()))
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
    assert layer.get_value((2, 3, 3)) == 0  # The viewer has not waited.
    settle()
    assert layer.get_value((2, 3, 3)) == 3
    assert computed == [(2, False)]
    assert np.asarray(layer.data[1]).mean() == 2  # A script gets no stand-in.
