"""A recording: one call of a function, from which gradients can then be pulled."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.core.errors import located
from ms2torch.core.gradients import integer_gradients, row_gradients
from ms2torch.core.gradients.tape import Lookup, NotBatchable, Tape, is_taped, leaf
from ms2torch.core.hardware import launching
from ms2torch.core.hints import Nested
from ms2torch.core.hooks import run_tensor_hooks
from ms2torch.core.sparse import Sparse
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in, wrap_tensor
from ops_map.dtypes import NAMES, is_inexact
from ops_map.environment import environment
from ops_map.generations import means_old


def _bind(tape: Tape, wrapper: TensorBase, watched: torch.Tensor) -> None:
    is_float = is_inexact(wrapper._t.dtype)
    if wrapper._is_parameter:
        tape.rebind(wrapper, watched if is_float else wrapper._t, written=False)
    elif is_float:
        wrapper._t = watched
    if not is_float:
        integer_gradients.attach(tape, wrapper, watched)


def _watch(tape: Tape, wrapper: TensorBase) -> torch.Tensor:
    """Tape `wrapper` from here on, and return the tensor to ask for its gradient."""
    source = integer_gradients.carrier(wrapper)
    if not is_inexact(source.dtype):
        source = source.to(environment.widest_float)
    # Inside another gradient, the way back to that one's leaf must stay open.
    watched = source.view_as(source) if is_taped(source) else leaf(source)
    _bind(tape, wrapper, watched)
    return watched


def held(value: object) -> Any:
    """`value` in plain containers and new wrappers, which no write or closing tape reaches."""
    if isinstance(value, TensorBase):
        twin = object.__new__(TensorBase._result_class)
        twin._t = value._t
        if value._shadow is not None:
            twin._shadow = value._shadow
        return twin
    if isinstance(value, Sparse):
        return held(value.values)
    if isinstance(value, dict):
        return {key: held(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return tuple([held(item) for item in value])
    return None


def refilled(structure: object, tensors: Sequence[Any]) -> Any:
    """`structure` with `tensors` in place of its own."""
    remaining = iter(tensors)
    return map_tensors(lambda _: next(remaining), structure)


def _zeroed(value: Any) -> Any:
    """`value` with 0, their gradient, in place of the numbers and strings beside its Tensors."""
    if type(value) in (tuple, list):
        return type(value)([_zeroed(item) for item in value])
    if type(value) is dict:
        return {key: _zeroed(item) for key, item in value.items()}
    return 0.0 if isinstance(value, float) else 0 if isinstance(value, (int, str)) else value


def detached(value: object) -> Any:
    return map_tensors(lambda tensor: wrap_tensor(tensor._t.detach()), value)


def _seed(output: TensorBase, sens: Nested) -> torch.Tensor:
    target = integer_gradients.carrier(output)
    if isinstance(sens, (int, float)):
        return torch.full_like(target, sens)
    sens = sens.values if isinstance(sens, Sparse) else sens
    if not isinstance(sens, TensorBase):
        raise located(TypeError, f"'sens' must be a Tensor, not {type(sens).__name__}.")
    # Training steps give a loss of shape (1,) the loss scale, of shape ().
    if sens._t.shape != output._t.shape and (sens._t.numel(), output._t.numel()) != (1, 1):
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
    return integer_gradients.carrier(sens).to(target.dtype).reshape(target.shape)


def _seeds(output: Any, sens: Nested) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Each tensor in `output`, with the gradient that it starts from."""
    if isinstance(output, TensorBase):
        return [(integer_gradients.carrier(output), _seed(output, sens))]
    if output is None:
        return []
    if isinstance(sens, (int, float)):
        return [pair for tensor in tensors_in(output) for pair in _seeds(tensor, sens)]
    if not isinstance(sens, (tuple, list, dict)) or len(sens) != len(output):
        raise located(
            ValueError, f"'sens' must be a tuple with one item for each of {len(output)} outputs."
        )
    if isinstance(output, dict) and isinstance(sens, dict):
        return [pair for key in output for pair in _seeds(output[key], sens[key])]
    items = output.values() if isinstance(output, dict) else output
    return [pair for item, part in zip(items, sens, strict=True) for pair in _seeds(item, part)]


def _as_result(tape: Tape, like: TensorBase, gradient: torch.Tensor | None) -> Any:
    if gradient is None:
        return wrap_tensor(torch.zeros_like(like._t))
    if is_inexact(like._t.dtype):
        return wrap_tensor(gradient.contiguous())
    result = wrap_tensor(integer_gradients.truncated(gradient, like._t.dtype))
    if gradient.requires_grad:
        integer_gradients.attach(tape, result, gradient)
    return result


def _is_frozen(weight: Tensor) -> bool:
    """MindSpore's graph mode differentiates whatever it is given; PyNative mode gives zeros."""
    return not (state.graph_meaning or weight.requires_grad)


def _own_copy(value: object) -> Any:
    """An input in wrappers of its own, so that watching it leaves the caller's alone."""
    if isinstance(value, Sparse):
        return value._with_values(rewrap(value.values))
    return map_tensors(rewrap, value)


class Recording:
    """Calls `function` once. Positions count through `args` and then `kwargs`."""

    lookups: Sequence[Lookup] = ()

    def __init__(
        self,
        tape: Tape,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        weights: Sequence[Any] = (),
        has_aux: bool = False,
    ) -> None:
        originals = [*args, *kwargs.values()]
        given = [_own_copy(value) for value in originals]
        self.inputs = [given[i] for i in positions]
        self.positions, self.weights = list(positions), list(weights)
        #: Whose hooks see each gradient.
        self.owners = [*_parts([originals[i] for i in positions]), *weights]
        sources = [*_parts(self.inputs), *weights]
        tape.claim(sources)
        self.likes = [held(source) for source in sources]
        first_weight = len(sources) - len(weights)
        self.watched = [i for i, s in enumerate(sources) if i < first_weight or not _is_frozen(s)]

        def run() -> Any:
            keywords = dict(zip(kwargs, given[len(args) :], strict=True))
            output = function(*given[: len(args)], **keywords)
            return _with_aux_detached(output) if has_aux else output

        with torch.enable_grad():
            self.output = self._record(tape, run, [sources[i] for i in self.watched])
        self.differentiated = held(self.output[0] if has_aux else self.output)

    def _record(self, tape: Tape, run: Callable[[], Any], sources: list[Any]) -> Any:
        self.leaves = [_watch(tape, source) for source in sources]
        if tape.nested:
            return run()
        self.lookups = tape.lookups = []
        try:
            return run()
        finally:
            tape.lookups = None
            self.leaves += [lookup.rows for lookup in self.lookups]

    def _backward(self, pairs: list[Any], chosen: list[int], graph: bool, keep: bool) -> Any:
        pairs = [pair for pair in pairs if is_taped(pair[0])]
        if not pairs or not chosen:
            return [None] * len(chosen)
        arguments = (
            [tensor for tensor, _ in pairs],
            [self.leaves[i] for i in chosen],
            [seed for _, seed in pairs],
        )
        options: Any = {"allow_unused": True, "create_graph": graph, "retain_graph": graph or keep}
        if torch.compiler.is_dynamo_compiling():
            return torch.autograd.grad(*arguments, **options)
        # A bprop or hook needs this thread's state, and an accelerator has a thread of its own.
        with torch.autograd.set_multithreading_enabled(False), launching.switched():
            return torch.autograd.grad(*arguments, **options)

    def pull(
        self,
        sens: Nested,
        *,
        differentiable: bool,
        keep: bool = False,
        only: Sequence[int] | None = None,
    ) -> list[Any]:
        """The gradient of each tensor in the inputs, and then of each weight; or `only` of some."""
        tape = state.tape
        assert tape is not None
        wanted = range(len(self.likes)) if only is None else only
        places = {source: place for place, source in enumerate(self.watched)}
        chosen = [i for i in wanted if i in places]
        pairs = _seeds(self.differentiated, sens)
        asked = [places[i] for i in chosen] + [len(places) + n for n in range(len(self.lookups))]
        pulled = self._backward(pairs, asked, differentiable, keep)
        found = dict(zip(chosen, pulled[: len(chosen)], strict=True))
        looked_up = list(zip(self.lookups, pulled[len(chosen) :], strict=True))
        results = []
        for i in wanted:
            gradient, owner = found.get(i), self.owners[i]
            pieces = [(at.indices, g) for at, g in looked_up if at.table is owner and g is not None]
            if pieces and i in places:
                rows = row_gradients.joined(self.likes[i], pieces)
                if gradient is None and not differentiable:
                    results.append(run_tensor_hooks(owner, rows))
                    continue
                gradient = rows._t if gradient is None else gradient + rows._t
            if gradient is not None and i < len(self.likes) - len(self.weights):
                # autograd may hand two inputs the same tensor, or `sens` itself.
                gradient = gradient.clone()
            result = _as_result(tape, self.likes[i], gradient)
            results.append(result if gradient is None else run_tensor_hooks(owner, result))
        return results

    def nested(self, gradients: list[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """What `pull` gave, as one gradient for each input and one for each weight."""
        remaining = iter(gradients)
        inputs = [
            value._with_values(next(remaining))
            if isinstance(value, Sparse)
            else map_tensors(lambda _: next(remaining), _zeroed(value))
            for value in self.inputs
        ]
        return tuple(inputs), tuple(gradients[len(gradients) - len(self.weights) :])


class _BatchedRecording(Recording):
    """Under torch.vmap, where only torch.func can take a gradient."""

    def _record(self, tape: Tape, run: Callable[[], Any], sources: list[Any]) -> Any:
        if not sources or not all(is_inexact(source._t.dtype) for source in sources):
            raise NotBatchable
        mark, outputs = len(tape.rebound), []

        def plain(*primals: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
            for source, primal in zip(sources, primals, strict=True):
                _bind(tape, source, primal)
            outputs.append(map_tensors(lambda tensor: wrap_tensor(tensor._t), run()))
            floats, others = _by_kind(outputs[0])
            return [tensor._t for tensor in floats], [tensor._t for tensor in others]

        primals = [source._t for source in sources]
        self.floats, self.pullback, rest = torch.func.vjp(plain, *primals, has_aux=True)  # type: ignore[misc]
        if tape.undo(mark):
            raise NotBatchable
        floats, others = _by_kind(outputs[0])
        for wrapper, tensor in zip([*floats, *others], [*self.floats, *rest], strict=True):
            wrapper._t = tensor
        return outputs[0]

    def _backward(self, pairs: list[Any], chosen: list[int], graph: bool, keep: bool) -> Any:
        seeds = [
            sum([seed for tensor, seed in pairs if tensor is output], torch.zeros_like(output))
            for output in self.floats
        ]
        found = self.pullback(seeds)
        return [found[i] for i in chosen]


def record(tape: Tape, *args: Any, **kwargs: Any) -> Recording:
    return (_BatchedRecording if tape.batched else Recording)(tape, *args, **kwargs)


def _by_kind(value: object) -> tuple[list[Any], list[Any]]:
    tensors = tensors_in(value)
    return (
        [tensor for tensor in tensors if is_inexact(tensor._t.dtype)],
        [tensor for tensor in tensors if not is_inexact(tensor._t.dtype)],
    )


def _parts(inputs: Sequence[Any]) -> list[Any]:
    return tensors_in([value.values if isinstance(value, Sparse) else value for value in inputs])


def _with_aux_detached(output: object) -> tuple[Any, ...]:
    if not isinstance(output, (tuple, list)) or len(output) < 2:
        raise located(
            ValueError, "with has_aux=True, the function must return two or more results."
        )
    return (output[0], *detached(tuple(output[1:])))
