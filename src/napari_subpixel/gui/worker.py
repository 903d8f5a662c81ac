"""Work off the viewer's thread, in napari's workers."""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic, sleep
from typing import Any, TypeVar

from napari.qt.threading import FunctionWorker, create_worker
from napari.utils import progress as activity
from qtpy.QtCore import QCoreApplication, QEventLoop, QObject, QThreadPool, Signal

from ..stack.progress import Progress, Report, ignore, reporting

T = TypeVar("T")

REPORT_INTERVAL = 0.1  # Seconds. Reports that come faster would only flood the event loop.
LEAST_THREADS = 8  # Qt's pool has one for each core, so on a laptop short jobs would wait for runs.

unfinished: set["_Call"] = set()  # Cancelled ones too, until their threads have ended.
atexit.register(FunctionWorker.await_workers)  # napari does so only if its event loop has run.


class Cancelled(BaseException):
    """Ends work that nobody waits for any more."""


class Worker:
    """Does one job at a time, and calls back on the viewer's thread.

    Starting a job cancels the one before. A cancelled job never calls back, though its thread runs
    on until its next report. Jobs with a title show their progress in napari's activity dock.
    """

    def __init__(self, failed: Callable[[Exception], None], owner: QObject | None = None) -> None:
        self.failed = failed
        self.turn = threading.Lock()  # A job waits for the cancelled one, whose caches it shares.
        self._call: _Call | None = None
        if owner is not None:
            owner.destroyed.connect(lambda: self.cancel())

    @property
    def busy(self) -> bool:
        """Whether a job is yet to call back."""
        return self._call is not None and self._call.wanted

    def start(
        self,
        work: Callable[[Report], T],
        done: Callable[[T], object],
        progressed: Report = ignore,
        title: str = "",
    ) -> None:
        """Call `work(report)` in a thread, then `done` with what it returns."""
        self.cancel()
        pool = QThreadPool.globalInstance()
        pool.setMaxThreadCount(max(pool.maxThreadCount(), LEAST_THREADS))
        self._call = _Call(self, work, done, progressed, title)
        self._call.start()

    def cancel(self) -> None:
        if self._call is not None:
            self._call.runner.quit()


class _Call(QObject):
    """One job, as the function that napari's worker calls.

    It catches its own errors: napari would swallow a RuntimeError, and show bad input as a crash.
    """

    reported = Signal(object)

    def __init__(
        self, worker: Worker, work: Callable, done: Callable, progressed: Report, title: str
    ) -> None:
        super().__init__()
        self._job: Any = worker, work, done
        self._progressed, self._title, self._stage, self._due = progressed, title, "", 0.0
        self.runner = create_worker(self)
        self.runner.returned.connect(self._end)
        self.runner.finished.connect(self._release)
        self.reported.connect(self._show)

    def start(self) -> None:
        unfinished.add(self)
        # The bar comes first: if a short job ends while napari makes one, the dock shows no more.
        if self._title:
            self._bar = activity(desc=self._title, total=0)
            self.runner.finished.connect(lambda: self._bar.close())
        self.runner.start()

    def __str__(self) -> str:
        return self._title or "Subpixel"  # napari lists running jobs when it is asked to close.

    @property
    def wanted(self) -> bool:
        return not self.runner.abort_requested

    def __call__(self) -> Callable[[], object] | None:
        worker, work, done = self._job
        with worker.turn, reporting(self._report), suppress(Cancelled):
            try:
                return partial(done, work(self._report)) if self.wanted else None
            except Exception as error:
                return partial(worker.failed, error)
        return None

    def _report(self, progress: Progress) -> None:
        if not self.wanted:
            raise Cancelled
        if progress.stage != self._stage or monotonic() > self._due:
            self._stage, self._due = progress.stage, monotonic() + REPORT_INTERVAL
            self.reported.emit(progress)

    def _show(self, progress: Progress) -> None:
        if self.wanted:
            self._progressed(progress)
        if self.wanted and self._title:
            self._bar.total = progress.total if progress.total > 1 else 0
            self._bar.update(progress.done - self._bar.n)

    def _end(self, call_back: Callable[[], object]) -> None:
        if self.wanted:
            self.runner.quit()
            call_back()

    def _release(self) -> None:
        """napari keeps every worker that it has run, and must not keep the job's arrays too."""
        self._job, self._progressed = None, ignore
        unfinished.discard(self)


def wait_for(work: Callable[[Report], T], title: str = "") -> T:
    """Return `work(report)`, for callers that cannot be called back. The viewer keeps drawing."""
    if not QCoreApplication.instance() or threading.current_thread() is not threading.main_thread():
        return work(ignore)
    results: list[T] = []
    errors: list[Exception] = []
    worker = Worker(errors.append)
    worker.start(work, results.append, title=title)
    try:
        while worker.busy:
            QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            sleep(0.005)
    finally:
        worker.cancel()
    if not results:
        raise errors[0] if errors else InterruptedError("The viewer was closed.")
    return results[0]
