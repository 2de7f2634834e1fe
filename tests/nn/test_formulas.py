"""Losses, image measures and distributions against MindSpore 2.10 or their definitions."""

import json

import numpy as np
import pytest
from scipy import signal, stats

import ms2torch as ms
from ms2torch import nn
from ms2torch.nn.probability import bijector, bnn_layers, dpn, infer
from ms2torch.nn.probability import distribution as d
from ms2torch.options import options
from tests.recorded import formulas
from tests.recorded.layers import flattened
from tests.support import Call, assert_close, assert_whole, f32, i32, rand

RECORDED = json.loads(formulas.RECORDING.read_text())["values"]


def assert_recorded(got, want, about):
    for (dtype, shape, values), row in zip(flattened(got), want, strict=True):
        assert [dtype, shape] == row[:2], about
        np.testing.assert_allclose(values, row[2], 1e-4, 2e-5, err_msg=about)


@pytest.mark.parametrize("call", [key for key in RECORDED if key.startswith("nn.")])
def test_a_loss_and_its_gradient(call, execution):
    assert_recorded(formulas.loss_and_gradient(ms, call), RECORDED[call], call)


@pytest.mark.parametrize("made", [key for key in RECORDED if not key.startswith("nn.")])
def test_a_distribution_or_bijector(made):
    scope = formulas.names(ms)
    scope["it"] = eval(made, scope)
    for use, want in RECORDED[made].items():
        assert_recorded(eval(use, scope), want, use)


def test_soft_and_triplet_margins():
    assert_close(nn.SoftMarginLoss("none")(f32([0, 2]), f32([1, -1])), np.log([2, 1 + np.e**2]))
    anchor, near, far = f32([[0, 0]]), f32([[3, 4]]), f32([[3, 5]])
    assert_close(nn.TripletMarginLoss()(anchor, near, far), 5 - 34**0.5 + 1)
    assert_close(nn.TripletMarginLoss(1, swap=True, margin=2.0)(anchor, near, far), 7 - 1 + 2)


def test_image_similarity(execution):
    x, y = np.random.RandomState(0).rand(2, 6, 8)
    bell = np.outer(*[stats.norm(0, 0.8).pdf([-1, 0, 1])] * 2)

    def terms(x, y):
        means = [
            signal.correlate(v, bell / bell.sum(), "valid") for v in (x, y, x * y, x**2 + y**2)
        ]
        a, b, product, squares = means
        contrast = (2 * (product - a * b) + 0.06**2) / (squares - a**2 - b**2 + 0.06**2)
        return np.mean(contrast * (2 * a * b + 4e-4) / (a**2 + b**2 + 4e-4)), contrast.mean()

    y = x + y / 4
    images = f32(x[None, None]), f32(y[None, None])
    assert_close(nn.SSIM(2, 3, 0.8)(*images), [terms(x, y)[0]])
    halves = [v.reshape(3, 2, 4, 2).mean((1, 3)) for v in (x, y)]
    both = terms(x, y)[1] ** 0.3 * terms(*halves)[0] ** 0.7
    assert_close(nn.MSSSIM(2, (0.3, 0.7), 3, 0.8)(*images), [both], 1e-4)
    assert_close(nn.PSNR(2)(*images), [10 * np.log10(4 / np.mean((x - y) ** 2))])


def test_multilabel_margin_loss():
    loss = nn.MultilabelMarginLoss()(f32([[0.1, 0.2, 0.4, 0.8]]), i32([[3, 0, -1, 1]]))
    assert_close(loss, (0.4 + 0.6 + 1.1 + 1.3) / 4)


@pytest.mark.parametrize(
    "make, reference",
    [
        (lambda: d.Normal(1.0, 2.0), stats.norm(1, 2)),
        (lambda: d.LogNormal(0.5, 0.3), stats.lognorm(0.3, 0, np.exp(0.5))),
        (lambda: d.Logistic(1.0, 2.0), stats.logistic(1, 2)),
        (lambda: d.Cauchy(1.0, 2.0), stats.cauchy(1, 2)),
        (lambda: d.Gumbel(1.0, 2.0), stats.gumbel_r(1, 2)),
        (lambda: d.Exponential(2.0), stats.expon(0, 0.5)),
        (lambda: d.Uniform(1.0, 3.0), stats.uniform(1, 2)),
        (lambda: d.Gamma([3.0], [2.0]), stats.gamma(3, 0, 0.5)),
        (lambda: d.Beta([3.0], [2.0], seed=7), stats.beta(3, 2)),
        (lambda: d.Poisson([2.5]), stats.poisson(2.5)),
        (lambda: d.Bernoulli(0.3), stats.bernoulli(0.3)),
        (lambda: d.Geometric(0.3), stats.geom(0.3, -1)),
        (lambda: d.Categorical([0.25, 0.5, 0.25]), stats.binom(2, 0.5)),
    ],
)
def test_samples_follow_the_distribution(make, reference):
    ms.set_seed(0)
    draws = make().sample((4000,)).asnumpy().ravel()
    for point in reference.ppf([0.1, 0.4, 0.8]):
        assert np.mean(draws <= point) == pytest.approx(reference.cdf(point), abs=0.03)


def test_a_distribution_is_captured_with_the_parameters_of_a_call():
    options.update(mode="graph", fuse="never", strict=True)
    normal = d.Normal()

    def divergence(mean):
        one = ms.ops.ones_like(mean)
        return normal("kl_loss", "Normal", one, one, mean, sd=one) + normal.log_prob(one, mean, one)

    cell = Call(ms.grad(divergence))
    assert_close(cell(f32([3])), [0])
    assert_whole(cell)


def test_a_subclass_gets_what_it_does_not_define():
    class Decay(d.Distribution):
        def __init__(self, rate):
            super().__init__(None, ms.float32, "Decay", {"param_dict": {"rate": rate}})
            self._add_parameter(rate, "rate")

        def _log_survival(self, value, rate=None):
            return -value * self._check_param_type(rate)

    class Double(bijector.Bijector):
        def _forward(self, x):
            return 2 * x

    assert_close(Decay(2.0)("cdf", f32(1)), 1 - np.exp(-2))
    assert Double(name="Double")("forward", f32([1])).tolist() == [2]
    with pytest.raises(NotImplementedError, match="Decay has no mean"):
        Decay(2.0).mean()


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: d.Normal(0.0, -1.0), ValueError, "'sd' must be positive"),
        (lambda: d.Normal().mean(), TypeError, "'mean' must be a Tensor"),
        (lambda: d.Categorical([0.5, 0.4]), ValueError, "add up to 1"),
        (lambda: d.Normal(0.0, 1.0).kl_loss("Gamma", f32(1), f32(1)), ValueError, "not Gamma"),
        (lambda: nn.SSIM()(rand(0, 1, 1, 4, 4), rand(0, 1, 1, 4, 4)), ValueError, "filter of 11"),
        (lambda: nn.FocalLoss()(rand(0, 3, 2), i32([[1]])), ValueError, "'labels' must have"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_bayesian_layer_adds_its_divergence_to_the_loss():
    def posterior(name, shape):
        return bnn_layers.NormalPosterior(name, shape, ms.float32, 1, 0, -30, 0)

    layer = bnn_layers.DenseReparam(2, 1, has_bias=False, weight_posterior_fn=posterior)
    assert_close(layer(f32([[1, 2]])), [[3]], 1e-4)
    divergence = 2 * (np.log(1e-6 / 0.1) + (0.1**2 + 1) / (2 * 1e-12) - 0.5)
    loss = bnn_layers.WithBNNLossCell(layer, nn.MSELoss(), 2, 1e-12)(f32([[1, 2]]), f32([[1]]))
    assert_close(loss, 8 + divergence * 1e-12, 1e-3)


def test_variational_inference_lowers_the_loss():
    ms.set_seed(0)
    rows = {"image": np.ones((8, 4), np.float32), "label": np.zeros(8, np.int32)}
    data = ms.dataset.NumpySlicesDataset(rows).batch(4)
    vae = dpn.VAE(nn.Dense(4, 3), nn.Dense(3, 4), 3, 2)
    trainer = infer.SVI(nn.WithLossCell(vae, infer.ELBO()), nn.Adam(vae.trainable_params(), 0.1))
    trainer.run(data, 1)
    first = trainer.get_train_loss()
    trainer.run(data, 20)
    assert trainer.get_train_loss() < first / 4
    assert vae.generate_sample(5, (-1, 1, 2, 2)).shape == (5, 1, 2, 2)
