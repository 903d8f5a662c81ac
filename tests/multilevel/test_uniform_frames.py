"""Wu and Hung's eq. 13 and 14. They count positions from 1, so their z8 is `frames[7]`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_subpixel as sp
from napari_subpixel.model.motion import Motion
from napari_subpixel.multilevel.fill import fill_null

SIDE = 12
INSIDE = np.s_[..., 4:-4, 4:-4]


def weight(*distances):
    """The Gaussian of sigma 0.5, for distances in fine pixels."""
    return np.exp(-2 * np.sum(np.square(distances)))


def noise(count, shape=(SIDE, SIDE)):
    return np.random.default_rng(0).random((count, *shape), np.float32)


def test_a_frame_goes_to_its_four_nearest_positions():
    """Their Fig. 4: one frame makes up z2, z3, z6 and z7, and the other z11, z12, z15 and z16."""
    frames = noise(2)
    uniform = sp.resample(frames, np.array([[0.4, 1.6], [2.5, 2.4]]) / 4, 4)
    assert list(np.flatnonzero(~uniform.is_null) + 1) == [2, 3, 6, 7, 11, 12, 15, 16]
    for frame, numbers in zip(frames, [(2, 3, 6, 7), (11, 12, 15, 16)], strict=True):
        for number in numbers:
            np.testing.assert_allclose(uniform.frames[number - 1], frame, atol=1e-6)
    np.testing.assert_array_equal(uniform.shifts[[0, 1, 4]], [[0, 0], [0, 0.25], [0.25, 0]])


def test_frames_are_weighted_by_a_gaussian_of_their_distance():
    frames = noise(3)
    uniform = sp.resample(frames, np.array([[0, 0], [0.2, 0.4], [0.5, -0.5]]) / 2, 2)
    weights = np.array([1, weight(0.2, 0.4), weight(0.5, 0.5)])
    expected = np.average(frames, axis=0, weights=weights)
    np.testing.assert_allclose(uniform.frames[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("shift", "position", "carry"),
    [((2.5, 0), 2, (2, 0)), ((-0.5, -1.5), 3, (-1, -2)), ((0.97, -2.49), 1, (1, -3))],
)
def test_whole_pixels_of_a_shift_are_carried(shift, position, carry):
    frames = noise(2)
    uniform = sp.resample(frames, [(np.nan, np.nan), shift], 2)
    assert list(np.flatnonzero(~uniform.is_null)) == [position]
    moved = np.roll(frames[1], carry, (0, 1))
    np.testing.assert_allclose(uniform.frames[position][INSIDE], moved[INSIDE], atol=1e-6)


def test_a_quarter_turn_is_undone_exactly():
    scene = noise(1)[0]
    turn = [[0, 1, 0.5], [-1, 0, SIDE - 1], [0, 0, 1]]
    uniform = sp.resample(np.array([0 * scene, np.rot90(scene)]), [np.eye(3), turn], 2)
    assert list(uniform.is_null) == [False, True, False, True]
    np.testing.assert_allclose(uniform.frames[2], scene, atol=1e-6)


def test_turned_frames_match_a_search_for_each_pixels_nearest_neighbour():
    frames, scale, angles = noise(5), 3, np.radians([0, 4, -9, 17, 30])
    transforms = Motion.of_shifts(
        np.random.default_rng(1).uniform(-1, 1, (5, 2)), (1, 1)
    ).transforms
    transforms[:, :2, :2] = [[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in angles]
    uniform, checked = sp.resample(frames, transforms, scale), 0
    for position, row, col in np.ndindex(scale**2, 4, 4):
        place, values, weights = uniform.shifts[position] + (row + 4, col + 4), [], []
        for frame, transform in zip(frames, transforms, strict=True):
            nearest = np.rint(np.linalg.solve(transform, [*place, 1])).astype(int)
            distance = ((transform @ nearest)[:2] - place) * scale
            if abs(distance).max() < 0.7 and nearest.min() >= 0 and nearest.max() < SIDE:
                values.append(frame[nearest[0], nearest[1]])
                weights.append(weight(*distance))
        if values:
            checked += 1
            found = uniform.frames[position, row + 4, col + 4]
            assert found == pytest.approx(np.average(values, weights=weights), abs=1e-5)
    assert checked > 80


def test_frame_8_is_filled_from_1_3_7_11_and_12():
    """Their Fig. 6. z1 is the neighbour in the next pixel along the row."""
    z = dict(zip((1, 3, 7, 11, 12), frames := noise(5), strict=True))
    uniform = sp.resample(frames, [np.divide(divmod(number - 1, 4), 4) for number in z], 4)
    beside, diagonal = weight(1), weight(1, 1)
    expected = diagonal * (np.roll(z[1], -1, 1) + z[3] + z[11]) + beside * (z[7] + z[12])
    expected /= 3 * diagonal + 2 * beside
    assert uniform.is_null[7]
    np.testing.assert_allclose(uniform.frames[7][:, :-1], expected[:, :-1], atol=1e-6)


def test_a_wide_hole_is_filled_ring_after_ring():
    row = np.array([[2, *[np.nan] * 5, 8]], np.float32)
    fill_null(row)
    np.testing.assert_allclose(row, [[2, 2, 2, 5, 8, 8, 8]], rtol=1e-6)


def test_zhang_takes_the_nearest_position_alone_and_fills_nothing():
    frames = noise(2)
    uniform = sp.resample(frames, [(0, 0), (0.3, 0.2)], 2, fill_null=False)
    assert list(uniform.is_null) == [False, True, False, True]
    np.testing.assert_allclose(uniform.frames[[0, 2]], frames, atol=1e-6)
    assert np.isnan(uniform.frames[[1, 3]]).all()


def test_missing_pixels_are_filled_like_null_frames():
    frames = np.arange(4, dtype=np.float32)[:, None, None] * np.ones((SIDE, SIDE))
    frames[0, 5, 5] = np.nan
    uniform = sp.resample(frames, np.array(list(np.ndindex(2, 2))) / 2, 2)
    expected = (weight(1) * (2 * 1 + 2 * 2) + weight(1, 1) * 4 * 3) / (
        4 * (weight(1) + weight(1, 1))
    )
    assert uniform.frames[0, 5, 5] == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.floats(-2.5, 2.5), st.floats(-2.5, 2.5)), min_size=2, max_size=5),
    st.tuples(st.integers(1, 7), st.integers(1, 7)),
)
def test_a_ramp_is_sampled_within_reach_of_each_position(shifts, scale):
    rows, cols = np.indices((SIDE, SIDE))
    frames = np.array([rows + down + 0.1 * (cols + across) for down, across in shifts])
    uniform = sp.resample(frames, shifts, scale)
    truth = np.array([rows + down + 0.1 * (cols + across) for down, across in uniform.shifts])
    errors = np.abs(uniform.frames - truth)[INSIDE].max((1, 2))
    assert np.isfinite(uniform.frames).all()
    assert errors[~uniform.is_null].max() <= 0.7 / scale[0] + 0.07 / scale[1] + 1e-4


def test_other_axes_are_kept_and_positions_have_their_own_nulls():
    frames = noise(12).reshape(2, 2, 3, SIDE, SIDE).transpose(0, 1, 3, 4, 2)
    shifts = [[(0, 0), (0, 0.5)], [(0, 0), (0.5, 0.5)]]
    uniform = sp.resample(frames, shifts, 2, axes="PTYXS")
    assert uniform.frames.shape == (2, 4, SIDE, SIDE, 3)
    assert uniform.is_null.tolist() == [[False, False, True, True], [False, True, True, False]]
    np.testing.assert_allclose(uniform.frames[[0, 1], [1, 3]], frames[:, 1], atol=1e-6)


def test_a_frame_that_has_drifted_away_does_not_count_as_reaching():
    uniform = sp.resample(noise(2), [(0, 0), (0, SIDE - 1.5)], 2)
    assert list(uniform.is_null) == [False, True, True, True]


def test_a_later_edit_of_the_frames_does_not_show():
    frames = noise(2)
    uniform = sp.resample(frames, [(0, 0), (0.5, 0.5)], 2)
    frames[:] = 0
    np.testing.assert_allclose(uniform.frames[0], noise(2)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("registration", "scale", "words"),
    [
        (None, 2, "register"),
        ([(0, 0)] * 3, 2, "for 3 frames"),
        (np.full((2, 2), np.nan), 2, "places none"),
        ([(0, 0)] * 2, 2.5, "whole number"),
    ],
)
def test_bad_input_is_named(registration, scale, words):
    with pytest.raises(sp.InputError, match=words):
        sp.resample(noise(2), registration, scale)
