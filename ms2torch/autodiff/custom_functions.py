"""`_Function` and `saved_tensors_hooks`: MindSpore's copies of torch's ways into autograd."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch

from ms2torch.autodiff.bprop import call_with_bprop
from ms2torch.core.errors import located
from ms2torch.core.gradients.integer_gradients import carrier
from ms2torch.core.gradients.tape import is_taped
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map.torch_private import leave_graph


class _Function:
    """A subclass gives a static `forward` and `backward`. Its instance is their `ctx`."""

    saved_tensors: tuple[Any, ...] = ()
    dirty_tensors: tuple[TensorBase, ...] = ()
    non_differentiable: tuple[TensorBase, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()

    @staticmethod
    def forward(*args: Any, **keywords: Any) -> Any:
        raise located(NotImplementedError, "a _Function needs a static method 'forward'.")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise located(NotImplementedError, "a _Function needs a static method 'backward'.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """A subclass that has this gives `forward` no `ctx`."""

    @classmethod
    def apply(cls, *args: Any, **keywords: Any) -> Any:
        leave_graph()
        call = _Call(cls, args, keywords)
        if state.tape is None:
            return call.output()
        result = call_with_bprop(call, call.inputs, {})
        for inner, outer in zip(call.results, tensors_in(result), strict=True):
            if any(inner is marked for marked in call.context.non_differentiable):
                outer._t, outer._shadow = outer._t.detach(), None
            if any(inner is written for written in call.context.dirty_tensors):
                inner._t = outer._t
        return result

    def save_for_backward(self, *tensors: object) -> None:
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: TensorBase) -> None:
        self.dirty_tensors = tensors

    def mark_non_differentiable(self, *tensors: TensorBase) -> None:
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """An output that has no gradient is given zeros either way."""


class _Call:
    """One call of a `_Function`, in the form of a Cell with a `bprop`."""

    def __init__(
        self, kind: type[_Function], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.kind, self.context, self.cls_name = kind, object.__new__(kind), kind.__name__
        self.leading = () if kind.setup_context is not _Function.setup_context else (self.context,)
        bound = inspect.signature(kind.forward).bind(*self.leading, *args, **keywords)
        if not self.leading:
            bound.apply_defaults()
        self.inputs, self.keywords = bound.args[len(self.leading) :], bound.kwargs
        needs = [isinstance(x, TensorBase) and is_taped(carrier(x)) for x in self.inputs]
        self.context.needs_input_grad = tuple(needs)
        self.results: list[TensorBase] = []

    def output(self) -> Any:
        output = self.kind.forward(*self.leading, *self.inputs, **self.keywords)
        if not self.leading:
            self.kind.setup_context(self.context, self.inputs, output)
        self.results = tensors_in(output)
        return output

    def construct(self, *inputs: object) -> Any:
        return self.output()

    def bprop(self, *inputs_out_dout: Any) -> Any:
        out, dout = inputs_out_dout[-2:]
        # A second derivative goes through the saved outputs too.
        taped = {
            id(inner): outer for inner, outer in zip(self.results, tensors_in(out), strict=True)
        }
        saved = self.context.saved_tensors
        self.context.saved_tensors = map_tensors(lambda t: taped.get(id(t), t), saved)
        try:
            if not isinstance(dout, (tuple, list)):
                return self.kind.backward(self.context, dout)
            return self.kind.backward(self.context, *[g if tensors_in(g) else None for g in dout])
        finally:
            self.context.saved_tensors = saved

    def _all_parameters(self) -> list[Any]:
        return []


class saved_tensors_hooks:
    """The hooks see what torch's operations save, which is not always what MindSpore's do."""

    def __init__(self, pack_hook: Callable[[Any], Any], unpack_hook: Callable[[Any], Any]) -> None:
        def pack(tensor: torch.Tensor) -> Any:
            with state.changed(tape=None, inline=True):
                return pack_hook(wrap_tensor(tensor.detach()))

        def unpack(packed: object) -> torch.Tensor:
            with state.changed(tape=None, inline=True):
                tensor = unpack_hook(packed)
            if not isinstance(tensor, TensorBase):
                raise located(TypeError, f"unpack_hook must return a Tensor, not {tensor!r}.")
            return tensor._t

        leave_graph()
        self._hooks = torch.autograd.graph.saved_tensors_hooks(pack, unpack)

    def __enter__(self) -> None:
        leave_graph()
        self._hooks.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._hooks.__exit__(*exception)


def register_saved_tensors_hooks(
    pack_hook: Callable[[Any], Any], unpack_hook: Callable[[Any], Any]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def hooked(*args: Any, **keywords: Any) -> Any:
            with saved_tensors_hooks(pack_hook, unpack_hook):
                return function(*args, **keywords)

        return hooked

    return decorate
