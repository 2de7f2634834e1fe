"""Ascend's fused primitives, as spellings of the functions that do the same."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.ops.functional import flash_attention_score

__all__ = ["FlashAttentionScore"]


class FlashAttentionScore(Primitive):
    """The first three results are for MindSpore's own backward kernel, and are None here."""

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = 2147483647,
        next_tokens: int = 2147483647,
        inner_precise: int = 0,
        input_layout: str = "BSH",
        sparse_mode: int = 0,
    ) -> None:
        super().__init__("FlashAttentionScore")
        self.head_num, self.keep_prob, self.scale_value = head_num, keep_prob, scale_value
        self.pre_tokens, self.next_tokens = pre_tokens, next_tokens
        self.input_layout, self.sparse_mode = input_layout, sparse_mode

    def __call__(
        self,
        query: Tensor,
        key: Any,
        value: Any,
        real_shift: Tensor | None = None,
        drop_mask: Tensor | None = None,
        padding_mask: Tensor | None = None,
        attn_mask: Tensor | None = None,
        prefix: Any = None,
        actual_seq_qlen: Sequence[int] | None = None,
        actual_seq_kvlen: Sequence[int] | None = None,
    ) -> Any:
        attended = flash_attention_score(
            *(query, key, value, self.head_num, real_shift, drop_mask, padding_mask, attn_mask),
            *(prefix, actual_seq_qlen, actual_seq_kvlen, self.keep_prob, self.scale_value),
            *(self.pre_tokens, self.next_tokens, 0, self.input_layout, self.sparse_mode),
        )
        return None, None, None, attended
