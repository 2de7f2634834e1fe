"""`mindspore.numpy`'s histograms and covariances."""

import builtins
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.checks import as_int, as_shape, expect_dtype, expect_rank, expect_shape, read
from ops_map.dtypes import INTEGERS, as_inexact, as_tensor, widen
from ops_map.numpy.arranging import at_least, concatenate, stack
from ops_map.numpy.arrays import Arrays, Flag, as_array, switch
from ops_map.numpy.creation import linspace
from ops_map.numpy.selecting import searchsorted
from ops_map.registry import operation
from ops_map.signatures import Index, Int
from ops_map.surrogates import at_least_float32


def _tally(bins: Tensor, kept: Tensor, weights: Tensor | None, count: int) -> Tensor:
    """How many, or what weight, of the `kept` elements fall into each of `count` bins."""
    if weights is None:
        amounts = torch.ones_like(bins)
    else:
        expect_shape(weights, "weights", bins.shape)
        amounts = at_least_float32(as_inexact(weights))
    # The rest go into one more bin, so that no shape depends on the data.
    places = torch.where(kept, bins, count).flatten()
    return amounts.new_zeros(count + 1).index_add(0, places, amounts.flatten())[:count].float()


@operation("numpy.bincount", numpy="bincount")
def bincount(
    x: Index, weights: Tensor | None = None, minlength: Int = 0, length: Int | None = None
) -> Tensor:
    """Counts are float32, and a negative value counts as 0. `length` fixes the result's shape."""
    expect_rank(x, "x", 1)
    expect_dtype(x, "x", INTEGERS)
    bins = x.to(torch.int64).clamp(min=0)
    if length is None:
        length = max(read(bins.max()) + 1 if bins.numel() else 0, as_int(minlength, "minlength"))
    (count,) = as_shape(length, "length")
    return _tally(bins, bins < count, weights, count)


def _ends(a: Tensor, range: Any) -> tuple[Tensor, Tensor]:
    if range is None and a.numel():
        return a.float().amin(), a.float().amax()
    range = (0, 1) if range is None else range
    if not isinstance(range, (tuple, list)) or len(range) != 2:
        raise ValueError(f"'range' must be a pair (low, high), but is {range!r}.")
    if not any(isinstance(end, Tensor) for end in range) and range[0] > range[1]:
        raise ValueError(f"'range' must not fall, but is {range}.")
    return as_array(range[0], torch.float32), as_array(range[1], torch.float32)


@operation("numpy.histogram_bin_edges", numpy="histogram_bin_edges")
def histogram_bin_edges(
    a: Tensor, bins: Any = 10, range: Any = None, weights: Tensor | None = None
) -> Tensor:
    if weights is not None:
        expect_shape(weights, "weights", a.shape)
    if isinstance(bins, str):
        raise NotImplementedError(
            f"the rule {bins!r} is not supported, as in MindSpore.\nPass a count or the edges."
        )
    if isinstance(bins, (tuple, list, Tensor)):
        edges = as_array(bins)
        expect_rank(edges, "bins", 1)
        return edges.clone()
    if as_int(bins, "bins") < 1:
        raise ValueError(f"'bins' must be at least 1, but is {bins}.")
    low, high = _ends(a, range)
    margin = (low == high) * 0.5
    return linspace(low - margin, high + margin, bins + 1)


def _counts(
    columns: Sequence[Tensor], edges: Sequence[Tensor], weights: Tensor | None, density: Flag
) -> Tensor:
    """Unlike torch.histogramdd, this runs on every device and passes a gradient to the weights."""
    sizes = [max(bounds.shape[0] - 1, 0) for bounds in edges]
    cells = torch.zeros_like(columns[0], dtype=torch.int64)
    kept = torch.ones_like(cells, dtype=torch.bool)
    for column, bounds, size in zip(columns, edges, sizes, strict=True):
        # The last bin includes its upper edge.
        bins = searchsorted(bounds[:-1], column, "right") - 1
        kept = kept & (bins >= 0) & (widen(column) <= widen(bounds[-1]))
        cells = cells * size + bins
    counts = _tally(cells, kept, weights, math.prod(sizes)).reshape(sizes)
    if not density:
        return counts
    shares = counts / counts.sum()
    for axis, bounds in enumerate(edges):
        widths = torch.diff(bounds.float())
        shares = shares / widths.reshape(widths.shape + (1,) * (len(sizes) - axis - 1))
    return shares


@operation("numpy.histogram", numpy="histogram")
def histogram(
    a: Tensor,
    bins: Any = 10,
    range: Any = None,
    weights: Tensor | None = None,
    density: Flag = False,
) -> tuple[Tensor, Tensor]:
    edges = histogram_bin_edges(a, bins, range, weights)
    return _counts([a], [edges], weights, density), edges


@operation("numpy.histogramdd")
def histogramdd(
    sample: Arrays,
    bins: Any = 10,
    range: Any = None,
    weights: Tensor | None = None,
    density: Flag = False,
) -> tuple[Tensor, ...]:
    """The counts, and then the edges on each axis. A Tensor has a point in each row."""
    points = sample if isinstance(sample, Tensor) else stack(sample, -1)
    expect_rank(points, "sample", 2)
    rank, columns = points.shape[1], points.unbind(1)
    bins = [bins] * rank if isinstance(bins, int) else bins
    ranges = [None] * rank if range is None else range
    if len(bins) != rank or len(ranges) != rank:
        raise ValueError(f"'bins' and 'range' need an entry for each of the {rank} coordinates.")
    edges = [histogram_bin_edges(columns[i], bins[i], ranges[i]) for i in builtins.range(rank)]
    return _counts(columns, edges, weights, density), *edges


@operation("numpy.histogram2d", numpy="histogram2d")
def histogram2d(
    x: Tensor,
    y: Tensor,
    bins: Any = 10,
    range: Any = None,
    weights: Tensor | None = None,
    density: Flag = False,
) -> tuple[Tensor, ...]:
    return histogramdd((x, y), bins, range, weights, density)


def _variables(m: Tensor, rowvar: bool) -> Tensor:
    expect_rank(m, "m", 0, 2)
    if m.numel() == 0:
        raise ValueError(f"there are no observations in an input of shape {tuple(m.shape)}.")
    rows = at_least(m.float(), 2)
    return rows if switch("rowvar", rowvar) or rows.shape[0] == 1 else rows.T


def _weights(given: Tensor | None, name: str, rows: Tensor) -> Tensor:
    if given is None:
        return torch.ones_like(rows[0])
    if given.shape != rows.shape[1:]:
        raise RuntimeError(
            f"'{name}' must have shape ({rows.shape[1]},), not {tuple(given.shape)}."
        )
    return given.float().abs()


@operation("numpy.cov", numpy="cov")
def cov(
    m: Tensor,
    y: Tensor | None = None,
    rowvar: bool = True,
    bias: Flag = False,
    ddof: float | None = None,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Computed in float32. torch.cov reads the weights to check them, which no graph can hold."""
    rows = concatenate([_variables(x, rowvar) for x in (m, y) if x is not None])
    ddof = int(not bias) if ddof is None else ddof
    trust = _weights(aweights, "aweights", rows)
    weights = _weights(fweights, "fweights", rows) * trust
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    freedom = total - ddof * (weights * trust).sum() / total
    return as_tensor(((centred * weights) @ centred.T / freedom).squeeze(), dtype)


@operation("numpy.corrcoef", numpy="corrcoef")
def corrcoef(
    x: Tensor, y: Tensor | None = None, rowvar: bool = True, dtype: torch.dtype | None = None
) -> Tensor:
    covariances = at_least(cov(x, y, rowvar), 2)
    spread = covariances.diagonal().sqrt()
    return as_tensor((covariances / spread.unsqueeze(1) / spread).clamp(-1, 1).squeeze(), dtype)
