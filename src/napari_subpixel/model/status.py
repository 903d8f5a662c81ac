"""Whether a frame is used, and if not, why."""

from enum import IntEnum

import numpy as np


class Status(IntEnum):
    USED = 0
    BLURRED = 1
    DIFFERENT = 2
    EXCLUDED = 3
    REPEATED = 4
    UNMATCHED = 5
    NOT_GIVEN = 6
    BLANK = 7

    @property
    def reason(self) -> str:
        """Why such a frame is left out, in words for the user."""
        return _REASONS[self]


_REASONS = {
    Status.USED: "",
    Status.BLURRED: "blurred",
    Status.DIFFERENT: "does not fit the other frames",
    Status.EXCLUDED: "excluded by you",
    Status.REPEATED: "a copy of an earlier frame",
    Status.UNMATCHED: "could not be placed: blank, or unlike the other frames",
    Status.NOT_GIVEN: "could not be placed: no shift was given",
    Status.BLANK: "could not be placed: blank",
}


def is_placed(status: np.ndarray) -> np.ndarray:
    """Whether frames have a place on the reference, be they used or not."""
    return status < Status.UNMATCHED


def is_unlike(status: np.ndarray) -> np.ndarray:
    """Whether frames have a place, but show something else there than the others do."""
    return (status == Status.BLURRED) | (status == Status.DIFFERENT)


def reasons_for(status: np.ndarray, originals: dict[int, int]) -> np.ndarray:
    """(T,) words for the frame table. `originals` names the frame that each repeat copies."""
    return np.array(
        [
            f"a copy of frame {originals[k]}" if one == Status.REPEATED else Status(one).reason
            for k, one in enumerate(status)
        ]
    )
