"""`mindspore.numpy`'s constants, ranges, grids, triangles and windows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.arrays import creation
from ops_map.arrays.shapes import broadcast_to
from ops_map.checks import as_int, as_shape, expect_rank, normalize_axes, normalize_axis, read
from ops_map.dtypes import is_inexact, quotient, widen
from ops_map.environment import current_device, environment
from ops_map.numpy.arrays import ArrayLike, Flag, as_array, common, switch
from ops_map.registry import operation
from ops_map.signatures import Int, Ints, Operand


@operation("numpy.zeros", differentiable=False, numpy="zeros")
def zeros(shape: Ints, dtype: torch.dtype = torch.float32) -> Tensor:
    return creation.zeros(shape, dtype)


@operation("numpy.ones", differentiable=False, numpy="ones")
def ones(shape: Ints, dtype: torch.dtype = torch.float32) -> Tensor:
    return creation.ones(shape, dtype)


@operation("numpy.full", numpy="full")
def full(shape: Ints, fill_value: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
    filled = broadcast_to(as_array(fill_value, dtype), shape=as_shape(shape))
    return filled.clone(memory_format=torch.contiguous_format)


@operation("numpy.full_like", numpy="full_like")
def full_like(
    a: Tensor, fill_value: ArrayLike, dtype: torch.dtype | None = None, shape: Ints | None = None
) -> Tensor:
    """An empty `shape` means that of `a`, as None does."""
    sizes = () if shape is None else as_shape(shape)
    return full(sizes or tuple(a.shape), fill_value, dtype or a.dtype)


@operation("numpy.zeros_like", differentiable=False, numpy="zeros_like")
def zeros_like(a: Tensor, dtype: torch.dtype | None = None, shape: Ints | None = None) -> Tensor:
    return full_like(a, 0, dtype, shape)


@operation("numpy.ones_like", differentiable=False, numpy="ones_like")
def ones_like(a: Tensor, dtype: torch.dtype | None = None, shape: Ints | None = None) -> Tensor:
    return full_like(a, 1, dtype, shape)


def _counting(count: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.arange(count, dtype=dtype, device=current_device())


def _working_float(*dtypes: torch.dtype | None) -> torch.dtype:
    return torch.float64 if torch.float64 in dtypes else torch.float32


@operation("numpy.arange", differentiable=False, numpy="arange")
def arange(
    start: Operand,
    stop: Operand | None = None,
    step: Operand | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """The default is int32 for Python ints, and float32 once a bound is a float or a Tensor."""
    given: tuple[Any, ...] = (0, start) if stop is None else (start, stop)
    given += (1 if step is None else step,)
    dtype = dtype or (torch.int32 if all(isinstance(v, int) for v in given) else torch.float32)
    first, end, stride = [read(v.reshape(())) if isinstance(v, Tensor) else v for v in given]
    if stride == 0:
        raise ZeroDivisionError("'step' is 0, so the range would never end.")
    if all(isinstance(v, int) for v in (first, end, stride)):
        counted = _counting(max(-((first - end) // stride), 0))
    else:
        counted = _counting(max(math.ceil((end - first) / stride), 0), _working_float(dtype))
    return (counted * stride + first).to(dtype)


def _bounds(start: ArrayLike, stop: ArrayLike, dtype: torch.dtype | None) -> Sequence[Tensor]:
    work = _working_float(dtype, *[v.dtype for v in (start, stop) if isinstance(v, Tensor)])
    return torch.broadcast_tensors(as_array(start, work), as_array(stop, work))


@operation("numpy.linspace", numpy="linspace")
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: torch.dtype | None = None,
    axis: int = 0,
) -> Any:
    """The bounds may be arrays. Steps are taken in float32, which places a histogram's edges."""
    first, last = _bounds(start, stop, dtype)
    (count,) = as_shape(as_int(num, "num"), "num")
    steps = count - int(switch("endpoint", endpoint))
    step = quotient(last - first, max(steps, 1))
    points = first + _counting(count, first.dtype).reshape((count,) + (1,) * first.ndim) * step
    if endpoint and count > 1:
        points = torch.cat([points[:-1], last.unsqueeze(0)])
    points = points.movedim(0, normalize_axis(axis, points)).to(dtype or torch.float32)
    if switch("retstep", retstep):
        return points, step if steps > 0 else torch.full_like(step, math.nan)
    return points


@operation("numpy.logspace", numpy="logspace")
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Int = 50,
    endpoint: bool = True,
    base: float | bool = 10.0,
    dtype: torch.dtype | None = None,
    axis: int = 0,
) -> Tensor:
    exponents = linspace(start, stop, num, endpoint, False, _working_float(dtype), axis)
    return torch.pow(float(base), exponents).to(dtype or torch.float32)


@operation("numpy.geomspace", numpy="geomspace")
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Int = 50,
    endpoint: bool = True,
    dtype: torch.dtype | None = None,
    axis: int = 0,
) -> Tensor:
    wide = environment.widest_float
    first, last = _bounds(start, stop, wide)
    shares = linspace(0, 1, num, endpoint, False, wide).reshape((-1,) + (1,) * first.ndim)
    # Rounding to float32 first keeps 15.999999999999998 from becoming the integer 15.
    points = (first * (last / first) ** shares).to(_working_float(dtype))
    return points.movedim(0, normalize_axis(axis, points)).to(dtype or torch.float32)


def _offsets(rows: Int, columns: Int | None) -> Tensor:
    """For each place in a matrix, the diagonal that it lies on."""
    height, width = as_shape((rows, rows if columns is None else columns), "(N, M)")
    return _counting(width) - _counting(height).unsqueeze(1)


@operation("numpy.eye", differentiable=False, numpy="eye")
def eye(N: Int, M: Int | None = None, k: int = 0, dtype: torch.dtype = torch.float32) -> Tensor:
    return (_offsets(N, M) == as_int(k, "k")).to(dtype)


@operation("numpy.identity", differentiable=False, numpy="identity")
def identity(n: Int, dtype: torch.dtype = torch.float32) -> Tensor:
    return creation.eye(n, n, dtype)


@operation("numpy.tri", differentiable=False, numpy="tri")
def tri(N: Int, M: Int | None = None, k: float = 0, dtype: torch.dtype = torch.float32) -> Tensor:
    return (_offsets(N, M) <= k).to(dtype)


def _triangle(keep: Callable[..., Tensor], m: Tensor, k: int) -> Tensor:
    """A vector stands for the square matrix that has it in every row."""
    expect_rank(m, "m", 1, 8)
    matrix = m.expand(m.shape[0], -1) if m.ndim == 1 else m
    return keep(widen(matrix, modular=True), k).to(m.dtype)


@operation("numpy.tril", numpy="tril")
def tril(m: Tensor, k: int = 0) -> Tensor:
    return _triangle(torch.tril, m, k)


@operation("numpy.triu", numpy="triu")
def triu(m: Tensor, k: int = 0) -> Tensor:
    return _triangle(torch.triu, m, k)


def _places(find: Callable[..., Tensor], n: float, k: int, m: float | None) -> tuple[Tensor, ...]:
    sizes = [max(math.ceil(size), 0) for size in (n, n if m is None else m)]
    found = find(*sizes, k, dtype=torch.int32, device=current_device())
    return found[0], found[1]


@operation("numpy.tril_indices", differentiable=False, numpy="tril_indices")
def tril_indices(n: float, k: float = 0, m: float | None = None) -> tuple[Tensor, ...]:
    return _places(torch.tril_indices, n, math.floor(k), m)


@operation("numpy.triu_indices", differentiable=False, numpy="triu_indices")
def triu_indices(n: float, k: float = 0, m: float | None = None) -> tuple[Tensor, ...]:
    return _places(torch.triu_indices, n, math.ceil(k), m)


@operation("numpy.tril_indices_from", differentiable=False, numpy="tril_indices_from")
def tril_indices_from(arr: Tensor, k: float = 0) -> tuple[Tensor, ...]:
    expect_rank(arr, "arr", 2)
    return tril_indices(arr.shape[0], k, arr.shape[1])


@operation("numpy.triu_indices_from", differentiable=False, numpy="triu_indices_from")
def triu_indices_from(arr: Tensor, k: float = 0) -> tuple[Tensor, ...]:
    expect_rank(arr, "arr", 2)
    return triu_indices(arr.shape[0], k, arr.shape[1])


@operation("numpy.diag_indices", differentiable=False, numpy="diag_indices")
def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    return tuple([arange(as_int(n, "n")) for _ in range(ndim)])


@operation("numpy.diagonal", numpy="diagonal")
def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A copy."""
    expect_rank(a, "a", 2, 8)
    return torch.diagonal(a, offset, *normalize_axes((axis1, axis2), a)).clone()


@operation("numpy.diagflat", numpy="diagflat")
def diagflat(v: Tensor, k: int = 0) -> Tensor:
    return torch.diag_embed(widen(v.flatten(), modular=True), k).to(v.dtype)


@operation("numpy.diag", numpy="diag")
def diag(v: Tensor, k: int = 0) -> Tensor:
    expect_rank(v, "v", 1, 2)
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)


@operation("numpy.vander", numpy="vander")
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """An `N` of 0 means the length of `x`, as None does."""
    expect_rank(x, "x", 1)
    (count,) = as_shape(as_int(N or x.shape[0], "N"), "N")
    powers = _counting(count) if switch("increasing", increasing) else _counting(count).flip(0)
    bases = x if is_inexact(x.dtype) else x.to(torch.int64)
    return torch.pow(bases.unsqueeze(1), powers).to(x.dtype)


@operation("numpy.meshgrid")
def meshgrid(xi: Sequence[Tensor], sparse: bool, indexing: str) -> tuple[Tensor, ...]:
    """The inputs are flattened, and each grid keeps the dtype of its own."""
    if indexing not in ("xy", "ij"):
        raise TypeError(f"'indexing' must be 'xy' or 'ij', not {indexing!r}.")
    grids = [x.reshape([-1 if j == i else 1 for j in range(len(xi))]) for i, x in enumerate(xi)]
    if indexing == "xy" and len(grids) > 1:
        grids = [grid.transpose(0, 1) for grid in grids]
    if not switch("sparse", sparse) and grids:
        grids = list(torch.broadcast_tensors(*grids))
    return tuple([grid.clone(memory_format=torch.contiguous_format) for grid in grids])


@operation("numpy.ix_")
def open_mesh(args: Sequence[Tensor]) -> tuple[Tensor, ...]:
    for vector in args:
        expect_rank(vector, "args", 1)
    return meshgrid(args, True, "ij")


@operation("numpy.indices", differentiable=False)
def indices(
    dimensions: Sequence[int], dtype: torch.dtype = torch.int32, sparse: bool = False
) -> tuple[Tensor, ...]:
    """One grid for each axis, even when they are dense."""
    return meshgrid([arange(size, dtype=dtype) for size in dimensions], sparse, "ij")


def _points_of(key: slice) -> Tensor:
    if not isinstance(key, slice):
        raise TypeError(f"each index must be a slice such as 0:5 or 0:1:5j, not {key!r}.")
    start = 0 if key.start is None else key.start
    if isinstance(key.step, complex):
        return linspace(start, key.stop, int(abs(key.step)))
    return arange(start, key.stop + 0, key.step or 1)


@operation("numpy.mgrid", differentiable=False)
def grid(keys: Sequence[slice], sparse: Flag) -> Tensor | tuple[Tensor, ...]:
    """An imaginary step is a number of points, and then the stop is included."""
    grids = meshgrid([_points_of(key) for key in keys], bool(sparse), "ij")
    if len(grids) == 1:
        return grids[0]
    return grids if sparse else torch.stack(common(*grids))


def _window(kernel: Callable[..., Tensor], length: int) -> Tensor:
    size, wide = max(as_int(length, "M"), 0), environment.widest_float
    return kernel(size, periodic=False, dtype=wide, device=current_device()).float()


@operation("numpy.bartlett", differentiable=False, numpy="bartlett")
def bartlett(M: int) -> Tensor:
    return _window(torch.bartlett_window, M)


@operation("numpy.blackman", differentiable=False, numpy="blackman")
def blackman(M: int) -> Tensor:
    return _window(torch.blackman_window, M)


@operation("numpy.hamming", differentiable=False, numpy="hamming")
def hamming(M: int) -> Tensor:
    return _window(torch.hamming_window, M)


@operation("numpy.hanning", differentiable=False, numpy="hanning")
def hanning(M: int) -> Tensor:
    return _window(torch.hann_window, M)
