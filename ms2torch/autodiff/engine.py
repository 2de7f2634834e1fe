"""Taking one gradient. Every form that programs use comes down to `differentiate`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.core import overflow, shadows
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ms2torch.core.tape import Tape, is_taped
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in, wrap_tensor
from ops_map.dtypes import NAMES, is_inexact
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.torch_private import leave_graph, opaque


class Gradients(NamedTuple):
    output: Any
    #: One for each position that was asked for.
    inputs: tuple[Any, ...]
    weights: tuple[Any, ...]


class Count:
    #: How many gradients have been taken uncompiled.
    gradients = 0


@opaque
def _leaf(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().requires_grad_()


def _watch(tape: Tape, wrapper: TensorBase) -> torch.Tensor:
    """Tape `wrapper` from here on, and return the tensor to ask for its gradient."""
    source = shadows.carrier(wrapper)
    if not is_inexact(source.dtype):
        source = source.to(environment.widest_float)
    # Inside another gradient, the way back to that one's leaf must stay open.
    watched = source.view_as(source) if is_taped(source) else _leaf(source)
    is_float = is_inexact(wrapper._t.dtype)
    if wrapper._is_parameter:
        tape.rebind(wrapper, watched if is_float else wrapper._t, written=False)
    elif is_float:
        wrapper._t = watched
    if not is_float:
        shadows.attach(tape, wrapper, watched)
    return watched


def _seed(output: TensorBase, sens: Any) -> torch.Tensor:
    target = shadows.carrier(output)
    if isinstance(sens, (int, float)):
        return torch.full_like(target, sens)
    if not isinstance(sens, TensorBase):
        raise located(TypeError, f"'sens' must be a Tensor, not {type(sens).__name__}.")
    if sens._t.shape != output._t.shape:
        raise located(
            ValueError,
            f"'sens' has shape {tuple(sens._t.shape)}, but the output has shape "
            f"{tuple(output._t.shape)}.\nGive it the output's shape.",
        )
    if sens._t.dtype != output._t.dtype and not means_old("sens_dtype"):
        raise located(
            TypeError,
            f"'sens' is {NAMES[sens._t.dtype]}, but the output is {NAMES[output._t.dtype]}.\n"
            "Convert it with astype.",
        )
    return shadows.carrier(sens).to(target.dtype)


def _seeds(output: Any, sens: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Each tensor in `output`, with the gradient that it starts from."""
    if isinstance(output, TensorBase):
        return [(shadows.carrier(output), _seed(output, sens))]
    if not isinstance(output, (tuple, list, dict)):
        return []
    if isinstance(sens, (int, float)):
        return [pair for tensor in tensors_in(output) for pair in _seeds(tensor, sens)]
    if not isinstance(sens, (tuple, list, dict)) or len(sens) != len(output):
        raise located(
            ValueError, f"'sens' must be a tuple with one item for each of {len(output)} outputs."
        )
    keys = output if isinstance(output, dict) else range(len(output))
    return [pair for key in keys for pair in _seeds(output[key], sens[key])]


def _as_result(tape: Tape, like: TensorBase, gradient: torch.Tensor | None) -> Any:
    if gradient is None:
        return wrap_tensor(torch.zeros_like(like._t))
    if is_inexact(like._t.dtype):
        return wrap_tensor(gradient.contiguous())
    result = wrap_tensor(shadows.truncated(gradient, like._t.dtype))
    if gradient.requires_grad:
        shadows.attach(tape, result, gradient)
    return result


def _is_frozen(weight: Any) -> bool:
    """MindSpore's graph mode differentiates whatever it is given; PyNative mode gives zeros."""
    return not (state.graph_meaning or weight.requires_grad)


def _run(
    tape: Tape,
    function: Callable[..., Any],
    args: list[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Any,
    has_aux: bool,
) -> Gradients:
    args, kwargs = map_tensors(rewrap, args), map_tensors(rewrap, kwargs)
    given = [*args, *kwargs.values()]
    wanted = [*[given[i] for i in positions], *weights]
    leaves = [
        _watch(tape, tensor) if i < len(positions) or not _is_frozen(tensor) else None
        for i, tensor in enumerate(wanted)
    ]
    output = function(*args, **kwargs)
    if has_aux:
        if not isinstance(output, (tuple, list)) or len(output) < 2:
            raise located(
                ValueError, "with has_aux=True, the function must return two or more results."
            )
        aux = map_tensors(lambda tensor: wrap_tensor(tensor._t.detach()), tuple(output[1:]))
        output = (output[0], *aux)
    pairs = [pair for pair in _seeds(output[0] if has_aux else output, sens) if is_taped(pair[0])]
    taped = [leaf for leaf in leaves if leaf is not None]
    found: list[Any] = [None] * len(taped)
    if pairs and taped:
        found = list(
            torch.autograd.grad(
                [tensor for tensor, _ in pairs],
                taped,
                [seed for _, seed in pairs],
                allow_unused=True,
                create_graph=tape.nested,
            )
        )
    found.reverse()
    results = []
    for i, (tensor, leaf) in enumerate(zip(wanted, leaves, strict=True)):
        gradient = None if leaf is None else found.pop()
        if gradient is not None and i < len(positions):
            # autograd may hand two inputs the same tensor, or `sens` itself.
            gradient = gradient.clone()
        results.append(_as_result(tape, tensor, gradient))
    return Gradients(output, tuple(results[: len(positions)]), tuple(results[len(positions) :]))


def differentiate(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Any],
    sens: Any = 1,
    has_aux: bool = False,
) -> Gradients:
    """Call `function` once, and take its gradient for `weights` and the inputs at `positions`.

    Positions count through `args` and then `kwargs`.
    """
    outer = state.tape
    if outer is not None and outer.borrowed:
        leave_graph()
    if not torch.compiler.is_dynamo_compiling():
        Count.gradients += 1
    tape = Tape() if outer is None else outer
    was_nested = tape.nested
    tape.nested = outer is not None
    state.tape = tape
    try:
        with torch.enable_grad():
            found = _run(tape, function, list(args), kwargs, positions, weights, sens, has_aux)
        overflow.watch((found.inputs, found.weights))
        return found
    finally:
        tape.nested = was_nested
        state.tape = outer
        if outer is None:
            tape.close()
