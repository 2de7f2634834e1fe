"""MindSpore's operations as typed functions: torch tensors in, torch tensors out.

Each module holds one family. Importing this package imports them all, which fills the registry.
"""

import importlib
import pkgutil

from ops_map.registry import PRIMITIVES, Spec

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
