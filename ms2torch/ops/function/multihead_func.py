"""`nn.MultiheadAttention` as a function of its weights, and the parts that libraries import."""

from collections.abc import Sequence

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.arrays.padding import pad
from ops_map.linalg.products import dense
from ops_map.nn import attention


def _expect(holds: bool, cause: str) -> None:
    if not holds:
        raise located(ValueError, f"multi_head_attention_forward: {cause}")


def _check_qkv_shape(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Whether there is a batch axis."""
    ranks = (query_ndim, key_ndim, value_ndim)
    _expect(
        ranks in ((2, 2, 2), (3, 3, 3)),
        f"'query', 'key' and 'value' must all have 2 axes or all have 3, but have {ranks}.",
    )
    return query_ndim == 3


def _check_kpm_shape(query_ndim: int, kmp_ndim: int) -> None:
    _expect(
        kmp_ndim == query_ndim - 1,
        f"'key_padding_mask' must have {query_ndim - 1} axes, but has {kmp_ndim}.",
    )


def _check_attn_mask_shape(
    query_ndim: int,
    query_shape: Sequence[int],
    key_shape: Sequence[int],
    attn_mask_ndim: int,
    attn_mask_shape: Sequence[int],
    num_heads: int,
) -> None:
    _expect(attn_mask_ndim in (2, 3), f"'attn_mask' must have 2 or 3 axes, not {attn_mask_ndim}.")
    if (query_ndim, attn_mask_ndim) == (2, 3):
        wanted = (num_heads, query_shape[0], key_shape[0])
        _expect(
            tuple(attn_mask_shape) == wanted,
            f"'attn_mask' must have shape {wanted}, not {attn_mask_shape}.",
        )


def _inner_dropout(x: Tensor, p: float, training: bool) -> Tensor:
    return P.Dropout(1.0 - p)(x)[0] if training and p else x


def _inner_pad(x: Tensor, padding: Sequence[int], value: float | None = None) -> Tensor:
    return call(pad, x, padding, value, mode="constant")


def _in_projection(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    w_q: Tensor,
    w_k: Tensor,
    w_v: Tensor,
    b_q: Tensor | None = None,
    b_k: Tensor | None = None,
    b_v: Tensor | None = None,
) -> tuple[Tensor, ...]:
    return call(dense, q, w_q, b_q), call(dense, k, w_k, b_k), call(dense, v, w_v, b_v)


def _thirds(x: Tensor | None, axis: int = 0) -> tuple[Tensor, ...]:
    return (None,) * 3 if x is None else tuple(P.Split(axis, 3)(x))  # type: ignore[return-value]


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None, k_is_v: bool, q_is_k: bool
) -> tuple[Tensor, ...]:
    if k_is_v and q_is_k:
        return _thirds(call(dense, q, w, b), -1)
    return _in_projection(q, k, k if k_is_v else v, *_thirds(w), *_thirds(b))


def _hidden_future(query: Tensor, key: Tensor, axis: int) -> Tensor:
    return P.Ones()((query.shape[axis], key.shape[axis]), mstype.bool_).triu(1)


def _scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    is_training: bool,
    dtype: mstype.Type = mstype.float32,
) -> tuple[Tensor, Tensor]:
    """The result and the weights. `attn_mask` is added to the scores."""
    scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(-2, -1)
    if is_causal:
        scores = scores.masked_fill(_hidden_future(query, key, -2), float("-inf"))
    elif attn_mask is not None:
        scores = scores + attn_mask
    weights = _inner_dropout(P.Softmax()(scores), dropout_p, is_training)
    return weights @ value, weights


def _heads_joined(static: Tensor, query: Tensor, num_heads: int) -> Tensor:
    """From (batch * heads, length, width) to the layout of `query`."""
    batch, width = query.shape[1] if query.ndim == 3 else 1, query.shape[-1] // num_heads
    _expect(
        static.ndim == 3 and static.shape[::2] == (batch * num_heads, width),
        f"a static key or value must have shape ({batch * num_heads}, length, {width}), "
        f"not {static.shape}.",
    )
    return static.swapaxes(0, 1).reshape(static.shape[1], *query.shape[1:])


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: mstype.Type = mstype.float32,
) -> tuple[Tensor, Tensor]:
    """The result and the weights, in the dtype of the inputs.

    `is_causal` hides the later keys, in place of `attn_mask`. MindSpore adds 1 to the scores of the
    others instead.
    """
    _check_qkv_shape(query.ndim, key.ndim, value.ndim)
    width = query.shape[-1]
    _expect(width == embed_dim_to_check, f"'query' is {width} wide, not {embed_dim_to_check}.")
    _expect(width % num_heads == 0, f"a width of {width} does not split into {num_heads} heads.")
    learned = [bias for bias in (bias_k, bias_v) if bias is not None]
    _expect(len(learned) != 1, "give both of 'bias_k' and 'bias_v', or neither.")
    _expect(
        not learned or (static_k is None and static_v is None),
        "'bias_k' and 'bias_v' cannot go with 'static_k' or 'static_v'.",
    )
    if use_separate_proj_weight:
        weights = [w for w in (q_proj_weight, k_proj_weight, v_proj_weight) if w is not None]
        _expect(len(weights) == 3, "'use_separate_proj_weight' needs all three weights.")
        q, k, v = _in_projection(query, key, value, *weights, *_thirds(in_proj_bias))
    else:
        _expect(in_proj_weight is not None, "'in_proj_weight' is None.")
        packed = (in_proj_weight, in_proj_bias, k_is_v, q_is_k)
        q, k, v = _in_projection_packed(query, key, value, *packed)  # type: ignore[arg-type]
    k = k if static_k is None else _heads_joined(static_k, q, num_heads)
    v = v if static_v is None else _heads_joined(static_v, q, num_heads)
    mixed, found = call(
        attention.attend,
        *(q, k, v, learned, _hidden_future(q, k, 0) if is_causal else attn_mask, key_padding_mask),
        num_heads=num_heads,
        batch_first=False,
        add_zero_attn=add_zero_attn,
        dropout=dropout_p if training else 0.0,
        need_weights=True,
        average_weights=average_attn_weights,
    )
    return call(dense, mixed, out_proj_weight, out_proj_bias), found
