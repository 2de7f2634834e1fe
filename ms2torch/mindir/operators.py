"""The primitive that a node of a graph stands for, with its attributes as its class takes them."""

import inspect
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

import ms2torch.ops as ops
from ms2torch.core.primitive import Primitive
from ms2torch.core.wrapping import wrap
from ms2torch.mint.primitives import generated
from ms2torch.ops.operations import _scalar_ops, _sequence_ops, structural

#: A file must not run code, write files, or talk to other processes.
_UNSAFE = re.compile(r"Custom|PyFunc|PyExecute|Dump|Summary|Hook|InsertGradient|^(Send|Receive)$")
_RENAMED = {"stop_gradient": "StopGradient", "TensorMove": "Identity", "bool_not": "BoolNot"}
_RENAMED |= {f"scalar_{n.lower()}": f"Scalar{n}" for n in ("Add", "Sub", "Mul", "Div", "Mod")}
_RENAMED |= {f"scalar_{n.lower()}": f"Scalar{n}" for n in ("Eq", "Gt", "Ge", "Lt", "Le")}

#: From 2.3 a graph has a number in the place of each of these words, by the argument's name.
_FORMATS = {0: "NCHW", 1: "NHWC", 14: "NCDHW", 17: "NDHWC"}
_PAD_MODES = dict(enumerate(["pad", "same", "valid"]))
_REDUCE = dict(enumerate(["none", "add", "multiply"]))
_LAYOUTS = dict(enumerate("BSH BNSD SBH BSND TND TH NSD SH".split()))  # noqa: SIM905
_TYPE_IDS = {30: "bool", 32: "int8", 33: "int16", 34: "int32", 35: "int64", 37: "uint8"}
_TYPE_IDS |= {38: "uint16", 39: "uint32", 40: "uint64", 42: "float16", 43: "float32"}
_TYPE_IDS |= {44: "float64", 45: "bfloat16", 51: "complex64", 52: "complex128"}
_DTYPES = {number: getattr(torch, name) for number, name in _TYPE_IDS.items()}
_ENUMS: dict[str, dict[int, Any]] = {
    **dict.fromkeys(("dtype", "dst_type", "output_type", "output_dtype"), _DTYPES),
    "argmax_type": {3: torch.int32, 4: torch.int64, **_DTYPES},
    "data_format": _FORMATS,
    "pad_mode": _PAD_MODES,
    "reduction": dict(enumerate(["sum", "mean", "none"])),
    "reduce": _REDUCE,
    "rounding_mode": {1: "trunc", 2: "floor"},
    "interpolation_mode": dict(enumerate(["bilinear", "nearest", "bicubic"])),
    "padding_mode": dict(enumerate(["zeros", "border", "reflection"])),
    "approximate": dict(enumerate(["none", "tanh"])),
    "coordinate_transformation_mode": dict(
        enumerate(["asymmetric", "align_corners", "half_pixel"])
    ),
    "indexing": dict(enumerate(["ij", "xy"])),
    "norm": dict(enumerate(["backward", "forward", "ortho"])),
    "input_layout": _LAYOUTS,
    "device": dict.fromkeys(range(4)),
    "TensorScatterElements.reduction": _REDUCE,
    "LinalgQr.mode": dict(enumerate(["reduced", "complete", "r"])),
    **{f"{name}.padding": _PAD_MODES for name in ("ExtractImagePatches", "ConvolutionStr")},
    **{f"Conv{rank}DPadding.padding": _PAD_MODES for rank in (1, 2, 3)},
}
#: A graph's attributes, where they are not those of the class, in its order.
_ORDERS = {"Cholesky": ("upper",), "CountNonZero": (), "TensorShape": ()}
#: The names under which a primitive may keep an argument of its class.
_KEPT_AS = {"data_format": "format", "group": "groups", "kernel_size": "ksize"}


@cache
def class_of(name: str) -> Any:
    """None for a primitive that a graph cannot use here."""
    name = _RENAMED.get(name, name)
    for module in (ops.generated, generated, _scalar_ops, _sequence_ops, structural, ops):
        kind = vars(module).get(name)
        if isinstance(kind, type) and issubclass(kind, Primitive):
            is_collective = "collectives" in kind.__module__ or "communication" in kind.__module__
            is_refused = kind.__module__.endswith("refused") or kind.__call__ is Primitive.__call__
            return None if _UNSAFE.search(name) or is_collective or is_refused else kind
    return None


def _positional(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "self"]


@cache
def input_names(name: str) -> list[str]:
    return _positional(class_of(name).__call__)


@cache
def attribute_names(name: str) -> Sequence[str]:
    return _ORDERS.get(name, _positional(class_of(name)))


def enum_of(op: str, argument: str) -> dict[int, Any] | None:
    return _ENUMS.get(f"{op}.{argument}", _ENUMS.get(argument))


def decoded(op: str, argument: str, value: Any) -> Any:
    if type(value) is not int or (words := enum_of(op, argument)) is None:
        return value
    if value not in words:
        raise NotImplementedError(f"{op} has the unknown {argument} {value}")
    return words[value]


def encoded(op: str, argument: str, value: Any) -> Any:
    words = enum_of(op, argument) if isinstance(value, (str, torch.dtype)) else None
    numbers = {str(word).lower(): number for number, word in (words or {}).items()}
    return numbers[str(value).lower()] if numbers else value


def _as_given(op: str, name: str, value: Any, kept: dict[str, Any]) -> Any:
    """Some primitives keep an argument in another form than they take it."""
    layout = kept.get("format")
    if name == "pad_list" and str(kept.get("pad_mode")).upper() in ("SAME", "VALID"):
        return None if op.startswith("Conv") else 0
    if name in ("kernel_size", "ksize", "strides", "pads") and isinstance(value, tuple):
        is_last = layout in ("NHWC", "NDHWC") and ("Unpool" in op or op.endswith("V1"))
        is_last |= bool(re.fullmatch(r"MaxPool(Grad)*WithArgmax", op))
        return value[1:-1] if is_last and len(value) > 3 else value
    if name == "output_padding" and op == "Conv3DTranspose":
        return value[-3:]
    if name == "argmax_type" and isinstance(value, str):
        return {"int32": torch.int32, "int64": torch.int64}.get(value, value)
    if name == "ceil_mode" and op.startswith("MaxPool3D") and type(value) is int:
        return bool(value) or (False if op != "MaxPool3D" else None)
    return decoded(op, name, value)


def kept_attributes(op: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a primitive's class, from all that the primitive keeps."""
    found = {}
    for name in inspect.signature(class_of(op)).parameters:
        for key in [key for key in (name, _KEPT_AS.get(name)) if key in attributes][:1]:
            found[name] = _as_given(op, name, attributes[key], attributes)
    return found


def made(op: str, attributes: dict[str, Any]) -> Primitive:
    return class_of(op)(**{name: wrap(value) for name, value in attributes.items()})
