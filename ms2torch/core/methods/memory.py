"""A Tensor's methods that replace, release or put away its memory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.tensor import Tensor


def _expect_no_gradient(method: str) -> None:
    leave_graph()
    if state.tape is not None:
        raise located(
            NotImplementedError,
            f"Tensor.{method} cannot be followed by a gradient.\nCall it outside the function.",
        )


class TensorMemory(TensorBase):
    __slots__ = ()

    #: A mark of the program's own, which changes no result.
    init_flag = False
    _offloaded_to = ""

    def set_(
        self: Any,
        source: Tensor | torch.UntypedStorage | None = None,
        storage_offset: int = 0,
        size: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
    ) -> Tensor:
        """Share the memory of `source`; with none, become empty."""
        _expect_no_gradient("set_")
        shared = self._t.new_empty(0)
        memory: Any = source
        if isinstance(source, TensorBase):
            memory = residence.disown(source).detach()
            if memory.dtype != shared.dtype:
                raise located(TypeError, f"Tensor.set_: 'source' is not {self.dtype}.")
        if size is not None:
            storage = memory.untyped_storage() if isinstance(memory, torch.Tensor) else memory
            shared.set_(storage, storage_offset, tuple(size), tuple(stride or ()))
        elif memory is not None:
            shared.set_(memory)
        self._t = shared
        return self

    def delete_(self: Any, non_blocking: bool = False) -> Tensor:
        """It keeps its shape, and reads as zeros."""
        _expect_no_gradient("delete_")
        self._t = self._t.new_zeros(()).expand(self.shape)
        return self

    def _offload(self: Any) -> None:
        self.to_("CPU")

    def offload(self: Any, file_path: str) -> bool:
        """Write the raw values to a file, and leave the accelerator. The host keeps them too."""
        leave_graph()
        Path(file_path).write_bytes(self.get_bytes())
        self._offloaded_to = file_path
        self._offload()
        return True

    def offload_file_path(self) -> str:
        return self._offloaded_to

    def _is_marked(self) -> bool:
        return self.init_flag

    #: A Parameter has a bool of this name.
    is_init: Any = _is_marked

    def set_init_flag(self, flag: bool) -> None:
        self.init_flag = flag
