import itertools

import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    one,
)


def gather(x, indices, axis, batch_dims=0):
    if batch_dims == 0:
        return np.take(x, indices, axis)
    pairs = zip(x, indices, strict=True)
    return np.stack([gather(*pair, axis - 1, batch_dims - 1) for pair in pairs])


def embedding_lookup(params, indices, offset):
    return (indices[..., None] - offset == np.arange(len(params))) @ params


def gather_d_grad(index, grad, dim, shape):
    dx, places = np.zeros(shape, grad.dtype), list(np.indices(index.shape))
    places[dim] = index
    np.add.at(dx, tuple(places), grad)
    return dx


def masked_select(x, mask):
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def masked_select_grad(x, mask, grad):
    dx = np.zeros_like(x)
    np.add.at(dx.reshape(-1), masked_select(np.arange(x.size).reshape(x.shape), mask), grad)
    return dx


MASK = np.array([[True, False, True], [True, True, False]])


CASES = [
    OpCase(
        "Gather",
        gather,
        [
            Sample("matrix of indices", floats(2, 4, 3), np.int32([[3, 0], [1, 1]]), 1),
            Sample("from the end", floats(3), np.int64([-1, -3]), 0),
            Sample("0-d index", floats(3, 2), np.int32(1), -1),
            Sample("batch", floats(2, 3, 4, 2), ints(2, 5, low=0, high=4), 2, batch_dims=1),
        ],
        errors=[
            Rejects(floats(2, 3, 4), ints(1), 3, raises=ValueError, match="axis 3 does not exist"),
            Rejects(floats(3), np.int32([3]), 0, raises=RuntimeError, match="out of range"),
            Rejects(floats(3), floats(1), 0, raises=TypeError, match="'indices' is Float32"),
        ],
    ),
    OpCase(
        "GatherNd",
        lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
        [
            Sample("rows", floats(2, 3, 2), np.int32([[1, 2], [0, 1], [1, 2]])),
            Sample("element", floats(2, 3), np.int64([1, 2])),
        ],
        errors=[Rejects(floats(3), np.int32([[-1]]), raises=RuntimeError, match="out of range")],
    ),
    OpCase("SparseGatherV2", np.take, [Sample("rows", floats(3, 2), np.int32([2, 2, 0]), 0)]),
    OpCase(
        "EmbeddingLookup",
        embedding_lookup,
        [Sample("a shard", floats(4, 2), np.int32([[5, 2], [8, 5]]), 4)],
        errors=[Rejects(floats(2, 2, 2), ints(1), 0, raises=ValueError, match="1 to 2 axes")],
    ),
    OpCase(
        "GatherD",
        lambda x, dim, index: np.take_along_axis(x, index, dim),
        [
            Sample("columns", floats(2, 3), -1, np.int32([[0, 0, -1, 1], [2, 1, 1, -3]])),
            Sample("unsigned", np.uint32([4, 5]), 0, np.int64([1])),
        ],
        errors=[
            Rejects(floats(2, 3), 0, np.int32([0]), raises=ValueError, match="same rank"),
            Rejects(floats(2), 0, np.int32([2]), raises=RuntimeError, match="out of range"),
        ],
    ),
    OpCase(
        "GatherDGrad",
        gather_d_grad,
        [Sample("repeats", np.int32([[0, 0], [-1, 1]]), floats(2, 2), dim=1, shape=(2, 3))],
    ),
    OpCase(
        "MaskedSelect",
        masked_select,
        [Sample("broadcast", floats(3), MASK), Sample("none", ints(2), np.array(False))],
        errors=[
            Rejects(floats(2), MASK, raises=ValueError, match="do not broadcast"),
            Rejects(floats(2), ints(2), raises=TypeError, match="'mask' is Int32"),
        ],
        reads_data="the mask gives the length",
    ),
    OpCase(
        "MaskedSelectGrad",
        masked_select_grad,
        [
            Sample("broadcast", floats(3), MASK, floats(4)),
            Sample("ints", ints(2, 3), MASK, ints(4)),
        ],
    ),
]


CASES += [
    one(
        "ops.combinations",
        lambda x: np.array(list(itertools.combinations(x, 2))),
        floats(4),
        reads_data="torch picks them with a mask",
    ),
    one("ops.embedding", lambda ids, table: table[ids], np.int64([[2, 0, 2]]), floats(4, 2)),
    one(
        "mint.gather",
        lambda x, dim, at: np.take_along_axis(x, at, dim),
        floats(2, 3),
        1,
        np.int64([[2, 2], [0, 1]]),
    ),
    one("mint.index_select", lambda x, dim, at: x.take(at, dim), floats(2, 3), 1, np.int64([2, 0])),
    one(
        "mint.masked_select",
        lambda x, mask: x[mask],
        floats(3),
        np.array([True, False, True]),
        reads_data="the mask gives the size",
    ),
    one(
        "Tensor.take",
        lambda x, at, axis: x.take(at, axis, mode="clip"),
        floats(2, 3),
        np.int32([7, 0]),
        1,
    ),
    one("ops.take", np.take, floats(2, 3), np.int64([5, 0, 5])),
]


CASES += [
    one(
        "GatherDGradV2",
        lambda x, dim, index, dy: (np.eye(3, dtype=dy.dtype)[index] * dy[..., None]).sum(1),
        floats(2, 3),
        1,
        np.int32([[0, 0], [2, 1]]),
        floats(2, 2),
    ),
]
