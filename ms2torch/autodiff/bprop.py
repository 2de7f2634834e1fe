"""A Cell's own `bprop`."""

from typing import Any

import torch

from ms2torch.core import shadows
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map.dtypes import is_inexact
from ops_map.torch_private import leave_graph


def _refilled(structure: Any, tensors: Any) -> Any:
    """`structure` with `tensors` in place of its own."""
    remaining = iter(tensors)
    return map_tensors(lambda _: wrap_tensor(next(remaining)), structure)


class _Bprop(torch.autograd.Function):
    """Gives the outputs that `construct` computed the gradient that `bprop` computes."""

    @staticmethod
    def forward(ctx: Any, cell: Any, args: Any, output: Any, *carriers: torch.Tensor) -> Any:
        ctx.cell, ctx.tape, ctx.graph_meaning = cell, state.tape, state.graph_meaning
        ctx.args = _refilled(args, [tensor._t for tensor in tensors_in(args)])
        ctx.output = _refilled(output, [tensor._t for tensor in tensors_in(output)])
        ctx.dtypes = [carrier.dtype for carrier in carriers]
        values = [tensor._t.detach() for tensor in tensors_in(output)]
        return tuple(v.clone() if is_inexact(v.dtype) else v.double() for v in values)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        outputs = tensors_in(ctx.output)
        dout = [g.to(tensor._t.dtype) for g, tensor in zip(gradients, outputs, strict=True)]
        # On an accelerator autograd calls this from a thread of its own.
        before = state.tape, state.graph_meaning, state.inline
        state.tape, state.graph_meaning, state.inline = ctx.tape, ctx.graph_meaning, True
        try:
            results = ctx.cell.bprop(*ctx.args, ctx.output, _refilled(ctx.output, dout))
        finally:
            state.tape, state.graph_meaning, state.inline = before
        results = results if isinstance(results, (tuple, list)) else (results,)
        if len(results) != len(ctx.args):
            raise located(
                TypeError,
                f"{type(ctx.cell).__name__}.bprop gave {len(results)} gradients "
                f"for {len(ctx.args)} inputs.",
            )
        found = [
            gradient
            for arg, result in zip(ctx.args, results, strict=True)
            for gradient in _matched(arg, result)
        ]
        typed = [
            g if g is None else g.to(dtype) for g, dtype in zip(found, ctx.dtypes, strict=True)
        ]
        return None, None, None, *typed


def _matched(arg: Any, result: Any) -> list[Any]:
    if isinstance(arg, TensorBase):
        return [result._t if isinstance(result, TensorBase) else None]
    if isinstance(arg, (tuple, list)):
        return [g for pair in zip(arg, result, strict=True) for g in _matched(*pair)]
    return [None] * len(tensors_in(arg))


def call_with_bprop(cell: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    leave_graph()
    tape = state.tape
    assert tape is not None
    if any(parameter._t.requires_grad for parameter in cell.get_parameters()):
        raise located(
            NotImplementedError,
            f"{type(cell).__name__} defines bprop, and a gradient for its own Parameters is not "
            "supported.\nPass them to construct as inputs.",
        )
    output = cell.construct(*args, **kwargs)
    inputs = (*args, *kwargs.values())
    carriers = [shadows.carrier(tensor) for tensor in tensors_in(inputs)]
    if not any(carrier.requires_grad for carrier in carriers):
        return output
    taped = iter(_Bprop.apply(cell, inputs, output, *carriers))

    def connect(tensor: TensorBase) -> Any:
        if is_inexact(tensor._t.dtype):
            return wrap_tensor(next(taped))
        result = wrap_tensor(tensor._t)
        shadows.attach(tape, result, next(taped))
        return result

    return map_tensors(connect, output)
