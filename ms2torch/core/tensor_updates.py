"""2.x's methods that change a Tensor in place. Each is a write to all of it, `x[...] = value`."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase
from ops_map import indexing, sampling

#: The methods `name_` that put the result of the method `name` in place.
_OF_METHODS = (
    "add", "addmm", "clamp", "div", "erfinv", "exp", "floor", "floor_divide", "index_fill", "log",
    "masked_fill", "mul", "remainder", "scatter", "scatter_add", "sigmoid", "sign", "sub", "tanh",
)  # fmt: skip


def _refuse_generator(generator: Any) -> None:
    if generator is not None:
        raise located(
            NotImplementedError, "'generator' is not supported.\nUse mindspore.set_seed instead."
        )


class TensorUpdates(TensorBase):
    __slots__ = ()

    def copy_(self, src: Any, non_blocking: bool = False) -> Any:
        call(indexing.setitem, self, ..., src)
        return self

    def fill_(self, value: Any) -> Any:
        return self.copy_(value)

    def zero_(self) -> Any:
        return self.copy_(0)

    def uniform_(self, from_: float = 0, to: float = 1, *, generator: None = None) -> Any:
        _refuse_generator(generator)
        return self.copy_(call(sampling.uniform_real, self._t.shape) * (to - from_) + from_)

    def normal_(self, mean: float = 0, std: float = 1, *, generator: None = None) -> Any:
        _refuse_generator(generator)
        return self.copy_(call(sampling.standard_normal, self._t.shape) * std + mean)


def _in_place(name: str) -> Any:
    def method(self: Any, *args: Any, **keywords: Any) -> Any:
        return self.copy_(getattr(self, name)(*args, **keywords))

    method.__name__ = method.__qualname__ = f"{name}_"
    return method


for _name in _OF_METHODS:
    setattr(TensorUpdates, f"{_name}_", _in_place(_name))
