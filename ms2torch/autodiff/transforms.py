"""`GradOperation`, `grad` and `value_and_grad`: what each takes, and how it nests its results."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ms2torch.autodiff import set_grad
from ms2torch.autodiff.engine import Gradients, differentiate, is_varied_number
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.runner import identify, runner
from ms2torch.core.sparse import Sparse
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, tensors_in
from ops_map.generations import means_old


class GradientFunction:
    """The function that a gradient transform returns."""

    _always_graph = False
    _fuse_: str | None = None

    def __init__(self, function: Callable[..., Any], weights: Any) -> None:
        if not callable(function):
            raise located(
                TypeError, f"a gradient needs a Cell or function, not {type(function).__name__}."
            )
        self.function = function
        self.one_weight = isinstance(weights, TensorBase)
        self.weights = (weights,) if self.one_weight else () if weights is None else tuple(weights)
        for weight in self.weights:
            if not (isinstance(weight, TensorBase) and weight._is_parameter):
                raise located(
                    TypeError, f"the weights must be Parameters, not {type(weight).__name__}."
                )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A recording that waits for this gradient was made outside any graph.
        if state.inline or set_grad.is_waiting(self.function):
            return self._forward_(*args, **kwargs)
        return runner.run(self, args, kwargs)

    def _forward_(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _identity_(self) -> tuple[Any, Any]:
        holder, key = identify(self.function)
        return holder, (type(self), key)


def _has_gradient(value: object) -> bool:
    """A number has none and takes no place; nor has a container, unless it varies in a graph."""
    if isinstance(value, (TensorBase, Sparse)) or is_varied_number(value):
        return True
    tensors = tensors_in(value) if state.graph_meaning else []
    if any(tensor._in_mutable for tensor in tensors):
        return True
    return any(not tensor._came_packed for tensor in tensors) and not means_old("packed_input")


def _tensor_positions(values: Sequence[Tensor]) -> list[int]:
    return [i for i, value in enumerate(values) if _has_gradient(value)]


def _split_sens(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
    if "sens" in kwargs:
        return args, kwargs.pop("sens")
    if not args:
        raise located(TypeError, "with sens_param=True, the last argument must be 'sens'.")
    return args[:-1], args[-1]


def checked_positions(position: Sizes) -> tuple[int, ...]:
    positions = position if isinstance(position, tuple) else (position,)
    for index in positions:
        if not isinstance(index, int):
            raise located(
                TypeError, f"'grad_position' must be an int or tuple of ints, not {position!r}."
            )
        if index < 0:
            raise located(ValueError, f"'grad_position' cannot be negative, as in {position}.")
    if len(set(positions)) < len(positions):
        raise located(ValueError, f"'grad_position' names an input twice, in {position}.")
    return tuple([int(index) for index in positions])


class _OperationGradient(GradientFunction):
    def __init__(
        self, operation: "GradOperation", function: Callable[..., Any], weights: object
    ) -> None:
        if operation.get_by_list and weights is None and isinstance(function, Cell):
            weights = function.trainable_params()
        super().__init__(function, weights if operation.get_by_list else None)
        self.operation = operation

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        return self.with_value(*args, **kwargs)[1]

    def with_value(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        operation = self.operation
        args, sens = _split_sens(args, kwargs) if operation.sens_param else (args, 1)
        if operation.get_all:
            positions = _tensor_positions([*args, *kwargs.values()])
        else:
            positions = [] if operation.get_by_list else _tensor_positions(args[:1])
        found = differentiate(self.function, args, kwargs, positions, self.weights, sens)
        if not operation.get_by_list:
            has_all = operation.get_all or not found.inputs
            return found.output, found.inputs if has_all else found.inputs[0]
        weights = found.weights[0] if self.one_weight else found.weights
        return found.output, (found.inputs, weights) if operation.get_all else weights


class GradOperation:
    """Makes gradient functions: for the first input, for all inputs, or for weights."""

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        for name, flag in (
            ("get_all", get_all),
            ("get_by_list", get_by_list),
            ("sens_param", sens_param),
        ):
            if not isinstance(flag, bool):
                argument(self, name, flag, bool)
        self.get_all = get_all
        self.get_by_list = get_by_list
        self.sens_param = sens_param

    def __call__(self, fn: Callable[..., Any], weights: object = None) -> _OperationGradient:
        return _OperationGradient(self, fn, weights)


class _FunctionalGradient(GradientFunction):
    def __init__(
        self,
        fn: Callable[..., Any],
        position: Sizes | None,
        weights: Iterable[Parameter] | Parameter | None,
        has_aux: bool,
        ids: bool,
        sens_param: bool,
        with_value: bool,
    ) -> None:
        super().__init__(fn, weights)
        if position is None and weights is None:
            raise located(ValueError, "'grad_position' and 'weights' cannot both be None.")
        if position == ():
            raise located(RuntimeError, "'grad_position' is empty.\nPass None for no input.")
        self.positions = () if position is None else checked_positions(position)
        self.sens_param = sens_param
        self.has_weights = weights is not None
        self.has_aux = has_aux
        self.ids = ids
        self.with_value = with_value

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        args, sens = _split_sens(args, kwargs) if self.sens_param else (args, 1)
        given = [*args, *kwargs.values()]
        for index in self.positions:
            if index >= len(given):
                cause = f"'grad_position' is {index}, but there are {len(given)} inputs."
                raise located(IndexError if state.graph_meaning else RuntimeError, cause)
        positions = [i for i in self.positions if _has_gradient(given[i])]
        found = differentiate(
            self.function, args, kwargs, positions, self.weights, sens, self.has_aux
        )
        gradients = self._nested(positions, found)
        if self.with_value:
            return found.output, gradients
        return (gradients, tuple(found.output[1:])) if self.has_aux else gradients

    def _nested(self, positions: list[int], found: Gradients) -> Any:
        inputs: Any = found.inputs
        weights: Any = found.weights
        if self.ids:
            inputs = tuple(zip(positions, inputs, strict=True))
            weights = tuple(zip([weight.name for weight in self.weights], weights, strict=True))
        inputs = inputs[0] if len(inputs) == 1 else inputs
        weights = weights[0] if self.one_weight else weights
        if self.positions and self.has_weights:
            return inputs, weights
        return weights if self.has_weights else inputs


def grad(
    fn: Callable[..., Any],
    grad_position: Sizes | None = 0,
    weights: Iterable[Parameter] | Parameter | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> GradientFunction:
    """The function that gives the gradients of `fn`, and with `has_aux` its other results."""
    return _FunctionalGradient(fn, grad_position, weights, has_aux, return_ids, sens_param, False)


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: Sizes = 0,
    weights: Iterable[Parameter] | Parameter | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> GradientFunction:
    """The function that gives the result of `fn` and its gradients, from one call."""
    return _FunctionalGradient(fn, grad_position, weights, has_aux, return_ids, sens_param, True)


def get_grad(gradients: Nested, identifier: object) -> Any:
    """The gradient for a position or a Parameter, out of what `return_ids=True` gave."""
    if not isinstance(identifier, (int, Parameter)):
        raise located(
            TypeError, f"get_grad takes a position or a Parameter, not {type(identifier).__name__}."
        )
    key = identifier.name if isinstance(identifier, Parameter) else identifier
    for name, gradient in _identified(gradients):
        if name == key:
            return gradient
    raise located(
        RuntimeError,
        f"get_grad found no gradient for {key!r}.\nAsk for it, and pass return_ids=True.",
    )


def _identified(value: object) -> list[Any]:
    if not isinstance(value, (tuple, list)):
        return []
    if len(value) == 2 and isinstance(value[0], (int, str)):
        return [value]
    return [pair for item in value for pair in _identified(item)]


class _CustomVjp(Cell):
    def __init__(self, fwd: Callable[..., Any]) -> None:
        super().__init__()
        self.fwd = fwd

    def construct(self, *args: Any) -> Any:
        return self.fwd(*args)

    def defbwd(self, bwd: Callable[..., Any]) -> None:
        self.bprop = bwd


def custom_vjp(fn: Callable[..., Any] | None = None) -> Any:
    """Decorate a function, whose gradient `defbwd` then gives in the form of a bprop."""
    return _CustomVjp if fn is None else _CustomVjp(fn)


class _no_grad:
    """A context or decorator inside which nothing is taped. Libraries derive from it."""

    def __enter__(self) -> None:
        self.prev_state = torch.is_grad_enabled()
        torch.set_grad_enabled(False)

    def __exit__(self, *exception: object) -> None:
        torch.set_grad_enabled(self.prev_state)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def untaped(*args: Any, **keywords: Any) -> Any:
            with torch.no_grad():
                return function(*args, **keywords)

        is_traced = torch.compiler.is_dynamo_compiling()
        return untaped if is_traced else functools.wraps(function)(untaped)
