"""A part of a form that folds away."""

from collections.abc import Iterable

from qtpy.QtWidgets import QPushButton, QSizePolicy, QVBoxLayout, QWidget


class Section(QWidget):
    """Fields under a heading. Its arrow is text, so that it follows napari's theme."""

    def __init__(self, title: str, parts: Iterable[QWidget]) -> None:
        super().__init__()
        self.heading = QPushButton()
        self.heading.setCheckable(True)
        self.heading.setStyleSheet("QPushButton {text-align: left;}")
        self.heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.heading.toggled.connect(lambda: self.set_title(self._title))
        self._body = QWidget()
        inside, layout = QVBoxLayout(self._body), QVBoxLayout(self)
        inside.setContentsMargins(6, 4, 2, 6)
        for part in parts:
            inside.addWidget(part)
        layout.setContentsMargins(0, 2, 0, 2)
        layout.setSpacing(0)
        layout.addWidget(self.heading)
        layout.addWidget(self._body)
        self.set_title(title)

    def set_title(self, title: str) -> None:
        """Change the heading's words."""
        self._title, unfolded = title, self.heading.isChecked()
        self.heading.setText(f"{'▾' if unfolded else '▸'} {title}")
        self._body.setVisible(unfolded)
