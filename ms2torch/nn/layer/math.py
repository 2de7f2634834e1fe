"""Functions of tensors and matrices that MindSpore offers as layers."""

from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.basic import MatMul
from ms2torch.ops import generated as P
from ops_map.arrays import diagonals, rearranging
from ops_map.math import clipping, special_functions, statistics
from ops_map.signatures import Axes, positive

__all__ = [
    "ClipByNorm", "DiGamma", "IGamma", "L1Regularizer", "LBeta", "LGamma", "MatDet", "MatInverse",
    "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag", "Moments", "ReduceLogSumExp", "Roll",
    "SparseTensorDenseMatmul", "SparseToDense", "Tril", "Triu",
]  # fmt: skip


class ClipByNorm(Cell):
    def __init__(self, axis: int | Sequence[int] | None = None) -> None:
        super().__init__()
        self.axis = argument(self, "axis", () if axis is None else axis, Axes)

    def construct(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        return call(clipping.limit_norm, x, clip_norm, axis=self.axis)


class L1Regularizer(Cell):
    def __init__(self, scale: float) -> None:
        super().__init__()
        scale = argument(self, "scale", scale, Annotated[float, positive])
        self.scale = Tensor(scale, mstype.float32)
        self.abs, self.reduce_sum = P.Abs(), P.ReduceSum()

    def construct(self, weights: Tensor) -> Tensor:
        if isinstance(weights, Tensor) and weights.dtype == mstype.bool_:
            raise located(TypeError, "L1Regularizer: 'weights' must hold numbers, not bools.")
        return self.scale * self.reduce_sum(self.abs(weights))


class Moments(Cell):
    def __init__(self, axis: Ints | None = None, keep_dims: bool | None = None) -> None:
        super().__init__()
        self.axis = argument(self, "axis", () if axis is None else axis, Axes)
        self.keep_dims = bool(argument(self, "keep_dims", keep_dims, bool | None))

    def construct(self, x: Tensor) -> Any:
        return call(statistics.mean_and_variance, x, axis=self.axis, keep_dims=self.keep_dims)


class ReduceLogSumExp(Cell):
    def __init__(self, axis: int | Sequence[int], keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = argument(self, "axis", axis, Axes)
        self.keep_dims = argument(self, "keep_dims", keep_dims, bool)

    def construct(self, x: Tensor) -> Tensor:
        return call(statistics.reduce_log_sum_exp, x, axis=self.axis, keep_dims=self.keep_dims)


class LGamma(Cell):
    def construct(self, x: Tensor) -> Tensor:
        return call(special_functions.log_gamma, x)


class DiGamma(Cell):
    def construct(self, x: Tensor) -> Tensor:
        return call(special_functions.log_gamma_slope, x)


class IGamma(Cell):
    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return call(special_functions.lower_incomplete_gamma, a, x)


class LBeta(Cell):
    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        return call(special_functions.log_beta, x, y)


class MatInverse(Cell):
    """Of a symmetric, positive definite matrix."""

    def __init__(self) -> None:
        super().__init__()
        self.choleskytrsm, self.matmul = P.CholeskyTrsm(), MatMul(transpose_x1=True)

    def construct(self, a: Any) -> Any:
        factor = self.choleskytrsm(a)
        return self.matmul(factor, factor)


class MatDet(Cell):
    """Of a symmetric, positive definite matrix."""

    def __init__(self) -> None:
        super().__init__()
        self.cholesky, self.det_triangle = P.Cholesky(), P.DetTriangle()

    def construct(self, a: Any) -> Any:
        return self.det_triangle(self.cholesky(a)).square()


class Tril(Cell):
    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return call(diagonals.keep_triangle, x, k, upper=False)


class Triu(Cell):
    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return call(diagonals.keep_triangle, x, k, upper=True)


def _assist(x: Tensor, shape: tuple[int, ...]) -> Any:
    return call(diagonals.identity_matrices, x, shape=shape)


class MatrixDiag(Cell):
    def construct(self, input_x: Tensor) -> Any:
        shape = input_x.shape + input_x.shape[-1:]
        return call(diagonals.matrix_diag, input_x, _assist(input_x, shape))


class MatrixDiagPart(Cell):
    def construct(self, input_x: Tensor) -> Any:
        return call(diagonals.matrix_diag_part, input_x, _assist(input_x, input_x.shape))


class MatrixSetDiag(Cell):
    def construct(self, input_x: Tensor, diagonal: int) -> Any:
        return call(diagonals.matrix_set_diag, input_x, diagonal, _assist(input_x, input_x.shape))


class Roll(Cell):
    def __init__(self, shift: int | Sequence[int], axis: int | Sequence[int]) -> None:
        super().__init__()
        shift, axis = argument(self, "shift", shift, Axes), argument(self, "axis", axis, Axes)
        self.shift = (shift,) if isinstance(shift, int) else shift
        self.axis = (axis,) if isinstance(axis, int) else axis
        if not self.axis or len(self.shift) != len(self.axis):
            raise located(
                ValueError, f"Roll: each axis needs one shift, but {axis} was given {shift}."
            )

    def construct(self, input_x: Tensor) -> Any:
        return call(rearranging.rotate, input_x, shift=self.shift, axis=self.axis)


class SparseToDense(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.sparse_to_dense = P.SparseToDense()

    def construct(self, sparse_tensor: Any) -> Any:
        # 1.3's SparseTensor calls its shape `dense_shape`.
        shape = getattr(sparse_tensor, "dense_shape", None) or sparse_tensor.shape
        return self.sparse_to_dense(sparse_tensor.indices, sparse_tensor.values, shape)


class SparseTensorDenseMatmul(Cell):
    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.adj_st, self.adj_dt = adjoint_st, adjoint_dt
        self.sparse_dense_matmul = P.SparseTensorDenseMatmul(adjoint_st, adjoint_dt)

    def construct(self, indices: Tensor, values: Any, sparse_shape: Any, dense: Any) -> Any:
        return self.sparse_dense_matmul(indices, values, sparse_shape, dense)
