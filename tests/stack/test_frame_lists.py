"""The widget and the command read lists of frames alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_subpixel import InputError
from napari_subpixel.stack.frame_lists import frames_in, frames_text
from napari_subpixel.stack.limits import MAX_FRAMES

FRAME = st.integers(0, 40)


@given(st.sets(FRAME | st.just(MAX_FRAMES - 1)))
def test_a_list_of_frames_survives_being_written(frames):
    assert frames_in(frames_text(frames)) == sorted(frames)


@given(
    st.lists(st.tuples(FRAME, FRAME)),
    st.sampled_from([",", ", ", ";", " ; ", " ", "\n"]),
    st.sampled_from(["-", " - ", "–"]),
)
def test_ranges_hold_both_ends_however_they_are_typed(ranges, separator, dash):
    text = separator.join(f"{one}{dash}{other}" for one, other in ranges)
    inside = [k for k in range(41) if any(min(ends) <= k <= max(ends) for ends in ranges)]
    assert frames_in(text) == inside


@given(st.text("0123456789-–,; .x²", max_size=8))
def test_any_text_is_read_or_refused_in_words(text):
    try:
        frames = frames_in(text)
    except InputError as error:
        assert "not a frame" in str(error)
    else:
        assert frames == sorted(set(frames))
        assert all(0 <= frame < MAX_FRAMES for frame in frames)


def test_frames_as_people_type_them():
    assert frames_in(" 3;9 – 7,, 12 3") == [3, 7, 8, 9, 12]
    assert frames_text([9, 3, 8, 7]) == "3, 7-9"


@pytest.mark.parametrize("text", ["three", "-1", "1-", "1-2-3", "2.5", "0-999999999"])
def test_what_is_no_frame_is_named(text):
    with pytest.raises(InputError, match=f"'{text}' is not a frame"):
        frames_in(text)
