"""Work off the viewer's thread.

Plain threads are used, since napari's workers swallow a RuntimeError and share a small pool, in
which one compilation that cannot be interrupted would hold up everything else.
"""

import gc
import math
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from time import monotonic
from types import ModuleType
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, QEventLoop, QObject, Qt, Signal

from ..stack.progress import Progress, Report, reporting

T = TypeVar("T")

REPORT_INTERVAL = 0.05  # Seconds. Reports that come faster would only flood the event loop.
PAUSE_INTERVAL = 0.03
SWITCH_INTERVAL = 1e-4


class Cancelled(BaseException):
    """Ends work that nobody waits for any more."""


class Worker:
    """Does one job at a time in a thread, and calls back on the viewer's thread.

    Starting a job cancels the one before. A cancelled job is never heard of again: it is dropped
    at once, even if its thread runs on until its next report.
    """

    def __init__(self, failed: Callable[[Exception], None], owner: QObject | None = None) -> None:
        self._failed = failed
        self._turn = threading.Lock()
        self._job: object | None = None
        if owner is not None:
            owner.destroyed.connect(lambda: self.cancel())

    @property
    def busy(self) -> bool:
        """Whether a job is yet to call back."""
        return self._job is not None

    def start(
        self,
        work: Callable[[Report], T],
        done: Callable[[T], object],
        progressed: Report | None = None,
    ) -> None:
        """Call `work(report)` in a thread, then `done` with what it returns."""
        self._job = job = object()
        arguments = (job, _relay(), work, done, progressed)
        threading.Thread(target=self._work, args=arguments, name="subpixel").start()

    def cancel(self) -> None:
        """Drop the job."""
        self._job = None

    def _work(
        self,
        job: object,
        relay: "_Relay",
        work: Callable[[Report], Any],
        done: Callable[[Any], object],
        progressed: Report | None,
    ) -> None:
        last_stage, last_time = "", 0.0

        def check() -> None:
            if self._job is not job or not threading.main_thread().is_alive():
                raise Cancelled

        def deliver(callback: Callable[[Any], object], value: object, final: bool) -> None:
            if self._job is job:
                self._job = None if final else job
                callback(value)

        def report(progress: Progress) -> None:
            nonlocal last_stage, last_time
            check()
            due = progress.stage != last_stage or monotonic() > last_time + REPORT_INTERVAL
            if progressed and due:
                last_stage, last_time = progress.stage, monotonic()
                relay.called.emit(partial(deliver, progressed, progress, False))

        try:
            with self._turn, _viewer_first(), reporting(report):
                check()
                try:
                    ending = partial(deliver, done, work(report), True)
                except Exception as error:
                    ending = partial(deliver, self._failed, error, True)
            check()
            relay.called.emit(ending)
        except Cancelled:
            pass


def wait_for(work: Callable[[Report], T]) -> T:
    """Return `work(report)`, for callers that cannot be called back. The viewer keeps drawing."""
    abandoned = False

    def report(progress: Progress) -> None:
        if abandoned:
            raise Cancelled

    with ThreadPoolExecutor(1, "subpixel") as pool, _viewer_first():
        future = pool.submit(work, report)
        try:
            while not wait([future], timeout=0.01).done:
                let_viewer_draw()
        finally:
            abandoned = True
    return future.result()


def let_viewer_draw() -> None:
    """Break up work that has to be on the viewer's thread. Clicks and keys go on waiting."""
    QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)


def import_gently(name: str) -> ModuleType:
    """Import on the viewer's thread, and let it draw between the submodules.

    A module that defines Qt classes cannot be left to a worker: PySide then crashes now and then.
    """
    pauses = _Pauses()
    sys.meta_path.insert(0, pauses)
    try:
        return import_module(name)
    finally:
        sys.meta_path.remove(pauses)


class _Pauses:
    """Is asked first for every module, and finds none."""

    def __init__(self) -> None:
        self._due = monotonic() + PAUSE_INTERVAL

    def find_spec(self, *arguments: Any) -> None:
        if monotonic() > self._due and threading.current_thread() is threading.main_thread():
            self._due = math.inf  # Drawing may import, too.
            let_viewer_draw()
            self._due = monotonic() + PAUSE_INTERVAL


class _Relay(QObject):
    """Carries calls to the viewer's thread. It has no parent, so it outlives closed widgets."""

    called = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.called.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], None]) -> None:
        function()


_relay = cache(_Relay)
_jobs = 0
_jobs_lock = threading.Lock()
_usual = sys.getswitchinterval(), gc.get_threshold()


@contextmanager
def _viewer_first() -> Iterator[None]:
    """Keep a job that runs much Python, as numba's compiler does, from stalling the viewer.

    Drawing gives up the interpreter's lock hundreds of times, and would wait 5 ms each time to get
    it back. A full garbage collection holds it while it walks all of napari's objects, so those
    wait until the job is over.
    """
    global _jobs, _usual
    with _jobs_lock:
        _jobs += 1
        if _jobs == 1:
            _usual = sys.getswitchinterval(), gc.get_threshold()
            sys.setswitchinterval(SWITCH_INTERVAL)
            gc.set_threshold(*_usual[1][:2], 2**30)
    try:
        yield
    finally:
        with _jobs_lock:
            _jobs -= 1
            if _jobs == 0:
                sys.setswitchinterval(_usual[0])
                gc.set_threshold(*_usual[1])
