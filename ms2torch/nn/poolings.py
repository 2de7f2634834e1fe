"""Pooling layers."""

from typing import Any, Literal

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.ops import generated as P
from ops_map import pooling
from ops_map.signatures import Pair

__all__ = ["MaxPool2d"]


class MaxPool2d(Cell):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        if isinstance(padding, str):  # 1.x has the format in this place.
            padding, data_format = 0, padding
        self.kernel_size, self.stride, self.format = kernel_size, stride, data_format
        self.pad_mode = argument(self, "pad_mode", pad_mode, Literal["VALID", "SAME", "PAD"])
        if self.pad_mode != "PAD":
            if padding != 0 or dilation != 1 or return_indices or ceil_mode:
                raise located(
                    ValueError,
                    "MaxPool2d: padding, dilation, return_indices and ceil_mode need "
                    f"pad_mode='pad', not {pad_mode!r}.",
                )
            self.max_pool = P.MaxPool(kernel_size, stride, pad_mode, data_format)
            return
        argument(self, "data_format", data_format, Literal["NCHW"])
        self._window = {
            "kernel_size": argument(self, "kernel_size", kernel_size, Pair),
            "stride": argument(self, "stride", stride, Pair),
            "padding": padding,
            "dilation": dilation,
            "ceil_mode": ceil_mode,
            "return_indices": return_indices,
        }

    def construct(self, x: Any) -> Any:
        if x.ndim == 3:
            result = self._pool(x.expand_dims(0))
            return tuple([part[0] for part in result]) if isinstance(result, tuple) else result[0]
        return self._pool(x)

    def _pool(self, x: Any) -> Any:
        if self.pad_mode == "PAD":
            return call(pooling.max_pool_padded, x, **self._window)
        return self.max_pool(x)

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"
