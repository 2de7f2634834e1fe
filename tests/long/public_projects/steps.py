"""A MindSpore program that trains a public project for three steps, and prints the losses.

    python steps.py KIND FOLDER VARIANT

Weights, data and random draws come from NumPy, so every framework starts from the same ones.
"""

import json
import os
import runpy
import sys
import zlib
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops

STEPS = 3
chance = np.random.RandomState(0)


def floats(array):
    return ms.Tensor(np.asarray(array, np.float32))


def fix_weights(named):
    for name, weight in named:
        if not (weight.requires_grad or name.endswith("gamma")):
            continue
        draws = np.random.RandomState(zlib.crc32(name.encode())).randn(*weight.shape)
        if weight.ndim > 1:
            weight.set_data(floats(draws / np.sqrt(np.prod(weight.shape[1:]))))
        else:
            weight.set_data(floats(draws / 20 + name.endswith(("gamma", "weight"))))


def detector(folder, variant):
    from mindyolo.models import create_loss, create_model
    from mindyolo.optim import EMA, create_optimizer
    from mindyolo.utils import train_step_factory as factory
    from mindyolo.utils.config import Config, load_config

    settings = Config(load_config(str(folder / "configs" / variant))[0])
    layout = settings.network
    layout.recompute, layout.recompute_layers = False, 0
    net, shadow = (create_model(layout.model_name, layout, num_classes=4) for _ in range(2))
    fix_weights(net.parameters_and_names())
    net.set_train()
    loss = create_loss(
        **settings.loss, anchors=layout.get("anchors", 1), stride=layout.stride, nc=4
    )
    optimizer = create_optimizer(params=net.trainable_params(), lr=1e-5, **settings.optimizer)
    reducer, scaler = factory.get_gradreducer(False, None), factory.get_loss_scaler()
    step = factory.create_train_step_fn(
        "detect", net, loss, optimizer, 1, scaler, reducer, EMA(net, shadow), clip_grad=True
    )
    size = settings.loss.get("input_size", [128])[0]
    images = floats(chance.rand(2, 3, size, size))
    # Each row is an image's index, a class, and a box's centre and size. -1 pads.
    boxes = np.full((2, 4, 6), -1.0)
    for index, row in np.ndindex(2, 3):
        boxes[index, row] = index, row, *chance.uniform(0.3, 0.7, 2), *chance.uniform(0.2, 0.5, 2)
    return [step(images, floats(boxes))[0] for _ in range(STEPS)]


def physics(folder, variant):
    import matplotlib

    matplotlib.rcParams.validate["pgf.preamble"] = str  # SciAI gives a list, as Matplotlib 3.2 did.
    sys.path.append(str(folder / "sciai/model" / variant))
    from sciai.common import TrainCellWithCallBack
    from src.network import LossCellHelmholtz, PhysicsInformedNN

    net = PhysicsInformedNN([2, 40, 40, 40, 2], (floats([0, 0]), floats([1, 1])))
    fix_weights(net.parameters_and_names())
    x, z, *medium = map(floats, chance.rand(11, 256, 1))
    loss = LossCellHelmholtz(net, (*medium, 3.0))
    step = TrainCellWithCallBack(loss, nn.Adam(net.trainable_params(), 1e-3))
    return [step(x, z) for _ in range(STEPS)]


def language(_folder, variant):
    from mindone.transformers import AutoModelForCausalLM
    from transformers import AutoConfig

    if not ms.__name__.startswith("ms2torch"):  # MindSpore has these kernels for Ascend only.
        ms.mint.arange = ops.arange
        ms.mint.nn.Embedding.construct = lambda self, ids: ops.gather(self.weight, ids, 0)
    sizes = {"vocab_size": 100, "hidden_size": 64, "intermediate_size": 128, "pad_token_id": None}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    settings = AutoConfig.for_model(variant, **sizes, use_cache=False)
    net = AutoModelForCausalLM.from_config(settings, attn_implementation="eager")
    fix_weights(net.parameters_and_names())
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 1e-3, weight_decay=0.01)
    tokens = ms.Tensor(chance.randint(1, 100, (4, 16)))

    def forward():
        logits = net(tokens, return_dict=False)[0]
        return ops.cross_entropy(logits[:, :-1].reshape(-1, 100), tokens[:, 1:].flatten().int())

    with_gradients, losses = ms.value_and_grad(forward, None, optimizer.parameters), []
    for _ in range(STEPS):
        loss, gradients = with_gradients()
        optimizer(gradients)
        losses.append(loss)
    return losses


class Finished(Exception):
    pass


def draw_from_numpy():
    def sized(draw):
        return lambda *size, **_: floats(draw(np.hstack(size).astype(int)))

    ops.randn, ops.rand = sized(chance.standard_normal), sized(chance.random_sample)
    ops.StandardNormal = lambda: ops.randn
    ops.uniform = lambda size, low, high, **_: ops.rand(size) * (high - low) + low
    ops.randint = lambda low, high, size, **_: ms.Tensor(chance.randint(low, high, size))
    nn.Dropout.construct = nn.Dropout2d.construct = lambda _, x: x
    digits = ms.dataset.MnistDataset
    ms.dataset.MnistDataset = lambda *given, **named: digits(*given, **named | {"shuffle": False})
    np.random.seed(0)


def gan(folder, variant):
    """Runs the project's own script, and listens to its calls of `value_and_grad`."""
    from matplotlib import pyplot

    losses, differentiate = [], ops.value_and_grad

    def listening(function, *given, **named):
        for name, net in function.__globals__.items():
            if isinstance(net, nn.Cell) and not isinstance(net, nn.Optimizer):
                fix_weights((name + key, weight) for key, weight in net.parameters_and_names())
        with_gradients = differentiate(function, *given, **named)

        def call(*inputs):
            value, gradients = with_gradients(*inputs)
            losses.append(value[0] if isinstance(value, tuple) else value)
            if len(losses) == 2 * STEPS:
                raise Finished
            return value, gradients

        return call

    draw_from_numpy()
    pyplot.savefig = lambda *_: None
    ops.value_and_grad = ms.value_and_grad = listening
    os.chdir(folder / "implementations" / variant)
    sys.path.append(".")
    sys.argv[1:] = []
    try:
        runpy.run_path(f"{variant}.py", run_name="__main__")
    except Finished:
        return losses
    raise RuntimeError("The script ended before its third step.")


if __name__ == "__main__":
    kind, folder, variant = sys.argv[1:]
    sys.path.append(folder)
    found = globals()[kind](Path(folder), variant)
    print("\nlosses", json.dumps([float(loss.asnumpy().mean()) for loss in found]))
