"""Calls that mean one thing in one release or mode, and another in another."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Parameter, Tensor, nn, ops
from ms2torch.common import initializer as init
from ms2torch.core import notices
from ms2torch.options import options
from ops_map.generations import CHANGES
from tests.support import f32, i32, plain, run


def write_to_view():
    x = f32([[1, 2]])
    x.reshape(2)[0] = 9
    return x.tolist()


def widest(tensor):
    return round(float(np.abs(tensor.asnumpy()).max()), 1)


MEANINGS = {
    "default_mode": (lambda: ms.get_context("mode"), ms.GRAPH_MODE, ms.PYNATIVE_MODE),
    "crossed_bounds": (lambda: ops.clip_by_value(f32(0), 2, 1).tolist(), 2, 1),
    "weak_scalars": (lambda: (f32([1]).half() * f32(2)).dtype, ms.float32, ms.float16),
    "python_float": (lambda: Tensor([1.5]).dtype, ms.float64, ms.float32),
    "layer_init": (lambda: widest(nn.Dense(4, 500).weight), 0.0, 0.5),
    "truncated_normal": (lambda: widest(init.initializer(init.TruncatedNormal(2), 9999)), 4, 2),
    "prelu_slope": (lambda: nn.PReLU(w=-0.5)(f32([-2])).tolist(), [0], [1]),
    "int_division": (lambda: (i32([7, -7]) / 2).tolist(), [3, -3], [3.5, -3.5]),
    "max_with_axis": (lambda: plain(f32([[1, 5]]).max(1)), [5], ([5], [1])),
    "transpose_pair": (lambda: f32([[1, 5]]).transpose(0, 1).shape, (1, 2), (2, 1)),
    "views": (write_to_view, [[1, 2]], [[9, 2]]),
    "int_sum": (lambda: i32([1]).sum().dtype, ms.int32, ms.int64),
    "bool_sum": (lambda: Tensor([True, True]).sum().tolist(), True, 2),
    "argmax_dtype": (lambda: f32([1]).argmax().dtype, ms.int32, ms.int64),
    "index_dtype": (lambda: ops.ArgMaxWithValue()(f32([1]))[0].dtype, ms.int32, ms.int64),
    "item": (lambda: type(f32([1]).item()), Tensor, float),
    "scalar_size": (lambda: ops.size(f32(1)), 0, 1),
}


@pytest.mark.parametrize("key", CHANGES)
def test_both_meanings(key):
    probe, old, new = MEANINGS[key]
    ms.set_seed(0)
    options.update(api="1.3")
    assert probe() == old
    options.update(api="{}.{}".format(*CHANGES[key].since))
    assert probe() == new
    assert notices.take_summary() == []


def test_the_first_line_with_two_meanings_is_reported(execution):
    def halve(x):
        return x / 2

    ms.set_context(mode=ms.GRAPH_MODE)
    run(halve, f32([1]))
    assert notices.take_summary() == []
    run(halve, i32([1]))
    i32([1]) / 3
    _, call, line = notices.take_summary()
    assert "int / int: float32; before 2.3, int" in call
    assert line.endswith("in halve: return x / 2")


def through_view(x):
    row = x[0]
    row[0] = 9
    return x


def chained(x):
    x[0][0] = 9
    return x


@pytest.mark.parametrize(
    "function, pynative, graph",
    [
        (through_view, [[9, 2]], [[1, 2]]),
        (chained, [[9, 2]], [[9, 2]]),
        (lambda x: x.max(1), ([2], [1]), [2]),
        (lambda x: x.transpose(0, 1), [[1], [2]], [[1, 2]]),
    ],
)
def test_meaning_follows_the_programs_mode_not_the_execution(execution, function, pynative, graph):
    ms.set_context(mode=ms.PYNATIVE_MODE)
    assert plain(run(function, f32([[1, 2]]))) == pynative
    assert plain(ms.jit(function)(f32([[1, 2]]))) == graph
    ms.set_context(mode=ms.GRAPH_MODE)
    assert plain(run(function, f32([[1, 2]]))) == graph


@pytest.mark.parametrize("mode, seen", [(ms.PYNATIVE_MODE, [9, 2]), (ms.GRAPH_MODE, [1, 2])])
def test_the_caller_sees_a_write_only_in_pynative_mode(execution, mode, seen):
    def write(x):
        x[0] = 9
        x += 1
        return x

    ms.set_context(mode=mode)
    x = f32([1, 2])
    assert (run(write, x).tolist(), x.tolist()) == ([10, 3], seen)


@pytest.mark.parametrize("mode, seen", [(ms.PYNATIVE_MODE, [5, 6]), (ms.GRAPH_MODE, [1, 2])])
def test_a_view_of_a_parameter_is_a_copy_in_graph_mode(execution, mode, seen):
    weight = Parameter(f32([[1, 2]]))

    def read_then_assign(value):
        row = weight[0]
        ops.assign(weight, value)
        return row * 1

    ms.set_context(mode=mode)
    assert run(read_then_assign, f32([[5, 6]])).tolist() == seen
    assert weight.tolist() == [[5, 6]]


@pytest.mark.parametrize("mode, first", [(ms.PYNATIVE_MODE, [3]), (ms.GRAPH_MODE, [2])])
def test_a_returned_parameter_is_a_copy_in_graph_mode(execution, mode, first):
    count = Parameter(f32([1]))

    def advance(x):
        ops.assign_add(count, x)
        return count

    ms.set_context(mode=mode)
    assert plain([run(advance, f32([1])) for _ in range(2)]) == [first, [3]]
