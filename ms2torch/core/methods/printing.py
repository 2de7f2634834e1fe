"""A Tensor's repr, in MindSpore's format."""

from typing import Any

import numpy as np

_EDGE = 3


def describe(values: np.ndarray, dtype: str, *, compact: bool = False) -> str:
    """`compact` is how `Print` writes in a graph: with no commas between the values."""
    text = _values(values)
    if compact:
        text = text.removeprefix(" ").replace(",", "")
    return f"Tensor(shape={list(values.shape)}, dtype={dtype}, value={text})"


def _values(values: np.ndarray) -> str:
    if values.size == 0:
        return " "
    if values.ndim == 0:
        number = values.item()
        return f" {number:g}" if values.dtype.kind in "fc" else f" {number}"
    if values.dtype.kind == "f":
        digits = 4 if values.dtype == np.float16 else 8
        pattern = f"{{: .{digits}e}}"
    elif values.dtype.kind in "iu":
        pattern = f"{{:{max(len(str(values.min())), len(str(values.max())))}}}"
    else:
        pattern = "{!s:>5}"
    return (" " if values.ndim == 1 else "\n") + _rows(values, pattern, 1)


def _rows(values: Any, pattern: str, depth: int) -> str:
    if values.ndim == 0:
        return pattern.format(values.item())
    separator, gap = (", ", " ... ") if values.ndim == 1 else (",\n" + " " * depth, None)
    gap = gap or f"{separator}...\n{' ' * depth}"
    is_long = len(values) > (1000 if values.ndim == depth == 1 else 2 * _EDGE)
    parts = (values[:_EDGE], values[-_EDGE:]) if is_long else (values,)
    texts = [separator.join(_rows(row, pattern, depth + 1) for row in part) for part in parts]
    return f"[{gap.join(texts)}]"
