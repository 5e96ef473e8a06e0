"""A compiled sweep engine for latent MDPs with prospective side information.

__init__.pyi lists the public names. Each loads on first use, so the command line starts without
Numba.
"""

import lazy_loader

__version__ = "0.5.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
