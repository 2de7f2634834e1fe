import numpy as np
from scipy import stats

from tests.ops.cases.random.sampling import follows
from tests.ops.harness import OpCase, Rejects, Sample

TRUE = np.int64([[1, 7], [0, 4]])


def sampler(name, chances_of, *more):
    def holds(result, true, num_true, num_sampled, unique, range_max, remove_accidental_hits=False):
        sampled, *counts = result
        chances = chances_of(np.arange(range_max))
        chances /= chances.sum()

        def expected(classes, tries):
            once = chances[classes]
            return once * tries if tries == num_sampled else 1 - (1 - once) ** tries

        counted = any(
            np.allclose(counts[0], expected(true, n))
            and np.allclose(counts[1], expected(sampled, n))
            for n in range(num_sampled, 1000 if unique else num_sampled + 1)
        )
        if unique:
            barred = set(true.flat) if remove_accidental_hits else set()
            drawn = len(set(sampled) - barred) == num_sampled
        else:
            drawn = follows(sampled, stats.rv_discrete(values=(range(range_max), chances)))
        return counted and drawn and sampled.dtype == true.dtype and len(sampled) == num_sampled

    samples = [
        Sample("unique", TRUE, num_true=2, num_sampled=5, unique=True, range_max=8),
        Sample("repeats", TRUE, num_true=2, num_sampled=3000, unique=False, range_max=8),
        *more,
    ]
    sizes = {"num_sampled": 3, "unique": True}
    errors = [
        Rejects(TRUE, num_true=2, range_max=2, **sizes, raises=ValueError, match="unique classes"),
        Rejects(TRUE, num_true=1, range_max=8, **sizes, raises=ValueError, match="must have shape"),
    ]
    return OpCase(name, None, samples, holds=holds, errors=errors)


def accidental_hits(true, sampled, num_true):
    hits = [
        (row, place)
        for row, classes in enumerate(true)
        for one in classes
        for place in np.flatnonzero(sampled == one)
    ]
    rows, places = np.array(hits, true.dtype).reshape(-1, 2).T
    return rows, places, np.full(len(hits), np.finfo(np.float32).min)


CASES = [
    sampler(
        "UniformCandidateSampler",
        lambda classes: np.ones(len(classes)),
        Sample(
            "no hits",
            np.int32(TRUE),
            num_true=2,
            num_sampled=4,
            unique=True,
            range_max=8,
            remove_accidental_hits=True,
        ),
    ),
    sampler("LogUniformCandidateSampler", lambda classes: np.log((classes + 2) / (classes + 1))),
    OpCase(
        "ComputeAccidentalHits",
        accidental_hits,
        [
            Sample("some", TRUE, np.int64([4, 7, 3, 1]), num_true=2),
            Sample("none", np.int32(TRUE), np.int32([9]), num_true=2),
        ],
        reads_data="the number of hits is the length of the results",
    ),
]
