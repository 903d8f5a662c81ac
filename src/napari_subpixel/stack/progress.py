"""How a long run tells its caller where it is."""

from collections.abc import Callable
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
