"""Respiratory viruses that circulate together in a city.

Names load on first use, so that `respvirus.io` and the command start without Mesa. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
