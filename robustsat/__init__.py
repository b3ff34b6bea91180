"""Prove whether a classifier can be fooled near a point."""

import lazy_loader

__version__ = "0.2.0"

# The public names are those of __init__.pyi. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
