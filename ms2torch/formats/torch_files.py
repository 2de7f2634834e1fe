"""Files of `torch.save`. Reading one never runs code."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ms2torch.formats.files import Damaged, replacing, unreadable
from ms2torch.formats.weights import Value, Weights


def _leaves(value: object, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def _as_value(name: str, leaf: object) -> Value:
    if isinstance(leaf, torch.Tensor):
        if leaf.is_quantized or leaf.is_meta:
            raise Damaged(f"{name!r} is a quantized tensor, or one with no data")
        return leaf.detach().to_dense()
    if isinstance(leaf, float):
        return torch.tensor(leaf, dtype=torch.float64)
    if isinstance(leaf, int) and leaf.bit_length() < 64:
        return torch.tensor(leaf)
    return leaf if isinstance(leaf, str) else repr(leaf)


def read(path: Path) -> Weights:
    """Nested dicts and lists give dotted names. Numbers become tensors, and other leaves text."""
    with path.open("rb") as file:
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # A damaged file may raise nearly anything.
            wanted = re.search(r"GLOBAL (\S+)", str(error))
            if isinstance(error, pickle.UnpicklingError) and wanted:
                raise ValueError(
                    f"'{path}' holds more than weights: to load {wanted[1]} would run code.\n"
                    "If you trust it, load it yourself, and save only its state_dict()."
                ) from None
            problem = str(error).partition(". ")[0].strip() or "it is cut short"
            raise unreadable(path, "a PyTorch file", problem) from None
    weights: Weights = {}
    try:
        if not isinstance(saved, Mapping):
            raise Damaged(f"it holds a {type(saved).__name__}, not a dict")
        for name, leaf in _leaves(saved, ""):
            if name in weights:
                raise Damaged(f"two of its values would be named {name!r}")
            weights[name] = _as_value(name, leaf)
    except (Damaged, RecursionError) as error:
        raise unreadable(path, "a PyTorch file", error, "Save a plain state_dict().") from None
    return weights


def why_not_held(value: Value) -> str | None:
    return None if isinstance(value, (torch.Tensor, str)) else "PyTorch has no such type"


def write(path: Path, weights: Weights) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save(weights, file)
        except RuntimeError as error:
            # After a failed write, torch fails again as it closes the archive.
            raise error.__context__ or error from None
