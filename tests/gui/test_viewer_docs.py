"""The examples in the viewer's docs run as they are printed."""

import re
from pathlib import Path

import pytest

import napari_subpixel as sp
from napari_subpixel.gui.layers.catalogue import KINDS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run_example(viewer, tmp_path, monkeypatch):
    def run(page):
        monkeypatch.chdir(tmp_path)
        (code,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
        exec(code, names := {"viewer": viewer})
        return names

    return run


def test_the_tutorials_script(run_example):
    assert run_example("tutorial.md")["result"].verdict.gains_resolution
    assert sp.read("fluorescence.ome.tif").pixel_size == pytest.approx(0.65 / 4)


def test_the_references_script(run_example):
    names = run_example("viewer.md")
    assert names["fine"].data.shape == names["control"].data.shape == (180, 180)


def test_every_kind_of_layer_is_documented():
    page = (DOCS / "viewer.md").read_text("utf-8")
    assert [kind for kind in KINDS if f"`{kind}`" not in page] == []
    assert [kind for kind in KINDS if f'"{kind}"' not in sp.enhance.__doc__] == []
