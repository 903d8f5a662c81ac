"""A small part of the result, which follows the smoothing and the PSF as they are dragged."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from ...stack.errors import InputError
from ...stack.progress import Report
from ..forms.help import tooltip
from ..layers.catalogue import corrected_look
from ..layers.pictures import Grid, Picture, View, lay_out
from ..layers.regions import Outline, Region, plane_at
from ..layers.temporary import TemporaryLayers
from ..runs import Request, Run
from ..worker import Worker
from .parts import Text, delayed

LARGEST_VIEW = 256  # Camera pixels a side. More would lag behind the sliders.
LARGEST_RECTANGLE = 1024


class Preview(QWidget):
    """A tick box that keeps a preview layer up to date.

    The motion and the noise are found once, or taken from the last run. After that only the
    region is solved, from frames that the engine keeps fused.
    """

    def __init__(self, viewer: ViewerModel, request: Callable[[], Request]) -> None:
        super().__init__()
        self._viewer, self._request = viewer, request
        self._run: Run | None = None
        self._stale = False
        self.shown = TemporaryLayers(viewer)
        self.box = QCheckBox("Preview while I drag")
        self.box.setToolTip(
            tooltip(
                f"Reconstruct the visible part (its middle {LARGEST_VIEW} pixels), or the "
                "rectangle chosen as Region, whenever a setting changes."
            )
        )
        self.box.toggled.connect(lambda: self.refresh())
        self.message = Text()
        self.worker = Worker(self._failed, self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.addWidget(self.box)
        layout.addWidget(self.message)
        self._settled = delayed(self, 150, self.refresh)
        camera = viewer.scene.camera.events
        for moved in (camera.center, camera.zoom, viewer.dims.events.point):
            moved.connect(self._view_moved)

    def start_from(self, run: Run | None) -> None:
        """Use this run's motion and noise. With None they are found anew."""
        self._run = run
        self.worker.cancel()
        self.refresh()

    def refresh(self) -> None:
        """Bring the preview up to date with the settings."""
        if not self.box.isChecked():
            self.worker.cancel()
            self.shown.clear()
            self.message.say("")
            return
        # During a drag each picture is finished and shown, and the next takes the latest values.
        self._stale = self.worker.busy
        if self._stale:
            return
        try:
            request = self._request()
        except InputError as error:
            self._failed(error)
            return
        options = dict(request.options)
        outline = options.pop("region", None) or Outline.of_view(self._viewer)
        run = self._run
        if run is None or run.options["fill_factor"] != options["fill_factor"]:
            self.message.say("Finding the motion…")
            whole = replace(request, options=options)
            self.worker.start(lambda report: whole.reconstruct(report, lazy=True), self.start_from)
            return
        point = self._viewer.dims.point

        def work(report: Report) -> list[Picture]:
            largest = LARGEST_RECTANGLE if outline.drawn else LARGEST_VIEW
            region = outline.region(run.source, run.frames, largest)
            return _pictures(run, region, plane_at(point, run.source, run.frames), options)

        self.worker.start(work, self._show)

    def _view_moved(self) -> None:
        if self.box.isChecked():
            self._settled.start()

    def _show(self, pictures: list[Picture]) -> None:
        self.message.say("")
        self.shown.show(pictures)
        if self._stale:
            self.refresh()

    def _failed(self, error: Exception) -> None:
        self.shown.clear()
        self.message.complain(error)
        if self._stale:
            self.refresh()


def _pictures(
    run: Run, region: Region, plane: dict[str, int], options: dict[str, Any]
) -> list[Picture]:
    """The plane that the sliders choose, with all its colours and all channels that are layers."""
    assert run.result is not None
    frames, plane = run.frames, dict(plane)
    frame = plane.pop("T")
    if run.result.windows:
        plane["T"] = int(np.argmin(np.abs(np.mean(run.result.windows, axis=1) - 0.5 - frame)))
    together = [axis for axis in frames.axes if axis not in "TYX" and axis not in plane]
    solved = []
    for indices in product(*(range(frames.sizes[axis]) for axis in together)):
        place = plane | dict(zip(together, indices, strict=True))
        psf = options.get("psf")
        psf = psf[place.get("C", 0)] if isinstance(psf, list) else psf
        solved.append(run.result.preview(region, place, strength=options["strength"], psf=psf))
    sizes = {axis: frames.sizes[axis] for axis in together}
    sizes |= dict(zip("YX", solved[0].shape, strict=True))
    axes = frames.axes.replace("T", "")
    image = np.reshape(solved, list(sizes.values()))
    image = image.transpose([list(sizes).index(axis) for axis in axes if axis in sizes])
    image = image.reshape([sizes.get(axis, 1) for axis in axes])
    look = corrected_look(run.options, image)
    # It stands for every plane until the sliders come to rest and it is made anew.
    image = np.broadcast_to(image, [sizes.get(axis, frames.sizes[axis]) for axis in axes])
    view = View("preview", image, axes, Grid(run.result.scale, region[::2]), look)
    return lay_out(view, run.source, frames)
