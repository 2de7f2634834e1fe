"""A MindIR model as a Cell.

The primitives between two calls are a Cell of their own, so that they are fused even where a
branch or a loop keeps the whole from being captured.
"""

import itertools
from typing import Any, NamedTuple

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.placeholders import Placeholder
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import wrap_host
from ms2torch.formats.mindir.graphs import Function, Model, Node, TensorType, leaves
from ms2torch.mindir import operators
from ms2torch.nn import CellList
from ops_map.dtypes import is_inexact
from ops_map.nn.batch_norm import normalize_frozen

#: The dtype of their results has changed between releases, so the file's is taken.
_DIVISIONS = ("Div", "Divs")
RETYPED = (*_DIVISIONS, "ArgMaxWithValue", "ArgMinWithValue", "Range", "UniqueConsecutive")
CONTROL = ("call", "Partial", "Switch", "SwitchLayer")


def _make_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _get_item(items: Any, index: Any) -> Any:
    return items[index]


class _WithComputedAttributes:
    def __init__(self, op: str) -> None:
        self.kind, self.count = operators.class_of(op), len(operators.input_names(op))
        self.names = tuple(operators.attribute_names(op))

    def __call__(self, *inputs: Any) -> Any:
        given = {name: inputs[self.count + place] for place, name in enumerate(self.names)}
        return self.kind(**given)(*inputs[: self.count])


class _InFilesDtypes:
    def __init__(self, run: Any, node: Node) -> None:
        self.run, self.dtypes = run, [mstype.FROM_TORCH[leaf.dtype] for leaf in leaves(node.type)]
        self.are_floats = [is_inexact(leaf.dtype) for leaf in leaves(node.type)]
        self.widens = node.op in _DIVISIONS and self.are_floats[0]

    def __call__(self, x: Any, *rest: Any) -> Any:
        is_whole = self.widens and isinstance(x, Tensor) and not is_inexact(x._t.dtype)
        result = self.run(x.astype(self.dtypes[0]) if is_whole else x, *rest)
        if isinstance(result, Tensor):
            return self._retyped(result, 0)
        return tuple([self._retyped(item, place) for place, item in enumerate(result)])

    def _retyped(self, x: Tensor, place: int) -> Tensor:
        """A float stays as it is, since it follows the inputs."""
        is_float = is_inexact(x._t.dtype) and self.are_floats[place]
        return x if is_float else x.astype(self.dtypes[place])


class _FrozenNorm:
    """A BatchNorm in inference mode, of which only the first result is used."""

    def __init__(self, primitive: Any) -> None:
        self.epsilon, self.data_format = primitive.epsilon, primitive.data_format

    def __call__(self, *inputs: Any) -> Any:
        return (
            call(normalize_frozen, *inputs, epsilon=self.epsilon, data_format=self.data_format),
        )


def _operator(node: Node, is_used_whole: bool) -> Any:
    if node.op in ("MakeTuple", "TupleGetItem"):
        return _make_tuple if node.op == "MakeTuple" else _get_item
    if node.is_function:
        return _WithComputedAttributes(node.op)
    primitive = operators.made(node.op, node.attributes)
    if node.op == "BatchNorm" and not (primitive.is_training or is_used_whole):  # type: ignore[attr-defined]
        return _FrozenNorm(primitive)
    return (
        _InFilesDtypes(primitive, node) if node.op in RETYPED and leaves(node.type) else primitive
    )


def _constant(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_constant, value))
    if isinstance(value, torch.dtype):
        return mstype.FROM_TORCH[value]
    return wrap_host(value) if isinstance(value, torch.Tensor) else value


def _placeholder(kind: Any) -> Any:
    if type(kind) is tuple:
        return tuple(map(_placeholder, kind))
    if not isinstance(kind, TensorType) or kind.shape is None:
        raise NotImplementedError("the graph has an input that is no Tensor.")
    return Placeholder(mstype.FROM_TORCH[kind.dtype], kind.shape)


class Block(Cell):
    """Primitives that run one after another. Each value has a place in a list."""

    def __init__(self, nodes: list[Node], model: Model, needed_later: set[str]) -> None:
        super().__init__(auto_prefix=False)
        own = [node.name for node in nodes]
        used = dict.fromkeys(name for node in nodes for name in node.inputs)
        fixed = [name for name in used if name in model.constants]
        self.inputs = tuple(sorted(used.keys() - {*fixed, *own}))
        self.outputs = tuple(name for name in own if name in needed_later)
        self.constants = tuple(_constant(model.constants[name]) for name in fixed)
        places = {name: place for place, name in enumerate([*fixed, *self.inputs, *own])}
        last_uses = {name: node.name for node in nodes for name in node.inputs}
        whole = needed_later | {
            name
            for node in nodes
            if node.op != "TupleGetItem" or model.constants.get(node.inputs[-1]) not in (0,)
            for name in node.inputs
        }
        self.steps = tuple(
            (
                _operator(node, node.name in whole),
                tuple(places[name] for name in node.inputs),
                tuple(
                    places[name]
                    for name in node.inputs
                    if last_uses[name] == node.name and name not in needed_later
                ),
            )
            for node in nodes
        )
        self.results = tuple(places[name] for name in self.outputs)

    def construct(self, *inputs: Any) -> tuple[Any, ...]:
        values = [*self.constants, *inputs]
        for operator, places, spent in self.steps:
            values.append(operator(*[values[place] for place in places]))
            for place in spent:
                values[place] = None
        return tuple([values[place] for place in self.results])


class _Closure(NamedTuple):
    name: str
    given: tuple[Any, ...] = ()


class _Routine(NamedTuple):
    inputs: tuple[str, ...]
    #: The number of a block, or a node that chooses or calls a function.
    stages: tuple[int | Node, ...]
    output: str


class Graph(Cell):
    """What `mindspore.load` gives. The model must have been `simplified`."""

    def __init__(self, model: Model) -> None:
        super().__init__(auto_prefix=False)
        #: Statistics are no weights that an optimizer should see, or decay.
        fixed = {name for n in model.nodes() if "BatchNorm" in n.op for name in n.inputs[3:5]}
        self.weights = ParameterTuple(
            Parameter(wrap_host(values), name, key not in fixed and is_inexact(values.dtype))
            for key, (name, values) in model.weights.items()
        )
        self.keys = tuple(model.weights)
        #: The type of each input, as the file declares it.
        self.input_types = tuple(model.main.inputs.values())
        self.blocks = CellList(auto_prefix=False)
        self.shared: dict[str, Any] = {name: _Closure(name) for name in model.functions}
        self.main = self._routine(model.main, model)
        self.routines = {k: self._routine(each, model) for k, each in model.functions.items()}

    def placeholders(self) -> tuple[Any, ...]:
        """One for each input."""
        return _placeholder(self.input_types)

    def _routine(self, function: Function, model: Model) -> _Routine:
        closures = set(model.functions)
        for node in function.nodes:
            if node.op in CONTROL[1:] or (node.op == "MakeTuple" and closures & set(node.inputs)):
                closures.add(node.name)
        runs = itertools.groupby(function.nodes, lambda n: n.op == "call" or n.name in closures)
        stages: list[int | Node] = []
        groups = [(is_control, list(nodes)) for is_control, nodes in runs]
        last_uses = {n: i for i, (_, nodes) in enumerate(groups) for x in nodes for n in x.inputs}
        last_uses[function.output] = len(groups)
        for place, (is_control, nodes) in enumerate(groups):
            if is_control:
                stages += nodes
                continue
            stages.append(len(self.blocks))
            named = [name for node in nodes for name in (node.name, *node.inputs)]
            self.blocks.append(
                Block(nodes, model, {n for n in named if last_uses.get(n, 0) > place})
            )
        direct = [name for each in stages if isinstance(each, Node) for name in each.inputs]
        for name in model.constants.keys() & {*direct, function.output}:
            self.shared[name] = _constant(model.constants[name])
        return _Routine(tuple(function.inputs), tuple(stages), function.output)

    def construct(self, *inputs: Any) -> Any:
        shared = dict(self.shared)
        for key, weight in zip(self.keys, self.weights, strict=True):
            shared[key] = weight
        return self._run(self.main, inputs, shared)

    def _run(self, routine: _Routine, inputs: tuple[Any, ...], shared: dict[str, Any]) -> Any:
        """A loop is a function that ends by calling itself, which takes no more of the stack."""
        while True:
            if len(inputs) != len(routine.inputs):
                count = len(routine.inputs)
                raise located(TypeError, f"the graph takes {count} inputs, not {len(inputs)}.")
            values, following = dict(zip(routine.inputs, inputs, strict=True)), None
            for stage in routine.stages:
                each = self.blocks[stage] if isinstance(stage, int) else stage
                given = [values[name] if name in values else shared[name] for name in each.inputs]
                if isinstance(each, Block):
                    values.update(zip(each.outputs, each(*given), strict=True))
                elif each.op != "call":
                    values[each.name] = _chosen(each.op, given)
                elif stage is routine.stages[-1] and each.name == routine.output:
                    following = self.routines[given[0].name], (*given[0].given, *given[1:])
                else:
                    called = self.routines[given[0].name]
                    values[each.name] = self._run(called, (*given[0].given, *given[1:]), shared)
            if following is None:
                return (
                    values[routine.output] if routine.output in values else shared[routine.output]
                )
            routine, inputs = following


def _chosen(op: str, given: list[Any]) -> Any:
    if op == "Partial":
        return _Closure(given[0].name, (*given[0].given, *given[1:]))
    if op == "Switch":
        return given[1] if given[0] else given[2]
    return given[1][int(given[0])] if op == "SwitchLayer" else tuple(given)
