"""Keeping a library's file open from plane to plane, as opening it parses its whole header."""

import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .damage import Stamp, reading, stamp


class Handle:
    """A file that opens on first use and closes with its stack. One thread uses it at a time."""

    def __init__(
        self, opener: Callable[[Path], Any], path: Path, opened: Stamp | None = None
    ) -> None:
        self.path, self._opener, self._stamp = path, opener, opened or stamp(path)
        self._file: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._opener, self.path, self._stamp)

    def use(self, work: Callable[[Any], Any]) -> Any:
        """What `work` makes of the open file."""
        with self._lock, reading(self.path):
            stamp(self.path, self._stamp)
            if self._file is None:
                self._file = self._opener(self.path)
                weakref.finalize(self, self._file.close)
            return work(self._file)
