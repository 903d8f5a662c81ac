"""ScanImage's pages, which hold channels, planes and volumes in turn, as its header tells."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from ..stack.errors import InputError
from ..stack.stack import Stack
from .planes import select
from .units import spacing_from

# The names of each setting, from the latest version of ScanImage back to version 3.
_SETTINGS = {
    "channels": "hChannels.channelSave channelsSave",
    "channel count": "acq.numberOfChannelsSave",
    "is stack": "hStackManager.enable",
    "is fast": "hFastZ.enable fastZEnable",
    "planes": "hStackManager.actualNumSlices hStackManager.slicesPerAcq hStackManager.numSlices "
    "stackNumSlices acq.numberOfZSlices",
    "repeats": "hStackManager.framesPerSlice acqNumFrames acq.numberOfFrames",
    "averaged": "hScan2D.logAverageFactor loggingAverageFactor acqNumAveragedFrames "
    "acq.numAvgFramesSave",
    "averages all": "acq.averaging",
    "volume": "hStackManager.numFramesPerVolume",
    "cycle": "hStackManager.numFramesPerVolumeWithFlyback hFastZ.numFramesPerVolume",
    "flyback": "hFastZ.numDiscardFlybackFrames fastZNumDiscardFrames fastZDiscardFlybackFrames",
    "z step": "hStackManager.actualStackZStepSize hStackManager.stackZStepSize stackZStepSize "
    "acq.zStepSize",
    "rate": "hRoiManager.scanFrameRate scanFrameRate acq.frameRate",
    "corners": "hRoiManager.imagingFovUm",
    "has regions": "hRoiManager.mroiEnable",
}


def read_settings(tiff: tifffile.TiffFile) -> dict[str, Any]:
    """The settings that order the pages. It is empty if ScanImage did not write the file."""
    first = tiff.pages.first
    if tiff.is_imagej or tiff.is_ome:  # Another program has arranged the pages since.
        return {}
    header = dict((tiff.scanimage_metadata or {}).get("FrameData", {}))
    for line in f"{first.software}\n{first.description}".splitlines():
        name, _, text = line.partition("=")
        header.setdefault(name.strip(), text.strip())
    prefixes = ("SI.", "scanimage.SI.", "scanimage.SI5.", "scanimage.SI4.", "state.")
    settings = {}
    for setting, names in _SETTINGS.items():
        keys = (prefix + name for name in names.split() for prefix in prefixes)
        values = (_parsed(header[key]) for key in keys if key in header)
        if (value := next((one for one in values if one not in ([], "")), None)) is not None:
            settings[setting] = value
    return settings


def arrange_pages(pages: Stack, settings: dict[str, Any]) -> Stack:
    """The (pages, Y, X) of a recording as TZCYX, without the frames of the focus's way back."""
    saved = np.ravel(settings.get("channels", range(1, settings.get("channel count", 1) + 1)))
    planes, repeats, cycle = _cycle(settings)
    frames = len(pages) // len(saved)
    if planes == 1 and cycle <= repeats:
        repeats = cycle = 1
    elif frames < planes * repeats and frames >= repeats:  # A stack that was stopped on its way.
        planes = frames // repeats
    volumes = (frames + cycle - planes * repeats) // cycle
    if not volumes:
        raise InputError(
            f"ScanImage's header states {planes} planes of {repeats} frames in {len(saved)} "
            f"channels, but there are only {len(pages)} pages. Give all files of the recording."
        )
    volume, repeat, plane, channel = np.indices((volumes, repeats, planes, len(saved)))
    numbers = (volume * cycle + plane * repeats + repeat) * len(saved) + channel
    notes = pages.notes
    if (unused := len(pages) - volumes * cycle * len(saved)) > 0:
        notes += (f"The last {unused} pages make no whole time point, and were left out.",)

    steps = {"Z": (settings.get("z step"), "µm")}
    if settings.get("rate") and (volumes == 1 or repeats == 1):
        between = (cycle if volumes > 1 else 1) * settings.get("averaged", 1)
        steps["T"] = (between / settings["rate"], "s")
    if np.shape(settings.get("corners", ())) == (4, 2) and not settings.get("has regions"):
        width, height = np.ptp(settings["corners"], axis=0)
        steps |= {"Y": (height / pages.shape[-2], "µm"), "X": (width / pages.shape[-1], "µm")}
    return replace(
        pages,
        data=select(pages.data, numbers.reshape(-1, planes, len(saved))),
        axes="TZCYX",
        spacing=pages.spacing | spacing_from(steps),
        channel_names=tuple(f"Channel {number}" for number in saved),
        notes=notes,
    )


def _cycle(settings: dict[str, Any]) -> tuple[int, int, int]:
    """The planes of a volume, the saved frames of each plane, and the frames until the next."""
    if not settings.get("is stack", True):
        return 1, 1, 1
    planes = max(int(settings.get("planes", 1)), 1)
    averaged = settings.get("averaged", 1)
    repeats = settings.get("repeats", 1) / averaged
    if "volume" in settings:
        repeats = settings["volume"] / planes / averaged
    elif settings.get("is fast") or (settings.get("averages all") and "averaged" not in settings):
        repeats = 1
    repeats = max(int(repeats), 1) if math.isfinite(repeats) else 1
    flyback = int(settings.get("flyback", 0)) if settings.get("is fast") else 0
    if "volume" in settings and math.isfinite(settings.get("cycle", math.inf)):
        flyback = int(settings["cycle"] - settings["volume"]) // averaged
    elif settings.get("is fast") and "cycle" in settings:
        flyback = max(int(settings["cycle"]) - planes, 0)
    return planes, repeats, planes * repeats + flyback


def _parsed(value: Any) -> Any:
    return tifffile.matlabstr2py(value) if isinstance(value, str) and value else value
