"""The hand-written functions and methods that no recording of MindSpore holds."""

import numpy as np
import pytest
from scipy import special

import ms2torch as ms
from ms2torch import mint, ops
from tests.support import assert_close, f32, i32, plain

#: A call, and what it gives.
OF_PYTHON_VALUES = """
    scalar_add(7, 2) 9; scalar_sub(7, 2) 5; scalar_mul(7, 2) 14; scalar_div(7, 2) 3.5
    scalar_floordiv(-7, 2) -4; scalar_mod(-7, 2) 1; scalar_pow(7, 2) 49; scalar_log(1) 0
    scalar_uadd(-1) -1; scalar_usub(-1) 1; scalar_eq(1, 1) True; scalar_ne(1, 1) False
    scalar_gt(1, 1) False; scalar_ge(1, 1) True; scalar_lt(1, 2) True; scalar_le(2, 1) False
    bool_and(True, False) False; bool_or(True, False) True; bool_not(True) False
    bool_eq(True, True) True; is_(None, None) True; is_not(None, None) False
    string_concat("a", "b") "ab"; string_eq("a", "b") False; shape_mul((2, 3)) 6
    make_tuple(1, 2) (1,2); make_list(1) [1]; make_dict(("a",), (1,)) {"a":1}
    make_range(1, 3) (1,2); scalar_cast(2.5, ms.int32) 2
    tuple_len((1, 2)) 2; tuple_getitem((1, 2), 1) 2; tuple_setitem((1, 2), 0, 5) (5,2)
    tuple_equal((1,), (1,)) True; tuple_div((6, 4), (3, 2)) (2,2); tuple_reversed((1, 2)) (2,1)
    list_len([1]) 1; list_getitem([4], 0) 4; list_setitem([1], 0, 2) [2]; list_equal([1], [2]) False
    dict_getitem({1: 2}, 1) 2; dict_setitem({}, 1, 2) {1:2}; in_dict(1, {}) False
    not_in_dict(1, {}) True; zip_operation((1,), (2,)) ((1,2),); switch(False, 1, 2) 2
    reduced_shape((2, 3), -1) (2,1); isconstant(1) True; typeof(1.5) ms.float32
    hastype(1.5, ms.float32) True; issubclass_(ms.int8, ms.number) True
    isinstance_(1, ms.float32) False; array_to_scalar(ms.Tensor([3])) 3
"""
#: Each, with `x` for [[1, 2], [3, 4]].
OF_TENSORS = {
    "ops.add_rms_norm(x, x, x[0] * 0 + 1)[0][0]": np.array([1, 2]) / 2.5**0.5,
    "ops.swiglu(x)": [[2 * special.expit(1)], [12 * special.expit(3)]],
    "ops.strided_slice(x, (0, 1), (2, 2), (1, 1))": [[2], [4]],
    "ops.tensor_scatter_mul(x, i32([[1, 0]]), f32([5]))": [[1, 2], [15, 4]],
    "ops.sparse_segment_mean(x, i32([0, 1]), i32([0, 0]))": [[2, 3]],
    "ops.cosine_embedding_loss(x, -x, i32([1, 1]))": 2,
    "ops.triplet_margin_loss(x, x + f32([3, 4]), x)": 6,
    "ops.ctc_loss((x / 10).log().reshape(2, 1, 2), i32([[1]]), (2,), (1,))[0]": -np.log(0.18),
    "ops.check_bprop((x,), (x,))[0]": [[1, 2], [3, 4]],
    "ops.hyper_add((x, x), (x, -x))[1]": [[0, 0], [0, 0]],
    "ops.jacrev(ops.square)(x[0])": [[2, 0], [0, 4]],
    "ops.linearize(ops.square, x)[1](x)": [[2, 8], [18, 32]],
    "ops.get_grad(ms.grad(ops.square, return_ids=True)(x), 0)": [[2, 4], [6, 8]],
    "ops.mixed_precision_cast(ms.float16, x).itemsize": 2,
    "ops.csr_to_dense(ops.dense_to_sparse_csr(x))": [[1, 2], [3, 4]],
    "ops.csr_to_coo(x.to_csr()).indices": [[0, 0], [0, 1], [1, 0], [1, 1]],
    "ops.csr_mul(x.to_csr(), x).values": [1, 4, 9, 16],
    "ops.csr_div(x.to_csr(), x).values": [1, 1, 1, 1],
    "ops.csr_mul(x.to_csr(), 2)": [2, 4, 6, 8],
    "ops.csr_mm(x.to_csr(), x.to_csr(), trans_b=True).to_dense()": [[5, 11], [11, 25]],
    "ops.csr_mv(x.to_csr(), x[:, :1])": [[7], [15]],
    "ops.csr_reduce_sum(x.to_csr(), 1)": [[3], [7]],
    "ops.csr_add(x.to_csr(), x.to_csr(), f32(2), f32(1)).values": [3, 6, 9, 12],
    "ops.coo_add(x.to_coo(), ops.dense_to_sparse_coo(x), f32(0)).values": [2, 4, 6, 8],
    "ops.row_tensor_get_values(ms.RowTensor(i32([0, 2]), x, (3, 2)))": [[1, 2], [3, 4]],
    "ops.row_tensor_get_indices(ms.RowTensor(i32([0, 2]), x, (3, 2)))": [0, 2],
    "ops.row_tensor_get_dense_shape(ms.RowTensor(i32([0, 2]), x, (3, 2)))": [3, 2],
    "x.addcdiv(x, x, 2)": [[3, 4], [5, 6]],
    "x.addmm(x, x)": [[8, 12], [18, 26]],
    "x.assign_value(-x[0])": [-1, -2],
    "x.new_full((1,), 7)": [7],
    "x.new_empty((1, 3)).shape": [1, 3],
    "[x.is_complex(), x.is_signed(), x.is_contiguous(), x.T.is_contiguous()]": [0, 1, 1, 0],
    "x[1].storage_offset()": 2,
    "(x.set_dtype(ms.int8), x.flush_from_cache(), x.itemsize)[2]": 1,
    "ms.numpy.atleast_3d(x).shape": [2, 2, 1],
    "ms.numpy.divmod(x, 3)[1]": [[1, 2], [0, 1]],
}
IN_PLACE = """
    addmm_(y, y); clamp_(0.2, 0.3); div_(y); erfinv_(); exp_(); fill_(7); fill_diagonal_(9.0)
    floor_(); floor_divide_(y); index_add_(0, at, y); index_copy_(0, at, y); index_fill_(0, at, 5)
    index_put_((at,), y); log_(); masked_fill_(y > 0.2, 1); masked_scatter_(y > 0.2, y); sigmoid_()
    put_(at, y[0]); remainder_(0.25); scatter_(0, at[None], y); scatter_add_(0, at[None], y)
    sign_(); sub_(y, alpha=2); tanh_()
"""
#: Each, with `x` for 4,000 ones; and the mean and the deviation of its draws.
DRAWS = {
    "ops.rand_like(x)": (0.5, 12**-0.5),
    "ops.randn_like(x)": (0, 1),
    "ops.randint_like(x, 0, 2)": (0.5, 0.5),
    "mint.randint_like(x, 2)": (0.5, 0.5),
    "ops.randperm(4000) / 4000": (0.5, 12**-0.5),
    "ops.random_gamma(i32([4000]), f32([1]))": (1, 1),
    "ops.random_poisson(i32([4000]), f32([1]))": (1, 1),
    "ops.standard_laplace((4000,))": (0, 2**0.5),
    "ops.rrelu(-x, 0.0, 1.0)": (-0.5, 12**-0.5),
    "ops.choice_with_mask(x > 0, 2000)[0] / 4000": (0.5, 12**-0.5),
    "ops.uniform_candidate_sampler(ms.Tensor([[0]]), 1, 4000, False, 2)[0]": (0.5, 0.5),
    "ops.log_uniform_candidate_sampler(ms.Tensor([[0]]), 1, 4000, False, 2)[0]": (0.37, 0.48),
    "mint.nn.functional.dropout2d(x.reshape(1, -1, 1, 1))": (1, 1),
    "x.bernoulli_(0.1)": (0.1, 0.3),
    "x.bernoulli(0.1, 3)": (0.1, 0.3),
    "x.exponential_(2)": (0.5, 0.5),
    "x.normal_(2, 0.5)": (2, 0.5),
    "x.log_normal(0.0, 1.0).log()": (0, 1),
    "x.random_(0, 2)": (0.5, 0.5),
    "x[:2].multinomial(4000, seed=1)": (0.5, 0.5),
}


def rows(table):
    return [row.strip() for line in table.strip().splitlines() for row in line.split(";")]


def evaluated(source, **names):
    return eval(source, {"ms": ms, "ops": ops, "mint": mint, "f32": f32, "i32": i32, **names})


@pytest.mark.parametrize("row", rows(OF_PYTHON_VALUES))
def test_functions_of_python_values(row):
    call, _, wanted = row.rpartition(" ")
    assert evaluated(f"ops.{call}") == evaluated(wanted)


@pytest.mark.parametrize("source", OF_TENSORS)
def test_functions_of_tensors(source):
    found = evaluated(source, x=f32([[1, 2], [3, 4]]))
    assert_close(plain(found), np.array(OF_TENSORS[source]), 1e-4)


@pytest.mark.parametrize("call", rows(IN_PLACE))
def test_a_method_in_place_writes_what_its_twin_gives(call):
    x, y = f32([[0.1, 0.9], [0.6, 0.4]]), f32([[0.3, 0.2], [0.7, 0.1]])
    names = {"x": x, "y": y, "at": ms.Tensor([1, 0])}
    before, wanted = x.tolist(), evaluated(f"x.{call.replace('_(', '(')}", **names).tolist()
    assert evaluated(f"x.{call}", **names) is x
    assert x.tolist() == wanted != before


@pytest.mark.parametrize("call", ["relu_(x)", "elu_(x)", "hardtanh_(x)", "threshold_(x, 0, 5)"])
def test_an_activation_in_place_writes_what_its_twin_gives(call):
    x = f32([-2, 3])
    wanted = evaluated(f"mint.nn.functional.{call.replace('_(', '(')}", x=x).tolist()
    evaluated(f"mint.nn.functional.{call}", x=x)
    assert x.tolist() == wanted != [-2, 3]


@pytest.mark.parametrize("source", DRAWS)
def test_draws_have_their_distribution(source):
    ms.set_seed(0)
    draws = evaluated(source, x=ops.ones(4000)).asnumpy()
    np.testing.assert_allclose((draws.mean(), draws.std()), DRAWS[source], atol=0.08)


def test_flags_are_kept_and_change_no_result(capsys):
    doubled = ops.core(ops.add_flags(lambda x: x * 2, inline=True))
    ops.print_(doubled(3))
    assert doubled._mindspore_flags["inline"] and capsys.readouterr().out.strip() == "6"


def test_a_function_with_its_own_gradient():
    doubled = ops.custom_vjp(lambda x: x * 2)
    doubled.defbwd(lambda x, out, dout: (dout * 5,))
    assert (doubled(f32(1)).item(), ms.grad(doubled)(f32(1)).item()) == (2, 5)
