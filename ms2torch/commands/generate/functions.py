"""The functions and methods that `ops_map`'s operations declare."""

import re
from collections import defaultdict
from inspect import Parameter

import torch

from ms2torch.commands.generate import primitives, source
from ms2torch.commands.generate.source import annotation, declared, listed, path_of, taking_old
from ops_map.numpy.arrays import Arrays
from ops_map.registry import PRIMITIVES
from ops_map.signatures import accepted_types
from ops_map.spellings import PLACES, Spelling, all_spellings

_FILES = {
    "ops": "ops/function/generated.py",
    "Tensor": "core/methods/generated.py",
    "mint": "mint/generated.py",
    "mint.nn.functional": "mint/nn/generated.py",
    "mint.linalg": "mint/linalg.py",
    "numpy": "numpy/generated.py",
    "numpy.fft": "numpy/fft/generated.py",
    "scipy.fft": "scipy/fft/generated.py",
}
_SPARSE = {"coo": "COOTensor", "csr": "CSRTensor"}
_NONE = type(None)


def _as_numpy_reads(name: str, hint: object) -> tuple[str, str]:
    """The annotation of an argument of `mindspore.numpy`, and the expression that reads it."""
    if hint == Arrays:
        return "ArrayLike", f"to_tensors({name})"
    kinds = accepted_types(hint)
    readers = {torch.Tensor: ("ArrayLike", "to_tensor"), torch.dtype: ("DTypeLike", "as_dtype")}
    for kind, (shown, read) in readers.items():
        if kinds == (kind,):
            return shown, f"{read}({name})"
        if kinds == (kind, _NONE):
            return f"{shown} | None", f"None if {name} is None else {read}({name})"
    return annotation(hint), name


def _argument(spelling: Spelling, public: Parameter, own: Parameter) -> tuple[str, str]:
    """A parameter's annotation, and what is passed on for it."""
    name, hint, kinds = public.name, annotation(own.annotation), accepted_types(own.annotation)
    if spelling.place == "ufunc":
        return "ArrayLike", f"to_tensor({name})"
    if spelling.place == "numpy":
        return _as_numpy_reads(name, own.annotation)
    if public.kind is public.VAR_POSITIONAL:
        return re.sub(r"^Sequence\[(.*)\]$", r"\1", hint), name
    if torch.Generator in kinds:
        return hint, f"stream_of({name})"
    is_plain = own.kind is not own.KEYWORD_ONLY or {*kinds} <= {bool, str, _NONE}
    return hint, name if is_plain or _makes_primitive(spelling) else f"unwrap({name})"


def _makes_primitive(spelling: Spelling) -> bool:
    """A function of `ops` leaves it to the primitive's class to check the attributes."""
    has_attributes = any(own.kind is own.KEYWORD_ONLY for _, own in spelling.parameters)
    is_primitive = PRIMITIVES.get(spelling.spec.name) is spelling.spec
    return spelling.place == "ops" and is_primitive and has_attributes


def _function(spelling: Spelling) -> str:
    spec, (name, *aliases) = spelling.spec, spelling.names
    indent = 4 * (spelling.place == "method")
    parameters: list[str] = []
    inputs, attributes = [], []
    for public, own in spelling.parameters:
        hint, passed = _argument(spelling, public, own)
        if public.kind is public.KEYWORD_ONLY and not any(p[0] == "*" for p in parameters):
            parameters.append("*")
        parameters.append("self" if public.name == "self" else declared(public, hint))
        if own.kind is own.KEYWORD_ONLY:
            attributes.append(f"{own.name}={passed}")
        else:
            inputs.append(passed)
    if spelling.place == "ufunc":
        parameters.append("dtype: DTypeLike | None = None")
        result = f"call({', '.join([path_of(spec), *inputs])})"
        body = listed("return cast_to", [result, "dtype"], "", 4)
    elif _makes_primitive(spelling):
        body = listed(f"return P.{spec.name}", attributes, f"({', '.join(inputs)})", 4)
    else:
        body = listed("return call", [path_of(spec), *inputs, *attributes], "", indent + 4)
    head = listed(f"def {name}", parameters, f" -> {source.result_of(spec)}:", indent)
    text = taking_old(spelling.old_names, indent) + head + body
    if aliases:
        text += "\n" * (1 if indent else 2) + " " * indent + " = ".join([*aliases, name]) + "\n"
    return text


def _instance(spelling: Spelling) -> str:
    name = spelling.names[0]
    inputs = [
        public.replace(annotation=own.annotation, default=own.default)
        for public, own in spelling.parameters
    ]
    return (
        f"class _{name}(P.{spelling.spec.name}, Instance):\n"
        f'    _public_name = "{name}"\n\n'
        + taking_old(spelling.old_names, 4)
        + primitives.call_method(spelling.spec, inputs)
        + f"\n\n{' = '.join(spelling.names)} = _{name}()\n"
    )


def _on_stored_values(spelling: Spelling) -> str:
    return "\n\n".join(
        f"def {name}(x: {kind}) -> {kind}:\n"
        f'    values = argument("{name}", "x", x, {kind}).values\n'
        f"    return x._with_values(P.{spelling.spec.name}()(values))\n"
        for name in spelling.public_names
        for kind in [_SPARSE[name[:3]]]
    )


def modules() -> dict[str, str]:
    writers = {"instance": _instance, "sparse": _on_stored_values}
    parts: dict[str, list[str]] = defaultdict(list)
    names: dict[str, list[str]] = defaultdict(list)
    for spelling in all_spellings():
        home = PLACES[spelling.place]
        if twice := set(spelling.public_names) & set(names[home]):
            raise ValueError(f"{home}.{twice.pop()} is declared twice")
        parts[home].append(writers.get(spelling.place, _function)(spelling))
        names[home] += spelling.public_names
    head = "class DeclaredMethods(TensorBase):\n    __slots__ = ()\n"
    parts["Tensor"], names["Tensor"] = ["\n".join([head, *parts["Tensor"]])], ["DeclaredMethods"]
    about = "The names in `mindspore.{}` that the operations of `ops_map` declare."
    return {
        file: source.module(about.format(home), parts[home], names[home], home == "Tensor")
        for home, file in _FILES.items()
    }
