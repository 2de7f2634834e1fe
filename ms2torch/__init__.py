"""Run unmodified MindSpore programs on PyTorch.

This package is also MindSpore's namespace: `import ms2torch as ms`. That part loads on first use,
so that the pytest plugin and the command line do not import torch.

The hook imports it before pytest starts, so pytest is told: PYTEST_DONT_REWRITE.
"""

from typing import TYPE_CHECKING, Any

from ms2torch.compat import importing as _importing
from ms2torch.compat.importing import install

if TYPE_CHECKING:
    from ms2torch.bridge import from_torch, to_torch
    from ms2torch.commands.compare.comparer import Comparer, compare
    from ms2torch.commands.doctor import run_check
    from ms2torch.compat.namespace import *

_COMMANDS = {"compare": "compare.comparer", "Comparer": "compare.comparer", "run_check": "doctor"}

_importing.serve_own_paths()


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext ms2torch`."""
    _importing.install_for(["."], {})


def __getattr__(name: str) -> Any:
    if name in _COMMANDS:
        from importlib import import_module

        import_module("ms2torch.core")  # It must be the first to import torch.
        return getattr(import_module(f"ms2torch.commands.{_COMMANDS[name]}"), name)
    return _importing.root_attribute(name)


def __dir__() -> list[str]:
    ours = (*_COMMANDS, "from_torch", "to_torch")
    return sorted({*globals(), *_importing.root_attribute("__all__"), *ours})
