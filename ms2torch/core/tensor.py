"""`Tensor`: how one is made, described, read and stored."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch

from ms2torch.core import dtype as mstype
from ms2torch.core import writes
from ms2torch.core.arguments import argument
from ms2torch.core.conversion import from_data, host_array, host_data
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located, unsupported
from ms2torch.core.gradients.parameter_info import DECLARED, ParamInfo
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.devices import KINDS
from ms2torch.core.hardware.residence import nearest
from ms2torch.core.hardware.storage import TensorStorage
from ms2torch.core.hooks import HookHandle, register_tensor_hook
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.methods.elementwise import TensorElementwise
from ms2torch.core.methods.operators import TensorOperators
from ms2torch.core.methods.printing import describe
from ms2torch.core.methods.reductions import TensorReductions
from ms2torch.core.methods.sampling import TensorSampling
from ms2torch.core.methods.selection import TensorSelection
from ms2torch.core.methods.shapes import TensorShapes
from ms2torch.core.methods.updates import TensorUpdates
from ms2torch.core.state import state
from ms2torch.core.symbols import Symbol
from ms2torch.core.wrapping import TensorBase, unwrap, wrap_host
from ops_map.arrays import assignment, shapes
from ops_map.checks import normalize_axis
from ops_map.environment import current_device
from ops_map.generations import means_old
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.hints import ArrayLike, Init, Ints, Operand

__all__ = ["Tensor", "tensor"]

_LINKS = (
    "_followers", "_shadow", "_origin", "_views", "_read_from", "_hooks", "_host", "_data_of",
    "_cast_from", "_cuts", "_cut_like", "_slice_of",
)  # fmt: skip


class Tensor(
    TensorOperators,
    TensorUpdates,
    TensorSampling,
    TensorElementwise,
    TensorReductions,
    TensorSelection,
    TensorShapes,
    TensorStorage,
):
    """MindSpore's tensor, wrapped round one of torch's."""

    __slots__ = ()

    #: The initializer that filled this tensor, if one did.
    init: Any = None
    #: Hints for MindSpore's own compiler. They change no result.
    const_arg = False
    virtual_flag = False
    _requires_grad = False
    #: Places that 2.3 to 2.6 keep for a library's own use. Nothing of MindSpore's fills them.
    grad: Any = None
    grad_fn: Any = None
    is_leaf = True

    def __init__(
        self,
        input_data: object = None,
        dtype: mstype.Type | None = None,
        shape: Ints | None = None,
        init: Init | None = None,
        internal: bool = False,
        const_arg: bool = False,
        device: str | None = None,
    ) -> None:
        if dtype is not None and getattr(dtype, "torch", None) is None:
            raise located(
                TypeError, f"Tensor: 'dtype' must be such as mindspore.float32, not {dtype!r}."
            )
        if device is not None:
            # A new Tensor waits on the host anyway, and one for "meta" may have any values.
            argument("Tensor", "device", device, Literal["CPU", "meta"])
        if input_data is None and init is None and dtype is not None and not _is_known(shape):
            from ms2torch.core.placeholders import Placeholder

            self.__class__ = Placeholder
            Placeholder.__init__(self, dtype, shape)  # type: ignore[arg-type]
        elif init is not None or shape is not None:
            residence.place(self, _initialized(input_data, dtype, shape, init))
            self.init = init
        elif isinstance(input_data, TensorBase):
            writes.take_place_of(self, call(shapes.cast, input_data, dtype or input_data._t.dtype))
        elif torch.compiler.is_dynamo_compiling():
            self._t = from_data(input_data, unwrap(dtype))
        else:
            residence.place(self, host_data(input_data, unwrap(dtype)))

    @staticmethod
    def from_numpy(array: np.ndarray) -> Tensor:
        """It shares the memory of a contiguous, writable array, until an accelerator uses it."""
        leave_graph()
        if array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative:
            return wrap_host(torch.from_numpy(array), is_shared=True)
        return Tensor(array)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(nearest(self).shape)

    @property
    def dtype(self) -> mstype.Type:
        return mstype.FROM_TORCH[nearest(self).dtype]

    @property
    def ndim(self) -> int:
        return nearest(self).ndim

    @property
    def size(self) -> int:
        return nearest(self).numel()

    @property
    def itemsize(self) -> int:
        return nearest(self).element_size()

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple([math.prod(self.shape[i + 1 :]) * self.itemsize for i in range(self.ndim)])

    @property
    def device(self) -> str:
        """The target's name, with the number of any device but a CPU."""
        where = current_device() if residence.is_waiting(self) else self._t.device
        return KINDS[where.type].target + ("" if where.index is None else f":{where.index}")

    @property
    def has_init(self) -> bool:
        return self.init is not None and not self._is_parameter

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        self.assign_value(argument("Tensor", "data", value, Tensor))

    def dim(self) -> int:
        return nearest(self).ndim

    @in_ops()
    def numel(self) -> int:
        return nearest(self).numel()

    ndimension, nelement = dim, numel

    @in_ops()
    def is_floating_point(self) -> bool:
        return nearest(self).is_floating_point()

    @in_ops()
    def is_complex(self) -> bool:
        return nearest(self).is_complex()

    def is_contiguous(self) -> bool:
        return nearest(self).is_contiguous()

    def is_signed(self) -> bool:
        return nearest(self).is_signed()

    def stride(self, dim: int | None = None) -> Any:
        return (
            list(self._t.stride()) if dim is None else self._t.stride(normalize_axis(dim, self._t))
        )

    @property
    def param_info(self) -> ParamInfo | None:
        return vars(self).get("_param_info")

    @param_info.setter
    def param_info(self, info: ParamInfo) -> None:
        """From here on it is a weight, with memory of its own that is updated in place."""
        vars(self).update(_param_info=info, _is_parameter=True)
        self._take_copy_of(self)
        DECLARED[id(self)] = self

    @property
    def requires_grad(self) -> bool:
        """Only a weight's matters: a gradient for an input is asked for by its position."""
        return (self if self._data_of is None else self._data_of)._requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.requires_grad_(value)

    def requires_grad_(self, requires_grad: bool = True) -> None:
        self._requires_grad = argument(self, "requires_grad", requires_grad, bool)

    def set_const_arg(self, const_arg: bool = True) -> Tensor:
        self.const_arg = argument("Tensor", "const_arg", const_arg, bool)
        return self

    def set_dtype(self, dtype: mstype.Type) -> mstype.Type:
        self._t = call(shapes.cast, self, dtype)._t.detach()
        return dtype

    def flush_from_cache(self) -> None:
        """No values are held back in a cache, so there is nothing to do."""

    def init_data(
        self, slice_index: object = None, shape: Ints | None = None, opt_shard_group: object = None
    ) -> Tensor:
        """Tensors are filled when they are made, so nothing is left to do."""
        is_whole = not isinstance(shape, (tuple, list)) or tuple(shape) == self.shape
        if not is_whole:
            raise located(
                NotImplementedError,
                f"init_data: 'shape' {shape} is not the Tensor's own, {self.shape}.\n"
                "Make the initializer with the shape that is wanted.",
            )
        return self

    to_tensor = init_check = init_data

    def asnumpy(self) -> np.ndarray:
        """The array shares the memory of a contiguous Tensor that no accelerator has used."""
        values = residence.shareable(self)
        if values.dtype == torch.bfloat16:
            bits = values.detach().contiguous().view(torch.int16).numpy(force=True)
            return bits.view(mstype.dtype_to_nptype(self.dtype))
        return values.contiguous().numpy(force=True)

    numpy = asnumpy

    @property
    def __array_priority__(self) -> float:
        """In a graph `np.sqrt(2) * x` is a Tensor. Elsewhere NumPy takes x, as in MindSpore.

        A NumPy scalar's priority is -1e6, and an array's 0.
        """
        return -1.0 if state.graph_meaning else -1e6

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = self.asnumpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def tolist(self) -> Any:
        return residence.readable(self).tolist()

    def item(self, index: object = None) -> Any:
        if index is not None and not (isinstance(index, tuple) and not index):
            parts = self._element(index)
            return (self if len(parts) == self.ndim else self.reshape(-1))[parts]
        if self.size == 1 and means_old("item"):
            return self.reshape(())
        return self._number("value")

    def assign_value(self, value: Operand) -> Tensor:
        """Take the values, shape and dtype of `value`."""
        if state.tape is not None or torch.compiler.is_dynamo_compiling():
            call(assignment.assign, self, value)
        elif self._data_of is not None:
            self._t = self._data_of.assign_value(value)._t
        else:
            self._load(value if isinstance(value, TensorBase) else Tensor(value))
        return self

    assign_value_cpp = assign_value

    def _load(self, data: Any) -> None:
        self._take_copy_of(data)

    def _take_copy_of(self, source: TensorBase) -> None:
        """Values that are on the host stay there."""
        copy = nearest(source).detach().clone(memory_format=torch.contiguous_format)
        if residence.on_host(source) is None:
            self._t = copy
        else:
            residence.place(self, copy)

    def register_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return register_tensor_hook(self, hook)

    def _printable(self) -> np.ndarray:
        values = residence.readable(self).detach()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)

    def __str__(self) -> str:
        return str(self._printable())

    def __repr__(self) -> str:
        return describe(self._printable(), str(self.dtype))

    def __format__(self, spec: str) -> str:
        return format(self._number("value"), spec) if spec else str(self)

    def __getattr__(self, name: str) -> Any:
        if name == "_t" and not torch.compiler.is_dynamo_compiling():
            residence.upload(self)
            return object.__getattribute__(self, name)
        if self._data_of is not None and not name.startswith("_"):
            return getattr(self._data_of, name)  # Older programs take it for the Parameter.
        if name.startswith("_") or torch.compiler.is_dynamo_compiling():
            raise AttributeError(name)
        raise unsupported(AttributeError, "Tensor", name, dir(type(self)))

    def _own_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _LINKS}

    def __getstate__(self) -> dict[str, Any]:
        """Plain NumPy data, so that a pickle opens on any device."""
        extra = self._own_attributes()
        return {"version": 1, "values": self._printable(), "dtype": self.dtype.name, "extra": extra}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        residence.place(self, host_array(saved["values"], mstype.parse_dtype(saved["dtype"]).torch))
        vars(self).update(saved["extra"])
        if "_param_info" in saved["extra"]:
            DECLARED[id(self)] = self


TensorBase._result_class = Tensor


def _is_known(shape: object) -> bool:
    sizes = shape if isinstance(shape, (tuple, list)) else (shape,)
    return all(not isinstance(size, (NoneType, Symbol)) and size >= 0 for size in sizes)


def _initialized(data: object, dtype: mstype.Type | None, shape: object, init: Any) -> torch.Tensor:
    leave_graph()
    if data is not None or dtype is None or shape is None:
        raise located(ValueError, "Tensor: pass either data, or a shape with a dtype and an init.")
    shape = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if not _is_known(shape):
        raise located(ValueError, f"Tensor: an init needs every size, but the shape is {shape}.")
    numpy_dtype = np.float32 if dtype is mstype.bfloat16 else mstype.dtype_to_nptype(dtype)
    array = np.zeros(shape, numpy_dtype)
    if init is not None:
        init(array)
    return host_array(array, dtype.torch)


def tensor(
    input_data: ArrayLike | None = None,
    dtype: mstype.Type | None = None,
    shape: Ints | None = None,
    init: Init | None = None,
    const_arg: bool = False,
    device: str | None = None,
    *,
    internal: bool = False,
) -> Tensor:
    return Tensor(input_data, dtype, shape, init, internal, const_arg, device)
