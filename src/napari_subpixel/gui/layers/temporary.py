"""Layers that show something for the moment: an estimate, a preview or a comparison."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from .origin import KEY
from .pictures import Picture, add


class TemporaryLayers:
    """Layers on top of all others, updated in place. The user may delete them at any time."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.layers: list[Image] = []

    def show(self, pictures: Sequence[Picture]) -> None:
        """Show these in place of what was shown."""
        present = [layer for layer in self.layers if layer in self._viewer.layers]
        if [layer.ndim for layer in present] != [picture.placement.ndim for picture in pictures]:
            self.clear()
            self.layers = [add(self._viewer, picture) for picture in pictures]
            return
        for layer, picture in zip(present, pictures, strict=True):
            for name in ("scale", "translate"):
                if not np.array_equal(getattr(layer, name), getattr(picture.placement, name)):
                    setattr(layer, name, getattr(picture.placement, name))
            layer.data, layer.metadata[KEY] = picture.origin.shown, picture.origin

    def clear(self) -> None:
        layers, self.layers = self.layers, []
        for layer in layers:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
