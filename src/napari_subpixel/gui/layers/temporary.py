"""Layers that show something for the moment: an estimate, a preview or a comparison."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from .pictures import Picture, insert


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
            self.layers = [picture.layer() for picture in pictures]
            for layer in self.layers:
                insert(self._viewer, layer)
            return
        for layer, picture in zip(present, pictures, strict=True):
            for name in ("scale", "translate"):
                if not np.array_equal(getattr(layer, name), getattr(picture.placement, name)):
                    setattr(layer, name, getattr(picture.placement, name))
            picture.fill(layer)

    def hand_over(self, pictures: Sequence[Picture]) -> list[Image]:
        """Turn the layers into these pictures for good; nothing if none is shown.

        napari takes far longer to remove a layer and add another.
        """
        if not self.layers:
            return []
        self.show(pictures)
        layers, self.layers = self.layers, []
        for layer, picture in zip(layers, pictures, strict=True):
            for name, value in {"name": picture.name, **picture.look}.items():
                setattr(layer, name, value)
        return layers

    def clear(self) -> None:
        """Remove them."""
        layers, self.layers = self.layers, []
        for layer in layers:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
