"""A probe for each row of `ops_map/generations.py`, with what every release that runs here gives.

Run `python -m tests.recorded.generations` with each real MindSpore. It adds that release's answers.
"""

import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")
#: Rows that no release shows on one CPU, and that were read in MindSpore's source.
UNPROBED = {"whole_median", "matrix_diag", "index_order", "false_index", "bernoulli"}
UNPROBED |= {"gpu_strays", "relu_nan", "reducer_mean", "amp_auto", "lamb_step", "sink_mode"}
UNPROBED |= {"mint_norm_mode", "lone_rank", "comm_handle", "flat_map_row", "absent_attribute"}

_MODULES = "dataset common.initializer train.callback ops.operations._grad_ops"
#: In these, x is [[1, 5], [3, 2]] in float32, n the same in int32, and v is x's first row.
EXPRESSIONS = {
    "default_mode": "default_mode",
    "list_result": "type(graph(listed, x)).__name__",
    "packed_input": "len(graph(Packing(), x))",
    "no_construct": "nn.Cell()(x)",
    "crossed_bounds": "ops.clip_by_value(v, f32(4), f32(2))",
    "weak_factor": "(half(x) * f32(2)).dtype",
    "weak_divisor": "(half(x) / f32(2)).dtype",
    "resize_rounding": "mapped(vision.Resize(4), np.zeros((6, 7, 3), np.uint8)).shape",
    "padding_pair": "mapped(vision.Pad((1, 2)), np.ones((1, 1, 3), np.uint8))[..., 0].argmax()",
    "padding_colour": "mapped(vision.Pad(1, (1, 2, 3)), np.ones((1, 1, 3), np.uint8))[0, 0]",
    "python_float": "Tensor(1.5).dtype",
    "to_float": "cell(lambda y: ops.Cast()(y, ms.float32) + x).to_float(ms.float16)(x).dtype",
    "backward_hook": "hooked()",
    "cell_repr": "repr(nn.ReLU())",
    "layer_init": "bool(nn.Dense(4, 999).weight.asnumpy().std() > 0.1)",
    "truncated_normal": "bool(abs(filled(init.TruncatedNormal(0.1))).max() > 0.21)",
    "bce_reduction": "nn.BCELoss()(x / 9, x / 9).shape",
    "nan_loss": "train(x * np.nan, [callback.LossMonitor()])",
    "record_bytes": "bytes_field().dtype.kind",
    "prelu_slope": "nn.PReLU(2, -0.5)(-x)",
    "int_division": "(n / n).dtype",
    "max_with_axis": "isinstance(x.max(1), tuple)",
    "transpose_pair": "x.transpose(0, 1)",
    "write_back": "written(x, Tensor([0], ms.int32))",
    "views": "written(x, None)",
    "int_sum": "n.sum().dtype",
    "bool_sum": "(x > 0).sum().asnumpy().item()",
    "argmax_dtype": "x.argmax().dtype",
    "index_dtype": "ops.ArgMaxWithValue()(x)[0].dtype",
    "checkpoint_suffix": "saved('a')",
    "filter_prefix": "saved('a.ckpt') and list(ms.load_checkpoint('a.ckpt', filter_prefix='we'))",
    "load_result": "type(ms.load_param_into_net(dense, dense.parameters_dict())).__name__",
    "item": "isinstance(f32([1]).item(), Tensor)",
    "repeat": "v.repeat(2)",
    "split": "x.split(0, 2) if ms.__version__ < '2' else x.split(2, 0)",
    "squeeze": "x.squeeze(0).shape",
    "clip_dtype": "n.clip(0.5, 2.5)",
    "extreme_pair": "ops.max(x, 1)[0].dtype == ms.float32",
    "extreme_axis": "ops.max(x)[0].shape",
    "norm_order": "ops.norm(x, 1).shape",
    "seeded_classes": "[draw(x[:1], 9, 5) for draw in [ops.RandomCategorical()] * 2]",
    "median_order": "ops.median(x[:1])[0]",
    "std_pair": "isinstance(ops.std(x), tuple)",
    "dropout_pair": "isinstance(ops.dropout(x, 0.5), tuple)",
    "set_data": "Parameter(x, 'p').set_data(v).shape",
    "tuple_names": "[p.name for p in ms.ParameterTuple([Parameter(x, 'p'), Parameter(v, 'p')])]",
    "scalar_size": "ops.Size()(f32(1))",
    "sens_dtype": "ops.GradOperation(sens_param=True)(cell(lambda y: -y))(x, half(x))",
    "deconv_order": "nn.Conv2dTranspose(1, 1, 2, 3, 'pad', 0, 2)(x.reshape(1, 1, 2, 2)).shape",
    "lstm": "[p.name for p in nn.LSTM(1, 1).get_parameters()][0]",
    "group_norm_constants": "len(list(nn.GroupNorm(1, 2, affine=False).get_parameters()))",
    "group_norm_dtype": "nn.GroupNorm(1, 2)(half(x.reshape(1, 2, 2, 1))).dtype",
    "get_lr": "rates(nn.Momentum(dense.trainable_params(), [1.0, 2.0, 3.0], 0.9))",
    "sgd_decay": "stepped(nn.SGD([Parameter(v, 'gamma')], 1.0, weight_decay=0.5), v * 0)",
    "adam_powers": "nn.Adam([Parameter(v, 'p')]).beta1_power.shape",
    "decay_type": "isinstance(nn.Adam([Parameter(v, 'p')], weight_decay=0.1).weight_decay, Tensor)",
    "amp_norms": "mixed()",
    "ctc_gradient": "ctc_gradient().shape",
    "ties": "[slope(lambda y: op(y, v), f32([1, 5])) for op in (ops.Maximum(), ops.Minimum())]",
    "xlogy": "slope(lambda y: ops.Xlogy()(y, v), v * 0)",
    "range_error": "ops.Range()(*[Tensor(i, ms.int32) for i in (0, 3, -1)]).asnumpy().size",
    "segment_strays": "ops.UnsortedSegmentSum()(v, Tensor([0, 7], ms.int32), 2)",
    "bce_labels": "slope(lambda y: ops.BinaryCrossEntropy()(v / 9, y, v), v / 9)",
    "kl_div_labels": "slope(lambda y: ops.KLDivLoss('sum')(v, y), v / 9)",
    "kl_div_grad": "G.KLDivLossGrad('none')(v, v * 2, v * 3)",
    "gradient_scale": "stepped(None, v)",
    "im2col": "nn_ops('Im2Col')(2)(f32(np.ones((1, 1, 3, 4)))).shape",
    "im2col_rows": "nn_ops('Im2Col')(2)(f32(np.arange(9).reshape(1, 1, 3, 3)))",
    "unsorted_top_k": "ops.TopK(False)(f32([2, 1, 3, 0]), 2)[0]",
    "in_top_none": "ops.InTopK(0)(x, Tensor([0, 1], ms.int32))",
    "resize_half": "ops.ResizeBilinear((2, 2))(half(x.reshape(1, 1, 2, 2))).dtype",
    "int_roots": "ops.Sqrt()(n).dtype",
    "eps": "np.log2(ops.Eps()(v).asnumpy())",
    "adagrad_floor": "stepped(nn.Adagrad([Parameter(v, 'p')], 0.0, 1.0), v * 1e-4)",
    "parameter_data": "data_slope()",
    "arange_dtype": "ops.arange(3).dtype",
    "range_dtype": "ops.Range()(*[Tensor(i, ms.int32) for i in (0, 3, 1)]).dtype",
    "cumprod_dtype": "[ops.cumprod(n, 0).dtype, ops.cumprod(x / 2, 1, ms.int32)]",
    "int_reciprocal": "ops.reciprocal(n).dtype",
    "int8_product": "ops.MatMul()(n.astype(ms.int8), n.astype(ms.int8)).dtype",
    "histc_dtype": "ops.histc(x, 2).dtype",
    "run_counts": "ops.unique_consecutive(v, False, True)[1].dtype",
    "flat_vector": "ops.flatten(v).shape",
    "adaptive_indices": "isinstance(nn_ops('AdaptiveMaxPool2D')(1)(x.reshape(1, 1, 2, 2)), tuple)",
    "close_nans": "ops.IsClose()(v * np.nan, v * np.nan)",
    "text_column": "text_column().dtype.kind",
    "max_tie": "slope(lambda y: y.max(axis=0, keepdims=True), v * 0)",
    "maximum_tie": "slope(nn.LeakyReLU(0.5), v * 0)",
    "minimum_tie": "slope(lambda y: ops.clip_by_value(y, f32(1), f32(5)), v)",
    "clamp_kink": "slope(lambda y: y.clip(1, 5), v)",
    "hswish_kink": "slope(nn.HSwish(), f32([-3, 3]))",
    "replaced_gradient": "replaced()",
    "power_slope": "np.isnan(slope(lambda y: ops.Pow()(-v, y), v).asnumpy())",
    "idle_step": "counted(nn.Adam([Parameter(v, 'p')]))",
    "augmented": "graph(Augmenting(), v)",
}


def _module(ms, path):
    return importlib.import_module(f"{ms.__name__}.{path}")


def scope(ms):
    ds, init, callback, G = [_module(ms, path) for path in _MODULES.split()]
    vision = _module(ms, "dataset.vision")
    vision = vision if hasattr(vision, "Pad") else _module(ms, "dataset.vision.c_transforms")
    nn, ops, Tensor, Parameter, context = ms.nn, ms.ops, ms.Tensor, ms.Parameter, ms.context
    default_mode = context.get_context("mode")
    context.set_context(mode=1, device_target="CPU")

    def f32(values):
        return Tensor(np.array(values, np.float32))

    def half(y):
        return y.astype(ms.float16)

    x, v, n = f32([[1, 5], [3, 2]]), f32([1, 5]), Tensor([[1, 5], [3, 2]], ms.int32)
    dense = nn.Dense(2, 2)

    class cell(nn.Cell):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def construct(self, y):
            return self.function(y)

    class Listed(nn.Cell):
        def construct(self, y):
            return [y, y * 2]

    class Augmenting(nn.Cell):
        def construct(self, y):
            y = z = y * 2
            y += 1
            return z

    class Pair(nn.Cell):
        def construct(self, pair, y):
            return pair[0] * pair[1] * y

    class Packing(nn.Cell):
        def __init__(self):
            super().__init__()
            self.pair, self.gradient = Pair(), ops.GradOperation(get_all=True)

        def construct(self, y):
            return self.gradient(self.pair)((y, y * 2), y)

    class Data(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = Parameter(v, "w")

        def construct(self, y):
            return y * self.w.data

    listed = Listed()

    def graph(function, *inputs):
        context.set_context(mode=0)
        return function(*inputs)

    def slope(function, y):
        return ops.GradOperation()(cell(function))(y)

    def replaced():
        path = (
            "_grad"
            if ms.__version__ < "2.1" or ms.__name__ != "mindspore"
            else "_grad_experimental"
        )
        getters = _module(ms, f"ops.{path}.grad_base").bprop_getters

        @getters.register(ops.Asinh)
        def getter(self):
            def bprop(y, out, dout):
                return (dout * 7,)

            return bprop

        return slope(ops.Asinh(), v * 0)

    def counted(optimizer):
        optimizer((v,))
        return optimizer.global_step

    def data_slope():
        net = Data()
        return ops.GradOperation(get_by_list=True)(net, ms.ParameterTuple([net.w]))(v)

    def first(data):
        return np.asarray(next(data.create_tuple_iterator(num_epochs=1, output_numpy=True))[0])

    def mapped(transform, image):
        return first(ds.NumpySlicesDataset({"a": image[None]}).map(transform))

    def filled(initializer):
        return Parameter(init.initializer(initializer, [9999]), "p").init_data().asnumpy()

    def hooked():
        seen = []
        dense.register_backward_hook(lambda first, *_: seen.append(isinstance(first, str)))
        slope(dense, x).asnumpy()
        return seen

    def train(y, callbacks, **keywords):
        data = ds.NumpySlicesDataset((y.asnumpy(),) * 2).batch(2)
        model = ms.Model(dense, nn.MSELoss(), nn.Momentum(dense.trainable_params(), 0.1, 0.9))
        model.train(1, data, callbacks, **keywords)

    def bytes_field():
        writer = _module(ms, "mindrecord").FileWriter("a.mindrecord")
        writer.add_schema({"a": {"type": "bytes"}}, "")
        writer.write_raw_data([{"a": b"ab"}])
        writer.commit()
        return first(ds.MindDataset("a.mindrecord"))

    def text_column():
        Path("a.txt").write_text("a")
        return first(ds.TextFileDataset("a.txt"))

    def written(y, index):
        part = y.reshape(4) if index is None else y[index]
        part[0] = 9
        return y

    def saved(name):
        ms.save_checkpoint(dense, name)
        return os.listdir(".")

    def rates(optimizer):
        return [optimizer.get_lr().asnumpy().item() for _ in range(2)]

    def stepped(optimizer, gradient):
        if optimizer is None:
            weight, moment = Parameter(v, "w"), Parameter(v * 0, "m")
            ops.ApplyMomentum(gradient_scale=2.0)(weight, moment, f32(1), gradient, f32(0))
            return weight
        optimizer((gradient,))
        return optimizer.parameters[0]

    def mixed():
        norm = nn.LayerNorm((2,))
        net = nn.SequentialCell([dense, norm])
        optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
        ms.build_train_network(net, optimizer, nn.MSELoss(), "O2", loss_scale_manager=None)
        return net.name_cells()["1"] is norm

    def nn_ops(name):
        return getattr(_module(ms, "ops.operations.nn_ops"), name, None) or getattr(
            _module(ms, "ops.operations.array_ops"), name
        )

    def ctc_gradient():
        sizes = [Tensor([3, 3], ms.int32), Tensor([1, 1], ms.int32)]
        inputs = [f32(np.zeros((3, 2, 4))), Tensor([[1], [1]], ms.int32), *sizes]
        loss, alpha = nn_ops("CTCLossV2")(0, "none")(*inputs)
        return nn_ops("CTCLossV2Grad")(0, "none")(v, *inputs, loss, alpha)

    return {**locals(), "np": np}


def shown(value):
    if isinstance(value, (tuple, list)):
        return [shown(item) for item in value]
    if hasattr(value, "asnumpy") or isinstance(value, (np.ndarray, np.generic)):
        array = np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value)
        return array.astype(float).round(3).tolist()
    return value if isinstance(value, (str, int, float, type(None))) else str(value)


def answer(ms, key):
    """What the probe gives, or the name of its error. It writes to the working folder."""
    try:
        return shown(eval(EXPRESSIONS[key], scope(ms)))
    except Exception as error:
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _in_a_child(ms, key):
    """1.6 and 1.7 sometimes crash after a fork, whatever the probe."""
    for _ in range(20):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as file:
            if not os.fork():
                os.chdir(folder)
                print(json.dumps(answer(ms, key)), file=file, flush=True)
                os._exit(0)
            os.wait()
            file.seek(0)
            if text := file.read():
                return json.loads(text)
    return "SystemError"


if __name__ == "__main__":
    import mindspore

    answers = {key: _in_a_child(mindspore, key) for key in sys.argv[1:] or EXPRESSIONS}
    values = json.loads(RECORDING.read_text())["values"] if RECORDING.exists() else {}
    release = mindspore.__version__.rpartition(".")[0]
    for key, found in answers.items():
        values[key] = {**values.get(key, {}), release: found}
    rows = [f"{json.dumps(k)}: {json.dumps(values[k])}" for k in EXPRESSIONS if k in values]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
