"""TIFFs as microscopes and Fiji write them, whole and damaged."""

import json
import pickle
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import napari_subpixel as sp
from napari_subpixel.stack.axes import as_stack

PIXELS = np.random.default_rng(0).integers(0, 4000, (5, 2, 37, 41), dtype=np.uint16)
COLOUR = np.random.default_rng(1).integers(0, 255, (2, 37, 41, 3), dtype=np.uint8)
TCYX = {"metadata": {"axes": "TCYX"}}
KINDS = {
    "shaped": (PIXELS, TCYX),
    "big-endian": (PIXELS, TCYX | {"byteorder": ">"}),
    "bigtiff": (PIXELS, TCYX | {"bigtiff": True}),
    "strips": (PIXELS, TCYX | {"compression": "lzw", "rowsperstrip": 5, "predictor": True}),
    "tiles": (PIXELS, TCYX | {"compression": "zlib", "tile": (16, 32)}),
    "raw tiles": (PIXELS, TCYX | {"tile": (16, 16)}),
    "volume": (PIXELS, TCYX | {"tile": (2, 16, 16), "volumetric": True}),
    "imagej": (PIXELS, TCYX | {"imagej": True}),
    "imagej past 4 GB": (PIXELS, TCYX | {"imagej": True, "truncate": True}),
    "ome": (PIXELS, TCYX | {"ome": True}),
    "bare pages": (PIXELS[:, 0], {"metadata": None}),
    "rgb": (COLOUR, {"photometric": "rgb"}),
    "planar rgb": (
        np.moveaxis(COLOUR, -1, 1),
        {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"},
    ),
}


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    pixels, options = KINDS[request.param]
    path = tmp_path_factory.mktemp("tiff") / "stack.tif"
    tifffile.imwrite(path, pixels, **options)
    return path, pixels


@given(data=st.data())
def test_indexing_agrees_with_numpy(saved, data):
    path, pixels = saved
    key = data.draw(basic_indices(pixels.shape, allow_newaxis=True))
    np.testing.assert_array_equal(sp.read(path).data[key], pixels[key], strict=True)


def test_lists_as_indices_and_pickling(saved):
    path, pixels = saved
    packed = pickle.dumps(sp.read(path).data)
    assert len(packed) < 1000
    for key in [[1, 0, 1], (0, ..., [2, 0]), (slice(None), ..., [1, -1], [0, 2])]:
        np.testing.assert_array_equal(pickle.loads(packed)[key], pixels[key])


def test_a_cut_off_file_is_refused_or_still_whole(saved):
    path, pixels = saved
    whole, axes = path.read_bytes(), sp.read(path).axes
    refusals = []
    for length in {
        *np.linspace(0, len(whole) - 1, 25, dtype=int),
        *(len(whole) - 3 ** np.arange(8)),
    }:
        cut = path.with_name(f"cut{length}.tif")
        cut.write_bytes(whole[:length])
        try:
            stack = sp.read(cut)
        except sp.InputError as error:
            refusals.append(str(error))
        else:
            assert stack.axes == axes
            np.testing.assert_array_equal(stack, pixels)
    assert len(refusals) > 20
    assert all("cut off" in text or "empty" in text for text in refusals)


@pytest.mark.parametrize(
    ("unit", "size"),
    [
        ("micron", 0.25),
        ("\\u00B5m", 0.25),
        ("\\u00b5m", 0.25),
        ("\\u03bcm", 0.25),
        ("nm", 0.00025),
        ("\\u00C5", 0.000025),
    ],
)
def test_imagej_calibration_and_channel_names(tmp_path, unit, size):
    metadata = {"axes": "TCYX", "unit": unit, "finterval": 2, "tunit": "min"}
    metadata["Labels"] = ["DAPI", "GFP"] * 5
    tifffile.imwrite(tmp_path / "a.TIF", PIXELS, imagej=True, resolution=(4, 4), metadata=metadata)
    stack = sp.read(tmp_path / "a.TIF")
    assert stack.spacing == pytest.approx({"T": 120, "Y": size, "X": size})
    assert stack.channel_names == ("DAPI", "GFP")


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [(72, "inch", None), (1, "none", None), (5e4, "centimeter", 0.2)],
)
def test_dots_per_inch_are_no_pixel_size(tmp_path, resolution, unit, size):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PIXELS[:, 0], resolution=(resolution,) * 2, resolutionunit=unit)
    assert sp.read(path).pixel_size == pytest.approx(size)


def test_imagejs_origin_is_the_pixel_at_zero(tmp_path):
    metadata = {"unit": "um", "xorigin": 8, "yorigin": -2}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(4, 4), metadata=metadata)
    assert sp.read(tmp_path / "a.tif").origin == {"Y": 0.5, "X": -2}


def test_fiji_slices_are_frames_but_channels_are_not(tmp_path):
    for axis in "ZC":
        tifffile.imwrite(
            tmp_path / f"{axis}.tif", PIXELS[:, 0], imagej=True, metadata={"axes": f"{axis}YX"}
        )
    assert as_stack(sp.read(tmp_path / "Z.tif")).notes == ("The slices were taken as the frames.",)
    with pytest.raises(sp.InputError, match="no frame axis"):
        as_stack(sp.read(tmp_path / "C.tif"))


def test_frames_appended_one_by_one(tmp_path):
    for frame in PIXELS[:, 0]:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    np.testing.assert_array_equal(sp.read(tmp_path / "a.tif"), PIXELS[:, 0])


@pytest.mark.parametrize("metadata", [None, {}])
def test_pages_of_unequal_size_are_refused_but_thumbnails_are_not(tmp_path, metadata):
    for name, is_thumbnail in (("unequal.tif", 0), ("thumbnail.tif", 1)):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(PIXELS[:, 0], metadata=metadata)
            tiff.write(PIXELS[0, 0, :9, :9], metadata=metadata, subfiletype=is_thumbnail)
    np.testing.assert_array_equal(sp.read(tmp_path / "thumbnail.tif"), PIXELS[:, 0])
    with pytest.raises(sp.InputError, match="unequal size"):
        sp.read(tmp_path / "unequal.tif")


def test_series_are_positions_if_alike_and_chosen_otherwise(tmp_path):
    for name, second in (("alike.ome.tif", PIXELS + 1), ("unlike.ome.tif", PIXELS[..., :20])):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(PIXELS, **TCYX)
            tiff.write(second, **TCYX)
        np.testing.assert_array_equal(sp.read(tmp_path / name, series=1), second)
    assert sp.read(tmp_path / "alike.ome.tif").axes == "PTCYX"
    assert "2 series" in sp.read(tmp_path / "unlike.ome.tif").notes[0]
    with pytest.raises(sp.InputError, match="no series 2"):
        sp.read(tmp_path / "alike.ome.tif", series=2)


def ome_xml(body):
    namespace = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{namespace}" UUID="urn:uuid:0">{body}</OME>'


def ome_image(frames, planes=""):
    return ome_xml(
        f'<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeC="1" '
        f'SizeZ="1" SizeT="{frames}" SizeY="37" SizeX="41" PhysicalSizeX="200" '
        f'PhysicalSizeXUnit="nm">{planes}</Pixels></Image>'
    )


@pytest.mark.parametrize("head", ["0.ome.tif", "set.companion.ome"])
def test_a_set_of_ome_files_opens_from_any_and_must_be_complete(tmp_path, head):
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(5)
    )
    (tmp_path / head).write_text(ome_image(5, planes).replace("urn:uuid:0", "urn:uuid:9", 1))
    for t, frame in enumerate(PIXELS[:, 0]):
        pointer = ome_xml(f'<BinaryOnly MetadataFile="{head}"/>')
        text = ome_image(5, planes) if head == f"{t}.ome.tif" else pointer
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", frame, description=text, metadata=None)
    for path in (tmp_path, tmp_path / "0.ome.tif", tmp_path / "3.ome.tif"):
        np.testing.assert_array_equal(sp.read(path), PIXELS[:, 0])
        assert sp.read(path).pixel_size == pytest.approx(0.2)
    (tmp_path / "4.ome.tif").unlink()
    with pytest.raises(sp.InputError, match="lacks 1 of its 5 planes"):
        sp.read(tmp_path / "0.ome.tif")


def test_limits_are_checked_from_the_header(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0, 0], description=ome_image(10**10), metadata=None)
    with pytest.raises(sp.InputError, match="past the limit"):
        sp.read(tmp_path / "a.tif")


def test_a_file_that_changes_under_a_stack_is_noticed(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **TCYX)
    stack = sp.read(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[:2], **TCYX)
    with pytest.raises(sp.InputError, match="has changed"):
        stack[4]
    assert len(sp.read(tmp_path / "a.tif")) == 2


def test_a_stopped_ndtiff_acquisition_gives_its_finished_time_points(tmp_path):
    """NDTiff is a TIFF with a mark after its header, and an index of the planes beside it."""
    path, planes = tmp_path / "run_NDTiffStack.tif", PIXELS.reshape(10, 37, 41)[:9]
    tags = [(51123, "s", 0, json.dumps({"PixelSizeUm": 0.5}), False)]
    summary = b"{}"
    mark = struct.pack("<5I", 483729, 3, 3, 2355492, len(summary)) + summary
    with tifffile.TiffWriter(path) as tiff:
        tiff.filehandle.write(mark)
        places = [
            tiff.write(plane, metadata=None, extratags=tags, returnoffset=True) for plane in planes
        ]
    with (tmp_path / "NDTiff.index").open("wb") as index:
        for number, (offset, _) in enumerate(places):
            axes = json.dumps({"time": number // 2, "channel": ["DAPI", "GFP"][number % 2]})
            for text in (axes.encode(), path.name.encode()):
                index.write(struct.pack("<I", len(text)) + text)
            index.write(struct.pack("<8I", offset, 41, 37, 1, 0, 0, 0, 0))
    stack = sp.read(tmp_path)
    assert (stack.axes, stack.pixel_size, stack.channel_names) == ("TCYX", 0.5, ("DAPI", "GFP"))
    assert stack.notes == ("The acquisition stopped after 4 of 5 time points.",)
    np.testing.assert_array_equal(stack, PIXELS[:4])
    (tmp_path / "NDTiff.index").unlink()
    with pytest.raises(sp.InputError, match=r"NDTiff\.index"):
        sp.read(tmp_path)
