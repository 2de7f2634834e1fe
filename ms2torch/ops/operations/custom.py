"""`ops.Custom`, for a function written in Python over NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.core.user_primitives import call_opaque

__all__ = ["Custom", "PyFunc"]


class Custom(Primitive):
    """Calls `func` on the host, so it ends a graph."""

    def __init__(
        self,
        func: Callable[..., Any],
        out_shape: object = None,
        out_dtype: object = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Any] | None = None,
        reg_info: object = None,
    ) -> None:
        super().__init__("Custom")
        if func_type in ("hybrid", "akg", "tbe", "aicpu", "aot", "julia"):
            raise located(
                NotImplementedError,
                f"Custom: func_type={func_type!r} needs MindSpore's own kernel compiler or ABI.\n"
                "Write the function over NumPy arrays with func_type='pyfunc', or as a Cell.",
            )
        if func_type != "pyfunc":
            raise located(ValueError, f"Custom: {func_type!r} is no func_type.\nPass 'pyfunc'.")
        if not callable(func):
            raise located(TypeError, f"Custom: 'func' must be a function, not {func!r}.")
        self.func, self.func_type, self.bprop = func, func_type, bprop
        self.out_shape, self.out_dtype = out_shape, out_dtype

    def get_bprop(self) -> Any:
        return self.bprop

    def __call__(self, *args: Any) -> Any:
        return call_opaque(self, self._compute, args)

    def _compute(self, *args: object) -> Any:
        tensors = [arg if isinstance(arg, Tensor) else Tensor(arg) for arg in args]
        shapes = _declared(self.out_shape, [list(tensor.shape) for tensor in tensors])
        dtypes = _declared(self.out_dtype, [tensor.dtype for tensor in tensors])
        results = self.func(*[tensor.asnumpy().copy() for tensor in tensors])
        if not dtypes:
            return None
        if not isinstance(dtypes, (tuple, list)):
            return _output(results, shapes, dtypes)
        results = results if isinstance(results, (tuple, list)) else (results,)
        if len(results) != len(dtypes):
            raise located(
                RuntimeError,
                f"Custom: the function gave {len(results)} results, but 'out_dtype' declares "
                f"{len(dtypes)}.",
            )
        shapes = shapes or [()] * len(dtypes)
        return tuple([_output(*parts) for parts in zip(results, shapes, dtypes, strict=True)])


class PyFunc(Custom):
    """Custom's older form, whose inputs may come as one tuple and whose results go as one.

    The function sees each input in its declared shape, and as a number if that is empty.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        in_types: object,
        in_shapes: Sequence[Sequence[int]],
        out_types: Any,
        out_shapes: Any,
        stateful: bool = True,
    ) -> None:
        super().__init__(self._as_declared, tuple(out_shapes), tuple(out_types))
        self.fn, self.in_shapes = fn, in_shapes

    def _as_declared(self, *arrays: np.ndarray) -> object:
        pairs = zip(arrays, self.in_shapes or [x.shape for x in arrays], strict=True)
        return self.fn(*[x.reshape(shape) if shape else x.item() for x, shape in pairs])

    def __call__(self, *args: Any) -> Any:
        is_packed = len(args) == 1 and isinstance(args[0], (tuple, list))
        return super().__call__(*(args[0] if is_packed else args))


def _declared(declaration: object, of_inputs: list[Any]) -> Any:
    return declaration(*of_inputs) if callable(declaration) else declaration


def _output(result: object, shape: Any, dtype: mstype.Type) -> Tensor:
    array, shape = np.array(result), tuple(shape or ())
    if min(shape, default=0) < 0:
        # A negative size declares one that only the result can tell.
        shape = array.shape
    if array.size != np.prod(shape):
        raise located(
            RuntimeError,
            f"Custom: the function gave the shape {array.shape}, but 'out_shape' declares {shape}.",
        )
    return Tensor(array.reshape(shape), dtype)
