"""Primitives of language models that are more than one `ops_map` function."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.core import context
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.parallel import reshard
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import at_trace_time
from ops_map.transformer import flash_attention, kv_caches
from ops_map.transformer.flash_attention import UNBOUNDED

__all__ = ["FlashAttentionScore", "Morph", "Reshard", "reshard"]

Lengths = Sequence[int] | Tensor | None


class _Deferred(Tensor):
    """A Tensor that is computed when it is first used."""

    __slots__ = ()

    @classmethod
    def of(cls, compute: Callable[[], Sequence[Tensor]], index: int) -> Tensor:
        tensor = object.__new__(cls)
        vars(tensor)["_source"] = (compute, index)
        return tensor

    def __getattr__(self, name: str) -> Any:
        if name != "_t":
            return super().__getattr__(name)
        compute, index = vars(self).pop("_source")
        self._t, self.__class__ = compute()[index]._t, Tensor  # type: ignore[assignment]
        return self._t


@at_trace_time
def _is_boosted() -> bool:
    """Whether MindSpore would use its kernels for inference, as it must for paged attention."""
    asked = context.get_context("jit_config").get("infer_boost")
    return "on" in (asked, os.getenv("MS_ENABLE_INTERNAL_BOOST")) or kv_caches.paging.is_used


class FlashAttentionScore(Primitive):
    """Gives softmax's largest score and its sum, a placeholder, and the attention.

    The first two cost half as much again as the last, and few programs read them.
    """

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = UNBOUNDED,
        next_tokens: int = UNBOUNDED,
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
        key: Tensor,
        value: Tensor,
        real_shift: Tensor | None = None,
        drop_mask: Tensor | None = None,
        padding_mask: Tensor | None = None,
        attn_mask: Tensor | None = None,
        prefix: Lengths = None,
        actual_seq_qlen: Lengths = None,
        actual_seq_kvlen: Lengths = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        mode = self.sparse_mode
        if attn_mask is None and mode == 0 and self.next_tokens == 0 and _is_boosted():
            mode = 3  # The kernel for inference keeps to the band with no mask.
        ends = (actual_seq_qlen, actual_seq_kvlen)
        band = (self.pre_tokens, self.next_tokens)
        attended = call(
            flash_attention.flash_attention_score,
            *(query, key, value, self.head_num, real_shift, drop_mask, padding_mask, attn_mask),
            *(prefix, *ends, self.keep_prob, self.scale_value, *band, 0, self.input_layout, mode),
        )
        settings = (self.head_num, self.input_layout, self.scale_value, mode, band)
        inputs = (query, key, real_shift, attn_mask, prefix, *ends)
        statistics = functools.partial(
            call, flash_attention.softmax_statistics, *inputs, settings=settings
        )
        if torch.compiler.is_dynamo_compiling():
            top, total = statistics()  # The compiler drops what is not read.
        else:
            once = functools.cache(statistics)
            top, total = _Deferred.of(once, 0), _Deferred.of(once, 1)
        return top, total, query.new_zeros((1,)), attended


class _WithBprop(Cell):
    def __init__(self, function: Callable[..., Any], bprop: Callable[..., Any]) -> None:
        super().__init__()
        self.function, self.bprop = function, bprop

    def construct(self, *args: object) -> Any:
        return self.function(*args)


class Morph(Primitive):
    """A function that MindSpore's sharding treats as one operation. Whole inputs just call it."""

    def __init__(
        self,
        fn: Callable[..., Any],
        infer_shape: Callable[..., Any],
        infer_dtype: Callable[..., Any],
        bprop_fn: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__("Morph")
        self.fn = fn if bprop_fn is None else _WithBprop(fn, bprop_fn)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.fn(*args, **kwargs)


class Reshard(Primitive):
    """The next operation moves its inputs as it needs."""

    def __init__(self, in_layout: object, out_layout: object, in_strategy: object) -> None:
        super().__init__("Reshard")

    def __call__(self, tensor: Tensor) -> Tensor:
        return tensor
