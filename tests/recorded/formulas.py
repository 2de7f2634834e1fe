"""Losses, image measures and distributions, with their gradients, recorded from real MindSpore.

To record them again, run `python -m tests.recorded.formulas` with MindSpore 2.10.
"""

import json
from pathlib import Path

import numpy as np

from tests.recorded.layers import flattened

RECORDING = Path(__file__).with_suffix(".json")

#: Each is differentiated for `x`, of shape (3, 4).
LOSSES = """
nn.MAELoss("sum")(x, y[0])
nn.RMSELoss()(x, y)
nn.HuberLoss("none", 0.7)(x, y[0])
nn.NLLLoss(w, 0, "mean")(x, classes)
nn.CrossEntropyLoss(w, 1, "mean", 0.2)(x, classes)
nn.CrossEntropyLoss(w, reduction="none", label_smoothing=0.1)(x, p)
nn.KLDivLoss("batchmean")(x, p)
nn.KLDivLoss()(x, p)
nn.PoissonNLLLoss(full=True)(x, p * 5)
nn.PoissonNLLLoss(False, eps=0.1, reduction="none")(x * x, p)
nn.GaussianNLLLoss(full=True, eps=0.3)(x, y, p)
nn.GaussianNLLLoss(reduction="sum")(y, p, (x * x)[:, 0])
nn.BCELoss(y * y)(ops.sigmoid(x), p)
nn.MarginRankingLoss(0.3, "none")(x, y, signs)
nn.CosineEmbeddingLoss(-0.5, "none")(x, y, signs[:, 0])
nn.HingeEmbeddingLoss(0.5, "none")(x, signs)
nn.MultiMarginLoss(2, 0.5, "none", w)(x, classes.astype(ms.int64))
nn.MultiMarginLoss()(x, classes.astype(ms.int64))
nn.MultiLabelSoftMarginLoss(w, "none")(x, p)
nn.TripletMarginWithDistanceLoss(swap=True, margin=3.0)(x, y, p)
nn.DiceLoss(0.1)(x, p)
nn.MultiClassDiceLoss(p.T, 1)(x, p)
nn.FocalLoss(w, 1.5, "none")(x, classes[:, None])
nn.FocalLoss(w, reduction="none")(x, p)
nn.FocalLoss()(x.reshape(1, 3, 2, 2), p.reshape(1, 3, 2, 2))
nn.CTCLoss()(ops.log_softmax(x[:, None]), classes[None, ::2], classes[:1], classes[:1] - 1)
nn.ImageGradients()(x[None, None])
nn.CentralCrop(0.5)(x[None])
"""
#: With `mindspore.nn.probability.distribution` as `d`, and the values to try.
DISTRIBUTIONS = {
    "d.Normal([0.5, -1.0], [2.0, 0.5])": "-1 0.3",
    "d.Bernoulli([0.3, 0.5])": "0 1",
    "d.Beta([2.0, 0.5], [3.0, 4.0])": "0.2 0.9",
    "d.Categorical([[0.25, 0.5, 0.25], [0.125, 0.125, 0.75]])": "-0.5 1.7 2 5",
    "d.Cauchy([0.5, -1.0], [2.0, 0.5])": "-1 0.3",
    "d.Exponential([2.0, 0.5])": "-1 0 0.3",
    "d.Gamma([2.0, 0.5], [3.0, 4.0])": "0.2 1.5",
    "d.Geometric([0.3, 0.6])": "-1 0 2.5",
    "d.Gumbel([0.5, -1.0], [2.0, 1.5])": "-1 0.3",
    "d.HalfNormal([0.0, 0.5], [2.0, 0.5])": "0.7",
    "d.Laplace([0.5, -1.0], [2.0, 0.5])": "-1 0.3",
    "d.LogNormal([0.5, -1.0], [1.0, 0.5])": "0.3 2",
    "d.Logistic([0.5, -1.0], [2.0, 0.5])": "-1 0.3",
    "d.Poisson([2.5, 0.5])": "-1 0 3",
    "d.StudentT([3.0, 5.0], [0.5, -1.0], [2.0, 0.5])": "0.3",
    "d.Uniform([0.0, -1.0], [2.0, 0.5])": "-0.5 0.5 1",
    "b.ScalarAffine(2.0, 1.0)(d.Normal([0.5, -1.0], [2.0, 0.5]))": "0.3",
}
BIJECTORS = "PowerTransform(0.5) Exp() ScalarAffine(-2.0,1.0) Softplus(2.0) GumbelCDF(0.5,2.0)"


def names(ms):
    def rand(seed):
        return ms.Tensor(np.random.RandomState(seed).standard_normal((3, 4)).astype(np.float32))

    probability = __import__(f"{ms.__name__}.nn.probability", fromlist=["distribution", "bijector"])
    return {
        "__name__": __name__,
        "ms": ms,
        "nn": ms.nn,
        "ops": ms.ops,
        "d": probability.distribution,
        "b": probability.bijector,
        "x": rand(0),
        "y": rand(1),
        "p": ms.ops.sigmoid(rand(2)),
        "signs": ms.ops.sign(rand(3)),
        "w": ms.Tensor([1, 2, 0.5, 3], ms.float32),
        "classes": ms.Tensor([3, 0, 1], ms.int32),
        "at": lambda value: ms.Tensor([value, value], ms.float32),
    }


def questions():
    """Pairs of an object and a use of it, as `it`. MindSpore answers only some of them."""
    for made, values in DISTRIBUTIONS.items():
        uses = [f"it.{name}()" for name in ("mean", "mode", "sd", "var", "entropy")]
        other = "it.get_dist_type(), *[a[::-1] for a in it.get_dist_args()]"
        uses += [f"it.kl_loss({other})", f"it('cross_entropy', {other})"]
        for name in ("prob", "log_prob", "cdf", "log_cdf", "survival_function", "log_survival"):
            uses += [f"it.{name}(at({value}))" for value in values.split()]
        yield from ((made, use) for use in uses)
    for made in [*BIJECTORS.split(), "Invert(b.Exp())"]:
        for name in ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian"):
            yield f"b.{made}", f"it.{name}(at(0.4))"


def loss_and_gradient(ms, call):
    scope = names(ms)
    made, _, rest = call.partition(")(")
    layer = eval(made + ")", scope)
    function = eval(f"lambda x: it({rest}", scope | {"it": layer})
    return ms.value_and_grad(function)(scope["x"])


if __name__ == "__main__":
    import mindspore

    found = {
        call: flattened(loss_and_gradient(mindspore, call)) for call in LOSSES.split("\n")[1:-1]
    }
    scope = names(mindspore)
    for made, use in questions():
        try:
            answer = flattened(eval(use, scope | {"it": eval(made, scope)}))
        except (NotImplementedError, ValueError, RuntimeError, AttributeError, TypeError):
            continue
        found.setdefault(made, {})[use] = answer
    rows = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
