"""Ported code gives the runtime's numbers: for each op record, layer, method and training step."""

import json

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.commands.port import projects
from ms2torch.core.wrapping import unwrap
from ops_map import PRIMITIVES
from tests.commands.port.test_command import BLOCK, loaded
from tests.ops.harness import arrays_in, map_arrays
from tests.ops.records import FAMILIES, is_primitive
from tests.ops.test_records import assert_same
from tests.support import cli, python, write


def spelled(value, arrays):
    """As source, in which arrays are items of the argument `a`."""
    if isinstance(value, (np.ndarray, np.generic)):
        arrays.append(value)
        return f"a[{len(arrays) - 1}]"
    if isinstance(value, (tuple, list)):
        items = "".join(f"{spelled(item, arrays)}, " for item in value)
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if isinstance(value, ms.dtype.Type):
        return f"ms.{value}".lower().replace("ms.bool", "ms.bool_")
    return (
        f"float('{value}')" if isinstance(value, float) and not np.isfinite(value) else repr(value)
    )


def as_arrays(value):
    if isinstance(value, (tuple, list)):
        return tuple(map(as_arrays, value))
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value


def test_each_op_record_is_ported_rightly_or_marked(tmp_path):
    found, lines = {}, ["import mindspore as ms", "from mindspore import ops"]
    usual = [c for family, cases in FAMILIES.items() if "science" not in family for c in cases]
    for case in filter(is_primitive, usual):
        for i, sample in enumerate(case.samples):
            arrays = []
            inputs = spelled(sample.inputs, arrays)
            given = ", ".join(f"{k}={spelled(v, arrays)}" for k, v in sample.attributes.items())
            if case.reference and len(arrays) == len(arrays_in(sample.inputs)):
                found[f"{case.name}_{i}"] = case, sample, arrays
                lines.append(
                    f"def {case.name}_{i}(a):\n    return ops.{case.name}({given}){inputs}"
                )
    write(tmp_path / "old/records.py", "\n".join(lines))
    projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    ported = loaded(tmp_path / "new", "records")
    wrong, marked = {}, set()
    for name, (case, sample, arrays) in found.items():
        with np.errstate(all="ignore"):
            want = case.reference(*map_arrays(np.copy, sample.inputs), **sample.attributes)
        try:
            got = getattr(ported, name)([torch.tensor(np.array(a).copy()) for a in arrays])
            assert_same(as_arrays(got), unwrap(want) if case.name == "DType" else want)
        except NotImplementedError:
            marked.add(case.name)
        except Exception as error:
            wrong[f"{case.name} {sample.title}"] = f"{error!r:.150}"
    assert not wrong
    assert len(marked) < len(PRIMITIVES) / 10, marked


LAYERS = [
    "nn.Conv2d(4, 4, 3, stride=2)",
    "nn.Conv2d(4, 4, 2, has_bias=True)",
    "nn.Conv2d(4, 4, 3, pad_mode='pad', padding=(0, 1, 2, 1), group=2, dilation=2)",
    "nn.Conv2dTranspose(4, 2, 3, stride=2)",
    "nn.Conv2dTranspose(4, 2, 4, stride=2, pad_mode='pad', padding=1)",
    "nn.Conv2dBnAct(4, 2, 3, has_bn=True, activation='leakyrelu')",
    "nn.MaxPool2d(3, 2, 'same')",
    "nn.AvgPool2d(3, 2, 'same')",
    "nn.AvgPool2d(2, 2)",
    "nn.BatchNorm2d(4, eps=1e-2)",
    "nn.BatchNorm2d(4, use_batch_statistics=True)",
    "nn.GroupNorm(2, 4)",
    "nn.CentralCrop(0.6)",
    "nn.LayerNorm((6,))",
    "nn.LayerNorm((4, 6, 6), 1, 1)",
    "nn.Dense(6, 2, activation='tanh')",
    "nn.Pad(((0, 0), (0, 0), (1, 2), (0, 1)), 'REFLECT')",
    "nn.Unfold([1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1])",
    "nn.SequentialCell([nn.Flatten(), nn.Dense(144, 2), nn.Softmax()])",
    *(f"nn.{name}()" for name in ("GELU", "LeakyReLU", "HSwish", "HSigmoid", "ELU", "PReLU")),
]
EXPRESSIONS = [
    "x.transpose(0, 2, 3, 1).view(2, -1)",
    "x.max(axis=1), x.var(1), x.cumsum(), x.mean(1, keep_dims=True)",
    "x.astype(ms.int32) * 2, x.astype('int32'), x.expand_dims(0), x.size * x",
    "x.repeat(2, axis=1), x + self.shift, x * self.scale",
    "ops.concat((x, x), 1), ops.Split(1, 2)(x), ops.clip_by_value(x, -0.5, 0.5)",
    "ops.stop_gradient(x) * x, ops.ResizeNearestNeighbor((3, 4))(x)",
    "ops.imag(x), ops.cartesian_prod(x[0, 0, 0]), ops.cond(x[0, 0, :2, :2])",
    "ops.cholesky_inverse(x[0, 0] + 9 * ops.eye(6, 6, ms.float32), True)",
]


@pytest.mark.parametrize("api", ["1.3", "2.10"])
def test_layers_and_methods_agree_with_their_gradients(tmp_path, api):
    source = f"""
        import mindspore as ms
        from mindspore import nn, ops

        class Net(nn.Cell):
            def __init__(self):
                super().__init__()
                self.layers = nn.CellList([{", ".join(LAYERS)}])
                shared = ms.Tensor([1.0], ms.float32)
                self.shift, self.scale = ms.Parameter(shared, "a"), ms.Parameter(shared, "b")

            def construct(self, x):
                return [layer(x) for layer in self.layers], {", ".join(EXPRESSIONS)}
    """
    write(tmp_path / "old/model.py", source)
    call = "model.Net(), floats(2, 4, 6, 6)"
    ended = cli("port", "old", "-o", "new", "--api", api, "--verify", call, cwd=tmp_path)
    assert ended.returncode == 0, ended.stdout + ended.stderr


TRAINING = """
    import json
    import numpy as np
    import mindspore as ms
    from mindspore import nn
    from mindspore.experimental import optim

    x = ms.Tensor(np.cos(np.arange(12)).reshape(4, 3), ms.float32)
    y = ms.Tensor([0, 1, 1, 0], ms.int32)
    loss_fn = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def fresh():
        return nn.Dense(3, 2, ms.Tensor(np.sin(np.arange(6)).reshape(2, 3), ms.float32), "zeros")

    def by_function(make):
        net = fresh()
        optimizer = make(net.trainable_params())

        def forward(x, y):
            return loss_fn(net(x), y)

        grad_fn = ms.value_and_grad(forward, None, optimizer.parameters)

        def step(x, y):
            loss, grads = grad_fn(x, y)
            optimizer(grads)
            return loss

        return step

    def by_cell(make):
        net = fresh()
        return nn.TrainOneStepCell(nn.WithLossCell(net, loss_fn), make(net.trainable_params()))

    makers = [
        lambda p: nn.Momentum(p, 0.1, 0.9, weight_decay=0.1),
        lambda p: nn.SGD(p, 0.1, momentum=0.5),
        lambda p: nn.Adam(p, 0.1, eps=0.01),
        lambda p: nn.Adam([{"params": p[:1], "lr": [0.1, 0.2, 0.3, 0.4]}, {"params": p[1:]}], 0.1),
        lambda p: nn.Lamb(p, nn.ExponentialDecayLR(0.1, 0.5, 2), weight_decay=0.1),
        lambda p: nn.RMSProp(p, 0.1, momentum=0.5, centered=True, loss_scale=2.0),
        lambda p: nn.Adagrad(p, learning_rate=0.1, weight_decay=0.1),
        lambda p: nn.FTRL(p, learning_rate=0.1, l1=0.01, l2=0.1),
        lambda p: nn.AdamWeightDecay(p, 0.1, weight_decay=0.1),
        lambda p: nn.AdaMax(p, 0.1, weight_decay=0.1),
        lambda p: nn.Adadelta(p, 9.0, weight_decay=0.1),
        lambda p: nn.Rprop(p, 0.1),
        lambda p: nn.LARS(nn.Momentum(p, 0.1, 0.9, 0.1, 2.0), coefficient=0.5, use_clip=True),
        lambda p: optim.SGD(p, 0.1, 0.9, 0.1, 0.1),
        lambda p: optim.RMSprop(p, 0.1, 0.9, 0.01, 0.1, 0.5, True),
        *[
            lambda p, kind=kind: kind(p, 0.1, weight_decay=0.1)
            for kind in (optim.Adam, optim.AdamW, optim.Adamax, optim.RAdam, optim.NAdam)
        ],
        *[lambda p, k=k: k(p, 0.5) for k in (optim.Adadelta, optim.Adagrad, optim.Rprop)],
    ]

    def scheduled():
        step = by_cell(lambda p: optim.SGD(p, 0.5))
        scheduler = optim.lr_scheduler.StepLR(step.optimizer, 1, 0.5)
        return lambda x, y: (step(x, y), scheduler.step())[0]

    steps = [way(make) for way in (by_function, by_cell) for make in makers] + [scheduled()]
    print(json.dumps([[float(step(x, y).asnumpy()) for _ in range(4)] for step in steps]))
"""


def test_training_steps_give_the_same_losses(tmp_path):
    write(tmp_path / "old/train.py", TRAINING)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    text = (done.output / "train.py").read_text()
    assert "loss.backward()" in text
    assert "optimizer.step()" in text
    ported = python("-c", BLOCK + "import train", cwd=done.output)
    assert ported.returncode == 0, ported.stderr
    want = json.loads(cli("run", tmp_path / "old/train.py").stdout)
    np.testing.assert_allclose(json.loads(ported.stdout), want, rtol=1e-4)
