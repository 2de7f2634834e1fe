"""MindSpore's gradient functions and `bprop`, on autograd."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ms2torch.commands.port.rules.parameters import trainable_params
from ms2torch.commands.port.rules.stand_ins import detached, environment


class Gradients(NamedTuple):
    output: Any
    inputs: tuple[Any, ...]
    weights: tuple[Any, ...]


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def _has_slope(x: Any) -> bool:
    return isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())


def _watched(x: Any) -> Any:
    if not isinstance(x, Tensor):
        raise NotImplementedError("a gradient for a number or a container was not ported.")
    if not _has_slope(x):
        raise NotImplementedError("a gradient for integers was not ported.")
    return x.view_as(x) if x.requires_grad else x.detach().requires_grad_()


def differentiate(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Any = 1,
    has_aux: bool = False,
) -> Gradients:
    """Call `function` once. Only a gradient that is taken inside another is differentiable."""
    args, is_inner = list(args), environment.gradients > 0
    environment.gradients += 1
    try:
        with torch.enable_grad():
            for place in positions:
                args[place] = _watched(args[place])
            output = function(*args, **kwargs)
    finally:
        environment.gradients -= 1
    ends = _leaves(output[0] if has_aux else output)
    slopes = _leaves(sens) if isinstance(sens, (tuple, list)) else [sens] * len(ends)
    pairs = [(y, s) for y, s in zip(ends, slopes, strict=True) if _has_slope(y) and y.requires_grad]
    sources = [*[args[place] for place in positions], *weights]
    live = [x for x in sources if x.requires_grad]
    found: dict[int, Any] = {}
    if pairs and live:
        seeds = [torch.as_tensor(s, dtype=y.dtype, device=y.device).expand_as(y) for y, s in pairs]
        outputs = [y for y, _ in pairs]
        own = torch.autograd.grad(outputs, live, seeds, create_graph=is_inner, allow_unused=True)
        found = dict(zip(map(id, live), own, strict=True))
    gradients = [torch.zeros_like(x) if found.get(id(x)) is None else found[id(x)] for x in sources]
    output = output if is_inner else detached(output)
    return Gradients(output, tuple(gradients[: len(positions)]), tuple(gradients[len(positions) :]))


class GradOperation:
    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def __call__(self, fn: Any, weights: Any = None) -> Any:
        if self.get_by_list and weights is None:
            weights = trainable_params(fn)
        listed = _leaves(weights) if self.get_by_list else []

        def gradient(*args: Any, **kwargs: Any) -> Any:
            sens = kwargs.pop("sens", 1)
            if self.sens_param and sens == 1 and not isinstance(sens, Tensor):
                args, sens = args[:-1], args[-1]
            asked = args if self.get_all else () if self.get_by_list else args[:1]
            positions = [place for place, x in enumerate(asked) if isinstance(x, Tensor)]
            found = differentiate(fn, args, kwargs, positions, listed, sens)
            if not self.get_by_list:
                return found.inputs if self.get_all or not found.inputs else found.inputs[0]
            own = found.weights[0] if isinstance(weights, Tensor) else found.weights
            return (found.inputs, own) if self.get_all else own

        return gradient


def value_and_grad(
    fn: Any, grad_position: Any = 0, weights: Any = None, has_aux: bool = False
) -> Any:
    places = [grad_position] if isinstance(grad_position, int) else list(grad_position or ())
    is_one = isinstance(weights, Tensor)
    listed = [weights] if is_one else list(weights or ())

    def both(*args: Any, **kwargs: Any) -> Any:
        found = differentiate(fn, args, kwargs, places, listed, 1, has_aux)
        inputs = found.inputs[0] if len(places) == 1 else found.inputs
        own = found.weights[0] if is_one else found.weights
        return found.output, inputs if weights is None else (inputs, own) if places else own

    return both


def grad(fn: Any, grad_position: Any = 0, weights: Any = None, has_aux: bool = False) -> Any:
    both = value_and_grad(fn, grad_position, weights, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        output, gradients = both(*args, **kwargs)
        return (gradients, tuple(output[1:])) if has_aux else gradients

    return gradient


class MultitypeFuncGraph:
    """Calls the function that was registered for its arguments' types. The narrowest wins."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[str, ...], Any]] = []

    def register(self, *type_names: str) -> Any:
        def add(body: Any) -> Any:
            self.entries.append((type_names, body))
            self.entries.sort(key=lambda e: sum(n in ("Number", "Tensor", "Function") for n in e[0]))
            return body

        return add

    def __call__(self, *args: Any) -> Any:
        for names, body in self.entries:
            if len(self.entries) == 1 or (len(names) == len(args) and all(map(_is_a, names, args))):
                return body(*args)
        raise ValueError(f"{self.name} has no body for {[type(arg).__name__ for arg in args]}.")


def _is_a(type_name: str, value: Any) -> bool:
    kinds: dict[str, Any] = {"Tensor": Tensor, "Ref": torch.nn.Parameter, "Number": numbers.Number}
    kinds |= {"Bool": bool, "Int": numbers.Integral, "Float": float, "String": str}
    kinds |= {"Tuple": tuple, "List": list, "Dictionary": dict, "TypeType": torch.dtype}
    kinds |= {"None": type(None), "Function": Callable}
    if "[" in type_name:
        raise NotImplementedError(f"the type {type_name} was not ported.")
    return isinstance(value, kinds.get(type_name.rstrip("0123456789"), ()))


class _OwnGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, module: Any, forward: Any, *inputs: Any) -> Any:
        output = forward(module, *inputs)
        ctx.module, ctx.inputs, ctx.output = module, inputs, detached(output)
        return output

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> Any:
        slope = slopes if isinstance(ctx.output, tuple) else slopes[0]
        found = _leaves(ctx.module.bprop(*ctx.inputs, ctx.output, slope))
        wanted = zip(found, ctx.needs_input_grad[2:], strict=True)
        return None, None, *[gradient if is_needed else None for gradient, is_needed in wanted]


def with_bprop(forward: Any) -> Any:
    """The module's `bprop` gives the gradients of this method."""

    def through_bprop(module: Any, *inputs: Any) -> Any:
        if trainable_params(module):
            raise NotImplementedError("the bprop of a Cell that has weights was not ported.")
        return _OwnGradient.apply(module, forward, *inputs)

    return through_bprop


RULES: dict[str, Any] = {
    "ops.GradOperation": GradOperation,
    "ops.MultitypeFuncGraph": MultitypeFuncGraph,
    "value_and_grad": value_and_grad,
    "grad": grad,
}
