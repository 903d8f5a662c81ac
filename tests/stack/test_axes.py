"""Which axis is fused, and which input is refused."""

import dask.array as da
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

from napari_subpixel import InputError, Stack
from napari_subpixel.stack.axes import as_stack, axes_from_labels
from napari_subpixel.stack.limits import check_output_fits


def blank(*shape, dtype=np.uint8):
    return np.broadcast_to(np.zeros((), dtype), shape)


@pytest.mark.parametrize(
    ("labels", "axes"),
    [
        (["Time (s)", "Channel", "y", "x"], "TCYX"),
        (["slices", "rows", "columns"], "ZYX"),
        (["-3", "axis -2", 0], "QQQ"),
        (["frame", "t", "Y [µm]", "X [µm]"], "TQYX"),
    ],
)
def test_labels_become_letters(labels, axes):
    assert axes_from_labels(labels) == axes


@pytest.mark.parametrize(
    ("named", "shape", "axes", "note"),
    [
        ("QQQ", (3, 9, 9), "TYX", None),
        ("QQQQ", (5, 9, 9, 3), "TYXS", None),
        ("QQQQ", (1, 5, 9, 9), "ZTYX", "unnamed axis of 5"),
        ("ZYX", (5, 9, 9), "TYX", "slices were taken"),
        ("ZCYX", (5, 2, 9, 9), "TCYX", "slices were taken"),
        ("TZYX", (1, 5, 9, 9), "ZTYX", "slices were taken"),
        ("PYX", (5, 9, 9), "TYX", "positions were taken"),
        ("TZCYX", (2, 5, 2, 9, 9), "TZCYX", None),
        ("TQQQ", (5, 2, 9, 9), "TZYX", "kept apart"),
        ("YXT", (9, 9, 5), "YXT", None),
    ],
)
def test_the_frame_axis_is_found(named, shape, axes, note):
    stack = as_stack(Stack(blank(*shape), named))
    assert stack.axes == axes
    assert note in " ".join(stack.notes) if note else not stack.notes


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (blank(9, 9), "single 2D image"),
        (blank(1, 9, 9), "only one frame"),
        (blank(40, 40, 3), "single colour image"),
        (blank(5, 4, 40), "too small"),
        (blank(5, 9, 9, dtype=complex), "complex"),
        (blank(5, 9, 9, dtype="U1"), "must hold numbers"),
        (blank(0, 9, 9), "empty"),
        (blank(5, 2, 9, 9), "ambiguous.*TCYX"),
        (Stack(blank(3, 9, 9), "CYX"), "no frame axis.*channels are not fused"),
        (Stack(blank(5, 9, 1, 9), "TZYX"), "no YX plane"),
        (Stack(blank(5, 9, 9), "TZX"), "no YX plane"),
        ([blank(9, 9), blank(9, 10)], "unequal size"),
        ("stack.tif", "is a path"),
        (None, "must be an array"),
        (blank(100_001, 9, 9), "past the limit"),
        (blank(2, 40_000, 40_000), "past the limit"),
    ],
)
def test_bad_frames_are_refused_by_cause(frames, cause):
    with pytest.raises(InputError, match=cause):
        as_stack(frames)


@pytest.mark.parametrize("axes", ["TY", "TTX", "CYX", "QYX", "T Y X", 3])
def test_bad_axes_are_refused(axes):
    with pytest.raises(InputError, match="axes"):
        as_stack(blank(5, 9, 9), axes)


def test_given_axes_win_and_keep_only_the_calibration_that_still_holds():
    channels = Stack(blank(3, 9, 9), "CYX", {"Y": 1.0, "X": 4.0}, ("a", "b", "c"))
    stack = as_stack(channels, "tyx")
    assert (stack.axes, stack.channel_names, stack.pixel_size) == ("TYX", (), 2.0)
    slices = Stack(blank(3, 9, 9), "ZYX", {"Z": 5.0, "Y": 1.0, "X": 4.0})
    assert as_stack(slices).spacing == {"Y": 1.0, "X": 4.0}
    assert as_stack(slices, "TXY").spacing == {"X": 1.0, "Y": 4.0}


def test_other_kinds_of_array_are_taken_without_a_copy():
    lazy = da.zeros((2, 5, 9, 9))
    stack = as_stack(xarray.DataArray(lazy, dims=["channel", "time", "y", "x"]))
    assert stack.axes == "CTYX"
    assert stack.data is lazy
    assert isinstance(as_stack(list(lazy[0])).data, da.Array)


def test_masked_pixels_stay_out():
    frames = np.ma.masked_equal(np.arange(162).reshape(2, 9, 9), 7)
    assert np.flatnonzero(np.isnan(as_stack(frames))).tolist() == [7]


@given(st.lists(st.tuples(st.sampled_from("TCZPSYXQQQ"), st.sampled_from([1, 3, 9])), max_size=7))
def test_any_stack_is_resolved_or_refused_and_channels_are_never_fused(dimensions):
    named = "".join(axis for axis, _ in dimensions)
    try:
        stack = as_stack(Stack(blank(*(size for _, size in dimensions)), named))
    except InputError:
        return
    assert set("TYX") <= set(stack.axes) <= set("TCZPSYX")
    assert len(set(stack.axes)) == stack.ndim
    assert named[stack.axes.index("T")] not in "CSYX"
    assert as_stack(stack).axes == stack.axes


def test_an_output_past_the_memory_is_refused():
    check_output_fits((1024, 1024))
    with pytest.raises(InputError, match="lazy=True"):
        check_output_fits((100, 2**20, 2**20))
