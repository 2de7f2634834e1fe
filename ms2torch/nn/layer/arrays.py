"""`Embedding`, `OneHot`, `Pad` and `Range`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.hints import Init, Operand
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import initializer
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.arrays.joining import Pairs
from ops_map.signatures import PositiveInt, within

__all__ = ["Embedding", "OneHot", "Pad", "Range"]


class Embedding(Cell):
    """Unlike in torch, the row `padding_idx` only starts as zeros: it is trained like the rest."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: mstype.Type = mstype.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = argument(self, "vocab_size", vocab_size, PositiveInt)
        self.embedding_size = argument(self, "embedding_size", embedding_size, PositiveInt)
        self.use_one_hot = argument(self, "use_one_hot", use_one_hot, bool)
        self.dtype = argument(self, "dtype", dtype, mstype.Type)
        self.padding_idx = padding_idx
        # As in MindSpore, `dtype` is that of the one-hot rows and not of the table.
        table = initializer(embedding_table, (vocab_size, embedding_size))
        if padding_idx is not None:
            rows = Annotated[int, within(0, vocab_size, ends="[)")]
            values = table.asnumpy().copy()
            values[argument(self, "padding_idx", padding_idx, rows)] = 0
            table = Tensor(values, table.dtype)
        self.embedding_table = Parameter(table, name="embedding_table")
        self.on_value, self.off_value = Tensor(1.0, dtype), Tensor(0.0, dtype)
        self.gather, self.one_hot, self.array_mul = P.Gather(), P.OneHot(), P.MatMul()
        # Subclasses that write their own construct use these.
        self.expand, self.get_shp, self.shp_flat = P.ExpandDims(), P.Shape(), (-1,)
        self.reshape, self.reshape_flat = P.Reshape(), P.Reshape()

    def _takes_flat_ids(self) -> bool:
        """MindSpore's layer flattens them, and a strategy is written for that."""
        strategy = getattr(self.gather, "attrs", {}).get("in_strategy") or [()]
        return isinstance(strategy[-1], tuple) and len(strategy[-1]) == 1

    def construct(self, ids: Tensor) -> Tensor:
        if not self.use_one_hot:
            if switches.sharding is not None and self._takes_flat_ids():
                rows = self.gather(self.embedding_table, ids.reshape(-1), 0)
                return rows.reshape((*ids.shape, self.embedding_size))
            return self.gather(self.embedding_table, ids, 0)
        rows = self.one_hot(ids.reshape(-1), self.vocab_size, self.on_value, self.off_value)
        return self.array_mul(rows, self.embedding_table).reshape((*ids.shape, self.embedding_size))

    def extend_repr(self) -> str:
        return (
            f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}, "
            f"use_one_hot={self.use_one_hot}, embedding_table={self.embedding_table}, "
            f"dtype={self.dtype}, padding_idx={self.padding_idx}"
        )


class OneHot(Cell):
    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: Operand = 1.0,
        off_value: Operand = 0.0,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.onehot, self.cast = P.OneHot(axis), P.Cast()
        self.depth, self.dtype = depth, dtype
        self.on_value, self.off_value = on_value, off_value

    def construct(self, indices: Tensor) -> Tensor:
        on, off = self.cast(self.on_value, self.dtype), self.cast(self.off_value, self.dtype)
        return self.onehot(indices, self.depth, on, off)


class Pad(Cell):
    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        self.mode = argument(self, "mode", mode, Literal["CONSTANT", "REFLECT", "SYMMETRIC"])
        if not isinstance(paddings, tuple) or not all(
            isinstance(pair, (tuple, list)) for pair in paddings
        ):
            raise located(TypeError, f"Pad: 'paddings' must be a tuple of pairs, not {paddings!r}.")
        if len(paddings) > 4:
            raise located(ValueError, f"Pad: at most 4 axes can be padded, not {len(paddings)}.")
        self.paddings = argument(self, "paddings", paddings, Pairs)
        self.pad: Any = P.Pad(paddings) if self.mode == "CONSTANT" else P.MirrorPad(self.mode)

    def construct(self, x: Tensor) -> Tensor:
        return self.pad(x) if self.mode == "CONSTANT" else self.pad(x, self.paddings)


class Range(Cell):
    """Gives int32 if every argument is an int, and otherwise float32."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        if delta == 0:
            raise located(ValueError, "Range: 'delta' is 0, so the range would never end.")
        values = np.arange(0, start, delta) if limit is None else np.arange(start, limit, delta)
        self.ms_dtype = mstype.float32 if values.dtype.kind == "f" else mstype.int32
        self.result_tensor = Tensor(values, self.ms_dtype)

    def construct(self) -> Tensor:
        return self.result_tensor
