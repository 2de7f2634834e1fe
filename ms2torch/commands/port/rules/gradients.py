"""MindSpore's gradient functions and `bprop`, on autograd."""

import functools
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


#: By the module's id: the inputs, as given and as watched, and the output of its last call.
_WAITING: dict[int, tuple[Any, Any, Any]] = {}


def _restored(saved: tuple[Tensor, int]) -> Tensor:
    if saved[0]._version != saved[1]:
        raise RuntimeError("a tensor that a gradient needs was modified in place.")
    return saved[0]


def _remembering(module: Any, forward: Any, *args: Any, **kwargs: Any) -> Any:
    is_wanted = module.waits_for_gradient and module.training and torch.is_grad_enabled()
    if not is_wanted or kwargs or environment.gradients or torch.compiler.is_compiling():
        return forward(*args, **kwargs)
    weights = {p.untyped_storage().data_ptr() for p in module.parameters()}

    def saved(x: Tensor) -> tuple[Tensor, int]:
        """An optimizer may step before the gradient is taken."""
        x = x.detach().clone() if x.untyped_storage().data_ptr() in weights else x.detach()
        return x, x._version

    _WAITING.pop(id(module), None)
    watched = [_watched(x) if _has_slope(x) else x for x in args]
    with torch.autograd.graph.saved_tensors_hooks(saved, _restored):
        output = forward(*watched)
    _WAITING[id(module)] = args, watched, output
    return output


def set_grad(module: Any, requires_grad: bool = True) -> Any:
    """A gradient for the inputs of the last call takes that call, and does not repeat it.

    Statistics are thus updated once, and the loss and the gradient see the same dropout.
    """
    if not hasattr(module, "waits_for_gradient"):
        module.forward = functools.partial(_remembering, module, module.forward)
    held = [value for part in module.modules() for value in vars(part).values()]
    is_step = any(isinstance(value, torch.optim.Optimizer) for value in held)
    module.waits_for_gradient = requires_grad and not is_step
    return module


def _is_same(x: Any, y: Any) -> bool:
    return x is y or (isinstance(x, (int, float, str)) and type(x) is type(y) and x == y)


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
    given, watched, output = _WAITING.pop(id(function), (None, None, None))
    # In graph mode, a weight that is asked for has a gradient even if it is frozen.
    frozen = [x for x in weights if environment.graph_meaning and not x.requires_grad]
    frozen = [x.requires_grad_() for x in frozen if _has_slope(x)]
    is_same = given and len(given) == len(args) and all(map(_is_same, given, args))
    environment.gradients += 1
    try:
        if is_same and not (kwargs or frozen):
            args = watched
        else:
            with torch.enable_grad():
                for place in positions:
                    args[place] = _watched(args[place])
                output = function(*args, **kwargs)
        sources = [*[args[place] for place in positions], *weights]
        gradients = _pulled(output[0] if has_aux else output, sources, sens, is_inner)
    finally:
        environment.gradients -= 1
        for x in frozen:
            x.requires_grad_(False)
    output = output if is_inner else detached(output)
    return Gradients(output, gradients[: len(positions)], gradients[len(positions) :])


def _seed(y: Tensor, slope: Any) -> Tensor:
    seed = torch.as_tensor(slope, dtype=y.dtype, device=y.device)
    return (seed.reshape(()) if seed.numel() == 1 else seed).expand_as(y)


def _pulled(output: Any, sources: list[Any], sens: Any, is_inner: bool) -> tuple[Tensor, ...]:
    ends = _leaves(output)
    slopes = _leaves(sens) if isinstance(sens, (tuple, list)) else [sens] * len(ends)
    pairs = [(y, s) for y, s in zip(ends, slopes, strict=True) if _has_slope(y) and y.requires_grad]
    live = [x for x in sources if x.requires_grad]
    found: dict[int, Any] = {}
    if pairs and live:
        seeds = [_seed(y, slope) for y, slope in pairs]
        outputs = [y for y, _ in pairs]
        own = torch.autograd.grad(outputs, live, seeds, create_graph=is_inner, allow_unused=True)
        found = dict(zip(map(id, live), own, strict=True))
    return tuple(torch.zeros_like(x) if found.get(id(x)) is None else found[id(x)] for x in sources)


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
            if self.sens_param and isinstance(sens, int):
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
            self.entries.sort(
                key=lambda e: sum(n in ("Number", "Tensor", "Function") for n in e[0])
            )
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
