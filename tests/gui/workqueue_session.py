"""A process of its own: run while napari redraws labels, then close the viewer during a run."""

import sys

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

viewer = napari.Viewer()
had_numba = "numba" in sys.modules
_, widget = viewer.window.add_plugin_dock_widget("napari-subpixel", "Enhance")
QApplication.processEvents()
assert ("numba" in sys.modules) == had_numba
assert "napari_subpixel.pipeline.reconstruct" not in sys.modules

frames = np.load(sys.argv[1])
viewer.add_image(frames)
labels = viewer.add_labels(frames.astype(np.int32) // 500)  # napari colours these in parallel.
widget.run_button.click()
while widget.worker.busy:
    labels.refresh()
    QApplication.processEvents()
print(widget.last_run.result.image.shape)

widget.run_button.click()
viewer.close()
QApplication.processEvents()
