"""The transformer's decoder, and the whole of encoder and decoder."""

from collections.abc import Callable
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.parallel._transformer.encoder import TransformerEncoder, TransformerEncoderLayer
from ms2torch.parallel._transformer.layers import _LayerNorm
from ms2torch.parallel._transformer.op_parallel_config import (
    MoEConfig,
    OpParallelConfig,
    TransformerOpParallelConfig,
    default_dpmp_config,
    default_moe_config,
    default_transformer_config,
)
from ms2torch.parallel._transformer.transformer import MultiHeadAttention, _get_lambda_func, stacked

__all__ = ["Transformer", "TransformerDecoder", "TransformerDecoderLayer"]


class TransformerDecoderLayer(Cell):
    def __init__(
        self,
        hidden_size: int,
        ffn_hidden_size: int,
        num_heads: int,
        batch_size: int | None,
        src_seq_length: int,
        tgt_seq_length: int,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False,
        use_past: bool = False,
        layernorm_compute_type: mstype.Type = mstype.float32,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        hidden_act: str | type[Cell] = "gelu",
        moe_config: MoEConfig = default_moe_config,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        if use_past:
            raise located(ValueError, "TransformerDecoderLayer has no cache for use_past=True.")
        rates = hidden_dropout_rate, attention_dropout_rate
        like = TransformerEncoderLayer(
            *(batch_size, hidden_size, ffn_hidden_size, num_heads, tgt_seq_length),
            *(attention_dropout_rate, hidden_dropout_rate, False, layernorm_compute_type),
            *(softmax_compute_type, param_init_type, hidden_act),
            moe_config=moe_config,
            parallel_config=parallel_config,
        )
        self.layernorm1, self.layernorm2 = like.layernorm1, like.layernorm2
        self.attention = like.attention
        self.cross_attention = MultiHeadAttention(
            *(batch_size, tgt_seq_length, src_seq_length, hidden_size, num_heads, *rates),
            softmax_compute_type=softmax_compute_type,
            param_init_type=param_init_type,
            parallel_config=parallel_config,
        )
        self.cross_attention_layernorm = _LayerNorm((hidden_size,)).to_float(layernorm_compute_type)
        self.output, self.post_layernorm_residual = like.output, post_layernorm_residual
        self.update_parameters_name()

    def construct(
        self,
        hidden_stats: Tensor,
        decoder_mask: Tensor | None,
        encoder_output: Tensor | None = None,
        memory_mask: Tensor | None = None,
        init_reset: Tensor | bool = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        is_post, normal = self.post_layernorm_residual, self.layernorm1(hidden_stats).half()
        mixed, present = self.attention(normal, normal, normal, decoder_mask)
        x = (normal if is_post else hidden_stats) + mixed
        if encoder_output is not None:
            normal, memory = self.cross_attention_layernorm(x).half(), encoder_output.half()
            mixed, crossed = self.cross_attention(normal, memory, memory, memory_mask)
            x, present = (normal if is_post else x) + mixed, present + crossed
        normal = self.layernorm2(x).half()
        return (normal if is_post else x) + self.output(normal), present


class TransformerDecoder(Cell):
    def __init__(
        self,
        num_layers: int,
        batch_size: int | None,
        hidden_size: int,
        ffn_hidden_size: int,
        src_seq_length: int,
        tgt_seq_length: int,
        num_heads: int,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False,
        layernorm_compute_type: mstype.Type = mstype.float32,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        hidden_act: str | type[Cell] = "gelu",
        lambda_func: Callable[..., None] | None = None,
        use_past: bool = False,
        offset: int = 0,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:
        super().__init__()

        def make() -> Cell:
            return TransformerDecoderLayer(
                *(hidden_size, ffn_hidden_size, num_heads, batch_size),
                *(src_seq_length, tgt_seq_length, attention_dropout_rate, hidden_dropout_rate),
                *(post_layernorm_residual, use_past, layernorm_compute_type, softmax_compute_type),
                *(param_init_type, hidden_act, moe_config, parallel_config),
            )

        self.num_layers = num_layers
        self.blocks = stacked(make, num_layers, lambda_func, offset, parallel_config)

    def construct(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None,
        encoder_output: Tensor | None = None,
        memory_mask: Tensor | None = None,
        init_reset: Tensor | bool = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, tuple[Any, ...]]:
        presents = []
        for block in self.blocks:
            hidden_states, own = block(hidden_states, attention_mask, encoder_output, memory_mask)
            presents.append(own)
        return hidden_states, tuple(presents)


class Transformer(Cell):
    """Gives its output, and then the keys and values of the encoder and of the decoder."""

    def __init__(
        self,
        hidden_size: int,
        batch_size: int | None,
        ffn_hidden_size: int,
        src_seq_length: int,
        tgt_seq_length: int,
        encoder_layers: int = 3,
        decoder_layers: int = 3,
        num_heads: int = 2,
        attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1,
        hidden_act: str | type[Cell] = "gelu",
        post_layernorm_residual: bool = False,
        layernorm_compute_type: mstype.Type = mstype.float32,
        softmax_compute_type: mstype.Type = mstype.float32,
        param_init_type: mstype.Type = mstype.float32,
        lambda_func: Callable[..., None] | None = None,
        use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:
        super().__init__()
        if encoder_layers < 1:
            raise located(ValueError, "Transformer needs an encoder.\nUse TransformerDecoder.")
        shared: dict[str, Any] = {
            "batch_size": batch_size,
            "hidden_size": hidden_size,
            "ffn_hidden_size": ffn_hidden_size,
            "num_heads": num_heads,
            "attention_dropout_rate": attention_dropout_rate,
            "hidden_dropout_rate": hidden_dropout_rate,
            "hidden_act": hidden_act,
            "post_layernorm_residual": post_layernorm_residual,
            "layernorm_compute_type": layernorm_compute_type,
            "softmax_compute_type": softmax_compute_type,
            "param_init_type": param_init_type,
            "lambda_func": lambda_func or _get_lambda_func(encoder_layers + decoder_layers),
            "use_past": use_past,
            "moe_config": moe_config,
            "parallel_config": parallel_config,
        }
        self.encoder = TransformerEncoder(
            num_layers=encoder_layers, seq_length=src_seq_length, **shared
        )
        self.decoder: TransformerDecoder | None = None
        if decoder_layers > 0:
            shared |= {"src_seq_length": src_seq_length, "tgt_seq_length": tgt_seq_length}
            self.decoder = TransformerDecoder(decoder_layers, offset=encoder_layers, **shared)

    def construct(
        self,
        encoder_inputs: Tensor,
        encoder_masks: Tensor | None,
        decoder_inputs: Tensor | None = None,
        decoder_masks: Tensor | None = None,
        memory_mask: Tensor | None = None,
        init_reset: Tensor | bool = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, Any, Any]:
        memory, present = self.encoder(
            encoder_inputs, encoder_masks, init_reset, batch_valid_length
        )
        if self.decoder is None:
            return memory, present, None
        output, own = self.decoder(decoder_inputs, decoder_masks, memory, memory_mask)
        return output, present, own
