import itertools

import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, no_gradient, one


def greedy(x, lengths, merge_repeated=True):
    rows, scores = [], []
    for item, length in enumerate(lengths):
        best = x[:length, item].argmax(1)
        best = [symbol for symbol, _ in itertools.groupby(best)] if merge_repeated else best
        rows.append([symbol for symbol in best if symbol != x.shape[2] - 1])
        scores.append([-x[:length, item].max(1).sum()])
    indices = [(item, t) for item, row in enumerate(rows) for t in range(len(row))]
    shape = [len(rows), max(map(len, rows))]
    return np.int64(indices), np.int64(np.concatenate(rows)), np.int64(shape), np.array(scores)


def no_repeat(sequences, scores, ngram_size):
    scores = scores.copy()
    for beam in np.ndindex(sequences.shape[:2]):
        words = list(sequences[beam])
        seen = [words[i : i + ngram_size] for i in range(len(words) - ngram_size + 1)]
        for word in range(scores.shape[2]):
            if [*words, word][-ngram_size:] in seen:
                scores[beam][word] = np.finfo(scores.dtype).min
    return scores


SCORES = np.eye(3, dtype=np.float32)[[[0, 2], [0, 1], [2, 1], [0, 0]]] * 5 + floats(4, 2, 3)
WORDS = np.int32([[[1, 2, 0, 1, 2], [3, 3, 0, 3, 3]]])

CASES = [
    OpCase(
        "NoRepeatNGram",
        no_repeat,
        [Sample(f"size {n}", WORDS, floats(1, 2, 4), ngram_size=n) for n in (1, 2, 3, 6)],
        grad=no_gradient,
        errors=[Rejects(WORDS, floats(1, 2, 4), ngram_size=7, raises=ValueError, match="most 6")],
    ),
    OpCase(
        "CTCGreedyDecoder",
        greedy,
        [
            Sample("merged", SCORES, np.int32([4, 3])),
            Sample("unmerged", SCORES, np.int32([4, 0]), merge_repeated=False),
        ],
        grad=no_gradient,
        reads_data="the number of decoded labels depends on the scores",
    ),
]


def _keeps_its_mask(result, x, p, *_):
    kept = np.unpackbits(result[1], bitorder="little")[: x.size]
    return np.allclose(result[0], x * kept / (1 - p)) and 0.6 < kept.mean() < 0.9


CASES += [
    OpCase(
        "DropoutExt",
        None,
        [Sample("plain", floats(200), 0.25, 3, 0)],
        holds=_keeps_its_mask,
        reads_data="It makes a generator.",
    ),
    OpCase(
        "DropoutGenMaskExt",
        None,
        [Sample("plain", (20, 10), 0.25, 3, 0)],
        holds=lambda mask, *_: mask.shape == (32,) and 0.6 < np.unpackbits(mask).mean() < 0.9,
        reads_data="It makes a generator.",
    ),
    one("DropoutDoMaskExt", lambda x, *_: x * np.float32([2, 0, 2]), floats(3), np.uint8([5]), 0.5),
    fixed(
        "EmbeddingDenseBackward",
        lambda dy, *_: np.stack([dy[0] + dy[2], 0 * dy[0], 0 * dy[0]]),
        *(floats(3, 2), np.int64([0, 2, 0]), 3, -1),
    ),
]
