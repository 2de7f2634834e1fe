"""`vmap`. It batches with torch.vmap, and goes item by item where that cannot be done."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.autodiff.engine import taping
from ms2torch.autodiff.recording import refilled
from ms2torch.autodiff.transforms import GradientFunction
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import NotBatchable, Tape
from ms2torch.core.hints import Nested
from ms2torch.core.parameter import Parameter
from ms2torch.core.wrapping import TensorBase, map_tensors, rewrap, tensors_in, wrap_tensor
from ops_map.arrays import assignment, indexing, joining
from ops_map.assertions import assert_async
from ops_map.torch_private import leave_graph


def _axes(name: str, value: object, axes: object, added: int = 0) -> list[int | None]:
    """The axis, from 0 up, of each Tensor in `value`."""
    if isinstance(axes, (tuple, list)):
        items = value if isinstance(value, (tuple, list)) else (value,)
        if len(axes) != len(items):
            raise located(
                RuntimeError, f"vmap: '{name}' has {len(axes)} items for {len(items)} values."
            )
        return [a for pair in zip(items, axes, strict=True) for a in _axes(name, *pair, added)]
    if axes is None:
        return [None for _ in tensors_in(value)]
    if type(axes) is not int:
        raise located(TypeError, f"vmap: '{name}' must hold ints or None, not {axes!r}.")
    ranks = [tensor._t.ndim + added for tensor in tensors_in(value)]
    for rank in ranks:
        if not -rank <= axes < rank:
            raise located(RuntimeError, f"vmap: '{name}' is {axes} for a tensor of rank {rank}.")
    return [axes % rank for rank in ranks]


def _common_size(sizes: list[int]) -> int:
    if not sizes or any(size != sizes[0] for size in sizes):
        raise located(
            RuntimeError, f"vmap needs mapped axes of one size, but their sizes are {sizes}."
        )
    return sizes[0]


def _part_of(whole: Any, item: TensorBase) -> Any:
    """A Parameter's item is a Parameter, so a write to it shows however deep it was passed."""
    if not whole._is_parameter:
        return item
    part: Any = object.__new__(Parameter)
    part._t, part._shadow = item._t, item._shadow
    part._name, part._requires_grad = whole._name, whole._requires_grad
    return part


def _batched(
    tape: Tape,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    in_axes: list[Any],
    out_axes: Nested,
) -> Any:
    tensors = tensors_in(args)
    mapped = [i for i, axis in enumerate(in_axes) if axis is not None]
    mark, made, found = len(tape.rebound), len(tape.made), []

    def plain(*slices: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        items = [rewrap(tensor) for tensor in tensors]
        for i, piece in zip(mapped, slices, strict=True):
            items[i] = _part_of(tensors[i], wrap_tensor(piece))
        output = function(*refilled(args, items))
        axes = _axes("out_axes", output, out_axes, added=1)
        found.append((output, axes))
        pairs = list(zip(tensors_in(output), axes, strict=True))
        return [t._t for t, a in pairs if a is not None], [t._t for t, a in pairs if a is None]

    dims = tuple([in_axes[i] for i in mapped])
    out_dims: Any = (0, None)
    batch = torch.vmap(plain, dims, out_dims, randomness="different")
    stacks, shared = batch(*[tensors[i]._t for i in mapped])
    if torch.compiler.is_dynamo_compiling():
        # A trace keeps these wrappers alive, and their tensors cannot be touched outside vmap.
        tape.made = tape.made[:made]
    if tape.undo(mark):
        raise NotBatchable
    output, axes = found[0]
    each, same = iter(stacks), iter(shared)
    results = [next(same) if a is None else next(each).movedim(0, a).contiguous() for a in axes]
    return refilled(output, [wrap_tensor(result) for result in results])


def _expect_same(values: Sequence[torch.Tensor], what: str) -> None:
    stack = torch.stack([value.detach() for value in values])
    agrees = (stack == stack[0]) | (stack != stack)
    assert_async(agrees.all(), f"vmap: {what} differs from item to item. Map it too.")


def _looped(
    tape: Tape,
    functions: list[Any],
    args: tuple[Any, ...],
    in_axes: list[Any],
    out_axes: Nested,
    share: bool,
) -> Any:
    """With `share`, the items see the same Parameters, so a write to one takes effect once."""
    tensors = tensors_in(args)
    mark, outputs, inputs, writes = len(tape.rebound), [], [], []
    for index, function in enumerate(functions):
        items = [
            rewrap(t) if axis is None else _item(t, axis, index)
            for t, axis in zip(tensors, in_axes, strict=True)
        ]
        output = function(*refilled(args, items))
        outputs.append(map_tensors(lambda t: t.value() if t._is_parameter else t, output))
        inputs.append(items)
        # The items keep what was written to them, which goes to their Parameters below.
        parts = [item for item, axis in zip(items, in_axes, strict=True) if axis is not None]
        tape.rebound = [e for e in tape.rebound if not any(e[0] is part for part in parts)]
        if share:
            writes.append(tape.undo(mark))
    for versions in zip(*writes, strict=True):
        parameter, value = versions[0]
        _expect_same([v for _, v in versions], "what is written to a Parameter that is not mapped")
        call(assignment.assign, parameter, wrap_tensor(value))
    for i, axis in enumerate(in_axes):
        if tensors[i]._is_parameter and axis is not None:
            value = call(joining.stack, [items[i] for items in inputs], axis=axis)
            call(assignment.assign, tensors[i], value)
    results = []
    columns = zip(*[tensors_in(output) for output in outputs], strict=True)
    for column, axis in zip(columns, _axes("out_axes", outputs[0], out_axes, 1), strict=True):
        if axis is None:
            _expect_same([tensor._t for tensor in column], "a result whose out_axes is None")
        results.append(column[0] if axis is None else call(joining.stack, column, axis=axis))
    return refilled(outputs[0], results)


def _item(tensor: TensorBase, axis: int, index: int) -> Any:
    """A copy, so that a write to it leaves the other items alone."""
    item = call(indexing.getitem, tensor, (*[slice(None)] * axis, index))
    return _part_of(tensor, rewrap(item))


def map_over(function: Any, args: tuple[Any, ...], in_axes: Nested, out_axes: Nested) -> Any:
    axes = _axes("in_axes", args, in_axes)
    sizes = [t._t.shape[a] for t, a in zip(tensors_in(args), axes, strict=True) if a is not None]

    def run(tape: Tape, differentiable: bool) -> Any:
        if _is_ensemble(function):
            _common_size([len(function), *sizes])
            return _looped(tape, list(function), args, axes, out_axes, share=False)
        size = _common_size(sizes)
        if not tape.shadows:
            mark, before = len(tape.rebound), (tape.batched, tape.hides_taping)
            tape.batched, tape.hides_taping = True, tape.hides_taping or differentiable
            try:
                return _batched(tape, function, args, axes, out_axes)
            except Exception:
                # A fault of the program's own is raised again by the loop.
                tape.undo(mark)
                _stop_before_unrolling()
                if size == 0:
                    raise
            finally:
                tape.batched, tape.hides_taping = before
        return _looped(tape, [function] * size, args, axes, out_axes, share=True)

    return taping(run, nested=True)


def _stop_before_unrolling() -> None:
    """A trace would hold every item's operations. `--explain` knows the break by this name."""
    leave_graph()


def _is_ensemble(function: Any) -> bool:
    """A CellList, whose Cells take one item each."""
    is_list = isinstance(function, Cell) and hasattr(function, "__iter__")
    return is_list and type(function).construct is Cell.construct


class _Mapped(GradientFunction):
    _transform_ = "vmap"

    def __init__(self, function: Callable[..., Any], in_axes: Nested, out_axes: Nested) -> None:
        super().__init__(function, None)
        self.in_axes, self.out_axes = in_axes, out_axes

    def _forward_(self, /, *args: object) -> Any:
        return map_over(self.function, args, self.in_axes, self.out_axes)


def vmap(fn: Callable[..., Any], in_axes: Nested = 0, out_axes: Nested = 0) -> GradientFunction:
    """The function that applies `fn` to each item along an axis, and stacks the results."""
    return _Mapped(fn, in_axes, out_axes)
