"""Building a graph, one primitive at a time.

Each primitive runs on `meta` tensors, twice, with two choices for the open sizes. That checks its
arguments and gives its type: a size that differs between the two is open.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ms2torch.core.wrapping import unwrap, wrap
from ms2torch.formats.mindir.graphs import Function, Model, Monad, Node, TensorType, Weight
from ms2torch.mindir import operators

#: The release whose form is written.
RELEASE = "2.10.0"
#: Of the primitives that are written, those that it defines with their attributes as inputs.
_FUNCTIONS = """
ACos Abs Acosh Add ArgMaxWithValue ArgMinWithValue Asin Asinh Assign Atan Atan2 Atanh AvgPool
BatchMatMul BatchNorm BiasAdd BroadcastTo Cast Ceil Concat Cos Cosh CumProd CumSum Dropout Elu Equal
Erf Erfc Erfinv Exp Expm1 Floor FloorDiv FloorMod Gather GatherD GatherNd GeLU Greater GreaterEqual
GridSampler2D HSigmoid HSwish Identity IsFinite IsInf LayerNorm Less LessEqual Log Log1p LogSoftmax
LogicalAnd LogicalNot LogicalOr LogicalXor MaskedSelect MatMul Maximum Minimum Mul Neg NonZero
NotEqual Pow Range ReLU ReLU6 RealDiv Reciprocal ReduceAll ReduceAny ReduceMax ReduceMean ReduceMin
ReduceProd ReduceSum Reshape ResizeBilinearV2 ResizeNearestNeighbor ReverseV2 Round Rsqrt ScalarAdd
ScalarDiv ScalarFloorDiv ScalarMax ScalarMin ScalarMod ScalarMul ScalarSub ScalarToTensor ScalarUsub
Select Shape SiLU Sigmoid Sign Sin Sinh Softmax Sqrt StridedSlice Sub Tan Tanh TensorScatterAdd
TensorScatterElements Tile Transpose Trunc
""".split()  # noqa: SIM905

#: By the name of an operation of torch's: its lowering, which takes the builder and its arguments.
LOWERINGS: dict[str, Callable[..., Any]] = {}


def lowers(names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        LOWERINGS.update(dict.fromkeys(names.split(), function))
        return function

    return register


class Unwritable(NotImplementedError):
    """What the primitives cannot express."""


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    #: A meta tensor, a number, or a tuple of those, for each choice of the open sizes.
    examples: tuple[Any, Any]

    @property
    def dtype(self) -> torch.dtype:
        return self.examples[0].dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return type_of(*self.examples).shape

    @property
    def ndim(self) -> int:
        return self.examples[0].ndim

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.examples[0], torch.Tensor)


def type_of(first: Any, second: Any) -> Any:
    if isinstance(first, torch.Tensor):
        sizes = zip(first.shape, second.shape, strict=True)
        return TensorType(first.dtype, tuple(a if a == b else -1 for a, b in sizes))
    if isinstance(first, tuple):
        return tuple(map(type_of, first, second))
    if isinstance(first, Monad):
        return first
    return TensorType({bool: torch.bool, int: torch.int64}.get(type(first), torch.float32), None)


def _on_meta(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple(map(_on_meta, value))
    return value.to("meta") if isinstance(value, torch.Tensor) else value


def _has_values(item: Any) -> bool:
    return isinstance(item, Value) or (
        isinstance(item, tuple | list) and any(map(_has_values, item))
    )


class Builder:
    def __init__(self) -> None:
        self.model = Model(Function({}, [], ""), RELEASE)
        #: The type of the result of the operation that is being lowered.
        self.result: Any = None
        self._constants: dict[str, Value] = {}
        self._weights: dict[Value, Value] = {}
        self._effects: list[Value] = []
        self._start = self.value(Monad())

    def input(self, first: Any, second: Any) -> Value:
        inputs = self.model.main.inputs
        inputs[name := f"input_{len(inputs)}"] = type_of(first, second)
        return Value(name, (_on_meta(first), _on_meta(second)))

    def weight(self, name: str, values: torch.Tensor) -> Value:
        """Its value at the start of a call."""
        self.model.weights[key := f"weight {name}"] = Weight(name, values)
        held = Value(key, (example := _on_meta(values), example))
        self._weights[loaded := self.node("Load", [held, self._start], held.examples)] = held
        return loaded

    def value(self, item: Any) -> Value:
        """A constant, or a tuple of values and constants."""
        if isinstance(item, Value):
            return item
        if _has_values(item):
            parts = list(map(self.value, item))
            return self.node("MakeTuple", parts, zip(*[p.examples for p in parts], strict=True))
        item = tuple(item) if isinstance(item, list) else item
        is_small = not isinstance(item, torch.Tensor) or item.numel() == 1
        text = f"{item.dtype}{item.tolist()}" if isinstance(item, torch.Tensor) and is_small else ""
        key = text or (repr(item) if is_small else str(len(self.model.constants)) + "#")
        if key not in self._constants:
            self.model.constants[name := f"constant_{len(self.model.constants)}"] = item
            self._constants[key] = Value(name, (example := _on_meta(item), example))
        return self._constants[key]

    def node(self, op: str, inputs: list[Value], examples: Any, **attributes: Any) -> Value:
        nodes, (first, second) = self.model.main.nodes, examples
        name, names = f"{op}_{len(nodes)}", tuple(value.name for value in inputs)
        nodes.append(Node(name, op, names, type_of(first, second), attributes, op in _FUNCTIONS))
        return Value(name, (first, second))

    def __call__(self, op: str, *inputs: Any, examples: Any = None, **attributes: Any) -> Value:
        """The attributes are those that MindSpore's primitive keeps, in its form of them."""
        names = operators.attribute_names(op)
        own = operators.kept_attributes(op, attributes)
        primitives = [operators.made(op, _example(own, choice)) for choice in (0, 1)]
        examples = examples or [
            _on_meta(unwrap(primitive(*wrap(_on_meta(_example(inputs, choice))))))
            for choice, primitive in enumerate(primitives)
        ]
        if op in _FUNCTIONS:
            rest = [own[n] if n in own else unwrap(getattr(primitives[0], n)) for n in names]
            pairs = zip([*operators.input_names(op), *names], [*inputs, *rest], strict=True)
            inputs, attributes = tuple(operators.encoded(op, *pair) for pair in pairs), {}
        return self.node(op, list(map(self.value, inputs)), examples, **attributes)

    def item(self, items: Value, index: int) -> Value:
        examples = [example[index] for example in items.examples]
        return self.node("TupleGetItem", [items, self.value(index)], examples)

    def size(self, x: Value, axis: int) -> Any:
        """An int, unless it is open."""
        return x.shape[axis] if x.shape[axis] >= 0 else self.item(self("Shape", x), axis % x.ndim)

    def sizes(self, x: Value) -> list[Any]:
        return [self.size(x, axis) for axis in range(x.ndim)]

    def scalar(self, op: str, *operands: Any) -> Any:
        """Arithmetic on sizes, which is done here if none is open."""
        if _has_values(operands):
            return self(f"Scalar{op}", *operands)
        return operators.made(f"Scalar{op}", {})(*operands)

    def tensor(self, x: Any, dtype: torch.dtype) -> Value:
        """A tensor or a number, as a tensor of this dtype."""
        if not isinstance(x, Value):
            exact = torch.float64 if isinstance(x, float) else None
            return self.value(torch.as_tensor(x, dtype=exact, device="cpu").to(dtype))
        if not x.is_tensor:
            return self("ScalarToTensor", x, dtype)
        return x if x.dtype == dtype else self("Cast", x, dtype)

    def reshape(self, x: Value, shape: Any) -> Value:
        """One open size is left for Reshape to work out."""
        is_open = [isinstance(size, Value) or size == -1 for size in shape]
        if sum(is_open) == 1 and 0 not in shape:
            shape = [-1 if flag else size for size, flag in zip(shape, is_open, strict=True)]
        is_same = tuple(shape) == x.shape and sum(is_open) <= 1
        return x if is_same else self("Reshape", x, shape)

    def broadcast(self, x: Value, shape: Any) -> Value:
        is_same = tuple(shape) == x.shape
        return x if is_same else self("BroadcastTo", x, shape=tuple(shape))

    def check(self, condition: Value) -> None:
        example = torch.empty((), dtype=torch.int32, device="meta")
        inputs = [self.reshape(condition, ()), self.value((condition,)), self._start]
        self._effects.append(self.node("Assert", inputs, (example, example), summarize=1))

    def finish(self, output: Any, written: dict[Value, Value]) -> Model:
        """Each weight in `written` is given its new value, once everything else is computed."""
        output, nodes = self.value(output), self.model.main.nodes
        used = _used(nodes, [output, *self._effects, *written.values(), *written])
        if before := [*filter(lambda x: x.name in used, self._weights), *self._effects]:
            everything = self.value([*before, *([output, *written.values()] if written else ())])
            state = self.node("UpdateState", [self._start, everything], self._start.examples)
            for loaded, value in written.items():
                write = self.node("Assign", [self._weights[loaded], value, state], value.examples)
                state = self.node("UpdateState", [state, write], state.examples)
            output = self.node("Depend", [output, state], output.examples, side_effect_propagate=1)
        elif not any(node.name == output.name for node in nodes):
            output = self.node("Depend", [output, self._start], output.examples)
        used, model = _used(nodes, [output]), self.model
        model.main.nodes = [node for node in nodes if node.name in used]
        model.main.output, model.main.type = output.name, type_of(*output.examples)
        model.constants = {name: x for name, x in model.constants.items() if name in used}
        model.weights = {name: x for name, x in model.weights.items() if name in used}
        return model


def _used(nodes: list[Node], ends: list[Value]) -> set[str]:
    used = {value.name for value in ends}
    for node in reversed(nodes):
        used.update(node.inputs if node.name in used else ())
    return used


def _example(item: Any, choice: int) -> Any:
    if isinstance(item, dict):
        return {key: _example(value, choice) for key, value in item.items()}
    if isinstance(item, (tuple, list)):
        return tuple(_example(part, choice) for part in item)
    return item.examples[choice] if isinstance(item, Value) else item
