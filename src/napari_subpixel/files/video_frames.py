"""Decoding any one frame of a video, where most frames depend on those before them."""

import threading
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .damage import Stamp, damaged, reading, stamp

MOST_DECODERS = 8  # Each thread that reads its own run of frames keeps one busy.
_TAKING = threading.Lock()

Decoder = tuple[int, Any, Generator[tuple[int, Any], None, None]]  # A number, its frame, the rest.


@dataclass(frozen=True, eq=False)
class VideoSource:
    """A video's frames. Decoders wait where they stopped, so frames in order are decoded once.

    `times` are the frames' times in the track's ticks, and `keys` the numbers of the frames from
    which decoding may start.
    """

    path: Path
    stamp: Stamp
    times: np.ndarray
    keys: np.ndarray
    grey: bool
    _waiting: list[Decoder] = field(default_factory=list, init=False)

    def __call__(self, plane: int, rows: slice, cols: slice) -> np.ndarray:
        return pixels_of(self.frame(plane), self.grey)[rows, cols]

    def __reduce__(self) -> tuple[Any, ...]:
        return VideoSource, (self.path, self.stamp, self.times, self.keys, self.grey)

    def frame(self, wanted: int) -> Any:
        """PyAV's frame of this number."""
        key = int(self.keys[np.searchsorted(self.keys, wanted, "right") - 1])
        with _TAKING:
            useful = [one for one in self._waiting if key - 1 <= one[0] <= wanted]
            nearest = max(useful, key=lambda one: one[0], default=None)
            self._waiting[:] = [one for one in self._waiting if one is not nearest]
        with reading(self.path):
            stamp(self.path, self.stamp)
            number, frame, rest = nearest or (-1, None, _decode(self.path, self.times, key))
            while number < wanted:
                number, frame = next(rest, (len(self.times), None))
            if frame is None or number != wanted or frame.is_corrupt:
                raise damaged(self.path, f"frame {wanted} cannot be decoded")
        with _TAKING:
            self._waiting[:] = [*self._waiting, (number, frame, rest)][-MOST_DECODERS:]
        return frame


def open_video(path: Path) -> Any:
    """PyAV's container. Other formats, such as playlists that name more files, are refused."""
    import av

    formats = {"format_whitelist": "mov,avi,matroska"}
    # Before version 19, a title that is not UTF-8 would otherwise keep the file from opening.
    lenient: Any = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    return av.open(str(path), container_options=formats, **lenient)


def is_grey(frame: Any) -> bool:
    """Whether a frame's three colours are equal."""
    if _has_luminance(frame) and len(frame.format.components) < 3:
        return True
    if not _has_luminance(frame):
        return not np.ptp(_colours(frame), axis=-1).any()
    # Without colour, both chroma planes hold the middle value, give or take the codec's rounding.
    chroma = frame.to_ndarray(format="yuvj444p" if "yuvj" in frame.format.name else "yuv444p")[1:]
    return bool(chroma.min() >= 127 and chroma.max() <= 129)


def pixels_of(frame: Any, grey: bool) -> np.ndarray:
    """A frame upright, as players show it: its stored luminance, or (rows, columns, 3) in RGB."""
    if grey and _has_luminance(frame):
        pixels = _luminance(frame)
    else:
        pixels = _colours(frame)[..., 1 if grey else slice(None)]
    return np.rot90(pixels, round(frame.rotation / 90))


def _decode(path: Path, times: np.ndarray, key: int) -> Generator[tuple[int, Any], None, None]:
    """Each frame with its number, from the key frame `key` or an earlier one."""
    with open_video(path) as container:
        track = container.streams.video[0]
        track.codec_context.thread_count = 1  # The callers are spread over the cores already.
        if key == 0:
            yield from enumerate(container.decode(track))
            return
        container.seek(int(times[key]), stream=track)
        for frame in container.decode(track):
            yield int(np.searchsorted(times, frame.pts, "right")) - 1, frame


def _has_luminance(frame: Any) -> bool:
    form = frame.format
    return not (form.is_rgb or form.has_palette or form.is_bayer or form.is_bit_stream)


def _luminance(frame: Any) -> np.ndarray:
    """The stored values. A conversion to grey would stretch 16 to 235, and round them again."""
    if frame.format.components[0].bits <= 8 and not frame.format.name.startswith(("yuv", "gray")):
        frame = frame.reformat(format="yuv444p")  # Its samples are interleaved.
    form, plane = frame.format, frame.planes[0]
    dtype = np.dtype(
        "u1" if form.components[0].bits <= 8 else ">u2" if form.is_big_endian else "<u2"
    )
    strides = (plane.line_size, dtype.itemsize)
    stored = np.ndarray((frame.height, frame.width), dtype, plane, strides=strides)
    return stored.astype(dtype.newbyteorder("="))


def _colours(frame: Any) -> np.ndarray:
    return frame.to_ndarray(format="rgb24" if frame.format.components[0].bits <= 8 else "rgb48le")
