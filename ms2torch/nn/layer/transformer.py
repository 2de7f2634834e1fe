"""`MultiheadAttention` and the Transformer that is built from it."""

import copy
import math
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Activation, Nested
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import HeUniform, Uniform, initializer
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import GELU, ReLU
from ms2torch.nn.layer.basic import Dense, Dropout
from ms2torch.nn.layer.container import CellList
from ms2torch.nn.layer.normalization import LayerNorm
from ops_map.arrays import joining
from ops_map.linalg import products
from ops_map.nn import attention
from ops_map.signatures import PositiveInt, Probability

__all__ = [
    "MultiheadAttention",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]


def _dense(inputs: int, outputs: int, dtype: mstype.Type, has_bias: bool = True) -> Dense:
    """Drawn by its fan-in in every release."""
    inits = HeUniform(math.sqrt(5)), Uniform(1 / math.sqrt(inputs))
    return Dense(inputs, outputs, *inits, has_bias, dtype=dtype)


def _thirds(x: Tensor, axis: int) -> Any:
    return (None,) * 3 if x is None else call(joining.split, x, axis=axis, output_num=3)


class MultiheadAttention(Cell):
    """Without `need_weights` the result is a tuple of one Tensor."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: mstype.Type | None = mstype.float32,
    ) -> None:
        super().__init__()
        self.embed_dim = argument(self, "embed_dim", embed_dim, PositiveInt)
        self.num_heads = argument(self, "num_heads", num_heads, PositiveInt)
        if embed_dim % num_heads:
            raise located(
                ValueError,
                f"{self.cls_name}: an 'embed_dim' of {embed_dim} does not split into "
                f"{num_heads} heads.",
            )
        self.head_dim = embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout = argument(self, "dropout", dropout, Probability)
        self.add_zero_attn, self.batch_first = add_zero_attn, batch_first
        self.dtype = dtype or mstype.float32
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == embed_dim

        def parameter(wanted: bool, init: str, *shape: int) -> Any:
            return Parameter(initializer(init, shape, self.dtype)) if wanted else None

        self.in_proj_weight = parameter(packed, "xavier_uniform", 3 * embed_dim, embed_dim)
        self.q_proj_weight = parameter(not packed, "xavier_uniform", embed_dim, embed_dim)
        self.k_proj_weight = parameter(not packed, "xavier_uniform", embed_dim, self.kdim)
        self.v_proj_weight = parameter(not packed, "xavier_uniform", embed_dim, self.vdim)
        self.in_proj_bias = parameter(has_bias, "zeros", 3 * embed_dim)
        self.out_proj = _dense(embed_dim, embed_dim, self.dtype, has_bias)
        self.bias_k = parameter(add_bias_kv, "xavier_normal", 1, 1, embed_dim)
        self.bias_v = parameter(add_bias_kv, "xavier_normal", 1, 1, embed_dim)

    def _project(self, query: Tensor, key: object, value: object) -> Any:
        if not self._qkv_same_embed_dim:
            weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        elif query is key and key is value:
            together = call(products.dense, query, self.in_proj_weight, self.in_proj_bias)
            return _thirds(together, -1)
        else:
            weights = _thirds(self.in_proj_weight, 0)
        inputs = zip((query, key, value), weights, _thirds(self.in_proj_bias, 0), strict=True)
        return [call(products.dense, x, weight, bias) for x, weight, bias in inputs]

    def construct(
        self,
        query: Tensor,
        key: object,
        value: object,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> Any:
        found = call(
            attention.attend,
            *self._project(query, key, value),
            () if self.bias_k is None else (self.bias_k, self.bias_v),
            attn_mask,
            key_padding_mask,
            num_heads=self.num_heads,
            batch_first=self.batch_first,
            add_zero_attn=self.add_zero_attn,
            dropout=self.dropout if self.training else 0.0,
            need_weights=need_weights,
            average_weights=average_attn_weights,
        )
        return self.out_proj(found[0]), *found[1:]


class _TransformerLayer(Cell):
    """Attention, in a decoder also to the memory, and then two dense layers."""

    _has_memory: bool

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.dim_feedforward = d_model, nhead, dim_feedforward
        self.dropout_num, self.layernorm_eps, self.dtype = dropout, layer_norm_eps, dtype
        self.batch_first, self.norm_first = batch_first, norm_first

        def attention_layer() -> Cell:
            return MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)

        def norm() -> Cell:
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        self.self_attn = attention_layer()
        if self._has_memory:
            self.multihead_attn = attention_layer()
        self.dense1 = _dense(d_model, dim_feedforward, dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = _dense(dim_feedforward, d_model, dtype)
        self.norm1, self.norm2 = norm(), norm()
        self.dropout1, self.dropout2 = Dropout(p=dropout), Dropout(p=dropout)
        if self._has_memory:
            self.norm3, self.dropout3 = norm(), Dropout(p=dropout)
        self.activation1 = activation
        if not callable(activation) and activation not in ("relu", "gelu"):
            raise located(
                ValueError,
                f"{self.cls_name}: 'activation' must be 'relu', 'gelu' or a function, "
                f"not {activation!r}.",
            )
        if isinstance(activation, str):
            activation = ReLU() if activation == "relu" else GELU(approximate=False)
        self.activation = activation

    def _settings(self) -> tuple[Any, ...]:
        """The arguments that this layer was made with."""
        sizes = (self.d_model, self.nhead, self.dim_feedforward)
        order = (self.batch_first, self.norm_first)
        return *sizes, self.dropout_num, self.activation1, self.layernorm_eps, *order, self.dtype

    def _residual(self, x: Tensor, norm: Any, block: Any, *inputs: Nested) -> Any:
        if self.norm_first:
            return x + block(norm(x), *inputs)
        return norm(x + block(x, *inputs))

    def _sa_block(self, x: Tensor, attn_mask: Tensor, key_padding_mask: Tensor) -> Any:
        return self.dropout1(self.self_attn(x, x, x, key_padding_mask, False, attn_mask)[0])

    def _ff_block(self, x: Tensor) -> Any:
        x = self.dense2(self.dropout(self.activation(self.dense1(x))))
        return self.dropout3(x) if self._has_memory else self.dropout2(x)


class TransformerEncoderLayer(_TransformerLayer):
    _has_memory = False

    def construct(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
    ) -> Any:
        x = self._residual(src, self.norm1, self._sa_block, src_mask, src_key_padding_mask)
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_TransformerLayer):
    _has_memory = True

    def _mha_block(
        self, x: Tensor, mem: object, attn_mask: Tensor, key_padding_mask: Tensor
    ) -> Any:
        return self.dropout2(
            self.multihead_attn(x, mem, mem, key_padding_mask, False, attn_mask)[0]
        )

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Any:
        x = self._residual(tgt, self.norm1, self._sa_block, tgt_mask, tgt_key_padding_mask)
        masks = (memory_mask, memory_key_padding_mask)
        x = self._residual(x, self.norm2, self._mha_block, memory, *masks)
        return self._residual(x, self.norm3, self._ff_block)


def _stack(kind: type[_TransformerLayer], pattern: _TransformerLayer, count: int) -> CellList:
    """As in MindSpore, `pattern` gives only its settings. The copies start with equal weights."""
    layer = kind(*pattern._settings())
    return CellList([copy.deepcopy(layer) for _ in range(count)])


class TransformerEncoder(Cell):
    def __init__(self, encoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        argument(self, "encoder_layer", encoder_layer, TransformerEncoderLayer)
        self.layers = _stack(TransformerEncoderLayer, encoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm

    def construct(
        self, src: Any, src_mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None
    ) -> Any:
        for layer in self.layers:
            src = layer(src, src_mask, src_key_padding_mask)
        return src if self.norm is None else self.norm(src)


class TransformerDecoder(Cell):
    def __init__(self, decoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        argument(self, "decoder_layer", decoder_layer, TransformerDecoderLayer)
        self.layers = _stack(TransformerDecoderLayer, decoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm

    def construct(
        self,
        tgt: Any,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Any:
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        for layer in self.layers:
            tgt = layer(tgt, memory, *masks)
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Cell):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        settings = (d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps)

        def half(custom: Any, stack: Any, layer: Any, count: int) -> Any:
            if custom is not None:
                return custom
            norm = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
            return stack(layer(*settings, batch_first, norm_first, dtype), count, norm)

        self.encoder = half(
            custom_encoder, TransformerEncoder, TransformerEncoderLayer, num_encoder_layers
        )
        self.decoder = half(
            custom_decoder, TransformerDecoder, TransformerDecoderLayer, num_decoder_layers
        )
        for parameter in self.get_parameters():
            if parameter.ndim > 1:
                parameter.set_data(initializer("xavier_uniform", parameter.shape, parameter.dtype))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
    ) -> Any:
        memory = self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
