"""What stands in for ms2torch's runtime, and for what could not be translated."""

import functools
import os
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
    #: Datasets follow it. The variable PORT_SEED stands in for a call of `set_seed`.
    seed = int(os.environ["PORT_SEED"]) if "PORT_SEED" in os.environ else None
    times_seeded = int(seed is not None)
    #: How many gradients are being taken, one inside another.
    gradients = 0
    #: While each operation casts its inputs, what chooses their dtype.
    precision: Any = None

    def __init__(self) -> None:
        self.context: dict[str, Any] = {}
        self.parallel: dict[str, Any] = {}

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


def stops_no_gradient(x: Any, dtype: Any) -> bool:
    """In a rule: whether torch's cast of x to `dtype` is known to lose no gradient."""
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
        items = [detached(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value.detach() if isinstance(value, torch.Tensor) else value


def writing(function: Any, places: tuple[int, ...], args: Any, keywords: Any) -> Any:
    """The inputs at `places` are updated outside autograd. One that is returned is copied."""
    args = [detached(arg) if place in places else arg for place, arg in enumerate(args)]
    result = function(*args, **keywords)
    return result.clone() if any(result is args[p] for p in places if p < len(args)) else result


def updating(function: Any, args: Any, keywords: Any) -> Any:
    """The first input is updated, and the result has a gradient."""
    if not (torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in args)):
        return writing(function, (0,), args, keywords)
    result = function(twin := args[0].clone(), *args[1:], **keywords)
    args[0].detach().copy_(twin.detach())
    return result


def own_stream(*seeds: int) -> torch.Generator | None:
    """With seeds, a primitive draws the same in every run, though not what MindSpore draws."""
    if not any(seeds):
        return None
    return torch.Generator(torch.get_default_device()).manual_seed(hash(seeds) % 2**63)


def current_device() -> torch.device:
    """Dynamo cannot trace torch's own function, and follows the default device by itself."""
    return None if torch.compiler.is_compiling() else torch.get_default_device()  # type: ignore[return-value]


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
