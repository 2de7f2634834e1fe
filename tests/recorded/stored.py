"""Writes what a released ms2torch stores, for later ones to open. Run it under that release:

ms2torch run --api 2.10 tests/recorded/stored.py tests/recorded/stored_files/COMMIT
"""

import pickle
import sys
from pathlib import Path

import numpy as np

#: One of each kind of thing that names a module of ours in its pickle.
OBJECTS = """
    nn.Adam(nn.Dense(2, 1).trainable_params(), nn.CosineDecayLR(0.0, 0.1, 9)); nn.LSTM(2, 2)
    nn.Accuracy(); nn.MSELoss(); nn.probability.distribution.Normal(0.0, 1.0); mint.nn.GELU()
    ms.experimental.optim.SGD(nn.Dense(2, 1).trainable_params(), 0.1); ops.ReduceSum(True); ops.add
    ops.relu; ops.gelu; ops.cdist; ops.view_as; mint.cumsum; ms.numpy.isscalar; ms.train.Model
    ms.dataset.vision.Resize(4); ms.dataset.transforms.OneHot(3); ms.dataset.SequentialSampler()
    ms.common.initializer.HeNormal(); ms.amp.DynamicLossScaleManager(); ms.train.LossMonitor()
"""
SOURCES = [source.strip() for line in OBJECTS.strip().splitlines() for source in line.split(";")]
IMAGE = np.linspace(-1, 1, 36, dtype="f").reshape(1, 1, 6, 6)


def made(ms, source):
    return eval(source, {"ms": ms, "nn": ms.nn, "ops": ms.ops, "mint": ms.mint})


if __name__ == "__main__":
    import mindspore as ms
    from mindspore import nn

    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(3, 3), nn.Flatten()
    net = nn.SequentialCell(*layers, nn.Dense(8, 3, "ones"))
    objects = {source: made(ms, source) for source in SOURCES}
    objects |= {"network": net, "output": net(ms.Tensor(IMAGE))}
    (folder / "objects.pickle").write_bytes(pickle.dumps(objects))
