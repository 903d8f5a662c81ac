"""Adding a run's further layers one at a time, so that the viewer draws in between."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from qtpy.QtCore import QObject

from ..runs import Run
from ..worker import Worker
from .catalogue import pictures
from .origin import origin_of
from .pictures import Picture, insert


def layers_of(viewer: ViewerModel, run: Run | None) -> list[Image]:
    """The run's layers that are still in the viewer, from the bottom up."""
    origins = ((layer, origin_of(layer)) for layer in viewer.layers)
    return [layer for layer, origin in origins if run and origin and origin.run is run]


def add(viewer: ViewerModel, picture: Picture, visible: bool) -> Image:
    """Add a run's picture. Hidden ones lie on top too, where switching them on shows them."""
    layer, run = picture.layer(visible), picture.origin.run
    insert(viewer, layer)
    if run and picture.origin.kind == "fills":  # The layer is empty at the other positions.
        viewer.dims.set_point(-layer.ndim, int(np.nonzero(run.uniform.is_null)[-1][0]))
    return layer


class LayerQueue:
    """Prepares layers in a worker, and says so where there is nothing to show."""

    def __init__(
        self,
        viewer: ViewerModel,
        noted: Callable[[str], None],
        failed: Callable[[Exception], None],
        owner: QObject,
    ) -> None:
        self._viewer, self._noted, self._failed = viewer, noted, failed
        self._waiting: deque[tuple[Run, str, bool]] = deque()
        self.worker = Worker(self._skip, owner)

    def extend(self, run: Run, kinds: Iterable[str], visible: bool) -> None:
        """Add these kinds of the run's layers."""
        self._waiting.extend((run, kind, visible) for kind in kinds)
        self._next()

    def _next(self) -> None:
        if self._waiting and not self.worker.busy:
            run, kind, visible = self._waiting.popleft()
            self.worker.start(
                lambda report: pictures(run, [kind]), partial(self._add, run, visible)
            )

    def _add(self, run: Run, visible: bool, made: tuple[list[Picture], list[str]]) -> None:
        if layers_of(self._viewer, run):  # Else the user has deleted the result meanwhile.
            for picture in made[0]:
                add(self._viewer, picture, visible)
            for note in made[1]:
                self._noted(note)
        self._next()

    def _skip(self, error: Exception) -> None:
        self._failed(error)
        self._next()
