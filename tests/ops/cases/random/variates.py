import numpy as np
from scipy import stats

from tests.ops.harness import (
    OpCase,
    Sample,
    no_gradient,
    one,
    positives,
)


def drawn(name, holds, *inputs, reads_data=None, **attributes):
    samples = [Sample("many", *inputs, check_grad=False, **attributes)]
    return OpCase(name, None, samples, holds=lambda y, *_, **__: holds(y), reads_data=reads_data)


def follows(distribution):
    return lambda y: stats.kstest(y.ravel(), distribution.cdf).pvalue > 1e-7


def moved_quantile(alpha, x):
    share, wide = stats.gamma.cdf(x.astype(float), alpha.astype(float)), alpha.astype(float)
    ends = [stats.gamma.ppf(share, wide + step) for step in (1e-5, -1e-5)]
    return ((ends[0] - ends[1]) / 2e-5).astype(x.dtype)


MANY = np.zeros(2000, np.float32)


CASES = [
    drawn(
        "RandomShuffle",
        lambda y: sorted(y) == list(range(50)) != y.tolist(),
        np.arange(50, dtype=np.uint16),
    ),
    drawn("Uniform", follows(stats.uniform(1, 2)), MANY, minval=1.0, maxval=3.0),
    drawn("Bernoulli", lambda y: set(y) == {0, 1} and abs(y.mean() - 0.2) < 0.06, MANY, 0.2),
    drawn("LogNormalReverse", follows(stats.lognorm(2, scale=np.e)), MANY),
    drawn("Cauchy", follows(stats.cauchy(1, 2)), size=(2000,), median=1.0, sigma=2.0),
    drawn("NonDeterministicInts", follows(stats.uniform(-(2.0**63), 2.0**64)), (2000,)),
    drawn(
        "ParameterizedTruncatedNormal",
        lambda y: (
            follows(stats.truncnorm(9, 10))(y[0]) and follows(stats.truncnorm(-1, 1, 5, 2))(y[1])
        ),
        *((2, 1000), *np.float32([[0, 5], [1, 2], [9, 3], [10, 7]])),
    ),
    drawn(
        "MultinomialWithReplacement",
        lambda y: y.dtype == np.int64 and abs(y.mean() - 0.75) < 0.06,
        *(np.float32([1, 3]), 0, 0),
        numsamples=2000,
        replacement=True,
    ),
    drawn("RandomGamma", lambda y: follows(stats.gamma(3))(y[:, 1]), (2000,), np.float32([1, 3])),
    drawn("RandomPoisson", lambda y: abs(y[:, 1].mean() - 3) < 0.25, (2000,), np.float32([1, 3])),
    one("RandomGammaGrad", moved_quantile, positives(5), positives(5), grad=no_gradient),
]


def drops_channels(y):
    channels = y.reshape(y.shape[1], -1)
    return not np.ptp(channels, 1).any() and abs((channels == 0).mean() - 0.25) < 0.06


CASES += [
    drawn("mint.bernoulli", lambda y: abs(y.mean() - 0.3) < 0.05, MANY + 0.3),
    *[
        drawn(f"ops.dropout{rank}d", drops_channels, np.ones((1, 2000, *[2] * rank), "f"), 0.25)
        for rank in (1, 2, 3)
    ],
    drawn("mint.multinomial", lambda y: sorted(y) == [0, 2], np.float32([1, 0, 3]), 2),
    drawn("mint.rand", lambda y: abs(y.mean() - 0.5) < 0.05 and y.shape == (2, 1000), 2, 1000),
    drawn("mint.rand_like", lambda y: abs(y.mean() - 0.5) < 0.05, MANY),
    drawn("mint.randn", lambda y: abs(y.std() - 1) < 0.1 and y.shape == (2, 1000), (2, 1000)),
    drawn("mint.randn_like", lambda y: abs(y.std() - 1) < 0.1, MANY),
    drawn("mint.randperm", lambda y: sorted(y) == list(range(30)) != list(y), 30),
]


CASES += [drawn("RandpermV2", lambda y: sorted(y) == [*range(50)] != [*y], 50)]
