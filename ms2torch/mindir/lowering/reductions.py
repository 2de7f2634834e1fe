"""Sums, extremes, variances and sorting."""

import functools
from typing import Any

import torch

from ms2torch.mindir.lowering.arrays import axes_of, slice_
from ms2torch.mindir.lowering.builder import LOWERINGS, Builder, Value, lowers


def _reduce(
    op: str, g: Builder, x: Value, dim: Any = None, keepdim: Any = False, **_: Any
) -> Value:
    dtype = g.result.dtype
    if dtype == torch.bool:
        op = {"Max": "Any", "Min": "All"}.get(op, op)
    x = g.tensor(x, torch.bool if op in ("Any", "All") else dtype)
    return g.tensor(g(f"Reduce{op}", x, axes_of(x, dim), keep_dims=keepdim) if x.ndim else x, dtype)


for _op in ("Sum", "Mean", "Prod", "Any", "All"):
    LOWERINGS[_op.lower()] = functools.partial(_reduce, _op)


def _extreme(op: str, g: Builder, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
    if dim is None:
        return _reduce(op, g, x)
    # Our primitive's index would be int32 in a program for a release before 2.3.
    examples = [tuple(example.max(dim, keepdim))[::-1] for example in x.examples]
    both = g(f"Arg{op}WithValue", x, axis=dim, keep_dims=keepdim, examples=examples)
    return g.item(both, 1), g.item(both, 0)


def _place_of(op: str, g: Builder, x: Value, dim: Any = None, keepdim: bool = False) -> Value:
    if dim is None:
        return g.reshape(_extreme(op, g, g.reshape(x, [-1]), 0)[1], [1] * x.ndim * keepdim)
    return _extreme(op, g, x, dim, keepdim)[1]


for _op in ("Max", "Min"):
    LOWERINGS[f"a{_op.lower()}"] = functools.partial(_reduce, _op)
    LOWERINGS[_op.lower()] = functools.partial(_extreme, _op)
    LOWERINGS[f"arg{_op.lower()}"] = functools.partial(_place_of, _op)


def _running(op: str, g: Builder, x: Value, dim: int, dtype: Any = None) -> Value:
    x = g.tensor(x, g.result.dtype)
    return g(op, x, dim) if x.ndim else x


LOWERINGS["cumsum"] = functools.partial(_running, "CumSum")
LOWERINGS["cumprod"] = functools.partial(_running, "CumProd")


@lowers("sort")
def sort(g: Builder, x: Value, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    both = g("Sort", x, axis=dim, descending=descending)
    return g.item(both, 0), g.tensor(g.item(both, 1), torch.int64)


@lowers("topk")
def topk(
    g: Builder, x: Value, k: Any, dim: int = -1, largest: bool = True, sorted: Any = True
) -> Any:
    return tuple(slice_(g, part, dim, 0, k) for part in sort(g, x, dim, largest))


@lowers("var_mean")
def var_mean(
    g: Builder, x: Value, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> tuple[Value, Value]:
    axes = axes_of(x, dim)
    mean = g("ReduceMean", x, axes, keep_dims=True)
    deviation = g("Sub", x, mean)
    squares = g("ReduceSum", g("Mul", deviation, deviation), axes, keep_dims=keepdim)
    count = functools.reduce(functools.partial(g.scalar, "Mul"), [g.size(x, i) for i in axes], 1)
    free = g.scalar("Max", g.scalar("Sub", count, 1 if correction is None else correction), 0)
    return g("RealDiv", squares, g.tensor(free, x.dtype)), g.reshape(mean, g.sizes(squares))


@lowers("var")
def var(g: Builder, *args: Any, **keywords: Any) -> Value:
    return var_mean(g, *args, **keywords)[0]
