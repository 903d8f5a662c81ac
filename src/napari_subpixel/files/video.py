"""MP4, MOV, AVI and MKV as stacks of frames, through PyAV."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..stack.errors import InputError
from ..stack.limits import check_size
from ..stack.stack import Stack
from .damage import damaged, reading, stamp
from .extras import import_extra
from .layout import squeeze
from .planes import Planes
from .video_frames import VideoSource, is_grey, open_video, pixels_of

SAMPLED_FRAMES = 5  # These, spread over the video, tell whether it is grey.


def read_video(path: Path) -> Stack:
    """A lazy stack of the first video track. Its packets are counted, and a few are decoded."""
    import_extra("av", "video", f"Reading {path.name}")
    with reading(path), open_video(path) as container:
        if not container.streams.video:
            raise InputError(f"{path} holds no video, though it may hold sound.")
        track = container.streams.video[0]
        check_size((track.frames, track.codec_context.height, track.codec_context.width), "TYX")
        is_avi = container.format.name == "avi"
        times, keys = _index(container, track, is_avi, path)
        spacing, notes = _timing(times * float(track.time_base), track)
        # AVI does not store the order in which frames are shown, so it may have to be counted.
        can_seek = not (is_avi and track.codec_context.has_b_frames)
    source = VideoSource(path, stamp(path), times, keys if can_seek else keys[:1], grey=False)
    spread = np.linspace(0, len(times) - 1, SAMPLED_FRAMES)
    picks = {0, *source.keys[np.searchsorted(source.keys, spread, "right") - 1], len(times) - 1}
    samples = [source.frame(int(number)) for number in sorted(picks)]
    source = replace(source, grey=all(map(is_grey, samples)))
    first = pixels_of(samples[0], source.grey)
    data = Planes(source, (len(times),), first.shape, first.dtype, [path])
    return squeeze(Stack(data, "TYXS"[: data.ndim], spacing, notes=notes))


def _index(container: Any, track: Any, is_avi: bool, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The frames' times in the track's ticks, and the numbers of the key frames."""
    times, keys, end = [], [], 0
    for packet in container.demux(track):
        if packet.is_corrupt:
            raise damaged(path, "a frame is incomplete")
        if packet.size:
            time = packet.dts if is_avi else packet.pts
            end = max(end, time + (packet.duration or 0))
            keys += [time] * packet.is_keyframe
            times += [time] * (not packet.is_discard)  # An editor may have trimmed it away.
    if not (times and keys):
        raise damaged(path, "it has no frames")
    shown = np.array(sorted(time for time in times if time >= keys[0]))
    if _declared_end(track, is_avi) - end > 1.5 * (end - shown[0]) / len(shown):
        raise damaged(path, "it ends before its stated length")
    return shown, np.unique(np.searchsorted(shown, keys).clip(0, len(shown) - 1))


def _declared_end(track: Any, is_avi: bool) -> float:
    """Where the header says that the track ends, in its ticks."""
    if is_avi:
        return track.frames
    if clock := track.metadata.get("DURATION"):  # Matroska's hours, minutes and seconds.
        return np.dot([float(part) for part in clock.split(":")], (3600, 60, 1)) / track.time_base
    return (track.start_time or 0) + (track.duration or 0)


def _timing(seconds: np.ndarray, track: Any) -> tuple[dict[str, float], tuple[str, ...]]:
    steps, tick = np.diff(seconds), float(track.time_base)
    if not steps.any():
        return {}, ()
    interval = float(steps.mean())
    if steps.max() > 1.6 * np.median(steps):
        note = f"The frames are unevenly spaced in time, by up to {steps.max():.3g} s."
        return {"T": interval}, (note,)
    # Times are rounded to ticks, so the stated rate is the more exact where the two agree.
    stated = float(1 / track.guessed_rate) if track.guessed_rate else interval
    return {"T": stated if abs(stated - interval) * len(steps) <= tick else interval}, ()
