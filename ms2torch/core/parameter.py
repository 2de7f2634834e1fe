"""`Parameter` and `ParameterTuple`."""

import copy
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.initializers import initializer
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map import assignment, shapes

__all__ = ["Parameter", "ParameterTuple"]

UNNAMED = "Parameter"

#: Every Parameter alive, by id.
LIVE: "weakref.WeakValueDictionary[int, Parameter]" = weakref.WeakValueDictionary()


class Parameter(Tensor):
    """A named Tensor that is updated in place. It is taped only while a gradient asks for it."""

    __slots__ = ()

    _is_parameter = True
    #: The bridge's links to the torch Modules that share its memory.
    _followers: Iterable[Any] = ()

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
    ) -> None:
        if isinstance(default_input, bool):
            raise located(ValueError, "Parameter: the data cannot be a bool.\nPass Tensor(True).")
        if not isinstance(default_input, (Tensor, np.ndarray, np.generic, list, int, float)):
            raise located(
                TypeError,
                f"Parameter: {type(default_input).__name__} cannot become a Parameter.\n"
                "Pass a Tensor, a NumPy array, a list or a number.",
            )
        if isinstance(default_input, Tensor):
            self._t = default_input._t.detach().clone(memory_format=torch.contiguous_format)
            self.init = default_input.init
        else:
            self._t = _as_tensor(default_input)._t
        self.name = name
        self.requires_grad = requires_grad
        self.layerwise_parallel = argument(self, "layerwise_parallel", layerwise_parallel, bool)
        self.parallel_optimizer = argument(self, "parallel_optimizer", parallel_optimizer, bool)
        self.is_init = False
        LIVE[id(self)] = self

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise located(ValueError, f"Parameter: 'name' must be a string, not {name!r}.")
        self._name = (name or "").strip() or UNNAMED

    @property
    def requires_grad(self) -> bool:
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self._requires_grad = argument("Parameter", "requires_grad", value, bool)

    @property
    def data(self) -> "Parameter":
        return self

    def value(self) -> Tensor:
        return call(shapes.identity, self)

    def set_data(self, data: Any, slice_shape: bool = False) -> "Parameter":
        """Take new values, in this Parameter's dtype. Earlier `asnumpy` arrays keep the old."""
        if not isinstance(data, (Tensor, int, float)):
            raise located(
                TypeError,
                f"Parameter.set_data takes a Tensor or a number, not {type(data).__name__}.\n"
                "Wrap it with Tensor(...).",
            )
        data = call(shapes.cast, data, self.dtype)
        if state.tape is not None or torch.compiler.is_dynamo_compiling():
            call(assignment.assign, self, data)
        else:
            self._t = data._t.detach().clone(memory_format=torch.contiguous_format)
            for link in self._followers:
                link.follow_cell(self)
        return self

    def set_dtype(self, dtype: mstype.Type) -> mstype.Type:
        self._t = call(shapes.cast, self, dtype)._t.detach()
        return dtype

    def clone(self, init: Any = "same") -> "Parameter":
        twin = copy.copy(self)
        if not (isinstance(init, str) and init == "same"):
            twin.set_data(initializer(init, self.shape, self.dtype))
        return twin

    def copy(self) -> "Parameter":
        return self.clone()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        LIVE[id(self)] = self

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__


def _as_tensor(data: Any) -> Tensor:
    """Unlike in a Tensor, a bare int is int32 and a bare float is float32, in every release."""
    return Tensor(data, {int: mstype.int32, float: mstype.float32}.get(type(data)))


class ParameterTuple(tuple[Parameter, ...]):
    __slots__ = ()

    def __new__(cls, iterable: Iterable[Parameter]) -> "ParameterTuple":
        items = tuple(iterable)
        by_name: dict[str, Parameter] = {}
        for item in items:
            if not isinstance(item, Parameter):
                raise located(
                    TypeError, f"ParameterTuple holds Parameters, not {type(item).__name__}."
                )
            if by_name.setdefault(item.name, item) is not item:
                raise located(
                    ValueError,
                    f"ParameterTuple: two Parameters are named {item.name!r}.\n"
                    "Give each its own name.",
                )
        return tuple.__new__(cls, items)

    def clone(self, prefix: str, init: Any = "same") -> "ParameterTuple":
        twins = [parameter.clone(init) for parameter in self]
        for twin in twins:
            twin.name = f"{prefix}.{twin.name}"
        return ParameterTuple(twins)
