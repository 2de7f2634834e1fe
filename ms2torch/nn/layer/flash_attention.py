"""The attention layer of MindSpore 2.1 and 2.2."""

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.tensor import Tensor
from ops_map.signatures import PositiveInt
from ops_map.transformer.flash_attention import flash_attention_score

__all__ = ["FlashAttention"]


class FlashAttention(Cell):
    """Takes (batch, heads, positions, features). Its dropout does not follow `set_train`."""

    def __init__(
        self,
        head_dim: int,
        head_num: int | None = None,
        dropout_rate: float = 0.0,
        prev_block_num: int = 65536,
        next_block_num: int = 65536,
        dp: int = 1,
        mp: int = 1,
        high_precision: bool = False,
        have_attention_mask_batch: bool = True,
        alibi: bool = False,
        use_mqa: bool = False,
    ) -> None:
        super().__init__()
        self.scale = argument(self, "head_dim", head_dim, PositiveInt) ** -0.5
        self.dropout_rate, self.alibi = dropout_rate, alibi

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        alibi_mask: Tensor | None = None,
    ) -> Tensor:
        shift = alibi_mask / self.scale if self.alibi and alibi_mask is not None else alibi_mask
        return call(
            flash_attention_score,
            *(query, key, value, query.shape[1], shift, None, None, attn_mask),
            keep_prob=1 - self.dropout_rate,
            scalar_value=self.scale,
            input_layout="BNSD",
        )
