"""Fits the model to observed cases.

Names load on first use, so that the command starts without Mesa. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
