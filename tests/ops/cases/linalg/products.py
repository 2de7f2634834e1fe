import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints, one


def product(x, y, transpose_a=False, transpose_b=False):
    return (x.swapaxes(-1, -2) if transpose_a else x) @ (y.swapaxes(-1, -2) if transpose_b else y)


def bias_add(x, bias, data_format="NCHW"):
    return x + bias if data_format == "NHWC" else np.moveaxis(np.moveaxis(x, 1, -1) + bias, -1, 1)


def definite(*shape):
    root = floats(*shape)
    return root @ root.swapaxes(-1, -2) + np.eye(shape[-1], dtype=np.float32)


def cholesky(x, split_dim=0, upper=False):
    x = (x + x.swapaxes(-1, -2)) / 2
    if split_dim is not True and split_dim:
        whole = np.eye(len(x) + -len(x) % split_dim, dtype=x.dtype)
        whole[: len(x), : len(x)] = x
        x = np.stack(
            [whole[i : i + split_dim, i : i + split_dim] for i in range(0, len(x), split_dim)]
        )
    lower = np.linalg.cholesky(x)
    return lower.swapaxes(-1, -2) if upper or split_dim is True else lower


def precondition(left, gradient, right, split_dim):
    result = np.zeros_like(gradient)
    for i, j in np.ndindex(right.shape[:2]):
        block = np.s_[i * split_dim : (i + 1) * split_dim, j * split_dim : (j + 1) * split_dim]
        height, width = gradient[block].shape
        result[block] = left[i, :height, :height] @ gradient[block] @ right[i, j, :width, :width]
    return result


CASES = [
    OpCase(
        "MatMul",
        product,
        [
            Sample("plain", floats(2, 3), floats(3, 4)),
            Sample("transposed", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True),
            Sample("ints", ints(2, 3), ints(3, 2)),
        ],
        errors=[
            Rejects(floats(2, 3), floats(2, 3), raises=ValueError, match="cannot be multiplied"),
            Rejects(floats(2, 2), ints(2, 2), raises=TypeError, match="Float32 and Int32"),
            Rejects(floats(2, 2, 2), floats(2, 2), raises=ValueError, match="must have 2 axes"),
        ],
    ),
    OpCase(
        "BatchMatMul",
        product,
        [
            Sample("plain", floats(2, 2, 3), floats(2, 4, 3), transpose_b=True),
            Sample("broadcast", ints(2, 1, 2, 3), ints(3, 3, 2)),
        ],
    ),
    OpCase(
        "BiasAdd",
        bias_add,
        [
            Sample("images", floats(2, 3, 2, 2), floats(3)),
            Sample("NHWC", floats(2, 2, 2, 3), floats(3), data_format="NHWC"),
        ],
        errors=[Rejects(floats(2, 3), floats(1), raises=ValueError, match=r"shape \(3,\)")],
    ),
    OpCase(
        "BiasAddGrad",
        lambda dy, data_format="NCHW": dy.sum((0, 1, 2) if data_format == "NHWC" else (0, 2)),
        [Sample("rows", floats(2, 3, 2)), Sample("NHWC", floats(2, 1, 2, 3), data_format="NHWC")],
    ),
    OpCase(
        "MatrixInverse",
        lambda x, adjoint=False: np.linalg.inv(x.T if adjoint else x),
        [
            Sample("batch", definite(2, 2, 2)),
            Sample("adjoint", np.float64([[1, 2], [3, 5]]), adjoint=True),
        ],
        errors=[
            Rejects(floats(2, 3), raises=ValueError, match="square"),
            Rejects(np.ones((2, 2), "f"), raises=RuntimeError, match="singular"),
        ],
    ),
    OpCase(
        "Cholesky",
        cholesky,
        [
            Sample("batch", definite(2, 2, 2)),
            Sample("blocks", definite(3, 3), split_dim=2),
            Sample("upper", definite(2, 2), upper=True),
            Sample("upper first", definite(2, 2), split_dim=True),
        ],
        errors=[Rejects(-definite(2, 2), raises=RuntimeError, match="not positive definite")],
    ),
    OpCase(
        "CholeskyTrsm",
        lambda x, split_dim=0: np.linalg.inv(cholesky(x, split_dim)),
        [Sample("matrix", definite(3, 3)), Sample("blocks", definite(4, 4), split_dim=2)],
    ),
    OpCase(
        "DetTriangle",
        lambda x, fill_mode=0: np.linalg.det(np.triu(x) if fill_mode else np.tril(x)),
        [
            Sample("lower", np.tril(floats(2, 3, 3))),
            Sample("upper", np.triu(floats(2, 2)), fill_mode=1),
        ],
        errors=[Rejects(floats(2, 2), raises=RuntimeError, match="not triangular")],
    ),
    OpCase(
        "UpdateThorGradient",
        precondition,
        [
            Sample("padded", floats(2, 2, 2), floats(3, 5), floats(2, 3, 2, 2), split_dim=2),
            Sample("one block", floats(1, 2, 2), floats(2, 3), floats(1, 1, 3, 3), split_dim=4),
        ],
    ),
]


CASES += [
    one("Dense", lambda x, w, b: x @ w.T + b, floats(2, 3), floats(4, 3), floats(4)),
]


CASES += [
    one("Tensor.matmul", np.matmul, floats(2, 2, 3), floats(3)),
]
