"""2.x's methods that change a Tensor in place. Each is a write to all of it, `x[...] = value`."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map import indexing, sampling

#: The methods `name_` that put the result of the method `name` in place.
_OF_METHODS = (
    "add", "addmm", "clamp", "div", "erfinv", "exp", "floor", "floor_divide", "index_fill", "log",
    "masked_fill", "mul", "remainder", "scatter", "scatter_add", "sigmoid", "sign", "sub", "tanh",
)  # fmt: skip


def _stream(generator: Any) -> Any:
    if generator is not None and not hasattr(generator, "stream"):
        raise located(TypeError, f"'generator' must be a mindspore.Generator, not {generator!r}.")
    return None if generator is None else generator.stream()


class TensorUpdates(TensorBase):
    __slots__ = ()

    def copy_(self, src: Any, non_blocking: bool = False) -> Any:
        call(indexing.setitem, self, ..., src)
        return self

    def fill_(self, value: Any) -> Any:
        return self.copy_(value)

    def zero_(self) -> Any:
        return self.copy_(0)

    def _shares(self, generator: Any) -> Any:
        return call(sampling.uniform_real, self._t.shape, generator=_stream(generator))

    def uniform_(self, from_: float = 0, to: float = 1, *, generator: Any = None) -> Any:
        return self.copy_(self._shares(generator) * (to - from_) + from_)

    def normal_(self, mean: float = 0, std: float = 1, *, generator: Any = None) -> Any:
        draws = call(sampling.standard_normal, self._t.shape, generator=_stream(generator))
        return self.copy_(draws * std + mean)

    def exponential_(self, lambd: float = 1, *, generator: Any = None) -> Any:
        return self.copy_(-(-self._shares(generator)).log1p() / lambd)

    def random_(self: Any, from_: int = 0, to: int | None = None, *, generator: Any = None) -> Any:
        drawn = self._t.detach().clone().random_(from_, to, generator=_stream(generator))
        return self.copy_(wrap_tensor(drawn))

    def bernoulli_(self, p: Any = 0.5, *, generator: Any = None) -> Any:
        return self.copy_(self._shares(generator) < p)


def in_place(name: str) -> Any:
    def method(self: Any, *args: Any, **keywords: Any) -> Any:
        return self.copy_(getattr(self, name)(*args, **keywords))

    method.__name__ = method.__qualname__ = f"{name}_"
    return method


for _name in _OF_METHODS:
    setattr(TensorUpdates, f"{_name}_", in_place(_name))
