"""Nightmoves recognises human actions in dark video: `nightmoves.predict("clip.mp4").label`."""

import lazy_loader

__version__ = "0.2.0"

# The names are in `__init__.pyi`. Each is imported on first use, so that `predict` does not wait
# for Numba or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
