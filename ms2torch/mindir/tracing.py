"""A network as a `torch.export` program, with an axis left open wherever a placeholder has one."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.fx.node import map_aggregate

from ms2torch.bridge import to_torch
from ms2torch.bridge.cell_module import CellModule
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.placeholders import ANY_RANK, ANY_SIZE, Placeholder
from ms2torch.core.tensor import Tensor
from ms2torch.nn.optim.undoing import Undoable
from ops_map import torch_private
from ops_map.environment import current_device

#: What an open first axis is traced with, and then what other open axes are, until one fits.
_BATCH, _LENGTHS = 2, (64, 224, 8)
_LONGEST_TRIED = 4096


class Traced(NamedTuple):
    program: torch.export.ExportedProgram
    #: The name of each Parameter, by its path in the program.
    names: dict[str, str]
    #: Each input twice, with other numbers for its open sizes.
    examples: list[tuple[Any, Any]]


class _Bound(Cell):
    """A function, with those of its inputs that are no Tensors."""

    def __init__(self, function: Callable[..., Any], fixed: dict[int, Any]) -> None:
        super().__init__(auto_prefix=False)
        self.function, self.fixed = function, fixed

    def construct(self, *inputs: Any) -> Any:
        given = list(inputs)
        for place, value in self.fixed.items():
            given.insert(place, value)
        return self.function(*given)


def _has_only_tensors(value: Any) -> bool:
    is_sequence = isinstance(value, (tuple, list)) and len(value) > 0
    return isinstance(value, Tensor) or (is_sequence and all(map(_has_only_tensors, value)))


def _each(inputs: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(inputs, Tensor):
        return change(inputs)
    return tuple(_each(item, change) for item in inputs)


def _example(x: Tensor, batch: int, length: int) -> torch.Tensor:
    if not isinstance(x, Placeholder):
        return to_torch(x).clone()  # One tensor that is given twice would be traced as one input.
    if ANY_RANK in x.shape:
        raise located(NotImplementedError, "export: an input's number of axes must be known.")
    shape = [n if n != ANY_SIZE else length if axis else batch for axis, n in enumerate(x.shape)]
    values = torch.arange(torch.Size(shape).numel(), device=current_device()).cos().reshape(shape)
    return (values if x.dtype.torch.is_floating_point else values > 0).to(x.dtype.torch)  # type: ignore[union-attr]


def _examples(inputs: Any, batch: int, length: int) -> Any:
    return _each(inputs, lambda x: _example(x, batch, length))


def examples_for(inputs: Any) -> Any:
    """torch's tensors, with some values and sizes in the place of each placeholder."""
    return _examples(inputs, _BATCH, _LENGTHS[0])


def _open_axes(x: Tensor) -> dict[int, Any]:
    return {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(x.shape) if size == ANY_SIZE}


def _flat(values: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(values, found.append)
    return found


def _export(module: torch.nn.Module, inputs: Any, length: int) -> Any:
    """Only under Dynamo does an open size pass for an int, as the network's code expects."""
    examples, shapes = _examples(inputs, _BATCH, length), _each(inputs, _open_axes)
    try:
        if any(ANY_SIZE in x.shape for x in _flat(inputs)):
            with warnings.catch_warnings():  # The bridge puts back all that it changes.
                warnings.filterwarnings("ignore", "While compiling, we found certain side effects")
                return torch.export.export(module, examples, dynamic_shapes=(shapes,), strict=True)
        return torch.export.export(module, examples, strict=False)
    except (GuardOnDataDependentSymNode, torch_private.tracing_error()) as error:
        if "Constraints violated" in str(error):
            cause = "works for only one number in the place of an open size.\nGive that size."
            raise located(ValueError, f"export: the network {cause}") from error
        if isinstance(error, GuardOnDataDependentSymNode) or "ata-dependent" in str(error):
            raise located(
                NotImplementedError,
                "export: the network branches on a Tensor's value, and ms2torch writes no branch.\n"
                "Choose between the results with ops.select.",
            ) from error
        raise


def _program(module: torch.nn.Module, inputs: Any) -> tuple[Any, int]:
    """It, and the length with which the open axes were traced."""
    has_lengths, failures = any(ANY_SIZE in x.shape[1:] for x in _flat(inputs)), []
    for length in _LENGTHS[: None if has_lengths else 1]:
        try:
            return _export(module, inputs, length), length
        except (ValueError, RuntimeError) as error:
            failures.append(error)
    raise failures[0]


def _strays(program: Any, length: int) -> list[tuple[int, int]]:
    """Choices of the open sizes, near those of the trace, that it made no promise for."""
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    tensors = [node.meta["val"] for node in nodes if torch.is_tensor(node.meta.get("val"))]
    axes = [(size, axis) for x in tensors for axis, size in enumerate(x.shape)]
    axes = [(size, axis) for size, axis in axes if isinstance(size, torch.SymInt)]
    if not axes:
        return []
    holds = torch_private.assumptions_about([size for size, _ in axes])

    def fails(choice: tuple[int, int]) -> bool:
        return not holds([choice[bool(axis)] for _, axis in axes])

    found: list[tuple[int, int]] = []
    for start, place in {(length, 1) if axis else (_BATCH, 0) for _, axis in axes}:
        above = itertools.chain(range(start, start + 40), (start << n for n in range(1, 12)))
        for sizes in (range(start, 1, -1), [n for n in above if n <= _LONGEST_TRIED]):
            choices = [(_BATCH, size) if place else (size, length) for size in sizes]
            found += itertools.islice(filter(fails, choices), 2)
        found.append((_BATCH, 1) if place else (1, length))
    return found


def _expect_general(cell: Cell, program: Any, inputs: Any, length: int) -> None:
    """Python code that asks about an open size is traced with one answer. So where the answer
    would be another, the program must still give what the network does, or fail."""
    stored = {**program.state_dict, **program.constants}
    specs = [s for s in program.graph_signature.input_specs if s.kind != InputKind.USER_INPUT]
    for batch, own_length in _strays(program, length):
        examples, results = _examples(inputs, batch, own_length), []
        saved = [(parameter, parameter.copy()) for parameter in cell.get_parameters()]
        weights = [stored[spec.target].clone() for spec in specs]
        with contextlib.suppress(ValueError, RuntimeError, IndexError, TypeError):
            with torch.random.fork_rng():
                results.append(_flat(program.graph_module(*weights, *_flat(examples))))
            with torch.random.fork_rng(), torch.compiler.set_stance("force_eager"):
                results.append(_flat(to_torch(cell)(*examples)))
        for parameter, values in saved:
            parameter.set_data(values)
        try:
            if len(results) == 2:
                torch.testing.assert_close(*results, rtol=1e-2, atol=1e-3, equal_nan=True)
        except AssertionError:
            shapes = [tuple(x.shape) for x in _flat(examples)]
            raise located(
                NotImplementedError,
                f"export: the network's code takes another path for inputs of shapes {shapes}, "
                "and ms2torch writes no branch.\nGive a number for the open size.",
            ) from None


@contextlib.contextmanager
def _inferring(cell: Cell, infers: bool) -> Iterator[None]:
    modes = [(part, part.training) for _, part in cell.cells_and_names()]
    try:
        cell.set_train(False) if infers else None
        with torch.no_grad():
            yield
    finally:
        for part, training in modes:
            part.add_flags(training=training)


def traced(net: Any, inputs: tuple[Any, ...], *, infers: bool) -> Traced:
    """An input that is no Tensor, and no tuple of them, becomes a constant."""
    fixed = {place: x for place, x in enumerate(inputs) if not _has_only_tensors(x)}
    inputs = tuple(x for place, x in enumerate(inputs) if place not in fixed)
    cell = net if isinstance(net, Cell) and not fixed else _Bound(net, fixed)
    if any(isinstance(part, Undoable) for _, part in cell.cells_and_names()):
        raise located(
            NotImplementedError,
            "export: ms2torch writes no training step.\n"
            "Export the network; nn.GraphCell can train the loaded file.",
        )
    with _inferring(cell, infers):
        module = to_torch(cell)
        program, length = _program(module, inputs)
        _expect_general(cell, program, inputs, length)
    names = {
        ".".join([prefix, *place.path]).lstrip("."): place.ours().name
        for prefix, part in module.named_modules(remove_duplicate=False)
        if isinstance(part, CellModule)
        for place in part._places
        if place.ours()._is_parameter
    }
    choices = _examples(inputs, _BATCH, length), _examples(inputs, 3 * _BATCH, 3 * length)
    return Traced(program, names, list(zip(*choices, strict=True)))
