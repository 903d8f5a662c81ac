"""Lazy arrays that the viewer can show without waiting for them."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from napari.utils.notifications import show_error

from ..worker import Worker


class Deferred(da.Array):
    """A dask array whose slices are computed in a worker when it is the viewer that asks.

    Unless an experimental setting is on, napari slices layers on its own thread. So the viewer is
    given the slice that it had, and `arrived` is called when the new one is ready. Any other
    caller gets an ordinary dask array, and never a stand-in.
    """

    arrived: Callable[[np.ndarray], None]
    worker: Worker
    _wanted: Any
    _slice: np.ndarray

    @classmethod
    def of(cls, array: da.Array) -> "Deferred":
        """The same array, deferred."""
        deferred = cls(array.dask, array.name, array.chunks, dtype=array.dtype)
        deferred.arrived = lambda image: None
        deferred.worker = Worker(lambda error: show_error(f"A layer cannot be shown: {error}"))
        deferred._wanted, deferred._slice = None, np.empty(0)
        return deferred

    def __getitem__(self, key: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        drawing = caller.startswith("napari.layers.") and caller.endswith("._slice")
        if not drawing or threading.current_thread() is not threading.main_thread():
            return super().__getitem__(key)
        if key != self._wanted:
            self._wanted = key
            self.worker.start(lambda report: np.asarray(self[key]), self._keep)
        blank = np.broadcast_to(np.zeros((), self.dtype), self.shape)[key]
        return self._slice if self._slice.shape == blank.shape else blank

    def _keep(self, image: np.ndarray) -> None:
        self._slice = image
        self.arrived(image)
