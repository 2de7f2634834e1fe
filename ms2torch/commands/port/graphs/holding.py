"""The layers and Parameters of a graph, each at the path that its weights' names give."""

import keyword
import re
from typing import Any

import torch

import ms2torch as ms
from ms2torch.commands.weight_names import TORCH_NAMES
from ms2torch.core.dtype import FROM_TORCH
from ms2torch.formats.mindir.graphs import Node, Weight, leaves
from ms2torch.mindir import operators

Path = tuple[str, ...]
_BASES = (ms.nn.CellDict, torch.nn.ModuleDict)
_NORMS = ("gamma", "beta", "moving_mean", "moving_variance")


def dtype_name(dtype: torch.dtype) -> str:
    return f"ms.{FROM_TORCH[dtype].name}"


def _word(part: str, may_count: bool) -> str:
    """A part of a weight's name, as an attribute or else as a number."""
    word = re.sub(r"\W", "_", part, flags=re.ASCII).strip("_") or "part"
    if word[0].isdigit():
        return word if may_count and word.isdigit() else f"layer_{word}"
    is_taken = keyword.iskeyword(word) or any(hasattr(base, word) for base in _BASES)
    return f"{word}_" if is_taken or word in ("training", "phase") else word


def _spelled(path: Path) -> str:
    return "self" + "".join(f'["{part}"]' if part.isdigit() else f".{part}" for part in path)


class Holder:
    def __init__(self, weights: dict[str, Weight]) -> None:
        self._weights = weights
        #: The source that makes each layer and Parameter.
        self._made: dict[Path, str] = {}
        #: By a weight's key in the graph, the expression for it.
        self._placed: dict[str, str] = {}
        #: By its key in the port.
        self.state: dict[str, torch.Tensor] = {}

    def _path(self, parts: list[str]) -> Path:
        """It is neither above nor below another."""
        path = tuple(_word(part, may_count=place > 0) for place, part in enumerate(parts))
        for end in range(1, len(path)):
            if path[:end] in self._made:
                path = (*path[: end - 1], "_".join(path[end - 1 :]))
                break
        while any(other[: len(path)] == path for other in self._made):
            path = (*path[:-1], _word(path[-1], may_count=False) + "_")
        return path

    def parameter(self, name: str, values: torch.Tensor, is_trained: bool) -> str:
        *owner, last = name.split(".")
        path = self._path([*owner, _word(TORCH_NAMES.get(last, last), may_count=False)])
        zeros = f"ops.zeros({tuple(values.shape)}, {dtype_name(values.dtype)})"
        is_fixed = not (is_trained and values.is_floating_point())
        self._made[path] = f"ms.Parameter({zeros}{', requires_grad=False' * is_fixed})"
        self.state[".".join(path)] = values
        return _spelled(path)

    def weight(self, key: str) -> str:
        if key not in self._placed:
            name, values = self._weights[key]
            self._placed[key] = self.parameter(name, values, "moving_" not in name)
        return self._placed[key]

    def _owner(self, keys: list[str], names: tuple[str, ...]) -> str | None:
        """The layer whose float32 weights these are, under these names."""
        found = [self._weights.get(key) for key in keys]
        if not all(own and own.values.dtype == torch.float32 for own in found):
            return None
        splits: Any = [own.name.rpartition(".") for own in found]  # type: ignore[union-attr]
        is_whole = tuple(last for _, _, last in splits) == names[: len(keys)]
        return splits[0][0] or "layer" if is_whole and len({s[0] for s in splits}) == 1 else None

    def layer(self, node: Node, keys: list[str]) -> str | None:
        """The layer that computes this node, given the weights after its first input."""
        names = _NORMS if "Norm" in node.op else ("weight", "bias")
        if (owner := self._owner(keys, names)) is None:
            return None
        if (source := _maker(node, [self._weights[key].values.shape for key in keys])) is None:
            return None
        if any(key in self._placed for key in keys):
            spelled = self._placed.get(keys[0], "").rpartition(".")[0]
            is_same = any(_spelled(p) == spelled and own == source for p, own in self._made.items())
            return spelled if is_same else None
        self._made[path := self._path(owner.split("."))] = source
        for key, name in zip(keys, names, strict=False):
            self._placed[key] = f"{_spelled(path)}.{name}"
            self.state[".".join([*path, TORCH_NAMES.get(name, name)])] = self._weights[key].values
        return _spelled(path)

    def lines(self) -> list[str]:
        """Those of `__init__`. What holds numbered children is a CellDict."""
        numbered = {p[:end] for p in self._made for end, part in enumerate(p) if part.isdigit()}
        sources: dict[Path, str] = {}
        for path, source in self._made.items():
            for above in [path[:end] for end in range(1, len(path))]:
                sources.setdefault(above, "nn.CellDict()" if above in numbered else "nn.Cell()")
            sources[path] = source
        return [f"{_spelled(path)} = {source}" for path, source in sources.items()]


def _maker(node: Node, shapes: list[torch.Size]) -> str | None:
    op: Any = operators.made(node.op, node.attributes)
    rank = len(leaves(node.type)[0].shape or ()) if leaves(node.type) else 0
    if getattr(op, "data_format", "NCHW") != "NCHW":
        return None
    if node.op == "Conv2D":
        outs, ins, *kernel = shapes[0]
        sides = op.pad if len(set(op.pad)) > 1 else op.pad[0]
        given = {"stride": op.stride[-2:], "pad_mode": op.pad_mode.lower(), "padding": sides}
        given |= {"dilation": op.dilation[-2:], "group": op.group, "has_bias": len(shapes) > 1}
        settings = ", ".join(f"{key}={_short(value)!r}" for key, value in given.items())
        return f"nn.Conv2d({ins * op.group}, {outs}, {_short(tuple(kernel))}, {settings})"
    if node.op == "MatMul" and op.transpose_b and not op.transpose_a:
        return f"nn.Dense({shapes[0][1]}, {shapes[0][0]}, has_bias={len(shapes) > 1})"
    if node.op == "BatchNorm" and not op.is_training and rank in (2, 4):
        settings = f"eps={op.epsilon}, momentum={1 - op.momentum:.7g}"
        return f"nn.BatchNorm{rank // 2}d({shapes[0][0]}, {settings})"
    if node.op == "LayerNorm" and rank:
        axes = {op.begin_norm_axis % rank, op.begin_params_axis % rank, rank - len(shapes[0])}
        settings = f"{-len(shapes[0])}, {-len(shapes[0])}, epsilon={op.epsilon}"
        return f"nn.LayerNorm({tuple(shapes[0])}, {settings})" if len(axes) == 1 else None
    return None


def _short(value: Any) -> Any:
    return (
        value[0] if isinstance(value, tuple) and len(value) == 2 == value.count(value[0]) else value
    )
