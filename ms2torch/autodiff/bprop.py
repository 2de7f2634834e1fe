"""A gradient that the program defines: the `bprop` of a Cell or a Primitive, and backward hooks."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.autodiff.recording import refilled
from ms2torch.core import context
from ms2torch.core.errors import located
from ms2torch.core.gradients import integer_gradients
from ms2torch.core.gradients.tape import NotBatchable, Tape, is_taped
from ms2torch.core.sparse import Sparse
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map.dtypes import NAMES, is_inexact
from ops_map.environment import environment
from ops_map.torch_private import leave_graph


class BpropCountError(TypeError, ValueError, RuntimeError):
    """In MindSpore 1.x it is the first for a Cell and the second for a Primitive; 2.x, the last."""


def in_backward(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, to be called by autograd with the meaning that code has here and now."""
    if torch.compiler.is_dynamo_compiling():
        # Dynamo traces the backward pass at once, and allows it no side effect.
        return function
    meaning = state.meaning()

    def run(*args: Any) -> Any:
        with state.changed(inline=True, **meaning):
            return function(*args)

    return run


def _rejoined(exact: torch.Tensor, carrier: torch.Tensor) -> Any:
    """The Tensor whose gradient flows through `carrier`. An integer's value is `exact`."""
    if is_inexact(exact.dtype):
        return wrap_tensor(carrier)
    result = wrap_tensor(exact)
    if state.tape is not None and torch.is_grad_enabled() and is_taped(carrier):
        integer_gradients.attach(state.tape, result, carrier)
    return result


def as_gradient(dtype: torch.dtype, gradient: torch.Tensor) -> Any:
    exact = gradient if is_inexact(dtype) else integer_gradients.truncated(gradient, dtype)
    return _rejoined(exact, gradient)


class _Bprop(torch.autograd.Function):
    """Gives values that were computed already the gradient that `pull` computes."""

    @staticmethod
    def forward(ctx: Any, pull: object, count: int, *tensors: torch.Tensor) -> Any:
        results = [
            value.clone() if is_inexact(value.dtype) else value.to(environment.widest_float)
            for value in tensors[count:]
        ]
        ctx.pull = pull
        # Saved this way, `out` too is taped when a second derivative goes through the bprop.
        ctx.save_for_backward(*tensors[:count], *results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return None, None, *ctx.pull(ctx.saved_tensors, gradients), *[None for _ in gradients]


def _fitted(name: str, like: torch.Tensor, result: object) -> torch.Tensor | None:
    if isinstance(result, Sparse):
        result = result.to_dense()
    is_checked = context.get_context("check_bprop")
    if isinstance(result, (int, float)):
        if is_checked:
            raise located(TypeError, f"{name} gave the number {result} as a Tensor's gradient.")
        return torch.full_like(like, result)
    if not isinstance(result, TensorBase):
        return None
    gradient = integer_gradients.carrier(result)
    if gradient.shape != like.shape:
        pairs = zip(reversed(like.shape), reversed(gradient.shape), strict=False)
        is_broadcast = like.ndim <= gradient.ndim and all(a in (1, b) for a, b in pairs)
        if is_checked or not is_broadcast:
            raise located(
                ValueError if is_checked else RuntimeError,
                f"{name} gave a gradient of shape {tuple(gradient.shape)} for an input of shape "
                f"{tuple(like.shape)}.",
            )
        gradient = gradient.sum_to_size(like.shape)
    if is_checked and result._t.dtype != like.dtype:
        raise located(
            TypeError,
            f"{name} gave a {NAMES[result._t.dtype]} gradient for a {NAMES[like.dtype]} input.",
        )
    return gradient


def _matched(arg: object, result: object) -> list[Any]:
    """One item of `result` for each Tensor in `arg`."""
    if isinstance(arg, TensorBase):
        return [result]
    if isinstance(arg, dict) and isinstance(result, dict):
        return [part for key in arg for part in _matched(arg[key], result.get(key))]
    if isinstance(arg, (tuple, list)) and isinstance(result, (tuple, list)):
        return [part for pair in zip(arg, result, strict=True) for part in _matched(*pair)]
    return [None] * len(tensors_in(arg))


def _one_for_each(
    name: str, inputs: Sequence[Any], weights: list[Any], results: Sequence[Tensor]
) -> list[Any]:
    """A bprop gives the inputs' gradients, or those and a dict of the Parameters'."""
    by_weight: list[Any] = []
    results = results if isinstance(results, (tuple, list)) else (results,)
    has_dict = len(results) == 2 and isinstance(results[1], dict)
    if weights and has_dict and all(isinstance(key, TensorBase) for key in results[1]):
        by_weight = list(results[1].items())
        results = results[0] if isinstance(results[0], (tuple, list)) else results[:1]
    if len(results) < len(inputs):
        raise located(
            BpropCountError, f"{name} gave {len(results)} gradients for {len(inputs)} inputs."
        )
    found = _matched(inputs, results[: len(inputs)])
    for weight in weights:
        given = [gradient for key, gradient in by_weight if key is weight]
        found.append(given[0] if given else None)
    return found


def _with_defaults(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """A bprop takes all of its function's inputs by position."""
    if not kwargs and not function.__defaults__:
        return args
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return (*bound.args, *bound.kwargs.values())


def call_with_bprop(owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `owner.construct`, with `owner.bprop` as its gradient."""
    tape = state.tape
    assert tape is not None
    if tape.batched:
        raise NotBatchable
    if tape.nested:
        # Dynamo gives a traced backward pass no derivative of its own.
        leave_graph()
    inputs = _with_defaults(owner.construct, args, kwargs)
    inputs = map_tensors(lambda t: _rejoined(t._t, integer_gradients.carrier(t)), inputs)
    weights = list(getattr(owner, "internal_params", None) or owner._all_parameters())
    sources = [*tensors_in(inputs), *weights]
    exacts = [source._t for source in sources]
    carriers = [integer_gradients.carrier(source) for source in sources]
    needed = [is_taped(carrier) for carrier in carriers]
    with torch.no_grad():
        output = owner.construct(*args, **kwargs)
    values = [tensor._t.detach() for tensor in tensors_in(output)]
    if not (values and any(needed) and torch.is_grad_enabled()):
        return output
    name = f"{owner.cls_name}.bprop"

    def pull(saved: Sequence[torch.Tensor], gradients: Sequence[torch.Tensor]) -> list[Any]:
        tensors = [_rejoined(*pair) for pair in zip([*exacts, *values], saved, strict=True)]
        dout = [as_gradient(v.dtype, g) for v, g in zip(values, gradients, strict=True)]
        out = refilled(output, tensors[len(sources) :])
        results = owner.bprop(*refilled(inputs, tensors), out, refilled(output, dout))
        found = _one_for_each(name, inputs, weights, results)
        fitted = [_fitted(name, exacts[i], g) if needed[i] else None for i, g in enumerate(found)]
        return [g if g is None else g.to(saved[i].dtype) for i, g in enumerate(fitted)]

    # Tracking the wrappers that a traced bprop makes would be a side effect.
    state.tape = Tape(borrowed=True) if torch.compiler.is_dynamo_compiling() else tape
    try:
        taped = _Bprop.apply(in_backward(pull), len(sources), *carriers, *values)
    finally:
        state.tape = tape
    return refilled(output, [_rejoined(*pair) for pair in zip(values, taped, strict=True)])


def hook_taped_tensor(tensor: TensorBase, hook: Callable[[Any], Any]) -> None:
    """Pass the gradient of a Tensor that was computed under the gradient through `hook`."""
    leave_graph()
    dtype = tensor._t.dtype

    def change(gradient: torch.Tensor) -> torch.Tensor:
        return integer_gradients.carrier(hook(as_gradient(dtype, gradient))).to(gradient.dtype)

    integer_gradients.carrier(tensor).register_hook(in_backward(change))
