"""A pipeline as JSON: each step's class and arguments, with its inputs under `children`."""

import copy
import enum
import importlib
import json
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

import ms2torch.dataset as steps
from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.dataset.engine.pipeline import Dataset
from ms2torch.dataset.engine.samplers import BuiltinSampler
from ms2torch.dataset.engine.schemas import Schema
from ms2torch.dataset.remembering import Remembered
from ms2torch.dataset.rows import numpy_type
from ms2torch.formats.files import replacing

__all__ = ["compare", "deserialize", "serialize", "show"]

_PACKAGE = "ms2torch.dataset."
_INPUTS = ("input_dataset", "datasets", "children")
#: The arguments that a source's sampler stands for.
_SAMPLING = ("sampler", "shuffle", "num_samples", "num_shards", "shard_id")


def _is_ours(value: object) -> bool:
    return type(value).__module__.startswith(_PACKAGE)


def _described(value: Any) -> Any:
    """JSON's own values are themselves. Any other is an object whose `kind` says how to read it."""
    kind = type(value)
    if isinstance(value, enum.Enum) and _is_ours(value):
        return {
            "kind": "member",
            "module": kind.__module__,
            "of": kind.__name__,
            "name": value.name,
        }
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (np.generic, os.PathLike)):
        return _described(value.item() if isinstance(value, np.generic) else os.fspath(value))
    if isinstance(value, list):
        return list(map(_described, value))
    if isinstance(value, (tuple, dict)):
        items = list(value.items() if isinstance(value, dict) else value)
        return {"kind": "dict" if isinstance(value, dict) else "tuple", "items": _described(items)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"kind": "array", "dtype": value.dtype.str, "items": value.tolist()}
    if isinstance(value, (mstype.Type, np.dtype)) or value in np.sctypeDict.values():
        return {"kind": "dtype", "name": numpy_type(value).name}
    if isinstance(value, Schema):
        return {"kind": "schema", "schema": json.loads(value.to_json())}
    if isinstance(value, Remembered) and _is_ours(value):
        arguments = {name: _described(given) for name, given in value._arguments().items()}
        found = {"kind": "object", "module": kind.__module__, "of": kind.__name__}
        if isinstance(value, BuiltinSampler):
            found["child_sampler"] = _described(value.child_sampler)
        return found | {"arguments": arguments}
    return {"kind": "python", "name": getattr(value, "__name__", kind.__name__)}


def _node(dataset: Dataset) -> dict[str, Any]:
    kind = next(base for base in type(dataset).__mro__ if base.__module__.startswith(_PACKAGE))
    arguments = {k: v for k, v in dataset._arguments(kind).items() if k not in _INPUTS}
    sampler = vars(dataset).get("sampler")
    if "sampler" in arguments:
        arguments = {name: value for name, value in arguments.items() if name not in _SAMPLING}
    if "sampler" in dataset._arguments(kind) or isinstance(dataset, steps.ConcatDataset):
        arguments["sampler"] = sampler
    if isinstance(dataset, steps.NumpySlicesDataset):
        arguments[next(iter(arguments))] = dataset.source
    name = kind.__name__ if not dataset.children else kind.__name__.removesuffix("Dataset")
    described = {key: _described(value) for key, value in arguments.items()}
    return {"op_type": name, **described, "children": list(map(_node, dataset.children))}


def serialize(dataset: Dataset, json_filepath: str = "") -> dict[str, Any]:
    """The program's own functions and data are only named, so those cannot be deserialized."""
    tree = _node(dataset)
    if json_filepath:
        with replacing(Path(json_filepath)) as draft:
            draft.write_text(json.dumps(tree, indent=2))
    return tree


def _class(found: dict[str, Any], base: type) -> Any:
    """Only our own classes are made, so a file runs no code of its choosing."""
    if found["module"].startswith(_PACKAGE):
        kind = getattr(importlib.import_module(found["module"]), found["of"])
        if isinstance(kind, type) and issubclass(kind, base):
            return kind
    raise ValueError(f"{found['module']}.{found['of']} is no part of mindspore.dataset")


def _restored(found: Any) -> Any:
    if not isinstance(found, dict):
        return list(map(_restored, found)) if isinstance(found, list) else found
    match found["kind"]:
        case "tuple":
            return tuple(_restored(found["items"]))
        case "dict":
            return dict(_restored(found["items"]))
        case "array":
            return np.array(found["items"], found["dtype"])
        case "dtype":
            return mstype.pytype_to_dtype(np.dtype(found["name"]))
        case "member":
            return _class(found, enum.Enum)[found["name"]]
        case "schema":
            (schema := Schema()).from_json(found["schema"])
            return schema
        case "object":
            arguments = {name: _restored(value) for name, value in found["arguments"].items()}
            made = _class(found, Remembered)._from_arguments(arguments)
            if isinstance(made, BuiltinSampler):
                made.add_child(_restored(found["child_sampler"]))
            return made
    raise ValueError(f"{found['name']} is Python code or data, which JSON does not hold")


def _dataset(node: dict[str, Any]) -> Dataset:
    node = copy.copy(node)
    if "connector_queue_size" in node:
        raise ValueError("MindSpore wrote it, in the terms of its C++ engine")
    name, children = node.pop("op_type"), list(map(_dataset, node.pop("children")))
    kind = getattr(steps, f"{name.removesuffix('Dataset')}Dataset")
    arguments = {key: _restored(value) for key, value in node.items()}
    if kind not in (steps.ConcatDataset, steps.ZipDataset):
        return kind(*children, **arguments)
    joined = kind(children)
    if arguments.get("sampler"):
        joined.use_sampler(arguments["sampler"])
    return joined


def deserialize(
    input_dict: dict[str, Any] | None = None, json_filepath: str | None = None
) -> Dataset | None:
    try:
        tree = json.loads(Path(json_filepath).read_bytes()) if json_filepath else input_dict
        return _dataset(tree) if tree else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise located(
            RuntimeError,
            f"{json_filepath or 'input_dict'} cannot be deserialized: {error}.\n"
            "Build that pipeline in Python.",
        ) from error


def show(dataset: Dataset, indentation: int = 2) -> None:
    logging.getLogger("mindspore").info(json.dumps(serialize(dataset), indent=indentation))


def compare(pipeline1: Dataset, pipeline2: Dataset) -> bool:
    return serialize(pipeline1) == serialize(pipeline2)
