"""A graph as the source of a Cell. No text of the file's reaches it but as a literal or a word."""

import inspect
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

import ms2torch.ops as ops
from ms2torch.commands.port.graphs.holding import Holder, dtype_name
from ms2torch.core.wrapping import unwrap
from ms2torch.formats.mindir.graphs import Function, Model, Node, TensorType, leaves
from ms2torch.mindir import operators, running

HEAD = '''"""Written from a MindIR file by `ms2torch port`. Its weights are in model.pt."""

import mindspore as ms
from mindspore import mint, nn, ops
'''
_SIGNS = {
    name: sign
    for sign, names in {
        "+": "Add TensorAdd AddScalar AddExt InplaceAddExt InplaceAddsExt ScalarAdd",
        "-": "Sub SubScalar SubExt InplaceSubExt InplaceSubScalar ScalarSub",
        "*": "Mul Muls InplaceMul InplaceMuls ScalarMul",
        "/": "Div Divs InplaceDiv InplaceDivs ScalarDiv",
        "//": "ScalarFloorDiv",
        "@": "MatMulExt BatchMatMulExt",
        ">": "Greater ScalarGt",
        "<": "Less ScalarLt",
    }.items()
    for name in names.split()
}
_CALLED = {"SumExt": "mint.sum({0}, {1}, {2})", "Identity": "{0}.copy()", "Shape": "{0}.shape"}
_WITH_WEIGHTS = {"Conv2D": 1, "MatMul": 1, "BatchNorm": 4, "LayerNorm": 2}


class Closure(NamedTuple):
    function: str
    given: tuple[Any, ...] = ()


class Choice(NamedTuple):
    """Each case is a condition's source, or None for the last, and a Closure."""

    cases: tuple[tuple[str | None, Any], ...]


class Held(NamedTuple):
    """A weight, by its key."""

    key: str


@dataclass
class _Method:
    """What is being written."""

    lines: list[str] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    #: The function that a `continue` starts again, and its variables.
    loop: tuple[str, list[str]] | None = None

    def variable(self) -> str:
        names = (f"x{number or ''}" for number in range(len(self.variables) + 1))
        self.variables.add(name := next(name for name in names if name not in self.variables))
        return name


class Decompiler:
    def __init__(self, model: Model) -> None:
        """The model must have been simplified."""
        self._model, self.holder = model, Holder(model.weights)
        self._references = Counter(name for node in model.nodes() for name in node.inputs)
        self._retyped = {node.name for node in model.nodes() if node.op in running.RETYPED}
        self._methods: dict[str, str] = {}
        self._tensors: dict[int, str] = {}
        self._sources: list[str] = []

    def source(self) -> str:
        self._write("construct", None)
        lines = ["super().__init__()", *self.holder.lines()]
        methods = [_indented(["def __init__(self):", *_indented(lines)]), *self._sources[::-1]]
        text = "\n\n".join("\n".join(method) for method in methods)
        return f"{HEAD}\n\nclass Model(nn.Cell):\n{text}\n"

    def _literal(self, value: Any) -> str:
        if isinstance(value, (tuple, list)):
            return f"({', '.join(map(self._literal, value))}{',' * (len(value) == 1)})"
        if isinstance(value, torch.dtype):
            return dtype_name(value)
        if not isinstance(value, torch.Tensor):
            is_odd = isinstance(value, float) and not math.isfinite(value)
            return f'float("{value}")' if is_odd else repr(value)
        if not value.ndim:
            return f"ms.Tensor({self._literal(value.item())}, {dtype_name(value.dtype)})"
        if id(value) not in self._tensors:
            name = f"constant_{len(self._tensors)}"
            self._tensors[id(value)] = self.holder.parameter(name, value, is_trained=False)
        return self._tensors[id(value)]

    def _text(self, value: Any) -> str:
        if isinstance(value, (Closure, Choice)) or type(value) is tuple:
            raise NotImplementedError("a graph that passes functions around cannot be ported.")
        return self.holder.weight(value.key) if isinstance(value, Held) else value

    def _write(self, title: str, name: str | None) -> None:
        function, method = self._model.functions.get(name or "", self._model.main), _Method()
        inputs = [method.variable() for _ in function.inputs]
        method.loop = (name, inputs) if name else None
        self._body(method, function, inputs, None, 0)
        is_loop = any(line.strip() == "continue" for line in method.lines)
        body = ["while True:", *_indented(method.lines)] if is_loop else method.lines
        head = f"def {title}({', '.join(['self', *inputs])}):"
        self._sources.append(_indented([head, *_indented(body)]))  # type: ignore[arg-type]

    def _call(self, method: _Method, callee: Any, args: list[Any], into: Any, depth: int) -> None:
        """`into` is a variable, or None to return the result."""
        margin = "    " * depth
        if isinstance(callee, Choice):
            for place, (condition, case) in enumerate(callee.cases):
                start = f"{'el' * bool(place)}if {condition}:" if condition else "else:"
                method.lines.append(margin + start)
                self._call(method, case, args, into, depth + 1)
            return
        if not isinstance(callee, Closure):
            raise NotImplementedError("a graph that passes functions around cannot be ported.")
        name, args = callee.function, [*callee.given, *args]
        if into is None and method.loop and name == method.loop[0]:
            pairs = [
                (a, b) for a, b in zip(method.loop[1], map(self._text, args), strict=True) if a != b
            ]
            sides = [", ".join(side) for side in zip(*pairs, strict=True)]
            method.lines += [
                margin + line for line in [" = ".join(sides)] * bool(pairs) + ["continue"]
            ]
        elif self._references[name] == 1 and depth < 12:
            self._body(method, self._model.functions[name], args, into, depth)
        else:
            if name not in self._methods:
                self._methods[name] = f"part_{len(self._methods) + 1}"
                self._write(self._methods[name], name)
            text = f"self.{self._methods[name]}({', '.join(map(self._text, args))})"
            method.lines.append(f"{margin}{f'{into} =' if into else 'return'} {text}")

    def _body(self, method: _Method, function: Function, args: Any, into: Any, depth: int) -> None:
        values, model = dict(zip(function.inputs, args, strict=True)), self._model
        users: dict[str, list[Node]] = defaultdict(list)
        for node in [*function.nodes, Node("", "Return", (function.output,))]:
            for name in node.inputs:
                users[name].append(node)
        # A method's own variables are free again after their last use. A closure's may come later.
        own = set(function.inputs) if function is model.main else set()
        lasting = {
            name for name in users if any(user.op in running.CONTROL for user in users[name])
        }

        def value_of(name: str) -> Any:
            if name in model.constants:
                return self._literal(model.constants[name])
            found = Held(name) if name in model.weights else Closure(name)
            return values.get(name, found)

        for node in function.nodes:
            if node.name in values:
                continue
            if (chosen := self._chosen(node, value_of)) is not None:
                values[node.name] = chosen
                continue
            if node.op == "call":
                is_last = node is function.nodes[-1] and node.name == function.output
                values[node.name] = target = into if is_last else method.variable()
                callee, *given = map(value_of, node.inputs)
                self._call(method, callee, given, target, depth)
                if is_last:
                    return
                continue
            if node.name.endswith("\0copy") and users[node.name][0].op in _SIGNS:
                values[node.name] = value_of(node.inputs[0])
                lasting.add(node.inputs[0])
                continue
            text, covered = self._as_layer(node, users, value_of) or (
                self._expression(node, value_of),
                [],
            )
            for name in dict.fromkeys(node.inputs):
                if name in own and name not in lasting and users[name][-1] is node:
                    method.variables.discard(values[name])
            variable = method.variable()
            method.lines.append(f"{'    ' * depth}{variable} = {text}")
            values |= dict.fromkeys([node.name, *covered], variable)
            own.add(covered[-1] if covered else node.name)
        result = self._text(value_of(function.output))
        method.lines.append(f"{'    ' * depth}{f'{into} =' if into else 'return'} {result}")

    def _chosen(self, node: Node, value_of: Any) -> Any:
        """What a node that gives a function stands for. It takes no line."""
        is_of_functions = node.op == "MakeTuple" and any(
            name not in self._model.constants and isinstance(value_of(name), Closure)
            for name in node.inputs
        )
        if not (node.op in running.CONTROL[1:] or is_of_functions):
            return None
        first, *rest = map(value_of, node.inputs)
        if node.op == "Partial":
            return Closure(first.function, (*first.given, *rest))
        if node.op == "Switch":
            if not isinstance(rest[0], (Closure, Choice)):
                return f"({self._text(rest[0])} if {self._text(first)} else {self._text(rest[1])})"
            return Choice(((self._text(first), rest[0]), (None, rest[1])))
        if node.op == "SwitchLayer":
            tests = [f"range({len(rest[0])})[int({first})] == {i}" for i in range(len(rest[0]) - 1)]
            return Choice(tuple(zip([*tests, None], rest[0], strict=True))) if tests else rest[0][0]
        return first, *rest

    def _as_layer(self, node: Node, users: Any, value_of: Any) -> tuple[str, list[str]] | None:
        """The call of a layer, and the later nodes that it computes too."""
        if node.op not in _WITH_WEIGHTS or node.is_function:
            return None
        constants, after = self._model.constants, users[node.name]
        names, covered = list(node.inputs[1:]), [user.name for user in after]
        if "Norm" in node.op:
            is_first = len(after) == 1 and after[0].op == "TupleGetItem"
            if not (is_first and constants.get(after[0].inputs[1]) == 0):
                return None
            choices = [(names, covered)]
        else:
            has_bias = [user.op for user in after] == ["BiasAdd"] and after[0].inputs[
                0
            ] == node.name
            is_first = has_bias and after[0].attributes.get("data_format", "NCHW") == "NCHW"
            choices = [([*names, *after[0].inputs[1:]], covered)] * is_first + [(names, [])]
        for names, covered in choices:
            held = [None if name in constants else value_of(name) for name in names]
            if all(isinstance(each, Held) for each in held) and (
                layer := self.holder.layer(node, [each.key for each in held])  # type: ignore[union-attr]
            ):
                return f"{layer}({self._text(value_of(node.inputs[0]))})", covered
        return None

    def _expression(self, node: Node, value_of: Any) -> str:
        given = [self._text(value_of(name)) for name in node.inputs]
        if not given and node.op != "MakeTuple":
            return self._primitive(node, given)
        if node.op == "MakeTuple":
            return f"({', '.join(given)}{',' * (len(given) == 1)})"
        text = (
            f"{given[0]}[{given[1]}]" if node.op == "TupleGetItem" else self._primitive(node, given)
        )
        is_retyped = {node.name, node.inputs[0] * (node.op == "TupleGetItem")} & self._retyped
        is_whole = isinstance(node.type, TensorType) and not node.type.dtype.is_floating_point
        if is_retyped and is_whole:
            return f"({text}).astype({dtype_name(node.type.dtype)})"
        return text

    def _primitive(self, node: Node, given: list[str]) -> str:
        is_written = node.op.startswith("Inplace") and not node.inputs[0].endswith("\0copy")
        if node.op in _SIGNS and given[2:] in ([], ["1"], ["1.0"]) and not is_written:
            sides = [
                self._as_number(name, node) or text
                for name, text in zip(node.inputs, given, strict=False)
            ]
            return f"{sides[0]} {_SIGNS[node.op]} {sides[1]}"
        if node.op in _CALLED and given[3:] in ([], ["None"]):
            return _CALLED[node.op].format(*given)
        kind, settings = operators.class_of(node.op), []
        if node.is_function:
            count = len(operators.input_names(node.op))
            pairs = zip(operators.attribute_names(node.op), given[count:], strict=False)
            settings, given = [f"{name}={text}" for name, text in pairs], given[:count]
        defaults = inspect.signature(kind).parameters
        primitive = None if node.is_function else operators.made(node.op, node.attributes)
        for name, value in node.attributes.items():
            value = unwrap(getattr(primitive, name)) if name in primitive._checked else value  # type: ignore[union-attr]
            if isinstance(value, torch.Tensor) or value != defaults[name].default:
                settings.append(f"{name}={self._literal(value)}")
        home = "ops" if getattr(ops, kind.__name__, None) is kind else "ops.auto_generate"
        return f"{home}.{kind.__name__}({', '.join(settings)})({', '.join(given)})"

    def _as_number(self, name: str, node: Node) -> str | None:
        """A 0-d float beside a tensor of its own dtype."""
        value, others = self._model.constants.get(name), set(node.inputs[:2]) - {name}
        is_float = isinstance(value, torch.Tensor) and not value.ndim and value.is_floating_point()
        if not is_float or others <= self._model.constants.keys():
            return None
        is_same = [leaf.dtype for leaf in leaves(node.type)] in ([value.dtype], [torch.bool])  # type: ignore[union-attr]
        number = float(str(value.numpy())) if value.dtype == torch.float32 else value.item()  # type: ignore[union-attr]
        return self._literal(number) if is_same else None


def _indented(lines: Any) -> list[str]:
    return [f"    {line}" for line in lines]
