"""How a long run tells its caller where it is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Progress:
    """One report to the `progress` callback, which may raise to stop the run.

    Attributes
    ----------
    stage : str
        What is being done, in words for the user.
    done, total : int
        Steps of this stage.
    image : ndarray or None
        The result as it stands, where there is one. The run goes on writing into it.
    """

    stage: str
    done: int = 0
    total: int = 1
    image: np.ndarray | None = None


Report = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The report of a caller who is not listening."""


_listener: ContextVar[Report] = ContextVar("listener", default=ignore)


@contextmanager
def reporting(listener: Report | None) -> Iterator[None]:
    """Send this thread's reports to `listener`; with None they go where they went before."""
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


def report(progress: Progress) -> None:
    """Tell whoever is listening in this thread, and let them stop the run."""
    _listener.get()(progress)
