"""The two halves of a transformer's layer."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch import nn
from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functional as F
from ms2torch.parallel._transformer.layers import _Linear
from ms2torch.parallel._transformer.op_parallel_config import (
    OpParallelConfig,
    TransformerOpParallelConfig,
    default_dpmp_config,
    default_transformer_config,
)

__all__ = ["FeedForward", "MultiHeadAttention", "default_transformer_config"]

_HIDDEN_SCORE = -10000.0


def _in_pairs(firsts: Sequence[_Linear], second: _Linear, config: OpParallelConfig) -> None:
    """The first layers cut their outputs and the second its inputs, so only its sum is sent."""
    dp, mp = config.data_parallel, config.model_parallel
    for first in firsts:
        first.shard(((dp, 1), (mp, 1) if first.transpose_b else (1, mp)))
    second.shard(((dp, mp), (mp, 1)))


class FeedForward(Cell):
    """It computes in float16, whatever its input is."""

    def __init__(
        self,
        hidden_size: int,
        ffn_hidden_size: int,
        dropout_rate: float,
        hidden_act: str | type[Cell] | None = "gelu",
        expert_num: int = 1,
        expert_group_size: int | None = None,
        param_init_type: mstype.Type = mstype.float32,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        shared: dict[str, Any] = {
            "transpose_b": False,
            "expert_num": expert_num,
            "outer_batch": parallel_config.data_parallel
            // getattr(parallel_config, "expert_parallel", 1),
            "param_init_type": param_init_type,
        }
        self.mapping = _Linear(hidden_size, ffn_hidden_size, activation=hidden_act, **shared)
        self.projection = _Linear(ffn_hidden_size, hidden_size, **shared)
        if expert_num == 1:
            _in_pairs([self.mapping], self.projection, parallel_config)
        self.dropout = nn.Dropout(p=dropout_rate)

    def construct(self, x: Tensor) -> Tensor:
        return self.dropout(self.projection(self.mapping(x.astype(mstype.float16))))


class MultiHeadAttention(Cell):
    """A 1 in the mask shows a key. Also gives the keys and the values, for later steps."""

    def __init__(
        self,
        batch_size: int | None,
        src_seq_length: int,
        tgt_seq_length: int,
        hidden_size: int,
        num_heads: int,
        hidden_dropout_rate: float = 0.1,
        attention_dropout_rate: float = 0.1,
        compute_dtype: mstype.Type = mstype.float16,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        use_past: bool = False,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        if hidden_size % num_heads:
            raise located(ValueError, f"{hidden_size} features do not make {num_heads} heads.")

        def square(transpose_b: bool = True) -> _Linear:
            return _Linear(
                *(hidden_size, hidden_size),
                transpose_b=transpose_b,
                compute_dtype=compute_dtype,
                param_init_type=param_init_type,
            )

        self.projection = square(False)
        self.dense1, self.dense2, self.dense3 = square(), square(), square()
        _in_pairs([self.dense1, self.dense2, self.dense3], self.projection, parallel_config)
        self.dropout = nn.Dropout(p=hidden_dropout_rate)
        self.prob_dropout = nn.Dropout(p=attention_dropout_rate)
        self.src_seq_length, self.tgt_seq_length = src_seq_length, tgt_seq_length
        self.n_head, self.size_per_head = num_heads, hidden_size // num_heads
        self.dtype, self.softmax_dtype = compute_dtype, softmax_compute_type
        self.use_past, self.is_first_iteration = use_past, True

    def _heads(self, dense: Cell, x: Tensor, length: int) -> Tensor:
        heads = dense(x.astype(self.dtype)).reshape(-1, length, self.n_head, self.size_per_head)
        return heads.swapaxes(1, 2)

    def construct(
        self,
        query_tensor: Tensor,
        key_tensor: Tensor,
        value_tensor: Tensor,
        attention_mask: Tensor | None,
        key_past: Any = None,
        value_past: Any = None,
        batch_valid_length: Any = None,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        is_step = self.use_past and not self.is_first_iteration
        rows, columns = (1, 1) if is_step else (self.src_seq_length, self.tgt_seq_length)
        query = self._heads(self.dense1, query_tensor, rows)
        key = self._heads(self.dense2, key_tensor, columns).swapaxes(2, 3)
        value = self._heads(self.dense3, value_tensor, columns)
        shown, present = attention_mask, (key, value)
        if self.use_past:
            places = F.arange(self.src_seq_length).reshape(1, 1, 1, -1)
            if is_step:  # The cache holds zeros after its last key.
                filled = (key_past[:, :1, :1] != 0).astype(mstype.int64).sum(3, keepdims=True)
                own, shown = (places == filled).astype(self.dtype), places <= filled
                present = key, value = key_past + key * own, value_past + value * own.swapaxes(2, 3)
            else:
                kept = (places < batch_valid_length.reshape(-1, 1, 1, 1)).astype(self.dtype)
                present = key * kept, value * kept.swapaxes(2, 3)
        # Each side takes half of the scale, so that float16 does not overflow.
        root = self.size_per_head**0.25
        scores = F.matmul(query / root, key / root).astype(self.softmax_dtype)
        if shown is not None:
            shown = shown[:, None] if shown.ndim == 3 else shown
            scores = scores + (1 - shown.astype(self.softmax_dtype)) * _HIDDEN_SCORE
        weights = self.prob_dropout(F.softmax(scores, -1).astype(self.dtype))
        mixed = F.matmul(weights, value).swapaxes(1, 2).reshape(query_tensor.shape)
        return self.dropout(self.projection(mixed)).astype(query_tensor.dtype), present


def _get_lambda_func(total_layer: int | None = None) -> Callable[..., None]:
    """The function that gives each layer its stage, and has it recomputed."""

    def ready(
        network: Cell,
        layer_id: int,
        offset: int,
        parallel_config: TransformerOpParallelConfig,
        layers: int,
    ) -> None:
        count, stages = total_layer or layers, parallel_config.pipeline_stage
        if count < stages:
            raise located(ValueError, f"{count} layers cannot fill {stages} pipeline stages.")
        network.pipeline_stage = min((layer_id + offset) // (count // stages), stages - 1)
        if getattr(parallel_config.recompute, "recompute", parallel_config.recompute):
            network.recompute()

    return ready


def stacked(
    make: Callable[[], Cell],
    count: int,
    lambda_func: Callable[..., None] | None,
    offset: int,
    config: TransformerOpParallelConfig,
) -> nn.CellList:
    """Each layer gets its stage before the next is made."""
    blocks, ready = nn.CellList(), lambda_func or _get_lambda_func()
    for i in range(count):
        block = make()
        ready(block, layer_id=i, layers=count, offset=offset, parallel_config=config)
        blocks.append(block)
    return blocks
