"""The transformer's encoder, with its table of words and its causal mask."""

from collections.abc import Callable

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Init
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import initializer
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ms2torch.parallel._transformer.layers import _LayerNorm
from ms2torch.parallel._transformer.op_parallel_config import (
    EmbeddingOpParallelConfig,
    MoEConfig,
    OpParallelConfig,
    TransformerOpParallelConfig,
    default_dpmp_config,
    default_embedding_parallel_config,
    default_moe_config,
    default_transformer_config,
)
from ms2torch.parallel._transformer.transformer import (
    FeedForward,
    MultiHeadAttention,
    stacked,
)
from ops_map.signatures import PositiveInt

__all__ = ["AttentionMask", "TransformerEncoder", "TransformerEncoderLayer", "VocabEmbedding"]

#: A layer's keys and values.
Present = tuple[Tensor, Tensor]


class VocabEmbedding(Cell):
    """Gives the rows, and the table for the head to share."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        parallel_config: EmbeddingOpParallelConfig = default_embedding_parallel_config,
        param_init: Init = "normal",
    ) -> None:
        super().__init__()
        self.vocab_size, self.embedding_size = vocab_size, embedding_size
        table = initializer(param_init, (vocab_size, embedding_size))
        self.embedding_table = Parameter(table, "embedding_table", parallel_optimizer=False)
        rows = 1 if parallel_config.vocab_emb_dp else parallel_config.model_parallel
        self.gather = P.Gather().shard(((rows, 1), (parallel_config.data_parallel, 1)))

    def construct(self, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.gather(self.embedding_table, input_ids, 0), self.embedding_table


class AttentionMask(Cell):
    """1 where a token that is not padding may see one that is no later."""

    def __init__(
        self, seq_length: int, parallel_config: OpParallelConfig = default_dpmp_config
    ) -> None:
        super().__init__()
        self.seq_length = seq_length

    def construct(self, input_mask: Tensor) -> Tensor:
        kept = (input_mask != 0).astype(mstype.float32).reshape(-1, 1, self.seq_length)
        return F.tril(kept.swapaxes(1, 2) * kept)


class TransformerEncoderLayer(Cell):
    def __init__(
        self,
        batch_size: int | None,
        hidden_size: int,
        ffn_hidden_size: int,
        num_heads: int,
        seq_length: int,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False,
        layernorm_compute_type: mstype.Type = mstype.float32,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        hidden_act: str | type[Cell] = "gelu",
        use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        if moe_config.expert_num > 1:
            raise located(
                NotImplementedError,
                "TransformerEncoderLayer: a 'moe_config' with several experts is not supported.\n"
                "Use the mixture of experts of mindformers.",
            )
        self.layernorm1 = _LayerNorm((hidden_size,)).to_float(layernorm_compute_type)
        self.layernorm2 = _LayerNorm((hidden_size,)).to_float(layernorm_compute_type)
        self.attention = MultiHeadAttention(
            *(batch_size, seq_length, seq_length, hidden_size, num_heads),
            *(hidden_dropout_rate, attention_dropout_rate),
            softmax_compute_type=softmax_compute_type,
            param_init_type=param_init_type,
            use_past=use_past,
            parallel_config=parallel_config,
        )
        self.output = FeedForward(
            hidden_size,
            ffn_hidden_size,
            hidden_dropout_rate,
            hidden_act,
            param_init_type=param_init_type,
            parallel_config=parallel_config,
        )
        self.post_layernorm_residual, self.use_past = post_layernorm_residual, use_past
        self.key_past: Parameter | None = None
        self.value_past: Parameter | None = None
        if use_past:
            rows = argument(self, "batch_size", batch_size, PositiveInt)
            shape = (rows, num_heads, seq_length, hidden_size // num_heads)
            values = F.zeros(shape, mstype.float16)
            self.key_past = Parameter(values.swapaxes(2, 3).copy(), "key_past")
            self.value_past = Parameter(values, "value_past")

    def construct(
        self,
        x: Tensor,
        input_mask: Tensor | None = None,
        init_reset: Tensor | bool = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, Present]:
        """A false `init_reset` empties the cache of keys and values."""
        is_post = self.post_layernorm_residual
        normal = (x if is_post else self.layernorm1(x)).astype(mstype.float16)
        past = [None if p is None else p * init_reset for p in (self.key_past, self.value_past)]
        mixed, present = self.attention(
            normal, normal, normal, input_mask, *past, batch_valid_length
        )
        if self.key_past is not None and self.value_past is not None:
            F.assign(self.key_past, present[0])
            F.assign(self.value_past, present[1])
        x = (normal if is_post else x) + mixed
        normal = self.layernorm2(x).astype(mstype.float16)
        if is_post:
            return self.layernorm1(normal + self.output(normal)), present
        return x + self.output(normal), present


class TransformerEncoder(Cell):
    def __init__(
        self,
        batch_size: int | None,
        num_layers: int,
        hidden_size: int,
        ffn_hidden_size: int,
        seq_length: int,
        num_heads: int,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        hidden_act: str | type[Cell] = "gelu",
        post_layernorm_residual: bool = False,
        layernorm_compute_type: mstype.Type = mstype.float32,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        lambda_func: Callable[..., None] | None = None,
        offset: int = 0,
        use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:
        super().__init__()

        def make() -> Cell:
            return TransformerEncoderLayer(
                *(batch_size, hidden_size, ffn_hidden_size, num_heads, seq_length),
                *(attention_dropout_rate, hidden_dropout_rate, post_layernorm_residual),
                *(layernorm_compute_type, softmax_compute_type, param_init_type),
                *(hidden_act, use_past, moe_config),
                parallel_config=parallel_config,
            )

        self.num_layers = num_layers
        self.blocks = stacked(make, num_layers, lambda_func, offset, parallel_config)

    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None,
        init_reset: Tensor | bool = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, tuple[Present, ...]]:
        presents = []
        for block in self.blocks:
            hidden_states, present = block(
                hidden_states, attention_mask, init_reset, batch_valid_length
            )
            presents.append(present)
        return hidden_states, tuple(presents)
