"""Jacobians, and their products with vectors.

Forward mode is the gradient of a gradient, as in MindSpore, so it follows every `bprop`.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ms2torch.autodiff.batching import map_over
from ms2torch.autodiff.engine import differentiate, taping
from ms2torch.autodiff.recording import Recording, record, refilled
from ms2torch.autodiff.transforms import GradientFunction, checked_positions
from ms2torch.core import context
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hints import Nested, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, tensors_in, wrap_tensor
from ops_map.arrays import shapes
from ops_map.torch_private import leave_graph


def _aux(output: Any) -> Any:
    return output[1] if len(output) == 2 else tuple(output[1:])


def _one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _as_inputs(owner: str, name: str, value: object) -> tuple[Any, ...]:
    items = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    for item in items:
        if not isinstance(item, (TensorBase, tuple, list)):
            raise located(
                TypeError, f"{owner}: '{name}' must hold Tensors, not {type(item).__name__}."
            )
    return items


def _transposed(tape: Tape, forward: Recording) -> Recording:
    """A recording whose `pull` takes tangents of the inputs to tangents of the outputs."""
    outputs = forward.differentiated

    def pull(*sens: Any) -> list[Any]:
        return forward.pull(refilled(outputs, sens), differentiable=True)

    ones = [wrap_tensor(torch.ones_like(tensor._t)) for tensor in tensors_in(outputs)]
    return record(tape, pull, ones, {}, range(len(ones)))


class _Pullback(GradientFunction):
    def __init__(
        self,
        function: Callable[..., Any],
        weights: Iterable[Parameter] | Parameter | None,
        has_aux: bool,
    ) -> None:
        super().__init__(function, weights)
        self.has_weights, self.has_aux = weights is not None, has_aux

    def arranged(self, inputs: Sequence[Tensor], weights: Any) -> Any:
        if not self.has_weights:
            return inputs
        return inputs, weights[0] if self.one_weight else weights

    def _forward_(self, /, inputs: Any, *v: Nested) -> Any:
        sens, positions = _one_or_all(_as_inputs("vjp", "v", v)), range(len(inputs))
        found = differentiate(
            self.function, inputs, {}, positions, self.weights, sens, self.has_aux
        )
        return self.arranged(found.inputs, found.weights)


def vjp(
    fn: Callable[..., Any],
    *inputs: Nested,
    weights: Iterable[Parameter] | Parameter | None = None,
    has_aux: bool = False,
) -> Any:
    """The result of `fn`, and the function that takes a vector to its product with the Jacobian."""
    inputs = _as_inputs("vjp", "inputs", inputs)
    pullback = _Pullback(fn, weights, _flag("vjp", has_aux))
    if state.graph_meaning or context.wants_graph():
        # Nothing taped can leave a graph, so MindSpore too calls `fn` again for each vector.
        output, product = fn(*inputs), functools.partial(pullback, inputs)
        if has_aux and not (isinstance(output, tuple) and len(output) > 1):
            raise located(
                ValueError, "with has_aux=True, the function must return two or more results."
            )
    else:
        output, product = _recorded_vjp(pullback, inputs)
    return (output[0], product, _aux(output)) if has_aux else (output, product)


def _recorded_vjp(pullback: _Pullback, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
    leave_graph()
    arguments: Any = (inputs, {}, range(len(inputs)), pullback.weights, pullback.has_aux)
    recording = taping(
        lambda tape, _: record(tape, pullback.function, *arguments), nested=True, kept=True
    )

    def product(*v: Any) -> Any:
        leave_graph()
        sens = _one_or_all(_as_inputs("vjp", "v", v))
        found = taping(lambda _, again: recording.pull(sens, differentiable=again, keep=True))
        return pullback.arranged(*recording.nested(found))

    return recording.output, product


def _flag(owner: str, has_aux: object) -> bool:
    return has_aux if isinstance(has_aux, bool) else argument(owner, "has_aux", has_aux, bool)


class _Pushforward(GradientFunction):
    def __init__(self, function: Callable[..., Any], has_aux: bool) -> None:
        super().__init__(function, None)
        self.has_aux = has_aux

    def _forward_(self, /, inputs: Sequence[Tensor], v: Sequence[Tensor]) -> Any:
        def run(tape: Tape, differentiable: bool) -> Any:
            forward = record(tape, self.function, inputs, {}, range(len(inputs)), (), self.has_aux)
            found = _transposed(tape, forward).pull(tensors_in(v), differentiable=differentiable)
            tangents = refilled(forward.differentiated, found)
            if self.has_aux:
                return forward.output[0], tangents, _aux(forward.output)
            return forward.output, tangents

        return taping(run, nested=True)


def jvp(fn: Callable[..., Any], inputs: Nested, v: Nested, has_aux: bool = False) -> Any:
    """The result of `fn`, and the product of its Jacobian with `v`."""
    inputs, v = _as_inputs("jvp", "inputs", inputs), _as_inputs("jvp", "v", v)
    sizes = [[tensor.shape for tensor in tensors_in(side)] for side in (inputs, v)]
    if sizes[0] != sizes[1]:
        raise located(
            ValueError, f"jvp: 'inputs' has the shapes {sizes[0]}, but 'v' has {sizes[1]}."
        )
    return _Pushforward(fn, _flag("jvp", has_aux))(inputs, v)


def linearize(fn: Callable[..., Any], inputs: Nested) -> tuple[Any, Callable[[Any], Any]]:
    """The result of `fn`, and the function that gives `jvp`'s product."""
    inputs = _as_inputs("linearize", "inputs", inputs)
    return fn(*inputs), lambda v: jvp(fn, inputs, v)[1]


def _blocks(recording: Recording, differentiable: bool) -> list[list[Any]]:
    """The Jacobian of each output of `recording`, for each of its inputs."""
    outputs = tensors_in(recording.differentiated)
    zeros = [wrap_tensor(torch.zeros_like(output._t)) for output in outputs]

    def pull(index: int, unit: Any) -> list[Any]:
        sens = refilled(recording.differentiated, [*zeros[:index], unit, *zeros[index + 1 :]])
        return recording.pull(sens, differentiable=differentiable, keep=True)

    blocks = []
    for index, output in enumerate(outputs):
        eye = torch.eye(output.size, device=output._t.device).to(output._t.dtype)
        units = wrap_tensor(eye.reshape(output.size, *output.shape))
        rows = map_over(functools.partial(pull, index), (units,), 0, 0)
        blocks.append([row.reshape((*output.shape, *row.shape[1:])) for row in rows])
    return blocks


def _forward_blocks(tape: Tape, forward: Recording, differentiable: bool) -> list[list[Any]]:
    columns = _blocks(_transposed(tape, forward), differentiable)

    def inputs_last(block: Any, rank: int) -> Any:
        order = (*range(rank, block.ndim), *range(rank))
        return call(shapes.transpose, block, order)

    return [
        [
            inputs_last(column[i], like.ndim)
            for column, like in zip(columns, forward.likes, strict=True)
        ]
        for i in range(len(tensors_in(forward.differentiated)))
    ]


class _Jacobian(GradientFunction):
    def __init__(
        self, function: Callable[..., Any], position: Sizes, has_aux: bool, *, by_columns: bool
    ) -> None:
        super().__init__(function, None)
        self.positions = checked_positions(position)
        self.has_aux, self.by_columns = has_aux, by_columns

    def _forward_(self, /, *args: object) -> Any:
        for position in self.positions:
            if position >= len(args):
                raise located(
                    ValueError, f"'grad_position' is {position}, but there are {len(args)} inputs."
                )

        def run(tape: Tape, differentiable: bool) -> Any:
            forward = record(tape, self.function, args, {}, self.positions, (), self.has_aux)
            if self.by_columns:
                blocks = _forward_blocks(tape, forward, differentiable)
            else:
                blocks = _blocks(forward, differentiable)
            jacobian = _one_or_all([_one_or_all(row) for row in blocks])
            return (jacobian, _aux(forward.output)) if self.has_aux else jacobian

        return taping(run, nested=True)


def jacfwd(fn: Callable[..., Any], grad_position: Sizes = 0, has_aux: bool = False) -> Any:
    """The function that gives the Jacobian of `fn`, column by column: best for few inputs."""
    return _Jacobian(fn, grad_position, _flag("jacfwd", has_aux), by_columns=True)


def jacrev(fn: Callable[..., Any], grad_position: Sizes = 0, has_aux: bool = False) -> Any:
    """The function that gives the Jacobian of `fn`, row by row: best for few outputs."""
    return _Jacobian(fn, grad_position, _flag("jacrev", has_aux), by_columns=False)
