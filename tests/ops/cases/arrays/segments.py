import numpy as np

from tests.ops.cases.arrays.searching import ROWS
from tests.ops.harness import OpCase, Rejects, Sample, bools, floats, ints, no_gradient, one


def segment_case(name, function, start, *more):
    def reference(x, ids, count):
        limits = np.finfo("f4") if x.dtype.kind == "f" else np.iinfo(x.dtype)
        result = np.full((count, *x.shape[ids.ndim :]), start(limits), x.dtype)
        function.at(result, ids[ids >= 0], x[ids >= 0])
        return result

    samples = [
        Sample("rows", floats(4, 2), np.int32([1, -1, 1, 0]), 2),
        Sample("an empty segment", ints(2, 2), np.int64([[2, 0], [2, 2]]), 3),
        *more,
    ]
    errors = [
        Rejects(floats(1), np.int32([2]), 2, raises=RuntimeError, match="out of range"),
        Rejects(floats(2), np.int32([0]), 2, raises=ValueError, match="'segment_ids' must"),
    ]
    return OpCase(name, reference, samples, errors=errors)


def to_dense(indices, values, shape):
    dense = np.zeros(shape, values.dtype)
    dense[tuple(indices.T)] = values
    return dense


def sparse_matmul(indices, values, shape, dense, adjoint_st=False, adjoint_dt=False):
    sparse = to_dense(indices, values, shape)
    return (sparse.T if adjoint_st else sparse) @ (dense.T if adjoint_dt else dense)


def confusion_matrix(labels, predictions, weights=1, *, num_classes, dtype="int32"):
    result = np.zeros((num_classes, num_classes), dtype)
    np.add.at(result, (labels, predictions), weights)
    return result


def levenshtein(a, b):
    if not len(a) or not len(b):
        return len(a) + len(b)
    replaced = levenshtein(a[1:], b[1:]) + (a[0] != b[0])
    return min(replaced, levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1)


def edit_distance(at, guess, shape, true_at, truth, true_shape, normalize=True):
    pairs = [(guess[at[:, 0] == i], truth[true_at[:, 0] == i]) for i in range(true_shape[0])]
    distances = np.float32([levenshtein(*pair) for pair in pairs])
    lengths = np.float32([len(pair[1]) for pair in pairs])
    return np.where(distances == 0, distances, distances / lengths) if normalize else distances


def words(*texts):
    letters = [
        (i, j, ord(c)) for i, text in enumerate(texts) for j, c in enumerate(text) if c != " "
    ]
    table = np.int64(letters)
    return table[:, :2].copy(), table[:, 2].copy(), np.int64([len(texts), max(map(len, texts))])


AT = np.int32([[1, 2], [0, 1], [1, 0]])
WORDS = (*words("kitten", "", "a b", "x"), *words("sitting", "ab", "ab", "", ""))

CASES = [
    segment_case("UnsortedSegmentSum", np.add, lambda limits: 0),
    segment_case(
        "UnsortedSegmentMax",
        np.maximum,
        lambda limits: limits.min,
        Sample("tie", np.float32([1, 1, 0]), np.int32([0, 0, 0]), 1),
    ),
    segment_case("UnsortedSegmentMin", np.minimum, lambda limits: limits.max),
    segment_case(
        "UnsortedSegmentProd",
        np.multiply,
        lambda limits: 1,
        Sample("zeros", np.float32([0, 3, 0, 0]), np.int32([0, 0, 1, 1]), 2),
    ),
    OpCase(
        "SparseToDense",
        to_dense,
        [Sample("matrix", AT, floats(3), (2, 3)), Sample("bools", AT, bools(3), (2, 4))],
        errors=[Rejects(AT, floats(3), (2, 2), raises=RuntimeError, match="out of range")],
    ),
    OpCase(
        "SparseTensorDenseMatmul",
        sparse_matmul,
        [
            Sample("plain", AT, floats(3), (2, 3), floats(3, 2)),
            Sample("adjoints", AT, ints(3), (2, 3), ints(4, 2), adjoint_st=True, adjoint_dt=True),
        ],
        errors=[
            Rejects(
                AT, floats(3), (2, 3), floats(2, 2), raises=ValueError, match="cannot be multiplied"
            )
        ],
    ),
    OpCase(
        "ConfusionMatrix",
        confusion_matrix,
        [
            Sample("counts", np.int32([0, 1, 1]), np.int32([2, 1, 1]), num_classes=3),
            Sample(
                "weights",
                np.int32([0, 0]),
                np.int32([1, 1]),
                floats(2),
                num_classes=2,
                dtype="float32",
            ),
        ],
        no_gradient,
    ),
    OpCase(
        "EditDistance",
        edit_distance,
        [Sample("normalized", *WORDS), Sample("counts", *WORDS, normalize=False)],
        reads_data="two inputs give the shape",
    ),
]


SEGMENTS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}


def by_segment(reduce, empty):
    def reference(x, ids):
        rows = [
            reduce(x[ids == i], 0) if i in ids else x[0] * 0 + empty for i in range(ids[-1] + 1)
        ]
        return np.stack(rows)

    return reference


CASES += [
    *[
        OpCase(
            f"Segment{name}",
            by_segment(reduce, name == "Prod"),
            [Sample("a gap", floats(4, 2), np.int32([0, 0, 2, 2]))],
            errors=[Rejects(floats(2), np.int32([1, 0]), raises=ValueError, match="sorted")],
            reads_data="The last id gives the shape.",
        )
        for name, reduce in SEGMENTS.items()
    ],
]


CASES += [
    one(
        "Bincount",
        lambda x, size, weights: np.bincount(x, weights)[:size].astype("i4"),
        *(ROWS, 2, ints(3)),
    ),
]
