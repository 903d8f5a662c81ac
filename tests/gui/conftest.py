"""One real viewer for all tests, emptied after each, and a small stack with a known truth."""

import gc
from types import SimpleNamespace

import napari
import numpy as np
import pytest
from napari import settings
from napari.components import ViewerModel
from npe2 import PluginManager
from qtpy.QtWidgets import QFileDialog
from scipy.special import erf

from napari_subpixel.gui.worker import unfinished


@pytest.fixture(scope="session")
def real_viewer(qapp, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The user's own settings are neither read nor changed.
        patch.setattr(settings, "_SETTINGS", settings.NapariSettings(config_path=None))
        settings.get_settings().experimental.triangulation_backend = "pure_python"  # No compiling.
        viewer = napari.Viewer()
        viewer.window.resize(1100, 700)
        yield viewer
        viewer.close()
        gc.unfreeze()


@pytest.fixture(autouse=True)
def fresh_plugin_settings(monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "_CFG_PATH", str(tmp_path / "settings.yaml"))
    monkeypatch.setattr(settings, "_PLUGIN_SETTINGS", {})


@pytest.fixture
def settle(qtbot):
    """Wait until all workers have ended and called back."""

    def wait():
        qtbot.wait(1)
        qtbot.waitUntil(lambda: not unfinished, timeout=120_000)

    return wait


@pytest.fixture
def viewer(real_viewer, settle):
    gc.freeze()  # napari collects all garbage for each layer that it removes.
    yield real_viewer
    real_viewer.layers.clear()
    settle()
    for dock in list(real_viewer.window.dock_widgets.values()):
        native = getattr(dock, "native", dock)
        real_viewer.window.remove_dock_widget(native)
        native.deleteLater()


@pytest.fixture
def model(qapp):
    """A viewer without a window, for geometry."""
    PluginManager.instance().discover()  # Otherwise only a window would do that.
    return ViewerModel()


@pytest.fixture
def dock(viewer):
    """Open one of the plugin's widgets, as the menu does."""
    return lambda name="Enhance": viewer.window.add_plugin_dock_widget("napari-subpixel", name)[1]


@pytest.fixture
def choose_file(monkeypatch):
    """Answer the next file dialogs with this path."""

    def choose(path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *arguments: (str(path), ""))

    return choose


@pytest.fixture(scope="session")
def beads():
    """Nine frames of beads, at the shifts {0, 1, 2}² / 4. The first bead stands alone."""
    rng = np.random.default_rng(0)
    places = np.vstack([(8.3, 10.6), rng.uniform((17, 2), (37, 45), (40, 2))])
    shifts = np.indices((3, 3)).reshape(2, -1).T / 4

    def profile(size, centres):
        edges = np.arange(size + 1) - 0.5 - centres[:, None]
        return np.diff(erf(edges / (0.6 * np.sqrt(2))), axis=1) / 2

    light = [profile(40, places[:, 0] - y).T @ profile(48, places[:, 1] - x) for y, x in shifts]
    frames = (5000 * np.array(light) + rng.normal(100, 1, (9, 40, 48))).astype(np.float32)

    def centroid(plane, near, reach):
        start = np.maximum(np.round(np.subtract(near, reach)).astype(int), 0)
        stop = np.round(np.add(near, reach)).astype(int) + 1
        patch = np.asarray(plane)[start[0] : stop[0], start[1] : stop[1]] - 100
        return start + np.tensordot(np.indices(patch.shape), patch) / patch.sum()

    def in_world(layer, source, *index):
        """Where a slice of `layer` shows the first bead, and where `source` has it in truth."""
        truth = source.data_to_world([0] * (source.ndim - 2) + list(places[0]))[-2:]
        near = layer.world_to_data([0] * (layer.ndim - 2) + list(truth))[-2:]
        found = centroid(layer.data[index], near, 3 * source.scale[-2:] / layer.scale[-2:])
        return np.array(layer.data_to_world([*index, *found])[-2:]), np.array(truth)

    return SimpleNamespace(frames=frames, shifts=shifts, first=places[0], in_world=in_world)
