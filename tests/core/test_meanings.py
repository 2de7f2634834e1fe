"""Calls that mean one thing in one release or mode, and another in another."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Parameter, Tensor, nn, ops
from ms2torch.common import initializer as init
from ms2torch.communication import comm_func
from ms2torch.core import notices
from ms2torch.dataset import vision
from ms2torch.ops.operations._grad_ops import KLDivLossGrad
from ms2torch.options import options
from ops_map.environment import environment
from ops_map.generations import CHANGES
from tests.recorded.generations import UNPROBED
from tests.support import Call, f32, i32, plain, run


def write_to_view():
    x = f32([[1, 2]])
    x.reshape(2)[0] = 9
    return x.tolist()


def write_to_rows():
    x = f32([[1], [2]])
    rows = x[i32([1, 0])]
    rows[0] = 9
    return x.tolist()


def widest(tensor):
    return round(float(np.abs(tensor.asnumpy()).max()), 1)


def on_ascend(*shape):
    ms.set_context(device_target="Ascend")
    return ops.ones(shape)


def outcome(function):
    """What `function` returns, or the type of its error."""
    try:
        return plain(function())
    except (IndexError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        return type(error)


def without_a_cache():
    class Decoder(nn.Cell):
        def __init__(self, has_cache):
            super().__init__()
            if has_cache:
                self.cache = f32([5])

        def construct(self, x):
            return x * 2 if self.cache is None else x + self.cache

    decoder = Decoder(False)
    assert not hasattr(decoder, "cache")
    return decoder.compile_and_run(f32([1]))


def on(target, function):
    with mock.patch.object(environment, "target", target):
        return outcome(function)


def slopes(op, *inputs):
    return plain(ops.GradOperation(get_all=True)(lambda *args: op(*args))(*inputs))


def with_sens(x, sens):
    return ops.GradOperation(sens_param=True)(lambda x: x * 1)(x, sens)


def step_after_get_lr():
    optimizer = nn.SGD([Parameter(f32([1]), "w")], [0.1, 0.2])
    optimizer.get_lr()
    return optimizer.global_step.reshape(1).tolist()


def saved(name, **loading):
    """The name that a checkpoint gets, and the names that are loaded from it."""
    with tempfile.TemporaryDirectory() as folder:
        ms.save_checkpoint(dict.fromkeys(["fc.w", "fc2.w", "x"], f32(1)), Path(folder, name))
        [path] = Path(folder).iterdir()
        return path.name, loading and list(ms.load_checkpoint(path, **loading))


def decayed_gamma():
    gamma = Parameter(f32([1]), "gamma")
    nn.SGD([gamma], 1.0, weight_decay=0.5)((f32([0]),))
    return gamma.tolist()


def first_lamb_step():
    weight = Parameter(f32([0]), "w")
    nn.Lamb([weight], [1.0, 1.0])((f32([1]),))
    return round(weight.tolist()[0], 1)


def stepped_network(level):
    net = nn.SequentialCell(nn.LayerNorm((2,)))
    ms.amp.build_train_network(net, nn.SGD(net.trainable_params()), level=level)
    return net


def output_at_level_auto():
    dtype = stepped_network("auto")(f32([[1, 2]])).dtype
    notices.take_summary()
    return dtype


def flat_map_argument():
    seen, rows = [], ms.dataset.NumpySlicesDataset([1], ["x"])
    list(rows.flat_map(lambda row: seen.append(type(row)) or rows))
    return seen[0]


def ctc_gradient_shape():
    inputs = (f32(np.full((3, 1, 2), np.log(0.5))), i32([[1]]), (3,), (1,))
    return ops.CTCLossV2Grad()(f32([1]), *inputs, *ops.CTCLossV2()(*inputs)).shape


def scaled_momentum():
    weight, accumulation = Parameter(f32([0])), Parameter(f32([0]))
    ops.ApplyMomentum(gradient_scale=2.0)(weight, accumulation, 1.0, f32([1]), 0.0)
    return weight


def widened_in_half_precision():
    ms.set_context(mode=ms.PYNATIVE_MODE)
    return Call(lambda x: x.float() * 2).to_float(ms.float16)(f32(1)).dtype


def first_given_to_backward_hook():
    cell, seen = Call(lambda x: x * 3), []
    cell.register_backward_hook(lambda _, first, second: seen.append(first[0].tolist()))
    ms.grad(cell)(f32([1]))
    return seen[0]


def adagrad_step():
    weight, accumulation = Parameter(f32([0])), Parameter(f32([0]))
    ops.ApplyAdagrad()(weight, accumulation, f32(1), f32([1e-4]))
    return round(weight.tolist()[0], 1)


def sinks_by_default():
    seen = []
    watch = ms.LambdaCallback(on_train_begin=lambda run: seen.append(run.original_args()))
    ms.set_context(device_target="GPU")
    ms.Model(nn.ReLU()).train(1, ms.dataset.NumpySlicesDataset([1.0]), watch)
    return seen[0].dataset_sink_mode


def report_nan():
    params = ms.train.callback._InternalCallbackParam(cur_step_num=1, batch_num=1)
    params.net_outputs = f32(np.nan)
    return ms.LossMonitor().step_end(ms.RunContext(params))


def stored_bytes():
    with tempfile.TemporaryDirectory() as folder:
        writer = ms.mindrecord.FileWriter(Path(folder, "data"))
        writer.add_schema({"data": {"type": "bytes"}})
        writer.write_raw_data([{"data": b"ab"}])
        writer.commit()
        rows = ms.dataset.MindDataset(Path(folder, "data")).create_tuple_iterator(output_numpy=True)
        return next(rows)[0].tolist()


MEANINGS = {
    "bce_reduction": (lambda: nn.BCELoss()(f32([0.5]), f32([1])).shape, (1,), ()),
    "sink_mode": (sinks_by_default, True, False),
    "reducer_mean": (lambda: nn.DistributedGradReducer([]).mean, True, False),
    "nan_loss": (lambda: outcome(report_nan), None, ValueError),
    "record_bytes": (stored_bytes, [97, 98], [b"ab"]),
    "default_mode": (lambda: ms.get_context("mode"), ms.GRAPH_MODE, ms.PYNATIVE_MODE),
    "list_result": (lambda: plain(ms.jit(lambda x: [x, [-x]])(f32(1))), (1, (-1,)), [1, [-1]]),
    "packed_input": (
        lambda: plain(ms.jit(lambda x: ms.grad(lambda p: p[0] * p[1])((x, -x)))(f32(2))),
        (),
        (-2, 2),
    ),
    "absent_attribute": (lambda: outcome(without_a_cache), [2], AttributeError),
    "no_construct": (lambda: outcome(nn.Cell()), None, AttributeError),
    "crossed_bounds": (lambda: ops.clip_by_value(f32(0), 2, 1).tolist(), 2, 1),
    "weak_factor": (lambda: (f32([1]).half() * f32(2)).dtype, ms.float32, ms.float16),
    "weak_divisor": (lambda: (f32([1]).half() / f32(2)).dtype, ms.float32, ms.float16),
    "resize_rounding": (lambda: vision.Resize(4)(np.ones((7, 10))).shape, (4, 6), (4, 5)),
    "padding_pair": (lambda: vision.Pad((1, 2))(np.ones((1, 1))).shape, (4, 4), (5, 3)),
    "padding_colour": (lambda: vision.Pad(1, (1, 2, 3))(np.ones((1, 1, 3)))[0, 0, 0], 3, 1),
    "python_float": (lambda: Tensor([1.5]).dtype, ms.float64, ms.float32),
    "to_float": (
        widened_in_half_precision,
        ms.float32,
        ms.float16,
    ),
    "backward_hook": (first_given_to_backward_hook, [1], [3]),
    "cell_repr": (lambda: repr(nn.ReLU()), "ReLU<>", "ReLU()"),
    "layer_init": (lambda: widest(nn.Dense(4, 500).weight), 0.0, 0.5),
    "truncated_normal": (lambda: widest(init.initializer(init.TruncatedNormal(2), 9999)), 4, 2),
    "prelu_slope": (lambda: nn.PReLU(w=-0.5)(f32([-2])).tolist(), [0], [1]),
    "int_division": (lambda: (i32([7, -7]) / 2).tolist(), [3, -3], [3.5, -3.5]),
    "max_with_axis": (lambda: plain(f32([[1, 5]]).max(1)), [5], ([5], [1])),
    "transpose_pair": (lambda: f32([[1, 5]]).transpose(0, 1).shape, (1, 2), (2, 1)),
    "write_back": (write_to_rows, [[1], [2]], [[1], [9]]),
    "views": (write_to_view, [[1, 2]], [[9, 2]]),
    "int_sum": (lambda: i32([1]).sum().dtype, ms.int32, ms.int64),
    "bool_sum": (lambda: Tensor([True, True]).sum().tolist(), True, 2),
    "argmax_dtype": (lambda: f32([1]).argmax().dtype, ms.int32, ms.int64),
    "index_dtype": (lambda: ops.ArgMaxWithValue()(f32([1]))[0].dtype, ms.int32, ms.int64),
    "checkpoint_suffix": (lambda: saved("net.tmp")[0], "net.tmp", "net.tmp.ckpt"),
    "filter_prefix": (lambda: saved("net.ckpt", filter_prefix="fc")[1], ["fc2.w", "x"], ["x"]),
    "load_result": (lambda: ms.load_param_into_net(nn.ReLU(), {}), [], ([], [])),
    "item": (lambda: type(f32([1]).item()), Tensor, float),
    "repeat": (lambda: f32([1, 2]).repeat(2).tolist(), [1, 1, 2, 2], [1, 2, 1, 2]),
    "split": (lambda: f32([[[1, 2]] * 2]).split(1, 2)[0].shape, (1, 1, 2), (1, 2, 1)),
    "squeeze": (lambda: outcome(lambda: f32([1, 2]).squeeze(0)), ValueError, [1, 2]),
    "clip_dtype": (lambda: i32([0]).clip(1.5, 2).tolist(), [1], [1.5]),
    "extreme_pair": (lambda: plain(f32([5]).argmax_with_value()), (0, 5), (5, 0)),
    "extreme_axis": (lambda: ops.argmax(f32([[1], [5]])).tolist(), [0, 0], 1),
    "norm_order": (lambda: f32([[3, 4]]).norm(1).tolist(), [5], 4),
    "median_order": (lambda: ops.median(f32([[1, 2, 3]]))[0].tolist(), [1, 2, 3], [2]),
    "whole_median": (lambda: type(on_ascend(2, 3).median()), tuple, Tensor),
    "matrix_diag": (lambda: on_ascend(2, 2).diag().shape, (2, 2, 2, 2), (2,)),
    "index_order": (lambda: on_ascend(2, 3, 4)[0, :, [0, 1]].shape, (2, 3), (3, 2)),
    "false_index": (lambda: outcome(lambda: f32([1])[False]), IndexError, []),
    "bernoulli": (lambda: bool(f32([1] * 64).bernoulli().all()), False, True),
    "seeded_classes": (
        lambda: len({str(draw(f32([[0] * 9]), 9, 5)) for draw in [ops.RandomCategorical()] * 2}),
        1,
        2,
    ),
    "std_pair": (lambda: type(ops.std(f32([1, 3]))), tuple, Tensor),
    "dropout_pair": (lambda: plain(ops.dropout(f32([2]), 0.0)), ([2], [1]), [2]),
    "set_data": (
        lambda: outcome(lambda: Parameter(f32([1])).set_data(f32([1, 2]))),
        ValueError,
        [1, 2],
    ),
    "tuple_names": (
        lambda: outcome(lambda: ms.ParameterTuple([Parameter(1, "w") for _ in "ab"])[1].name),
        "w_1",
        ValueError,
    ),
    "scalar_size": (lambda: ops.size(f32(1)), 0, 1),
    "sens_dtype": (lambda: outcome(lambda: with_sens(f32(1), f32(2).half())), 2, TypeError),
    "deconv_order": (
        lambda: nn.Conv2dTranspose(1, 1, 2, 2, "pad", 0, 1)(f32([[[[1]]]])).shape[2:],
        (2, 2),
        (3, 3),
    ),
    "lstm": (lambda: len(nn.LSTM(1, 1).trainable_params()), 1, 4),
    "group_norm_constants": (lambda: len(nn.GroupNorm(1, 1, affine=False).parameters_dict()), 0, 2),
    "group_norm_dtype": (
        lambda: nn.GroupNorm(1, 1)(f32([[[1, 2]]]).half()).dtype,
        ms.float32,
        ms.float16,
    ),
    "get_lr": (step_after_get_lr, [1], [0]),
    "sgd_decay": (decayed_gamma, [0.5], [1]),
    "adam_powers": (lambda: nn.Adam([Parameter(f32([1]), "w")]).beta1_power.shape, (1,), ()),
    "decay_type": (lambda: type(nn.Adam([Parameter(f32([1]), "w")]).weight_decay), float, Tensor),
    "lamb_step": (first_lamb_step, -0.7, -1.0),
    "amp_norms": (lambda: type(stepped_network("O2")[0]) is nn.LayerNorm, True, False),
    "amp_auto": (lambda: on("Ascend", output_at_level_auto), ms.float16, ms.float32),
    "mint_norm_mode": (lambda: ms.mint.nn.BatchNorm2d(1).training, True, False),
    "flat_map_row": (flat_map_argument, list, np.ndarray),
    "lone_rank": (lambda: outcome(ms.communication.get_rank), RuntimeError, 0),
    "comm_handle": (lambda: comm_func.with_handle(1, False), 1, (1, None)),
    "ctc_gradient": (ctc_gradient_shape, (1, 3, 2), (3, 1, 2)),
    "ties": (lambda: slopes(ops.Maximum(), f32(1), f32(1)), (0, 1), (0.5, 0.5)),
    "xlogy": (lambda: round(slopes(ops.Xlogy(), f32(0), f32(np.e))[0], 3), 0, 1),
    "range_error": (
        lambda: outcome(lambda: ops.Range()(i32(0), i32(1), i32(0))),
        RuntimeError,
        ValueError,
    ),
    "gpu_strays": (
        lambda: on("GPU", lambda: ops.Gather()(f32([1]), i32([3]), 0)),
        [0],
        RuntimeError,
    ),
    "segment_strays": (
        lambda: on("CPU", lambda: ops.UnsortedSegmentSum()(f32([1]), i32([3]), 1)),
        [0],
        RuntimeError,
    ),
    "bce_labels": (
        lambda: slopes(ops.BinaryCrossEntropy(), f32([0.2]), f32([1]), f32([1]))[1] != [0],
        False,
        True,
    ),
    "kl_div_labels": (lambda: slopes(ops.KLDivLoss(), f32([0]), f32([1]))[1], [1], [0]),
    "kl_div_grad": (
        lambda: plain(KLDivLossGrad("none")(f32([2]), f32([1]), f32([3]))),
        ([-3], [-3]),
        [-6],
    ),
    "gradient_scale": (lambda: outcome(scaled_momentum), [-1], NotImplementedError),
    "im2col": (
        lambda: ops.Im2Col(2)(ops.ones((1, 3, 2, 2), ms.float32)).shape,
        (3, 2, 2, 1, 1, 1),
        (1, 3, 4, 1),
    ),
    "unsorted_top_k": (
        lambda: on("CPU", lambda: ops.TopK(False)(f32([5, 1, 9]), 2)[0]),
        [5, 9],
        [9, 5],
    ),
    "in_top_none": (lambda: outcome(lambda: ops.InTopK(0).k), ValueError, 0),
    "resize_half": (
        lambda: ops.ResizeBilinear((2, 2))(f32([[[[1]]]]).half()).dtype,
        ms.float32,
        ms.float16,
    ),
    "int_roots": (lambda: ops.Sqrt()(i32([4])).dtype, ms.int32, ms.float32),
    "eps": (lambda: ops.Eps()(f32([1])).tolist(), [2**-16], [2**-23]),
    "adagrad_floor": (lambda: on("CPU", adagrad_step), -0.1, -0.7),
    "relu_nan": (lambda: on("GPU", lambda: str(ops.relu(f32(np.nan)).tolist())), "0.0", "nan"),
}


def test_a_row_that_no_release_shows_has_a_probe_here():
    assert MEANINGS.keys() >= UNPROBED


@pytest.mark.parametrize("key", MEANINGS)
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


def chained_gather(x):
    x[i32([0]), :][:, 1] = 9
    return x


def through_a_view_of_a_copy(x):
    row = x[[0]][0]
    row[0] = 9
    return x


def gradient_past_a_chained_write(x):
    return ms.grad(lambda x: (chained_gather(x * 2) ** 2).sum())(x)


@pytest.mark.parametrize(
    "function, pynative, graph",
    [
        (through_view, [[9, 2]], [[1, 2]]),
        (chained, [[9, 2]], [[9, 2]]),
        (chained_gather, [[1, 9]], [[1, 9]]),
        (through_a_view_of_a_copy, [[9, 2]], [[1, 2]]),
        (gradient_past_a_chained_write, [[8, 0]], [[8, 0]]),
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
