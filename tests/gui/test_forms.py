"""The fields stand for the options, and know when they apply."""

from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_subpixel as sp
from napari_subpixel.gui.forms.form import Form
from napari_subpixel.gui.forms.inputs import frames_in, frames_text
from napari_subpixel.gui.widgets.enhance import EnhanceWidget


@pytest.fixture
def form(model):
    return Form(model, EnhanceWidget.SECTIONS)


@given(st.sets(st.integers(0, 40)))
def test_a_list_of_frames_survives_being_written(frames):
    assert frames_in(frames_text(frames)) == sorted(frames)


def test_frames_as_people_type_them():
    assert frames_in(" 3;9 – 7,, 12 3") == [3, 7, 8, 9, 12]
    for text in ("three", "-1", "1-", "0-999999999"):
        with pytest.raises(sp.InputError, match="not a frame"):
            frames_in(text)


def test_every_option_has_a_field_with_a_tooltip(form):
    elsewhere = {"scale", "psf", "fill_factor", "tile_size"}
    assert {field.name for field in fields(sp.Options)} - set(form.widgets) == elsewhere
    assert all(form[name].tooltip for name in set(form.widgets) - {"optics", "layers"})
    assert "smooths along fibres" in form["prior"].tooltip


def test_an_untouched_form_asks_for_the_defaults(form):
    options = form.options(2)
    assert options.pop("strength") == 1
    assert options == {name: getattr(sp.Options, name) for name in options}


def test_what_does_not_apply_is_disabled_and_not_passed_on(form):
    form["threshold"].value, form["window_step"].value = "2,5", 1
    idle = {"threshold", "cutoff_ratio", "fill_null", "window_step", "registration_channel"}
    assert not any(form[name].enabled for name in idle)
    assert not idle & set(form.options(2))
    form["prior"].value, form["method"].value, form["window"].value = "huber", "multilevel", 4
    form["column_scale"].value, form["dark_level"].value = 3, "0"
    wanted = {"threshold": 2.5, "fill_null": True, "window": 4, "window_step": 1, "dark": 0}
    assert form.options(2).items() >= (wanted | {"scale": (2, 3)}).items()


@pytest.mark.parametrize("text", ["high", "4,095"])
def test_an_unclear_number_is_named(form, text):
    form["saturation"].value = text
    with pytest.raises(sp.InputError, match=f"Saturation.*{text}"):
        form.options(2)


def test_the_optics_are_remembered_but_not_those_of_a_sample(model, form, tmp_path):
    optics = form["optics"]
    optics.kind.value, optics.aperture.value = "objective", 0.45
    optics.channels[0]["objective"].value = 610
    form.choose(None, {"psf": 0.3})
    assert form.options(2)["psf"] == 0.3
    assert Form(model, EnhanceWidget.SECTIONS).options(2)["psf"] == sp.Airy(0.45, 0.61)
    assert "610" in (tmp_path / "napari-subpixel.yaml").read_text()


def test_a_measured_psf_comes_from_a_layer(model, form):
    form["optics"].kind.value = "measured"
    with pytest.raises(sp.InputError, match="one bead"):
        form.options(2)
    spot = model.add_image(np.pad([[1.0]], 3))
    form.reset_choices()
    np.testing.assert_array_equal(form.options(2)["psf"].image, spot.data)


def test_choosing_the_frame_axis_names_all_axes(model, form):
    form.choose(model.add_image(np.zeros((5, 6, 16, 16))), {})
    for axis, axes in ((0, "TZYX"), (1, "ZTYX"), (3, "ZYXT")):
        form["frame_axis"].value = axis
        assert form.options(2)["axes"] == axes
