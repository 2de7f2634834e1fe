"""A primitive with its attributes, as a call of its `ops_map` function or in its plain form."""

import ast
import inspect
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

from ms2torch.commands.port.definitions import RULES, Definition, definition, function_of, parsed
from ms2torch.commands.port.specializing import Bound, Refused
from ms2torch.commands.port.terms import (
    UNKNOWN,
    are_alike,
    are_floats,
    items_of,
    literal,
    reference,
    value_of,
)
from ms2torch.core.primitive import Primitive
from ops_map.registry import Spec

#: A plain form is for floats of one dtype. That of these is right for whatever they take.
_ON_ANYTHING = """
BroadcastTo Cast Concat DType ExpandDims Eye Fill Identity IsFinite IsNan Ones OnesLike Pad Rank
Reshape Shape Split Squeeze Stack StridedSlice Tile Transpose TupleToArray Unstack Zeros ZerosLike
""".split()  # noqa: SIM905
#: That of these is right for integers of one dtype too.
_ON_ALIKE = """
Abs Add Equal Greater GreaterEqual Less LessEqual Maximum Minimum Mul Neg NotEqual ReduceMax
ReduceMin Select Square Sub
""".split()  # noqa: SIM905


def is_primitive_class(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Primitive)


class Operation(NamedTuple):
    """A primitive with its attributes."""

    spec: Spec
    attributes: Bound

    @property
    def function(self) -> Definition:
        return definition(self.spec.function.__module__, self.spec.function.__name__)

    @property
    def entry(self) -> Definition:
        return entry_of(self.spec)

    def plain_for(self, bound: Bound) -> Definition | None:
        """Its form in torch's own calls, if that is known to be right for these arguments."""
        names = list(inspect.signature(self.spec.function).parameters)
        values = [bound[names[i]] for i in self.spec.values if names[i] in bound]
        is_right = self.spec.name in _ON_ANYTHING or are_floats(*values)
        is_right = is_right or (self.spec.name in _ON_ALIKE and are_alike(*values))
        return _plain(self.spec) if self.spec.plain and is_right else None


@cache
def entry_of(spec: Spec) -> Definition:
    """Its function, with what the runtime's `call` adds to it."""
    function = Operation(spec, {}).function
    if spec.name == "Cast":
        return definition("shadows", "cast")
    if spec.differentiable and not spec.written:
        return function
    text = "function(*args, **keywords)"
    text = f"writing(function, {spec.written}, args, keywords)" if spec.written else text
    text = text if spec.differentiable else f"detached({text})"
    if spec.differentiable and spec.written == (0,):
        text = "updating(function, args, keywords)"
    node = ast.parse(f"def {function.name}(*args, **keywords): return {text}").body[0]
    origins = {name: definition("stand_ins", name) for name in ("writing", "updating", "detached")}
    return Definition(function.module, function.name, node, {**origins, "function": function}.get)


@cache
def _plain(spec: Spec) -> Definition:
    function: Any = Operation(spec, {}).function
    arguments = ast.parse(ast.unparse(function.node)).body[0].args  # type: ignore[attr-defined]
    return function_of(f"{RULES}.functions", function.name, arguments, parsed(spec.plain))


def as_value(operation: Operation) -> ast.expr:
    """A function that is called as the primitive is."""
    is_whole = operation.spec.name in _ON_ANYTHING and "..." not in operation.spec.plain
    function = reference(_plain(operation.spec) if is_whole else operation.entry)
    keywords = [ast.keyword(key, value) for key, value in operation.attributes.items()]
    return ast.Call(reference("functools.partial"), [function], keywords) if keywords else function


def instance(kind: type, args: list[ast.expr], keywords: list[ast.keyword]) -> ast.expr:
    """A call of a primitive's class. Attributes that cannot be told here are checked as it runs."""
    try:
        return as_value(made(kind, args, keywords))
    except Refused:
        return ast.Call(reference(maker_of(kind)), args, keywords)


@cache
def maker_of(kind: type) -> Definition:
    """A function that is called as the class is."""
    spec = spec_of(kind)
    function: Any = Operation(spec, {}).function
    own = function.node.args
    pairs = zip(own.kwonlyargs, own.kw_defaults, strict=True)
    declared = {arg.arg: (arg.annotation, default) for arg, default in pairs}
    parameters, given = ["*"] * bool(spec.older_order), []
    for name, parameter in inspect.signature(kind).parameters.items():
        if name in spec.seeds:
            parameters.append(f"{name}={parameter.default!r}")
            continue
        if name not in declared:
            raise Refused(f"its {name!r} has no translation")
        hint, default = declared[name]
        parameters.append(name + (f"={ast.unparse(default)}" if default else ""))
        given.append(f"{name}=converter({ast.unparse(hint)})({name!r}, {name})")
    if "generator" in declared:
        given.append(f"generator=own_stream({', '.join(spec.seeds)})")
    text = (
        f"def {kind.__name__}({', '.join(parameters)}): return partial(entry, {', '.join(given)})"
    )
    try:
        node = ast.parse(text).body[0]
    except SyntaxError:
        raise Refused("its arguments have no fixed order") from None
    origins: dict[str, Any] = {
        "partial": "functools.partial",
        "entry": entry_of(spec),
        "converter": definition("ops_map.signatures", "converter"),
        "own_stream": definition("stand_ins", "own_stream"),
    }
    return Definition(
        function.module, kind.__name__, node, lambda key: origins.get(key) or function.find(key)
    )


def spec_of(value: object) -> Spec:
    spec = getattr(value, "_spec", None)
    if spec is None or "calls" in inspect.signature(spec.function).parameters:
        raise Refused("")
    if not isinstance(Operation(spec, {}).function.node, ast.FunctionDef):
        raise Refused("the runtime builds its function")
    return spec


def operation_of(primitive: Primitive) -> Operation:
    """For the instances that 1.x has as functions."""
    spec = spec_of(primitive)
    return _completed(spec, {key: literal(value) for key, value in primitive._checked.items()})


def made(kind: type, args: list[ast.expr], keywords: list[ast.keyword]) -> Operation:
    """A primitive's class, called with these arguments."""
    spec = spec_of(kind)
    if any(isinstance(a, ast.Starred) for a in args) or (spec.older_order and args):
        raise Refused("its arguments must be given by name")
    try:
        bound = inspect.signature(kind).bind(*args, **{str(k.arg): k.value for k in keywords})
    except TypeError as error:
        raise Refused(str(error)) from None
    hints, converters = spec.function.__annotations__, dict(spec.attributes)
    for key in spec.seeds:
        if key in bound.arguments and value_of(bound.arguments.pop(key)) != 0:
            raise Refused("a primitive's own seed has no translation; use torch.manual_seed")
    attributes = {k: _normal(k, v, converters[k], hints[k]) for k, v in bound.arguments.items()}
    return _completed(spec, attributes)


def _completed(spec: Spec, attributes: Bound) -> Operation:
    attributes = {key: value for key, value in attributes.items() if key not in spec.seeds}
    generator = inspect.signature(spec.function).parameters.get("generator")
    if generator is not None and generator.default is generator.empty:
        attributes["generator"] = literal(None)
    return Operation(spec, attributes)


def _normal(name: str, node: ast.expr, convert: Any, hint: object) -> ast.expr:
    """An attribute in the form that the primitive's constructor would give it."""
    value = value_of(node)
    if value is not UNKNOWN:
        try:
            normal = convert(name, value)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Refused(str(error).rstrip(".")) from None
        return node if normal == value else literal(normal)
    if get_origin(hint) is Literal and isinstance(choice := get_args(hint)[0], str):
        return ast.Call(ast.Attribute(node, "upper" if choice.isupper() else "lower"), [], [])
    try:
        spread = convert(name, 1)
    except (TypeError, ValueError, NotImplementedError):
        return node
    if not isinstance(spread, tuple) or len(items_of(node) or ()) == len(spread):
        return node
    if len(spread) == 1:
        raise Refused(f"its {name!r} must be a constant")
    return ast.Call(reference(definition("windows", "per_axis")), [node, literal(len(spread))], [])
