"""samples.py FILE.zip: export small networks on real MindSpore, each with inputs and outputs.

`tests/recorded` has what 1.3, 1.10 and 2.10 wrote. This runs on Python 3.9 too.
"""

import importlib
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

ms = importlib.import_module("mindspore" if __name__ == "__main__" else "ms2torch")
Parameter, Tensor, nn, ops = ms.Parameter, ms.Tensor, ms.nn, ms.ops

KEY = b"0123456789abcdef"
#: 1.x takes an open size for the number -1.
IS_OLD = __name__ == "__main__" and ms.__version__.startswith("1.")


def floats(*shape):
    return np.cos(np.arange(np.prod(shape)) * 0.7).reshape(shape).astype(np.float32)


class Layers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, stride=2, has_bias=True)
        self.norm, self.relu, self.pool = nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2, "same")
        self.flatten, self.head = nn.Flatten(), nn.Dense(16, 3)

    def construct(self, x):
        return self.head(self.flatten(self.pool(self.relu(self.norm(self.conv(x))))))


class Tuples(nn.Cell):
    def construct(self, x, ids):
        first, second = ops.Split(1, 2)(x)
        rows = ops.Gather()(x, ids, 0)[:, 1:]
        return ops.Concat(1)((second, first)) * 2, (
            rows.astype(ms.float16),
            ops.TopK(True)(x, 2)[1],
        )


class Branch(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale = Parameter(Tensor([3.0], ms.float32), "scale")
        self.one = Tensor([1.0], ms.float32)

    def construct(self, x):
        if x.sum() > 0:  # noqa: SIM108
            x = x * self.scale
        else:
            x = x - 1
        return x + 1


class Loop(Branch):
    def construct(self, x, count):
        total = x
        while count > 0:
            if total.sum() > 4:  # noqa: SIM108
                total = total - x
            else:
                total = total * self.scale + 1
            count = count - 1
        return total


class Counter(Branch):
    def construct(self, x):
        before = self.scale * x
        ops.AssignAdd()(self.scale, self.one)
        return before + self.scale


class OpenSize(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(3, 4)

    def construct(self, x):
        y = self.dense(x).reshape(x.shape[0], 2, 2)
        return y[:, 1], y.reshape(-1) / (1 if IS_OLD else x.shape[0])


def _training():
    net = nn.WithLossCell(Layers(), nn.SoftmaxCrossEntropyWithLogits(True, "mean"))
    return nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9)).set_train()


def counted(x, count):
    return x, np.array(count, np.int32)


#: How each is made, and the inputs of the calls that are made of the loaded file, in turn.
SAMPLES = {
    "layers": (Layers, [[floats(2, 2, 8, 8)]]),
    "encrypted": (Layers, [[floats(2, 2, 8, 8)]]),
    "side_files": (Layers, [[floats(2, 2, 8, 8)]]),
    "tuples": (Tuples, [[floats(3, 4), np.int32([2, 0])]]),
    "branch": (Branch, [[floats(2)], [-floats(2)]]),
    "loop": (Loop, [counted(floats(2), count) for count in (3, 0, 1500)]),
    "counter": (Counter, [[floats(2)]] * 2),
    "open_size": (OpenSize, [[floats(2, 3)], [floats(5, 3)]]),
    "training": (_training, [[floats(2, 2, 8, 8), np.int32([2, 0])]] * 3),
}


def leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value.asnumpy().copy()]


def made(name):
    net = SAMPLES[name][0]()
    for weight in net.trainable_params():
        if weight.ndim > 1:
            weight.set_data(Tensor(floats(*weight.shape) / 3))
        elif weight.name.endswith("bias"):
            weight.set_data(Tensor(floats(*weight.shape)))
    return net


def export(name, net, folder):
    inputs = [Tensor(x) for x in SAMPLES[name][1][0]]
    inputs = [Tensor(shape=[None, 3], dtype=ms.float32)] if name == "open_size" else inputs
    keywords = {"enc_key": KEY, "enc_mode": "AES-GCM"} if name == "encrypted" else {}
    ms.export(net, *inputs, file_name=str(folder / name), file_format="MINDIR", **keywords)


def outputs_of(name, net):
    return [x for inputs in SAMPLES[name][1] for x in leaves(net(*map(Tensor, inputs)))]


def record(file):
    ms.context.set_context(mode=ms.context.GRAPH_MODE)
    serialization = importlib.import_module("mindspore.train.serialization")
    limit = serialization.TOTAL_SAVE
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(file, "w", 8) as archive:
        for name in SAMPLES:
            serialization.TOTAL_SAVE = 0 if name == "side_files" else limit
            try:
                export(name, made(name), Path(folder))
                np.savez(Path(folder, name), *outputs_of(name, made(name)))
            except Exception as error:
                print(f"{name} is left out: {error!r:.150}")
        for path in filter(Path.is_file, sorted(Path(folder).rglob("*"))):
            archive.writestr(str(path.relative_to(folder)), path.read_bytes())


if __name__ == "__main__":
    record(sys.argv[1])
