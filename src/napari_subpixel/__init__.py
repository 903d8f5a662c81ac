"""One sharper, finer image from a stack of slightly shifted camera frames."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so that importing the
# package costs neither numba nor Qt.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
