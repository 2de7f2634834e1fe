"""The embedding layers of recommendation models."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Init
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import initializer
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.arrays import segments
from ops_map.math import clipping
from ops_map.signatures import NonNegativeInt, PositiveInt, positive

__all__ = ["EmbeddingLookup", "MultiFieldEmbeddingLookup"]


class EmbeddingLookup(Cell):
    """With target='CPU', an index outside the table gives zeros.

    The slices and the cache choose where MindSpore keeps the table, and change no result.
    """

    BATCH_SLICE = "batch_slice"
    FIELD_SLICE = "field_slice"
    TABLE_ROW_SLICE = "table_row_slice"
    TABLE_COLUMN_SLICE = "table_column_slice"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: Sequence[Any] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        vocab_cache_size: Any = 0,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        if isinstance(vocab_cache_size, mstype.Type):  # The latest releases have no cache.
            vocab_cache_size, dtype = 0, vocab_cache_size
        self.sparse = argument(self, "sparse", sparse, bool)
        self.vocab_size = argument(self, "vocab_size", vocab_size, PositiveInt)
        self.embedding_size = argument(self, "embedding_size", embedding_size, PositiveInt)
        self.vocab_cache_size = argument(self, "vocab_cache_size", vocab_cache_size, NonNegativeInt)
        self.target = argument(self, "target", target, Literal["CPU", "DEVICE"])
        if self.target == "CPU" and not sparse:
            raise located(
                ValueError,
                f"{self.cls_name}: target='CPU' needs sparse=True.\nPass target='DEVICE'.",
            )
        self.gatherv2 = P.SparseGatherV2() if sparse else P.Gather()
        self.embeddinglookup = P.EmbeddingLookup()
        table = initializer(param_init, (vocab_size, embedding_size), dtype)
        self.embedding_table = Parameter(table, "embedding_table", parallel_optimizer=not sparse)
        self.max_norm = None
        if max_norm is not None:
            limit = argument(self, "max_norm", max_norm, Annotated[float, positive])
            self.max_norm = Tensor(limit, mstype.float32)

    def _look_up(self, indices: Tensor) -> Tensor:
        pick = self.embeddinglookup if self.target == "CPU" else self.gatherv2
        return self._limited(pick(self.embedding_table, indices, 0))

    def _limited(self, rows: Tensor) -> Tensor:
        if self.max_norm is None:
            return rows
        return call(clipping.limit_norm, rows, self.max_norm, axis=-1)

    def construct(self, indices: Tensor) -> Tensor:
        return self._look_up(indices)


class MultiFieldEmbeddingLookup(EmbeddingLookup):
    OPERATOR_SUM = "SUM"
    OPERATOR_MEAN = "MEAN"
    OPERATOR_MAX = "MAX"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        field_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        feature_num_list: Sequence[Any] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        operator: str = "SUM",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        placement = (target, slice_mode, feature_num_list)
        super().__init__(
            vocab_size, embedding_size, param_init, *placement, max_norm, sparse, dtype=dtype
        )
        self.field_size = argument(self, "field_size", field_size, PositiveInt)
        self.operator = argument(self, "operator", operator, Literal["SUM", "MEAN", "MAX"])

    def construct(self, input_indices: Tensor, input_values: Any, field_ids: Any) -> Any:  # type: ignore[override]
        given = (
            ("input_indices", input_indices, (mstype.int32, mstype.int64)),
            ("input_values", input_values, (mstype.float32,)),
            ("field_ids", field_ids, (mstype.int32,)),
        )
        for name, x, _ in given:
            if x.ndim != 2 or x.shape != input_indices.shape:
                raise located(
                    ValueError,
                    f"{self.cls_name}: the inputs must be matrices of one shape, "
                    f"but '{name}' has shape {x.shape}.",
                )
        for name, x, dtypes in given:
            if x.dtype not in dtypes:
                raise located(
                    TypeError, f"{self.cls_name}: '{name}' must be {dtypes[0]}, not {x.dtype}."
                )
        inputs = (self._look_up(input_indices), input_values, field_ids)
        return call(
            segments.merge_fields, *inputs, field_size=self.field_size, operator=self.operator
        )
