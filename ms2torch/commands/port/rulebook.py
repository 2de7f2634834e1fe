"""Which rule translates a name of MindSpore's. Aliases agree, since rules are kept by object."""

import ast
import inspect
import operator
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

import torch

import ms2torch as ms
from ms2torch.commands.check.names import resolve
from ms2torch.commands.port.definitions import (
    RULES,
    Definition,
    definition,
    dotted,
    function_of,
    parsed,
    table,
)
from ms2torch.commands.port.specializing import Bound, Refused
from ms2torch.commands.port.terms import UNKNOWN, items_of, literal, reference, value_of
from ms2torch.core.methods.as_functions import AS_FUNCTIONS
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import unwrap
from ops_map.registry import PRIMITIVES, Spec
from ops_map.spellings import all_spellings

_TABLES = {
    "initializers": "common.initializer.",
    "windows": "nn.",
    "normalizations": "nn.",
    "layers": "nn.",
    "functions": "",
    "training": "",
}
#: Calls that tell MindSpore how to run, and say nothing of what is computed.
WITHOUT_EFFECT = ("set_context", "set_device", "ops.add_flags", "lazy_inline", "jit_class")
_ADVICE = {
    "dataset mindrecord": "Use torch.utils.data, and torchvision.transforms for images.",
    "communication parallel": "Use torch.distributed and DistributedDataParallel.",
    "load_checkpoint load_param_into_net save_checkpoint": "Use torch.load, load_state_dict and "
    "torch.save. `ms2torch port --weights` converts a checkpoint.",
    "export": "Use torch.onnx.export or torch.export.",
    "train Model callback metrics": "Write the training loop out.",
    "GradOperation": "Use loss.backward() or torch.autograd.grad.",
    "HyperMap Map MultitypeFuncGraph": "Use a comprehension.",
    "context": "Choose the device with .to(), and compile with torch.compile.",
}


def thing(name: str) -> Any:
    """The object that ms2torch has under a dotted name of MindSpore's, or UNKNOWN."""
    found = resolve(name)
    if found.trouble:
        return UNKNOWN
    if found.value is None:
        parent, _, last = name.rpartition(".")
        owner = thing(parent)
        return UNKNOWN if owner is UNKNOWN else getattr(owner, last, UNKNOWN)
    return found.value


def advice_for(name: str) -> str:
    parts = set(name.split("."))
    return next((text for keys, text in _ADVICE.items() if parts & set(keys.split())), "")


@cache
def _rules() -> list[tuple[Any, Definition]]:
    return [
        (thing(f"mindspore.{prefix}{name}"), rule)
        for module, prefix in _TABLES.items()
        for name, rule in table(module, "RULES").items()
    ]


def rule_for(value: object) -> Definition | None:
    if value is UNKNOWN:
        return None
    is_method = inspect.ismethod(value)
    return next((r for own, r in _rules() if own is value or (is_method and own == value)), None)


def has_no_effect(value: object) -> bool:
    return value is not UNKNOWN and any(thing(f"mindspore.{n}") is value for n in WITHOUT_EFFECT)


def torch_name(name: str, value: object) -> str | None:
    """torch's name for what means the same there: a dtype, or a part of `mint`."""
    if isinstance(value, ms.dtype.Type) and isinstance(unwrap(value), torch.dtype):
        return str(unwrap(value))
    path = name.partition("mindspore.mint.")[2]
    try:
        return f"torch.{path}" if path and operator.attrgetter(path)(torch) else None
    except AttributeError:
        return None


def class_for(value: object) -> ast.expr | None:
    """The class of what a rule builds, for a base, an annotation or `isinstance`."""
    own = {ms.nn.Cell: "nn.Module", Tensor: "torch.Tensor", ms.Parameter: "nn.Parameter"}
    own |= {ms.dtype.Type: "torch.dtype", ms.nn.Optimizer: "torch.optim.Optimizer"}
    name = own.get(value) if inspect.isclass(value) else None
    if name is None and (rule := rule_for(value)) and inspect.isclass(value):
        node: Any = rule.node
        if isinstance(node, ast.ClassDef):
            return reference(rule)
        name = dotted(node.returns) or dotted(getattr(node.body[-1].value, "func", None))
    if name is None or not name.startswith(("nn.", "torch.")):
        return None
    root, _, rest = name.partition(".")
    return ast.Attribute(reference("torch.nn" if root == "nn" else "torch"), rest)


def is_layer(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, ms.nn.Cell)


def is_primitive_class(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Primitive)


@cache
def _torchs_own() -> dict[str, Definition]:
    """By public name, the functions of `ops` whose operation is one call of torch's."""
    rules = {}
    for spelling in all_spellings():
        spec = spelling.spec
        if spelling.place != "ops" or spec.name in PRIMITIVES:
            continue
        source: Any = Operation(spec, {}).function
        last = source.node.body[-1]
        callee = dotted(getattr(getattr(last, "value", None), "func", None))
        if len(source.node.body) > 1 or not callee.startswith(("torch.", "F.")):
            continue
        names = {own.name: public.name for public, own in spelling.parameters}
        if len(names) < len(inspect.signature(spec.function).parameters):
            continue
        function = getattr(ms.ops, spelling.names[0])
        made: Any = parsed(f"lambda {_plain_parameters(function)}: {ast.unparse(last.value)}")
        for node in ast.walk(made.body):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
        made.body.keywords = [k for k in made.body.keywords if k.arg != "device"]
        name = function.__name__
        rules[name] = function_of(source.module, name, made.args, made.body)
    return rules


def _plain_parameters(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty, default=unwrap(p.default)) for p in parameters]
    return str(inspect.Signature(plain))[1:-1]


def namesake_rule(value: object) -> Definition | None:
    name = getattr(value, "__name__", "")
    return _torchs_own().get(name) if getattr(ms.ops.functional, name, None) is value else None


def method_of(value: object) -> str | None:
    """The method that a function of `ops` only calls."""
    found = (m for m, names, _ in AS_FUNCTIONS if getattr(ms.ops, names[0]) is value)
    return getattr(next(found, None), "__name__", None)


class Operation(NamedTuple):
    """A primitive with its attributes."""

    spec: Spec
    attributes: Bound

    @property
    def function(self) -> Definition:
        return definition(self.spec.function.__module__, self.spec.function.__name__)

    @property
    def plain(self) -> Definition | None:
        return _plain(self.spec) if self.spec.plain else None


@cache
def _plain(spec: Spec) -> Definition:
    function: Any = Operation(spec, {}).function
    arguments = ast.parse(ast.unparse(function.node)).body[0].args  # type: ignore[attr-defined]
    return function_of(f"{RULES}.functions", function.name, arguments, parsed(spec.plain))


def spec_of(value: object) -> Spec:
    spec = getattr(value, "_spec", None)
    if spec is None or "calls" in inspect.signature(spec.function).parameters:
        raise Refused("")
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
