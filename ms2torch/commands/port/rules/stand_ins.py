"""What stands in for ms2torch's runtime, and for what could not be translated."""

from types import SimpleNamespace
from typing import Any, NoReturn

import torch

environment = SimpleNamespace(target=None, widest_float=torch.float64)


def known(condition: Any) -> Any:
    """In a rule: false unless it can be told from the source, so the general form is taken."""
    return condition


def current_device() -> None:
    """torch's default device."""


def leave_graph() -> None:
    pass


def is_exporting() -> bool:
    return torch.compiler.is_exporting()


def raise_failed() -> None:
    pass


def assert_async(condition: torch.Tensor, message: str) -> None:
    if not torch.compiler.is_compiling() and not condition:
        raise RuntimeError(message)


class NotPorted:
    """Stands for something of MindSpore's. It can be named and subclassed, and raises on use."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{self._name} was not ported. See the TODO(port) comments.")

    __call__ = __bool__ = __eq__ = __iter__ = __getitem__ = __instancecheck__ = _refuse

    def __hash__(self) -> int:
        return hash(self._name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return NotPorted(f"{self._name}.{name}")

    def __mro_entries__(self, bases: Any) -> Any:
        return (type("NotPorted", (), {"__new__": self._refuse}),)

    def instead(self, function: Any) -> Any:
        """As a decorator, this raises when the function is used."""
        return self
