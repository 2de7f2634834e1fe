"""The targets that `compare` makes of a user's Cell or function."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.autodiff import engine
from ms2torch.capture.agreement import uneven
from ms2torch.capture.roots import title
from ms2torch.core.cell import Cell
from ms2torch.core.runner import Target, identify
from ms2torch.core.wrapping import TensorBase, tensors_in, wrap_tensor


class Function:
    """Any callable, as a target."""

    _always_graph = False
    _fuse_: str | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.body = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        return self.body(*args, **kwargs)

    def _identity_(self) -> tuple[Any, Any]:
        return identify(self.body)


class Apart(Function):
    """A target with graphs of its own, so that making them does not use up the program's."""

    def __init__(self, target: Target, purpose: str) -> None:
        super().__init__(target._forward_)
        self.__name__ = title(target)
        self._always_graph = target._always_graph
        self.holder, key = target._identity_()
        self.key = (purpose, key)

    def _identity_(self) -> tuple[Any, Any]:
        return self.holder, self.key


class AllGradients(Apart):
    """The gradients of a target, for its float inputs and the weights of `cells`."""

    def __init__(self, target: Target, cells: Sequence[Cell]) -> None:
        super().__init__(target, "gradients")
        weights = {id(p): p for cell in cells for p in cell._params.values() if p is not None}
        trained = [p for p in weights.values() if p.requires_grad and p._t.is_floating_point()]
        self.weights = tuple(sorted(trained, key=lambda weight: weight.name))
        self.names = tuple(distinct([weight.name for weight in self.weights]))

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        floats = [
            i for i, a in enumerate(args) if isinstance(a, TensorBase) and a._t.is_floating_point()
        ]
        found = engine.differentiate(self._weighted, args, kwargs, floats, self.weights)
        names = [*[f"input {i}" for i in floats], *self.names]
        return dict(zip(names, [*found.inputs, *found.weights], strict=True))

    def _weighted(self, *args: object, **kwargs: object) -> Any:
        outputs = [t._t for t in tensors_in(self.body(*args, **kwargs))]
        return [wrap_tensor(t * uneven(t)) for t in outputs if t.is_floating_point()]


def distinct(names: list[str]) -> list[str]:
    """`names`, with primes after those that repeat."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "'"
        found[name] = None
    return list(found)
