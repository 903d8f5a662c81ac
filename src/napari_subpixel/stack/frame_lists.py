"""Lists of frames as people type them, such as "3, 7-9"."""

import re
from collections.abc import Iterable

from .errors import InputError
from .limits import MAX_FRAMES


def frames_in(text: str) -> list[int]:
    """The frames that the text names, in order and once each.

    Commas, semicolons or spaces part the entries. A range includes both ends, in either order.
    """
    frames: set[int] = set()
    for part in re.findall(r"[^,;\s]+", re.sub(r"\s*[-–]\s*", "-", text)):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        ends = sorted(map(int, match.groups(match[1]))) if match else None
        if ends is None or ends[1] >= MAX_FRAMES:
            raise InputError(f"{part!r} is not a frame. List frames and ranges, as in 3,7-9.")
        frames.update(range(ends[0], ends[1] + 1))
    return sorted(frames)


def frames_text(frames: Iterable[int]) -> str:
    """The text for these frames, with neighbours joined into ranges."""
    chosen = set(frames)
    starts = sorted(frame for frame in chosen if frame - 1 not in chosen)
    ends = sorted(frame for frame in chosen if frame + 1 not in chosen)
    runs = zip(starts, ends, strict=True)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in runs)
