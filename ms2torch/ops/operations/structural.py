"""Primitives that work on Python values, and have no arithmetic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hardware import overflow
from ms2torch.core.hints import ArrayLike
from ms2torch.core.methods.printing import describe
from ms2torch.core.parameter import Parameter
from ms2torch.core.precision import cast_floats
from ms2torch.core.primitive import Primitive
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.tracing.deferring import after_graph
from ms2torch.ops.operations.instances import NamedPrimitive
from ms2torch.ops.operations.stacks import StackDestroy, StackInit, StackPop, StackPush
from ops_map.arrays import shapes
from ops_map.arrays.assignment import assign
from ops_map.checks import expect_device

__all__ = [
    "Assert", "CheckBprop", "Depend", "HistogramSummary", "HookBackward", "ImageSummary",
    "InplaceAssign", "InsertGradientOf", "IsConstant", "IsInstance", "IsParameter", "IsSubClass",
    "Load", "MixedPrecisionCast", "MoveTo", "Partial", "Print", "ReduceOp", "ScalarCast",
    "ScalarSummary", "StackDestroy", "StackInit", "StackPop", "StackPush", "TensorSummary",
    "TensorToList", "TensorToScalar", "TensorToTuple", "UpdateState",
]  # fmt: skip


class Depend(Primitive):
    """Side effects happen in program order already, so this gives its first input."""

    def __init__(self) -> None:
        super().__init__("Depend")

    def __call__(self, value: object, expr: object) -> Any:
        if getattr(value, "_is_float_status", False):
            overflow.watch(expr)
        return value


class InplaceAssign(Primitive):
    """Assigns, and gives its third input."""

    def __init__(self) -> None:
        super().__init__("InplaceAssign")

    def __call__(self, variable: Tensor, value: Tensor, depend: Tensor) -> Tensor:
        for name, given in (("value", value), ("depend", depend)):
            if not isinstance(given, Tensor):
                argument(self, name, given, Tensor)
        call(assign, variable, value)
        return depend


class PassThrough(Primitive):
    """`operations.identity`, which takes any value. `ops.identity` is a function."""

    def __init__(self) -> None:
        super().__init__("identity")

    def __call__(self, x: Tensor) -> Any:
        return x


class Partial(Primitive):
    def __init__(self) -> None:
        super().__init__("Partial")

    def __call__(self, function: Callable[..., Any], *args: Any) -> Any:
        return functools.partial(function, *args)


def _print_lines(*values: object, in_graph: bool) -> None:
    for value in values:
        if isinstance(value, Tensor):
            value = describe(value._printable(), str(value.dtype), compact=in_graph)
        print(value)


class Print(Primitive):
    """Prints each input on a line of its own."""

    def __init__(self) -> None:
        super().__init__("Print")

    def __call__(self, *args: Any) -> None:
        values = [arg.value() if isinstance(arg, Parameter) else arg for arg in args]
        after_graph(_print_lines, *values, in_graph=state.graph_meaning)


class Assert(Primitive):
    """Reads its condition, so it ends a graph."""

    def __init__(self, summarize: int = 3) -> None:
        super().__init__("Assert")
        self.summarize = argument(self, "summarize", summarize, int)

    def __call__(self, condition: Tensor, input_data: Any) -> None:
        if not condition:
            shown = [item.reshape(-1)[: self.summarize].tolist() for item in input_data]
            raise located(RuntimeError, f"Assert: the condition is false, with the data {shown}.")


class Load(Primitive):
    """Gives a Parameter's value as it is now."""

    def __init__(self) -> None:
        super().__init__("Load")

    def __call__(self, variable: Any, monad: object = None) -> Any:
        return variable.value()


class UpdateState(Primitive):
    """Side effects happen in program order already, so this gives its first input."""

    def __init__(self) -> None:
        super().__init__("UpdateState")

    def __call__(self, monad: object, *effects: Any) -> Any:
        return monad


class ScalarCast(Primitive):
    def __init__(self) -> None:
        super().__init__("ScalarCast")

    def __call__(self, input_x: object, input_y: mstype.Type) -> Any:
        return mstype.dtype_to_pytype(input_y)(input_x)


class MoveTo(NamedPrimitive):
    """A copy on the one device that the program computes on."""

    def __call__(self, input: ArrayLike, to: str = "CPU", blocking: bool = True) -> Tensor:
        expect_device(to)
        return (input if isinstance(input, Tensor) else Tensor(input)).copy()


class MixedPrecisionCast(NamedPrimitive):
    """Casts the float Tensors in a value, and leaves the rest."""

    def __call__(self, dst_dtype: mstype.Type, x: object) -> Any:
        assert dst_dtype.torch is not None
        return cast_floats(x, dst_dtype.torch)


class IsParameter(NamedPrimitive):
    def __call__(self, x: object) -> bool:
        return isinstance(x, Parameter)


class IsConstant(NamedPrimitive):
    """Every value is known when code runs, as in PyNative mode."""

    def __call__(self, x: object) -> bool:
        return True


class TensorToList(Primitive):
    """Reads the values, and so ends a graph."""

    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def __call__(self, x: Tensor) -> Any:
        return x.reshape(-1).tolist()


class TensorToTuple(TensorToList):
    """Reads the values, and so ends a graph."""

    def __call__(self, x: Tensor) -> Any:
        return tuple(super().__call__(x))


class TensorToScalar(TensorToList):
    """Reads the value, and so ends a graph."""

    def __call__(self, x: Tensor) -> Any:
        return x._number("value")


class IsSubClass(Primitive):
    def __init__(self) -> None:
        super().__init__("IsSubClass")

    def __call__(self, sub_type: mstype.Type, type_: mstype.Type) -> bool:
        for name, value in (("sub_type", sub_type), ("type_", type_)):
            if not isinstance(value, mstype.Type):
                argument(self, name, value, mstype.Type)
        return mstype.issubclass_(sub_type, type_)


class IsInstance(Primitive):
    def __init__(self) -> None:
        super().__init__("IsInstance")

    def __call__(self, inst: object, type_: mstype.Type) -> bool:
        if not isinstance(type_, mstype.Type):
            argument(self, "type_", type_, mstype.Type)
        own = {bool: mstype.bool_, int: mstype.int64, float: mstype.float32}.get(type(inst))
        return mstype.issubclass_(mstype.tensor if isinstance(inst, Tensor) else own, type_)


class CheckBprop(Primitive):
    def __init__(self, prim_to_check: str = "") -> None:
        super().__init__("CheckBprop")
        self.prim_to_check = prim_to_check

    def __call__(self, gradients: Sequence[Tensor], inputs: Sequence[Tensor]) -> Any:
        if len(gradients) < len(inputs):
            raise located(ValueError, f"{len(gradients)} gradients for {len(inputs)} inputs.")
        for i, (gradient, x) in enumerate(zip(gradients, inputs, strict=False)):
            if isinstance(gradient, Tensor) and isinstance(x, Tensor):
                if gradient.shape != x.shape:
                    raise located(ValueError, f"gradient {i} is {gradient.shape}, not {x.shape}.")
                if gradient.dtype != x.dtype:
                    raise located(TypeError, f"gradient {i} is {gradient.dtype}, not {x.dtype}.")
        return gradients


class _WithGradient(Cell):
    def __init__(self, change: Callable[[Any], Any]) -> None:
        super().__init__()
        self.change = change

    def construct(self, x: Tensor) -> Any:
        return x

    def bprop(self, x: Tensor, out: Tensor, dout: Tensor) -> Any:
        return (self.change(dout),)


class InsertGradientOf(Primitive):
    """Gives its input, and passes the gradient through a function."""

    def __init__(self, f: Callable[[Any], Any]) -> None:
        super().__init__(type(self).__name__)
        self.f = f
        self._cell = _WithGradient(self._changed)

    def _changed(self, gradient: Tensor) -> Any:
        return self.f(gradient)

    def __call__(self, x: Tensor) -> Any:
        return x if state.tape is None else self._cell._forward_(x)


class HookBackward(InsertGradientOf):
    """Like InsertGradientOf, but the function is given a tuple, and may return None."""

    def __init__(self, hook_fn: Callable[[Any], Any], cell_id: str = "") -> None:
        if not callable(hook_fn):
            raise located(TypeError, f"HookBackward takes a function, not {hook_fn!r}.")
        super().__init__(hook_fn)

    def _changed(self, gradient: Tensor) -> Any:
        changed = self.f((gradient,))
        if changed is None:
            return gradient
        return changed[0] if isinstance(changed, tuple) else changed


class Summaries:
    #: Each open SummaryRecord's latest values, by kind and name.
    listeners: ClassVar[list[dict[tuple[str, str], Any]]] = []
    #: Graphs read this, and not the list.
    are_wanted = False


def _hand_over(kind: str, name: str, value: Tensor) -> None:
    for values in Summaries.listeners:
        values[kind, name] = value


class _Summary(Primitive):
    """Gives its value to each open SummaryRecord."""

    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def _fits(self, value: Tensor) -> bool:
        return True

    def __call__(self, name: str, value: object) -> None:
        if not isinstance(name, str) or not isinstance(value, Tensor):
            raise located(TypeError, f"{self.name} takes a name and a Tensor.")
        if not name or not self._fits(value):
            raise located(ValueError, f"{self.name} cannot record {name!r} of shape {value.shape}.")
        if Summaries.are_wanted:
            kind = self.name.removesuffix("Summary").lower()
            after_graph(_hand_over, kind, name, call(shapes.stop_gradient, value).copy())


class ReduceOp:
    SUM, MAX, MIN, PROD, AVG = "sum", "max", "min", "prod", "avg"


class TensorSummary(_Summary):
    __doc__ = _Summary.__doc__


class HistogramSummary(_Summary):
    __doc__ = _Summary.__doc__


class ScalarSummary(_Summary):
    __doc__ = _Summary.__doc__

    def _fits(self, value: Tensor) -> bool:
        return value.shape in ((), (1,))


class ImageSummary(_Summary):
    __doc__ = _Summary.__doc__

    def _fits(self, value: Tensor) -> bool:
        return value.ndim == 4
