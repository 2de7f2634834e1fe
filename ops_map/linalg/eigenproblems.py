"""Eigenvalues and eigenvectors. Signs and order are LAPACK's, where MindSpore's are Eigen's."""

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype
from ops_map.linalg.factoring import as_square
from ops_map.registry import operation, primitive
from ops_map.signatures import Two
from ops_map.torch_private import leave_graph


def _finite(matrix: Tensor) -> Tensor:
    """MKL ends the process when it is given NaN."""
    assert_async(matrix.isfinite().all(), "the matrix holds NaN or an infinity.")
    return as_square(matrix).nan_to_num(0, 0, 0)


@operation("eig", ops="eig")
def eig(A: Tensor) -> Two:
    return torch.linalg.eig(_finite(A))


@operation("eigvals", ops="eigvals", method="eigvals")
def eigvals(A: Tensor) -> Tensor:
    return torch.linalg.eigvals(_finite(A))


@primitive("Eig")
def eig_or_values(x: Tensor, *, compute_v: bool = False) -> Two:
    """Without `compute_v` the second result is a zero."""
    if compute_v:
        return eig(x)
    values = eigvals(x)
    return values, values.new_zeros(())


@primitive("Eigh")
def eigh(A: Tensor, *, compute_eigenvectors: bool = True, lower: bool = True) -> Tensor | Two:
    """Only the triangle that is read gets a gradient. The eigenvalues have the dtype of `A`."""
    half = as_square(A) if lower else as_square(A).mH
    values, vectors = torch.linalg.eigh(half.tril() + half.tril(-1).mH)
    return (values.to(A.dtype), vectors.to(A.dtype)) if compute_eigenvectors else values.to(A.dtype)


@primitive("SelfAdjointEig")
def self_adjoint_eig(x: Tensor, *, compute_v: bool = True) -> Two:
    """Without `compute_v` the second result is zeros."""
    values, vectors = eigh(x)
    return values, vectors if compute_v else torch.zeros_like(x)


@primitive("MatrixLogarithm", differentiable=False)
def matrix_logarithm(x: Tensor) -> Tensor:
    """SciPy computes it, on the host."""
    expect_dtype(x, "x", (torch.complex64, torch.complex128))
    leave_graph()
    from scipy.linalg import logm

    matrices = as_square(x).reshape(-1, *x.shape[-2:]).numpy(force=True).astype(complex)
    found = torch.stack([torch.tensor(logm(matrix), device="cpu") for matrix in matrices])
    return found.reshape(x.shape).to(x.device, x.dtype)
