"""Calibration and channel names, wherever each kind of TIFF keeps them."""

from pathlib import Path
from xml.etree.ElementTree import Element

import tifffile

from .units import factor, spacing_from

# Programs that know no pixel size write 72 to 1,200 dots an inch: pixels of 21 µm and more.
LARGEST_CREDIBLE_PIXEL = 20.0
MICRO_MANAGER_TAG = 51123

Description = tuple[dict[str, float], tuple[str, ...]]  # The spacing and the channels' names.


def describe_series(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, pixels: Element | None
) -> Description:
    """The description of `series`, whose OME element, if it has one, is `pixels`."""
    if pixels is not None:
        return _ome(pixels)
    if MICRO_MANAGER_TAG in series.keyframe.tags:
        return _micro_manager(tiff, series)
    if tiff.imagej_metadata:
        return _imagej(tiff.imagej_metadata, series)
    unit = tifffile.RESUNIT(series.keyframe.resolutionunit).name
    return _from_resolution(series.keyframe, unit, unit), ()


def _ome(pixels: Element) -> Description:
    steps: dict[str, tuple[object, object]] = {
        axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    steps["T"] = (pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
    return spacing_from(steps), tuple(names)


def _micro_manager(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Description:
    size = series.keyframe.tags[MICRO_MANAGER_TAG].value.get("PixelSizeUm")
    names = (tiff.micromanager_metadata or {}).get("Summary", {}).get("ChNames", [])
    if series.kind == "ndtiff":
        index = tifffile.read_ndtiff_index(Path(tiff.filehandle.dirname, "NDTiff.index"))
        channels = dict.fromkeys(place.get("channel") for place, *_ in index)
        names = [name for name in channels if isinstance(name, str)]
    return spacing_from(dict.fromkeys("YX", (size, "µm"))), tuple(names)


def _imagej(metadata: dict, series: tifffile.TiffPageSeries) -> Description:
    unit = metadata.get("unit")
    spacing = _from_resolution(series.keyframe, metadata.get("yunit", unit), unit)
    spacing |= spacing_from(
        {
            "Z": (metadata.get("spacing"), metadata.get("zunit", unit)),
            "T": (metadata.get("finterval"), metadata.get("tunit", "s")),
        }
    )
    # Each plane has a label. They name the channels only if they recur with the channels.
    labels, channels = metadata.get("Labels"), metadata.get("channels", 1)
    recur = isinstance(labels, list) and labels[channels:] == labels[:-channels] != []
    return spacing, tuple(labels[:channels]) if recur and labels else ()


def _from_resolution(page: tifffile.TiffPage, y_unit: object, x_unit: object) -> dict[str, float]:
    if "XResolution" not in page.tags:
        return {}
    across, down = page.resolution
    spacing = spacing_from({"Y": (down and 1 / down, y_unit), "X": (across and 1 / across, x_unit)})
    is_print_unit = factor(x_unit) in (factor("inch"), factor("cm"))
    if is_print_unit and max(spacing.values(), default=0) > LARGEST_CREDIBLE_PIXEL:
        return {}
    return spacing
