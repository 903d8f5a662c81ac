"""Videos give the frames that a player would show, in any order."""

import pickle
from fractions import Fraction

import av
import numpy as np
import pytest

import napari_subpixel as sp

WAVE = 128 + 100 * np.sin(np.add.outer(np.arange(32) / 5, np.arange(120) / 3))
GREY = np.stack([WAVE[:, t : t + 48] + t // 2 for t in range(40)]).astype(np.uint8)
COLOUR = np.stack([GREY, GREY // 2, 255 - GREY], -1)


def write(path, frames, codec, stored, given=None, **options):
    with av.open(str(path), "w", options=options.pop("container", {})) as file:
        track = file.add_stream(codec, rate=Fraction(30_000, 1001), options=options)
        track.codec_context.height, track.codec_context.width = frames.shape[1:3]
        track.codec_context.pix_fmt = stored
        for frame in frames:
            form = given or ("gray" if frame.ndim == 2 else "rgb24")
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, form)))
        file.mux(track.encode())
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_frames_in_any_order_are_those_decoded_in_order(tmp_path, suffix, codec):
    path = write(tmp_path / f"a{suffix}", GREY, codec, "yuv420p", g="9", bf="2")
    with av.open(str(path)) as file:
        luminance = np.stack([frame.to_ndarray()[:32] for frame in file.decode(video=0)])
    stack = pickle.loads(pickle.dumps(sp.read(path)))
    assert (stack.axes, stack.shape, stack.notes) == ("TYX", GREY.shape, ())
    assert stack.spacing == pytest.approx({"T": 1001 / 30_000}, rel=1e-3)
    for index in np.random.default_rng(0).permutation(len(GREY)):
        np.testing.assert_array_equal(stack[index], luminance[index])


@pytest.mark.parametrize(
    ("frames", "stored", "given", "expected"),
    [
        (GREY, "gray", None, GREY),
        (GREY * np.uint16(257), "gray16le", "gray16le", GREY * np.uint16(257)),
        (np.stack([GREY] * 3, -1), "bgr0", None, GREY),
        (COLOUR, "bgr0", None, COLOUR),
        (np.concatenate([0 * COLOUR[:20], COLOUR[20:]]), "bgr0", None, None),
    ],
)
def test_lossless_video_is_exact_and_grey_where_its_colours_are_equal(
    tmp_path, frames, stored, given, expected
):
    stack = sp.read(write(tmp_path / "a.mkv", frames, "ffv1", stored, given))
    np.testing.assert_array_equal(stack, frames if expected is None else expected, strict=True)


@pytest.mark.parametrize("stored", ["yuv444p", "yuv444p10le"])
def test_colours_come_back_from_yuv(tmp_path, stored):
    stack = sp.read(write(tmp_path / "a.mkv", COLOUR, "ffv1", stored))
    np.testing.assert_allclose(
        np.asarray(stack) / np.iinfo(stack.dtype).max, COLOUR / 255, atol=0.02
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_cut_off_video_is_refused(tmp_path, suffix):
    options = {"container": {"movflags": "faststart"}} if suffix == ".mp4" else {}
    path = write(tmp_path / f"a{suffix}", GREY, "mjpeg", "yuvj420p", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(sp.InputError, match="cut off"):
        sp.read(path)


def test_a_title_in_an_old_encoding_does_no_harm(tmp_path):
    path = write(tmp_path / "a.avi", GREY, "ffv1", "gray")
    path.write_bytes(path.read_bytes().replace(b"Lavf", "2 µm".encode("cp1252")))
    np.testing.assert_array_equal(sp.read(path), GREY)


def test_a_video_beside_numbered_frames_is_no_frame(tmp_path):
    write(tmp_path / "a preview.avi", GREY, "mjpeg", "yuvj420p")
    for t in range(3):
        sp.write_image(tmp_path / f"frame{t}.tif", sp.Stack(GREY[t], "YX"))
    np.testing.assert_array_equal(sp.read(tmp_path), GREY[:3])
