"""`mindspore.scipy`. The expected values were recorded from MindSpore 2.10."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.core.notices import SubstitutionError
from ms2torch.options import options
from ms2torch.scipy import linalg, optimize
from tests.support import f32, i32

A, SYMMETRIC, B = [[4, 1], [2, 3]], [[4, 1], [1, 3]], [1, 2]
CALLS = {
    "inv": (lambda: linalg.inv(f32(A)), [[[0.3, -0.1], [-0.2, 0.4]]]),
    "cholesky": (lambda: linalg.cholesky(f32(SYMMETRIC)), [[[2, 0.5], [0, 1.658312]]]),
    "cho_solve": (
        lambda: linalg.cho_solve(linalg.cho_factor(f32(SYMMETRIC)), f32(B)),
        [[0.090909, 0.636364]],
    ),
    "eigh": (lambda: linalg.eigh(f32(A), lower=False, eigvals_only=True), [[2.381966, 4.618034]]),
    "lu_factor": (lambda: linalg.lu_factor(f32(A[::-1])), [[[4, 1], [0.5, 2.5]], [1, 1]]),
    "lu": (
        lambda: linalg.lu(f32(A[::-1])),
        [[[0, 1], [1, 0]], [[1, 0], [0.5, 1]], [[4, 1], [0, 2.5]]],
    ),
    "triangular": (lambda: linalg.solve_triangular(f32(A), f32(B)), [[0.083333, 0.666667]]),
    "transposed": (
        lambda: linalg.solve_triangular(f32(A), f32(A), "T", lower=True, unit_diagonal=True),
        [[[0, -5], [2, 3]]],
    ),
    "lstsq": (lambda: linalg.lstsq(f32(A), f32([[1], [2]]))[0], [[[0.1], [0.6]]]),
    "assignment": (
        lambda: optimize.linear_sum_assignment(f32([[4, 1], [2, 0], [7, 7]]), True),
        [[0, 2], [0, 1]],
    ),
}


@pytest.mark.parametrize("function, expected", CALLS.values(), ids=CALLS)
def test_recorded_results(function, expected):
    found = function()
    for ours, theirs in zip(found if isinstance(found, tuple) else [found], expected, strict=True):
        np.testing.assert_allclose(ours.asnumpy(), theirs, atol=1e-6)


def test_integers_are_inverted_in_float64():
    assert linalg.inv(i32(SYMMETRIC)).dtype is ms.float64


def distance(x, centre):
    return ((x - centre) ** 2).sum()


@pytest.mark.parametrize("method", ["BFGS", "LBFGS"])
def test_minimize_finds_the_minimum(method):
    found = optimize.minimize(distance, f32([0, 0]), (f32(B),), method)
    assert found.success and found.x.dtype is ms.float32
    np.testing.assert_allclose(found.x.asnumpy(), B, atol=1e-5)


def test_a_search_that_is_cut_short_is_a_substitution(monkeypatch):
    monkeypatch.setattr(options, "strict", True)
    with pytest.raises(SubstitutionError, match="before it converged"):
        optimize.minimize(distance, f32([0, 0]), (f32(B),), "LBFGS", options={"maxiter": 1})
