"""What stands in for ms2torch's runtime, and for what could not be translated."""

import functools
from typing import Any, NoReturn

import torch

from ops_map.generations import is_before


class Environment:
    """The settings that MindSpore's arithmetic depends on."""

    #: The program's `device_target`, if it set one.
    target: str | None = None
    graph_meaning = is_before("default_mode")
    widest_float = torch.float64
    has_foreach = False

    @property
    def tape(self) -> bool | None:
        return torch.is_grad_enabled() or None


environment = Environment()


def known(condition: Any) -> Any:
    """In a rule: false unless it can be told from the source, so the general form is taken."""
    return condition


def floats(*values: Any) -> bool:
    """In a rule: whether all are known to be numbers, or tensors of one float dtype."""
    return False


def also(**names: str) -> Any:
    """The decorated function takes each of these keywords for the one that it names."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def either(*args: Any, **keywords: Any) -> Any:
            return function(*args, **{names.get(key, key): v for key, v in keywords.items()})

        return either

    return decorate


def detached(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple(detached(item) for item in value)
    return value.detach() if isinstance(value, torch.Tensor) else value


def writing(function: Any, places: tuple[int, ...], args: Any, keywords: Any) -> Any:
    """The inputs at `places` are updated outside autograd. One that is returned is copied."""
    args = [detached(arg) if place in places else arg for place, arg in enumerate(args)]
    result = function(*args, **keywords)
    return result.clone() if any(result is args[p] for p in places if p < len(args)) else result


def stream_for(method: str, seed: int | None) -> torch.Generator | None:
    if seed is None:
        return None
    return torch.Generator(torch.get_default_device()).manual_seed(seed)


class Sparse:
    """A port has no sparse Tensors."""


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
