"""The wrapper round a torch tensor, and the passage between wrapped and plain values."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch

from ms2torch.core.conversion import from_array
from ms2torch.core.dtype import FROM_TORCH, Type
from ms2torch.core.hardware import residence
from ms2torch.core.state import state

if TYPE_CHECKING:
    from ms2torch.core.tensor import Tensor


class TensorBase:
    """The data of a Tensor, without its methods."""

    __slots__ = ("__dict__", "__weakref__", "_t")

    #: Reading it uploads a Tensor that is still on the host; `residence` says how.
    _t: torch.Tensor
    _host: residence.HostCopy | None = None
    #: False for a placeholder.
    _has_values: ClassVar[bool] = True
    #: The class that results are made of.
    _result_class: ClassVar[type["Tensor"]]
    _is_parameter = False
    #: It is a gradient that holds only some rows.
    _is_rows: ClassVar[bool] = False
    #: Under a gradient, the float tensor that carries an integer's gradient.
    _shadow: torch.Tensor | None = None
    #: For a view that passes writes on: its base, and how it was taken from that.
    _origin: tuple[Any, ...] | None = None
    #: The views that this tensor is the base of.
    _views: tuple["TensorBase", ...] = ()
    #: The Parameter whose `data` this is.
    _data_of: Any = None
    #: What `register_hook` was given, outside a gradient.
    _hooks: list[Any] | None = None
    #: It is in a container that was passed through `mutable`, which therefore has a gradient.
    _in_mutable = False
    #: It came into a graph inside a container, which makes it a constant there unless `mutable`.
    _came_packed = False
    #: In a graph, `+=` or its like has changed it in place.
    _is_augmented = False
    #: It was computed from sharded gradients.
    _of_slices = False
    #: What MindSpore would then have on this rank, if that is known.
    _share: Any = None
    #: When sharding, the Parameter that it is a cast of.
    _cast_from: Any = None
    #: A Parameter's shape and cuts under its strategy, and the Parameter that it is a clone of.
    _cuts: Any = None
    _cut_like: Any = None
    #: The stages of a pipeline that use a Parameter.
    _stages: frozenset[int] = frozenset()
    #: It was loaded as this rank's slice: its name in the checkpoint, and that file's strategy.
    _slice_of: Any = None


def wrap_tensor(tensor: torch.Tensor) -> "Tensor":
    # Dynamo replays an escaping object's constructor arguments, so there must be none.
    wrapper = object.__new__(TensorBase._result_class)
    wrapper._t = tensor
    tape = state.tape
    if tape is not None:
        tape.track(wrapper)
    return wrapper


def wrap_host(values: torch.Tensor, *, is_shared: bool = False, is_batch: bool = False) -> "Tensor":
    """A Tensor over memory of the host's, which stays there until an operation needs it."""
    wrapper = object.__new__(TensorBase._result_class)
    residence.place(wrapper, values, is_shared=is_shared, is_batch=is_batch)
    return wrapper


def wrap(value: object) -> Any:
    if isinstance(value, torch.Tensor):
        return wrap_tensor(value)
    if isinstance(value, (tuple, list)):
        return tuple([wrap(item) for item in value])
    return FROM_TORCH[value] if isinstance(value, torch.dtype) else value


def unwrap(value: object) -> Any:
    if isinstance(value, TensorBase):
        return value._t
    if value is None or type(value) in (int, float, bool, str) or value is Ellipsis:
        return value
    if isinstance(value, tuple):
        return tuple([unwrap(item) for item in value])
    if isinstance(value, list):
        return [unwrap(item) for item in value]
    if isinstance(value, Type):
        return value.torch
    if isinstance(value, slice):
        return slice(unwrap(value.start), unwrap(value.stop), unwrap(value.step))
    if isinstance(value, np.generic):
        return value.item()
    return from_array(value) if isinstance(value, np.ndarray) else value


def rewrap(tensor: TensorBase) -> Any:
    """A second wrapper, which can be rebound without the first. A Parameter stays itself."""
    if tensor._is_parameter:
        return tensor
    if tensor._is_rows:
        return tensor._with_values(tensor.values)  # type: ignore[attr-defined]
    if residence.is_spread(tensor):
        twin = wrap_host(residence.nearest(tensor))
    else:
        twin = wrap_tensor(tensor._t)
    if state.is_sharded:
        twin._of_slices, twin._share = tensor._of_slices, tensor._share
    if tensor._shadow is not None:
        twin._shadow = tensor._shadow
    if tensor._hooks or tensor._in_mutable:
        twin._hooks, twin._in_mutable = tensor._hooks, tensor._in_mutable
    return twin


def tensors_in(value: object) -> list[Any]:
    """The Tensors in nested tuples, lists and dicts."""
    if isinstance(value, TensorBase):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to each Tensor in its plain tuples, lists and dicts."""
    if isinstance(value, TensorBase):
        return function(value)
    if type(value) in (tuple, list):
        return type(value)([map_tensors(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*[map_tensors(function, item) for item in value])
    if type(value) is dict:
        return {key: map_tensors(function, item) for key, item in value.items()}
    return value
