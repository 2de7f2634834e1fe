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


@pytest.mark.parametrize("trans", [0, 1, 2])
def test_lu_solve_and_det(trans):
    a, b = np.array([[1, 2, 0], [0, 1j, 7], [5, 1, 1]]), np.array([1, 2j, 3])
    factors = ms.scipy.linalg.lu_factor(ms.Tensor(a))
    found = ms.scipy.linalg.lu_solve(factors, ms.Tensor(b), trans).asnumpy()
    np.testing.assert_allclose([a, a.T, a.conj().T][trans] @ found, b, atol=1e-12)
    assert float(ms.scipy.linalg.det(ms.Tensor([[1, 2], [3, 4]]))) == pytest.approx(-2)


def test_an_assignment_is_filled_up_past_its_limit():
    costs = ms.Tensor([[2.0, 3, 0], [3, 2, 0], [3, 3, 2]])
    found = ms.scipy.optimize.linear_sum_assignment(costs, False, ms.Tensor(2))
    assert [side.tolist() for side in found] == [[0, 1, -1], [0, 1, -1]]


@pytest.mark.parametrize("length", [0.01, 1.0, 30.0])
def test_a_line_search_meets_the_wolfe_conditions(length):
    start, direction = ms.Tensor([2.0, 1.0]), ms.Tensor([-2.0, -1.0]) * length
    found = ms.scipy.optimize.line_search(lambda x: (x**4).sum(), start, direction, c2=0.5)
    slope = float((4 * start**3 * direction).sum())
    assert (found.failed, found.status) == (False, 0)
    assert found.f_k <= 17 + 1e-4 * found.a_k * slope
    assert abs(float((found.g_k * direction).sum())) <= -0.5 * slope


def test_a_line_search_says_when_its_turns_run_out():
    found = ms.scipy.optimize.line_search(lambda x: x.sum(), *ms.Tensor([[0.0], [-1.0]]), maxiter=4)
    assert (found.failed, found.status, found.nit) == (True, 3, 4)
