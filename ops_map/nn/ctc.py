"""Losses that sum over every alignment of a label sequence with its input: CTC and RNN-T.

Both are sums over the paths of a lattice. A path starts in state 0, and at each step moves on by
0, 1 or more states. `arcs[step, move, item, state]` is the log weight of arriving at `state` by
`move`, and `ends[item, state]` marks the states in which a path may finish.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import as_ints, checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.generations import means_old
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints
from ops_map.surrogates import at_least_float32

_NEVER = float("-inf")


def _shifted(x: Tensor, by: int) -> Tensor:
    """`x` moved `by` states onward, or back if that is negative."""
    padded = F.pad(x, (max(by, 0), max(-by, 0)), value=_NEVER)
    return padded.narrow(-1, max(-by, 0), x.shape[-1])


def _sweep(arcs: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """For each step and state, the log weight of all ways there, and of all ways on to an end."""
    moves = range(arcs.shape[1])
    before = [arcs.new_full(ends.shape, _NEVER)]
    before[0][:, 0] = 0
    for step in arcs:
        arriving = torch.stack([_shifted(before[-1], move) for move in moves]) + step
        before.append(arriving.logsumexp(0))
    after = [arcs.new_zeros(ends.shape).masked_fill(~ends, _NEVER)]
    for step in reversed(arcs.unbind()):
        onward = step + after[-1]
        after.append(torch.stack([_shifted(onward[move], -move) for move in moves]).logsumexp(0))
    return torch.stack(before), torch.stack(after[::-1])


def _sweep_shapes(arcs: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    shape = (arcs.shape[0] + 1, *ends.shape)
    return arcs.new_empty(shape), arcs.new_empty(shape)


# As one operator the loop is not unrolled into a graph. torch's ctc_loss cannot stand in for it:
# that reads the lengths on the host, always merges repeats, and hides the forward variables.
torch.library.define("ms2torch::sweep_lattice", "(Tensor arcs, Tensor ends) -> (Tensor, Tensor)")
torch.library.impl("ms2torch::sweep_lattice", "default", _sweep)
torch.library.register_fake("ms2torch::sweep_lattice", _sweep_shapes)


def _sum_paths(arcs: Tensor, ends: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each item's loss over its first `steps`, each arc's share of the paths, and each state's
    log weight after each step. An item with no path has an infinite loss and no shares."""
    moves = range(arcs.shape[1])
    running = (torch.arange(len(arcs), device=arcs.device)[:, None] < steps)[:, None, :, None]
    stays = (torch.arange(len(moves), device=arcs.device) == 0)[:, None, None]
    arcs = torch.where(running, arcs, torch.where(stays, 0, _NEVER).to(arcs.dtype))
    before, after = torch.ops.ms2torch.sweep_lattice(arcs, ends)
    total = after[0, :, :1]
    through = torch.stack([_shifted(before[:-1], move) for move in moves], 1) + arcs
    shares = torch.exp(through + after[1:, None] - total)
    shares = torch.where(running & (total != _NEVER), shares, 0)
    return -total[:, 0], shares, torch.where(running[:, 0], before[1:], _NEVER)


def _with_gradient(loss: Tensor, gradient: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """`loss`, whose slope in `x` is `gradient`. An item's entries lie along `axes`."""
    change = torch.where(x.isfinite(), x - x.detach(), 0)
    return (loss + (gradient * change).sum(axes)).to(x.dtype)


def _lengths(lengths: Ints, name: str, batch: int, most: int, like: Tensor) -> Tensor:
    if not isinstance(lengths, Tensor):
        lengths = torch.tensor(as_ints(lengths, name), dtype=torch.int64, device=like.device)
    expect_dtype(lengths, name, INTEGERS)
    expect_shape(lengths, name, (batch,))
    safe = lengths.long().clamp(0, most)
    assert_async((safe == lengths.long()).all(), "a length is negative or longer than its axis.")
    return safe


def _used_labels(labels: Tensor, lengths: Tensor, blank: int, classes: int) -> Tensor:
    """`labels`, with `blank` in place of whatever pads each row."""
    expect_dtype(labels, "labels", INTEGERS)
    if not 0 <= blank < classes:
        raise ValueError(f"the blank label must be from 0 to {classes - 1}, but is {blank}.")
    used = torch.arange(labels.shape[1], device=labels.device) < lengths[:, None]
    return checked_indices(torch.where(used, labels.long(), blank), classes)


def _ctc(
    log_probs: Tensor, labels: Tensor, steps: Tensor, lengths: Tensor, blank: int, merge: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, its gradient for the logits behind `log_probs`, and the forward variables."""
    state = torch.arange(2 * labels.shape[1] + 1, device=labels.device)
    is_label = state % 2 == 1
    symbols = torch.where(is_label, F.pad(labels, (0, 1))[:, state // 2], blank)
    exists = state <= 2 * lengths[:, None]
    stays = exists if merge else exists & ~is_label
    skips = exists & is_label
    if merge:
        skips = skips & (symbols != symbols.roll(2, 1))
    symbols = symbols.expand(len(log_probs), -1, -1)
    emitted = log_probs.gather(2, symbols).unsqueeze(1)
    arcs = torch.where(torch.stack([stays, exists, skips]), emitted, _NEVER)
    loss, shares, forward = _sum_paths(arcs, exists & (state >= 2 * lengths[:, None] - 1), steps)
    seen = torch.zeros_like(log_probs).scatter_add(2, symbols, shares.sum(1))
    counts = (torch.arange(len(log_probs), device=steps.device)[:, None] < steps) & ~loss.isinf()
    return loss, torch.where(counts[..., None], log_probs.exp() - seen, 0), forward


def _dense_labels(
    indices: Tensor, values: Tensor, shape: torch.Size, collapse: bool
) -> tuple[Tensor, Tensor]:
    """A row of labels for each item, cut at the longest input, and the rows' uncut lengths."""
    longest, batch, classes = shape
    order = indices[:, 1].argsort(stable=True)
    order = order[indices[order, 0].argsort(stable=True)]
    items, values = checked_indices(indices[order, 0], batch), values.long()[order]
    follows = (items == items.roll(1)) & (torch.arange(len(items), device=items.device) > 0)
    kept = values < classes - 1
    assert_async(~(follows & kept & ~kept.roll(1)).any(), "a label follows the blank label.")
    if collapse:
        kept = kept & ~(follows & (values == values.roll(1)))
    lengths = items.new_zeros(batch).scatter_add(0, items, kept.long())
    width = min(len(values), longest)
    place = kept.cumsum(0) - 1 - (lengths.cumsum(0) - lengths)[items]
    # Labels that are dropped land in a spare last column.
    place = torch.where(kept, place.clamp(max=width), width)
    return items.new_zeros(batch, width + 1).index_put((items, place), values)[:, :width], lengths


@primitive("CTCLoss")
def ctc_loss(
    x: Tensor,
    labels_indices: Index,
    labels_values: Index,
    sequence_length: Index,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Tensor, Tensor]:
    """Each item's loss and its gradient, from logits and sparse labels.

    The last class is the blank. As a label it is padding, and so is anything above it. An item
    with no label has the loss of all blanks, which MindSpore's CPU kernel gets wrong.
    """
    expect_rank(x, "x", 3)
    expect_dtype(x, "x", FLOATS)
    expect_rank(labels_values, "labels_values", 1)
    expect_dtype(labels_values, "labels_values", INTEGERS)
    expect_shape(labels_indices, "labels_indices", (len(labels_values), 2))
    longest, batch, classes = x.shape
    steps = _lengths(sequence_length, "sequence_length", batch, longest, x)
    labels, lengths = _dense_labels(
        labels_indices, labels_values, x.shape, preprocess_collapse_repeated
    )
    fits = lengths <= steps
    if not ignore_longer_outputs_than_inputs:
        assert_async(
            fits.all(),
            "an item has more labels than time steps. "
            "Set ignore_longer_outputs_than_inputs to skip such items.",
        )
    steps, lengths = steps * fits, lengths * fits
    labels = _used_labels(labels, lengths, classes - 1, classes)
    log_probs = torch.log_softmax(at_least_float32(x.detach()), 2)
    loss, gradient, _ = _ctc(log_probs, labels, steps, lengths, classes - 1, ctc_merge_repeated)
    return _with_gradient(loss, gradient, x, (0, 2)), gradient.to(x.dtype)


def _padded_ctc(
    log_probs: Tensor, targets: Tensor, input_lengths: Ints, target_lengths: Ints, blank: int
) -> tuple[Tensor, Tensor, Tensor]:
    expect_rank(log_probs, "log_probs", 3)
    expect_dtype(log_probs, "log_probs", FLOATS)
    expect_rank(targets, "targets", 2)
    longest, batch, classes = log_probs.shape
    expect_shape(targets, "targets", (batch, targets.shape[1]))
    steps = _lengths(input_lengths, "input_lengths", batch, longest, log_probs)
    lengths = _lengths(target_lengths, "target_lengths", batch, targets.shape[1], log_probs)
    labels = _used_labels(targets, lengths, blank, classes)
    return _ctc(at_least_float32(log_probs.detach()), labels, steps, lengths, blank, True)


@primitive("CTCLossV2")
def ctc_loss_v2(
    log_probs: Tensor,
    targets: Index,
    input_lengths: Ints,
    target_lengths: Ints,
    *,
    blank: int = 0,
    reduction: Literal["none"] = "none",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Each item's loss and its forward variables.

    As in torch, the gradient is right only once it has passed through a log_softmax. An item with
    no alignment gets a gradient of 0.
    """
    loss, gradient, forward = _padded_ctc(log_probs, targets, input_lengths, target_lengths, blank)
    if zero_infinity:
        loss = torch.where(loss.isinf(), 0, loss)
    log_alpha = forward.transpose(0, 1).to(log_probs.dtype)
    return _with_gradient(loss, gradient, log_probs, (0, 2)), log_alpha


@primitive("CTCLossV2Grad", differentiable=False)
def ctc_loss_v2_grad(
    grad_out: Tensor,
    log_probs: Tensor,
    targets: Index,
    input_lengths: Ints,
    target_lengths: Ints,
    neg_log_likelihood: Tensor,
    log_alpha: Tensor,
    *,
    blank: int = 0,
    reduction: Literal["none"] = "none",
    zero_infinity: bool = False,
) -> Tensor:
    """CTCLossV2's two results are recomputed. Before 1.6 the gradient has its batch first."""
    gradient = _padded_ctc(log_probs, targets, input_lengths, target_lengths, blank)[1]
    expect_shape(grad_out, "grad_out", log_probs.shape[1:2])
    gradient = (gradient * grad_out[:, None]).to(log_probs.dtype)
    return gradient.transpose(0, 1) if means_old("ctc_gradient") else gradient


@primitive("RNNTLoss")
def rnnt_loss(
    acts: Tensor, labels: Index, input_lengths: Index, label_lengths: Index, *, blank_label: int = 0
) -> tuple[Tensor, Tensor]:
    """Each item's loss and its gradient, from logits of shape (batch, time, labels + 1, classes).

    The gradient is scaled by the one that arrives. MindSpore's takes that to be 1.
    """
    expect_rank(acts, "acts", 4)
    expect_dtype(acts, "acts", FLOATS)
    batch, longest, states, classes = acts.shape
    expect_shape(labels, "labels", (batch, states - 1))
    frames = _lengths(input_lengths, "input_lengths", batch, longest, acts)
    lengths = _lengths(label_lengths, "label_lengths", batch, states - 1, acts)
    labels = F.pad(_used_labels(labels, lengths, blank_label, classes), (0, 1))
    symbols = torch.stack([torch.full_like(labels, blank_label), labels], 2)
    symbols = symbols[:, None].expand(-1, longest, -1, -1)
    log_probs = torch.log_softmax(at_least_float32(acts.detach()), 3)

    # A step emits a blank or a label, so step n in state u reads frame n - u.
    state = torch.arange(states, device=acts.device)
    frame = torch.arange(longest + states - 1, device=acts.device)[:, None] - state
    inside = (frame >= 0) & (frame < frames[:, None, None])
    leaving = log_probs.gather(3, symbols)[:, frame.clamp(0, longest - 1), state]
    leaving = torch.where(inside[..., None], leaving, _NEVER)
    arcs = torch.stack([leaving[..., 0], _shifted(leaving[..., 1], 1)]).permute(2, 0, 1, 3)
    loss, shares, _ = _sum_paths(arcs, state == lengths[:, None], frames + lengths)

    shares = torch.stack([shares[:, 0], shares[:, 1].roll(-1, 2)], 3).transpose(0, 1)
    shares = shares[:, torch.arange(longest, device=acts.device)[:, None] + state, state]
    visits = shares.sum(3, keepdim=True)
    expected = torch.where(visits == 0, 0, log_probs.exp() * visits)
    gradient = expected.scatter_add(3, symbols, -shares)
    return _with_gradient(loss, gradient, acts, (1, 2, 3)), gradient.to(acts.dtype)
