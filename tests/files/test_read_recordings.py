"""Pages and files that are parts of one recording, and ScanImage's order of pages."""

import pickle
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st

import napari_subpixel as sp
from napari_subpixel.stack.axes import as_stack

PAGES = np.random.default_rng(0).integers(0, 4000, (48, 10, 12), dtype=np.int16)
GREY = {"photometric": "minisblack"}


@settings(max_examples=20)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=4), st.booleans())
@example([5, 5, 2], False)
@example([4, 4, 4], False)
def test_chunks_appended_to_one_file_are_its_frames(tmp_path_factory, lengths, is_named):
    path, frames = tmp_path_factory.mktemp("chunks") / "a.tif", PAGES[: sum(lengths)]
    metadata = {"axes": "TYX"} if is_named else {}
    for chunk in np.split(frames, np.cumsum(lengths)[:-1]):
        tifffile.imwrite(path, chunk, append=True, metadata=metadata, **GREY)
    stack = pickle.loads(pickle.dumps(sp.read(path)))
    if not is_named and len(set(lengths)) == 1 and lengths[0] > 1:  # They could be z-stacks.
        with pytest.raises(sp.InputError, match="count frames, give TYX"):
            as_stack(stack)
        stack = as_stack(stack, "TYX")
    np.testing.assert_array_equal(stack, frames)


def test_appended_z_stacks_stay_apart(tmp_path):
    for volume in PAGES[:15].reshape(3, 5, 10, 12):
        tifffile.imwrite(tmp_path / "a.tif", volume, append=True, metadata={"axes": "ZYX"})
    assert sp.read(tmp_path / "a.tif").shape == (3, 5, 10, 12)


@pytest.mark.parametrize("names", [("rec_00001", "rec_00002"), ("rec", "rec_1"), ("t9", "t10")])
@pytest.mark.parametrize("split", [7, 6, 11])
@pytest.mark.parametrize(
    "options", [{"metadata": None}, {"metadata": {"axes": "TYX"}, "ome": True}]
)
def test_a_recording_in_several_files_opens_from_a_list(tmp_path, names, split, options):
    files = [tmp_path / f"{name}.tif" for name in names]
    for file, part in zip(files, np.split(PAGES[:12], [split]), strict=True):
        tifffile.imwrite(file, part, **options, **GREY)
    stack = sp.read(files[::-1])
    np.testing.assert_array_equal(stack, PAGES[:12])
    assert "joined as one recording" in stack.notes[-1]
    with pytest.raises(sp.InputError):
        sp.read(tmp_path)


def test_listed_stacks_of_other_channels_or_sizes_are_not_appended(tmp_path):
    for name, pages in {
        "c1": PAGES[:6],
        "c2": PAGES[6:12],
        "a1": PAGES,
        "a2": PAGES[:, 1:],
    }.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pages, metadata={"axes": "TYX"})
    assert sp.read([tmp_path / "c1.tif", tmp_path / "c2.tif"]).axes == "CTYX"
    with pytest.raises(sp.InputError, match=r"cannot be joined.*a2\.tif"):
        sp.read([tmp_path / "a1.tif", tmp_path / "a2.tif"])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("description", "pixel_size"),
    [
        ("ImageJ=1.54f\nimages=6\nframes=6\nunit=um\n", 0.25),
        ("ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\nhyperstack=true\nunit=um\n", 0.25),
        ('{"shape": [6, 10, 12]}', None),
    ],
)
def test_frames_that_kept_their_stacks_description(tmp_path, compression, description, pixel_size):
    options = {"description": description, "compression": compression, "resolution": (4, 4)}
    for t in range(6):
        tifffile.imwrite(tmp_path / f"frame{t}.tif", PAGES[t], metadata=None, **options)
    stack = sp.read(tmp_path)
    assert (stack.axes, stack.pixel_size) == ("TYX", pixel_size)
    np.testing.assert_array_equal(stack, PAGES[:6])


def scanimage(path, pages, header):
    """Since 2016 the settings follow the TIFF's header; before, they describe each page."""
    text = "\n".join(f"{name} = {value}" for name, value in header.items())
    is_recent = text.startswith("SI.")
    with tifffile.TiffWriter(path, bigtiff=is_recent) as tiff:
        if is_recent:
            block = text.encode().ljust(4000, b"\n") + b"\0\0"
            tiff.filehandle.write(struct.pack("<4I", 117637889, 3, len(block), 0) + block)
        tags = {"software": text} if is_recent else {"description": text.replace(" = ", "=")}
        for page in pages:
            tiff.write(page, metadata=None, **tags)
    return path


def recent(**settings):
    return {f"SI.{name.replace('_', '.')}": value for name, value in settings.items()}


FAST = recent(
    hChannels_channelSave=1,
    hFastZ_enable="true",
    hStackManager_numSlices=4,
    hStackManager_framesPerSlice=1,
    hFastZ_numVolumes=8,
)
FLYBACK = recent(
    hChannels_channelSave="[1;3]",
    hFastZ_enable="true",
    hStackManager_enable="true",
    hStackManager_actualNumSlices=3,
    hStackManager_numFramesPerVolume=3,
    hStackManager_numFramesPerVolumeWithFlyback=4,
    hStackManager_actualStackZStepSize=2.5,
    hRoiManager_scanFrameRate=20,
    hRoiManager_imagingFovUm="[-3 -2.5;3 -2.5;3 2.5;-3 2.5]",
)
NUMBERS = np.arange(48)
LAYOUTS = {
    "fast z": (FAST, "TZYX", NUMBERS[:32].reshape(8, 4)),
    "fast z with flyback": (FLYBACK, "TZCYX", NUMBERS.reshape(6, 4, 2)[:, :3]),
    "flyback in 2016": (
        FAST | recent(hFastZ_numDiscardFlybackFrames=2, hFastZ_numFramesPerVolume=6),
        "TZYX",
        NUMBERS.reshape(8, 6)[:, :4],
    ),
    "slow stack": (
        FAST | recent(hFastZ_enable="false", hStackManager_framesPerSlice=6),
        "TZYX",
        NUMBERS[:24].reshape(4, 6).T,
    ),
    "stack switched off": (
        FLYBACK | recent(hStackManager_enable="false", hStackManager_framesPerSlice="Inf"),
        "TCYX",
        NUMBERS.reshape(24, 2),
    ),
    "version 4": (
        {"scanimage.SI4.channelsSave": "[1;2]", "scanimage.SI4.acqNumFrames": 100},
        "TCYX",
        NUMBERS.reshape(24, 2),
    ),
    "version 3": (
        {"state.acq.numberOfChannelsSave": 2, "state.acq.numberOfFrames": 8},
        "TCYX",
        NUMBERS[:16].reshape(8, 2),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scanimage_pages_are_arranged_by_the_header(tmp_path, layout):
    header, axes, numbers = LAYOUTS[layout]
    stack = sp.read(scanimage(tmp_path / "a.tif", PAGES[: numbers.max() + 1], header))
    assert (stack.axes, stack.notes) == (axes, ())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack)), PAGES[numbers])


def test_a_scanimage_volume_may_span_two_files(tmp_path):
    parts = np.split(PAGES[:44], [26])
    stack = sp.read([scanimage(tmp_path / f"a_{n}.tif", parts[n], FLYBACK) for n in (0, 1)])
    np.testing.assert_array_equal(stack, PAGES.reshape(6, 4, 2, 10, 12)[:5, :3])
    assert stack.spacing == pytest.approx({"T": 0.2, "Z": 2.5, "Y": 0.5, "X": 0.5})
    assert stack.channel_names == ("Channel 1", "Channel 3")
    assert "last 4 pages" in stack.notes[0]
