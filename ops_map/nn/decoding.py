"""Turning a model's scores into sequences."""

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.registry import primitive
from ops_map.signatures import Index, PositiveInt
from ops_map.torch_private import leave_graph


@primitive(
    "CTCGreedyDecoder",
    differentiable=False,
    ops="ctc_greedy_decoder(inputs, sequence_length, merge_repeated=True)",
)
def ctc_greedy_decoder(
    inputs: Tensor, sequence_length: Index, *, merge_repeated: bool = True
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The best paths as sparse indices, values and shape, then minus each path's score.

    The last class is the blank.
    """
    expect_rank(inputs, "inputs", 3)
    expect_dtype(inputs, "inputs", FLOATS)
    longest, batch, classes = inputs.shape
    expect_shape(sequence_length, "sequence_length", (batch,))
    leave_graph()
    lengths = checked_indices(sequence_length, longest + 1)
    time = torch.arange(longest, device=inputs.device)
    running = time < lengths[:, None]
    scores, best = inputs.transpose(0, 1).max(2)
    kept = running & (best != classes - 1)
    if merge_repeated:
        kept = kept & ((best != best.roll(1, 1)) | (time == 0))
    counts = kept.sum(1)
    return (
        (time < counts[:, None]).nonzero(),
        best[kept],
        torch.stack([counts.new_full((), batch), counts.max()]),
        -torch.where(running, scores, 0).sum(1, keepdim=True),
    )


@primitive("NoRepeatNGram", differentiable=False)
def no_repeat_ngram(state_seq: Index, log_probs: Tensor, *, ngram_size: PositiveInt = 1) -> Tensor:
    """A word that would complete an n-gram for the second time gets the lowest finite score."""
    expect_rank(state_seq, "state_seq", 3)
    expect_rank(log_probs, "log_probs", 3)
    expect_dtype(state_seq, "state_seq", INTEGERS)
    expect_dtype(log_probs, "log_probs", FLOATS)
    length, words = state_seq.shape[2], log_probs.shape[2]
    expect_shape(log_probs, "log_probs", (*state_seq.shape[:2], words))
    if ngram_size > length + 1:
        raise ValueError(f"'ngram_size' must be at most {length + 1}, but is {ngram_size}.")
    if ngram_size > length:
        return log_probs.clone()
    ngrams = state_seq.long().unfold(2, ngram_size, 1)
    repeats = (ngrams[..., :-1] == ngrams[:, :, -1:, 1:]).all(3)
    last = checked_indices(torch.where(repeats, ngrams[..., -1], 0), words)
    hits = torch.zeros_like(log_probs, dtype=torch.int32).scatter_add(2, last, repeats.int())
    return log_probs.masked_fill(hits > 0, torch.finfo(log_probs.dtype).min)
