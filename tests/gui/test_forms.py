"""The fields stand for the options, and know when they apply."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal

import numpy as np
import pytest
from cyclopts import App

import napari_subpixel as sp
from napari_subpixel.cli import flags
from napari_subpixel.gui.forms.fields import FIELDS, names_in
from napari_subpixel.gui.forms.form import Form
from napari_subpixel.gui.widgets.enhance import EnhanceWidget
from napari_subpixel.pipeline.options import Shown, definitions


@pytest.fixture
def form(model):
    return Form(model, EnhanceWidget.SECTIONS)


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


@dataclass(frozen=True, kw_only=True)
class MoreOptions:
    """Options that the product does not have.

    Parameters
    ----------
    flavour
        Which taste.
    """

    flavour: Annotated[Literal["sweet", "sour"] | None, Shown("Image", blank="any")] = None
    rounds: Annotated[int, Shown("Image", limits=(1, 9), needs="flavour", being="sour")] = 3


def test_one_definition_gives_a_field_and_a_flag(model, monkeypatch):
    for name, definition in definitions(MoreOptions).items():
        monkeypatch.setitem(FIELDS, name, definition)
        monkeypatch.setitem(definitions(sp.Options), name, definition)
    form = Form(model, EnhanceWidget.SECTIONS | {"Image": names_in("Image")})
    assert (form["flavour"].label, form["flavour"].current_choice) == ("Flavour", "any")
    assert "Which taste." in form["flavour"].tooltip
    assert not {"flavour", "rounds"} & set(form.options(2))
    form["flavour"].value = "sour"
    assert form.options(2).items() >= {"flavour": "sour", "rounds": 3}.items()

    flag_class, app = flags.flag_class(), App(result_action="return_value")

    @app.default
    def command(*, typed: flag_class | None = None):
        return flags.given(typed)

    assert app("--flavour sweet --rounds 4") == {"flavour": "sweet", "rounds": 4}


def test_a_heading_unfolds_its_section_and_names_what_is_set(form):
    section = form.sections["Motion"]
    form["exclude"].value, form["reference"].value = "3; 5", 0
    assert section.text() == "▸ Motion: reference, leave out"
    assert section.content().isHidden()
    section.toggleButton().click()
    assert not section.content().isHidden()
    form.choose(None, {})
    assert section.text() == "▾ Motion"
