"""Time the widget: a run, Cancel, the preview, and the longest stall of the viewer's event loop.

    xvfb-run -a python benchmarks/viewer.py [--cold] [--large-side 1024]

A timer ticks every millisecond, and a stall is the time between two ticks. It includes napari's
own work, so the first rows show what napari alone takes to add, draw and remove a layer.
"""

import argparse
import os
import resource
import statistics
import tempfile
from contextlib import contextmanager
from time import perf_counter

import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer

from napari_subpixel.gui.worker import unfinished

LIMIT = 0.5  # Seconds that the viewer may stall.


class Watch:
    """Runs the event loop, and prints how long things take and how long it stalls."""

    def __init__(self):
        self._timer = QTimer(timerType=Qt.TimerType.PreciseTimer, timeout=self._tick)
        self._timer.start(1)
        self._last, self._longest = perf_counter(), 0.0
        print(f"{'':48}{'seconds':>9}{'longest stall, ms':>19}")

    def _tick(self):
        now = perf_counter()
        self._last, self._longest = now, max(self._longest, now - self._last)

    @contextmanager
    def row(self, name):
        start = self._last = perf_counter()
        self._longest = 0.0
        yield
        self._tick()
        over = "  over the limit" * (self._longest > LIMIT)
        print(
            f"{name:48}{perf_counter() - start:9.3f}{1000 * self._longest:19.0f}{over}", flush=True
        )

    def until(self, condition):
        loop = QEventLoop()
        poll = QTimer(timeout=lambda: condition() and loop.quit())
        poll.start(1)
        loop.exec()
        poll.stop()

    def wait(self, seconds):
        end = perf_counter() + seconds
        self.until(lambda: perf_counter() > end)

    def until_quiet(self):
        """Until no worker has run for a moment."""
        last_seen = perf_counter()

        def quiet():
            nonlocal last_seen
            if unfinished:
                last_seen = perf_counter()
            return perf_counter() > last_seen + 0.05

        self.until(quiet)


def simulate(frames, side):
    """Simulated frames of a random texture, binned 4 x 4 at random offsets, with shot noise."""
    from scipy import ndimage

    rng = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(rng.random((4 * side + 16,) * 2, np.float32) ** 8, 1.5)
    binned = ndimage.uniform_filter(8000 * scene, 4)
    crops = [binned[y::4, x::4][:side, :side] for y, x in rng.integers(0, 16, (frames, 2))]
    return np.stack([rng.poisson(crop).astype(np.uint16) for crop in crops])


def time_run(watch, widget, name):
    with watch.row(f"{name}: until the result shows"):
        widget.run_button.click()
        watch.until(lambda: not widget.worker.busy)
    if widget.last_run is None:
        raise SystemExit(widget.status.text())
    with watch.row(f"{name}: other layers and verdict"):
        watch.until_quiet()


def time_preview(watch, widget):
    with watch.row("preview: first picture"):
        widget.preview.box.setChecked(True)
        watch.until(lambda: not widget.preview.worker.busy)
    watch.until_quiet()
    optics = widget.form["optics"]
    optics.kind.value = "gaussian"
    sliders = {
        "smoothing": (widget.form["strength"], range(1, 8)),
        "PSF": (optics.channels[0]["gaussian"], np.arange(0.22, 0.36, 0.02)),
    }
    for name, (slider, values) in sliders.items():
        seconds = []
        for value in values:
            watch.until_quiet()
            start = perf_counter()
            slider.value = value
            watch.until(lambda: not widget.preview.worker.busy)
            seconds.append(perf_counter() - start)
        size = " x ".join(str(side // 2) for side in widget.preview.shown.layers[0].data.shape)
        print(f"{f'preview of {size}: {name}, median':48}{statistics.median(seconds):9.3f}")
    widget.preview.box.setChecked(False)


def measure(large_side):
    import napari

    small, large = simulate(16, 128), simulate(32, large_side)
    viewer = napari.Viewer()
    watch = Watch()
    source = viewer.add_image(small)
    watch.wait(1)
    with watch.row("napari alone: add a layer"):
        other = viewer.add_image(small[0])
        watch.wait(0.2)
    with watch.row("napari alone: step the slider"):
        viewer.dims.set_current_step(0, 1)
        watch.wait(0.2)
    with watch.row("napari alone: remove a layer"):
        viewer.layers.remove(other)

    with watch.row("open the widget"):
        _, widget = viewer.window.add_plugin_dock_widget("napari-subpixel", "Enhance")
    with watch.row("first run, for one second"):
        widget.run_button.click()
        watch.wait(1)
    with watch.row("Cancel"):
        widget.cancel_button.click()
        watch.until(widget.run_button.isVisible)
    time_run(watch, widget, "16 x 128 x 128, first")
    time_run(watch, widget, "16 x 128 x 128")

    viewer.layers.clear()
    source = viewer.add_image(large)
    watch.wait(0.6)
    watch.until_quiet()
    time_run(watch, widget, " x ".join(map(str, source.data.shape)))
    with watch.row("show the residuals, and step"):
        viewer.layers[f"{source.name} residuals"].visible = True
        watch.until_quiet()
        viewer.dims.set_current_step(0, 3)
        watch.until_quiet()
    viewer.layers[f"{source.name} residuals"].visible = False
    for kind in ("control", "registered", "uniform"):
        with watch.row(f"add the {kind} layer"):
            widget.result.layer_wanted.emit(kind)
            watch.until_quiet()
        viewer.layers[-1].visible = False
    with watch.row("first plot"):
        widget.tabs.setCurrentWidget(widget.plots)
        watch.until_quiet()
    widget.tabs.setCurrentWidget(widget.settings)
    time_preview(watch, widget)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB (Linux)")
    viewer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cold", action="store_true", help="compile the kernels anew")
    parser.add_argument("--large-side", type=int, default=1024)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NAPARI_CONFIG"] = f"{scratch}/settings.yaml"
        if arguments.cold:
            os.environ["NUMBA_CACHE_DIR"] = scratch
        measure(arguments.large_side)
