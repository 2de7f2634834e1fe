"""MindSpore's operations as typed functions: torch tensors in, torch tensors out.

Each folder holds one subject, and each module one family. Importing this package imports them
all, which fills the registry.
"""

import importlib
import pkgutil

from ops_map.registry import PRIMITIVES, Spec

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
