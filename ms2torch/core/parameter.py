"""`Parameter` and `ParameterTuple`."""

from __future__ import annotations

import copy
import functools
import re
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch

from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients import claims
from ms2torch.core.gradients.parameter_info import InfoOf, ParamInfo
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.launching import switches
from ms2torch.core.hooks import HookHandle
from ms2torch.core.old_keywords import also
from ms2torch.core.random.initializers import initializer
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import wrap_host
from ops_map.arrays import assignment, shapes
from ops_map.generations import is_before, means_old
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.hints import ArrayLike, Init
    from ms2torch.core.random.initializers import Initializer

__all__ = ["Parameter", "ParameterTuple"]

UNNAMED = "Parameter"
LONGEST_NAME = 1024

#: Every Parameter alive, by id.
LIVE: weakref.WeakValueDictionary[int, Parameter] = weakref.WeakValueDictionary()


class Parameter(Tensor):
    """A named Tensor that is updated in place. It is taped only while a gradient asks for it."""

    __slots__ = ()

    _is_parameter = True
    #: The bridge's links to the torch Modules that share its memory.
    _followers: Iterable[Any] = ()

    #: How MindSpore would spread this Parameter over devices and servers. They change no result.
    comm_fusion = 1
    parallel_optimizer_comm_recompute = False
    sliced = False
    unique = False  # type: ignore[assignment]
    cache_enable = False
    cache_shape: Any = ()
    is_param_ps = False
    is_in_parallel = False
    requires_aggr = True
    layerwise_parallel = False
    key = -1
    #: A Parameter is filled when it is made, so it has no stand-in and no pending initializer.
    inited_param = None
    init_mode = None

    def __init__(
        self,
        default_input: ArrayLike | Initializer,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        """The last two say where and in what layout MindSpore keeps it, and change no value."""
        if storage_format or device is not None:
            argument(self, "storage_format", storage_format, Literal["", "FRACTAL_NZ"])
            argument(self, "device", device or "CPU", Literal["CPU", "Remote"])
        if isinstance(default_input, bool):
            raise located(ValueError, "Parameter: the data cannot be a bool.\nPass Tensor(True).")
        if not isinstance(default_input, (Tensor, np.ndarray, np.generic, list, int, float)):
            raise located(
                TypeError,
                f"Parameter: {type(default_input).__name__} cannot become a Parameter.\n"
                "Pass a Tensor, a NumPy array, a list or a number.",
            )
        if isinstance(default_input, Tensor):
            self._take_copy_of(default_input)
            self.init = default_input.init
        else:
            self._take_copy_of(_as_tensor(default_input))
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
        if name is not None and len(name.strip()) > LONGEST_NAME:
            raise located(
                ValueError,
                f"Parameter: 'name' has {len(name)} characters, and may have {LONGEST_NAME}.",
            )
        self._name = (name or "").strip() or UNNAMED

    @property
    def param_info(self) -> ParamInfo:
        return InfoOf(self)

    @param_info.setter
    def param_info(self, info: ParamInfo) -> None:
        for name, value in vars(info.clone()).items():
            setattr(self, name, value)

    def __parameter__(self) -> None:
        """Libraries know a Parameter by this name."""

    @property
    def data(self) -> Tensor:
        """From 2.8 it passes no gradient. A write to it still reaches the Parameter."""
        if is_before("parameter_data"):
            return self
        if residence.is_waiting(self):
            values = wrap_host(residence.nearest(self).detach(), is_shared=True)
        else:
            values = self.detach()
        values._data_of = self
        return values

    @data.setter
    def data(self, value: object) -> None:
        self.set_data(value)

    def set_data(self, data: object, slice_shape: bool = False) -> Parameter:
        """Take new values, in this Parameter's dtype. Earlier `asnumpy` arrays keep the old."""
        if not isinstance(data, (Tensor, int, float)):
            raise located(
                TypeError,
                f"Parameter.set_data takes a Tensor or a number, not {type(data).__name__}.\n"
                "Wrap it with Tensor(...).",
            )
        self._expect_fit(data, slice_shape)
        if not (isinstance(data, Tensor) and data.dtype is self.dtype):
            data = call(shapes.cast, data, self.dtype)
        if state.tape is not None or torch.compiler.is_dynamo_compiling():
            call(assignment.assign, self, data)
        else:
            self._load(data)
        return self

    def _load(self, data: Any) -> None:
        claims.load(Tape(), self, data)

    def _take_loaded(self, data: Any) -> None:
        was_spread = residence.is_spread(self)
        self._take_copy_of(data)
        if was_spread and switches.sharding is not None:
            switches.sharding.settle(self)
        for link in self._followers:
            link.follow_cell(self)

    def _expect_fit(self, data: Any, slice_shape: bool) -> None:
        is_tensor = isinstance(data, Tensor)
        if isinstance(data, float) and self.dtype in mstype.int_type:
            raise located(TypeError, f"Parameter.set_data: {data} does not fit {self.dtype}.")
        shape = data.shape if is_tensor else ()
        if shape != self.shape and not slice_shape and means_old("set_data"):
            raise located(
                ValueError,
                f"Parameter.set_data: the shape {shape} is not that of {self.name}, {self.shape}.\n"
                "To change the shape, pass slice_shape=True.",
            )
        if is_tensor and _is_wider(data.dtype, self.dtype) and means_old("set_data"):
            raise located(
                TypeError,
                f"Parameter.set_data: {data.dtype} is wider than {self.name}'s {self.dtype}.\n"
                "Convert the data with astype.",
            )

    @also(hook="hook_fn")
    def register_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        return super().register_hook(hook_fn)

    def add_pipeline_stage(self, stage: int) -> None:
        if not isinstance(stage, int) or stage < 0:
            raise located(TypeError, f"Parameter: 'stage' must be an int from 0 up, not {stage!r}.")
        self._stages |= {stage}
        if switches.sharding is not None:
            switches.sharding.settle(self)

    def set_param_ps(self, init_in_server: bool = False) -> None:
        raise located(
            RuntimeError,
            "Parameter.set_param_ps: there is no parameter server.\n"
            "Leave this call out, to keep the Parameter in this process.",
        )

    def clone(self, init: Init = "same") -> Parameter:
        name = init if isinstance(init, str) else None
        if switches.sharding is not None and name == "zeros" and self.size:
            twin, name = switches.sharding.zeros_like(self), "same"
        else:
            twin = copy.copy(self)
        twin.is_init = False
        if switches.sharding is not None:
            twin._cut_like = self
        if name != "same":
            twin.set_data(initializer(init, self.shape, self.dtype))
        return twin

    def copy(self) -> Parameter:
        return self.clone()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        LIVE[id(self)] = self

    def __repr__(self) -> str:
        leave_graph()
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__


def _is_wider(dtype: mstype.Type, than: mstype.Type) -> bool:
    order = mstype.implicit_conversion_seq
    return dtype in order and than in order and order[dtype] > order[than]


def _as_tensor(data: object) -> Tensor:
    """Unlike in a Tensor, a bare int is int32 and a bare float is float32, in every release."""
    return Tensor(data, {int: mstype.int32, float: mstype.float32}.get(type(data)))


def _number(name: str, namesakes: Iterable[Parameter]) -> None:
    if not means_old("tuple_names"):
        raise located(
            ValueError,
            f"ParameterTuple: two Parameters are named {name!r}.\nGive each its own name.",
        )
    for count, parameter in enumerate(namesakes):
        parameter.name = f"{name}_{count}"


class ParameterTuple(tuple[Parameter, ...]):
    __slots__ = ()

    def __new__(cls, iterable: Iterable[Parameter]) -> ParameterTuple:
        items = tuple(iterable)
        by_name: dict[str, dict[int, Parameter]] = {}
        for item in items:
            if not isinstance(item, Parameter):
                raise located(
                    TypeError, f"ParameterTuple holds Parameters, not {type(item).__name__}."
                )
            by_name.setdefault(item.name, {})[id(item)] = item
        for name, namesakes in by_name.items():
            if len(namesakes) > 1:
                _number(name, namesakes.values())
        return tuple.__new__(cls, items)

    def clone(self, prefix: str, init: Init = "same") -> ParameterTuple:
        if not re.fullmatch(r"\w[\w.]*", prefix, re.ASCII):
            raise located(
                ValueError,
                f"ParameterTuple.clone: {prefix!r} is no prefix.\n"
                "Use letters, digits, underscores and dots.",
            )
        twins = [parameter.clone(init) for parameter in self]
        for twin in twins:
            twin.name = f"{prefix}.{twin.name}"
        if prefix == "accu_grads" and context.parallel_settings().get("pipeline_stages", 1) > 1:
            for parameter, twin in zip(self, twins, strict=True):
                parameter.register_hook(functools.partial(_accumulate, twin))
        return ParameterTuple(twins)


def _accumulate(total: Parameter, gradient: Tensor) -> None:
    """In a pipeline MindSpore's compiler does this, and the program's own step reads the total."""
    call(assignment.assign_add, total, call(shapes.cast, gradient, total.dtype))
