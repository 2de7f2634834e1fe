"""A Tensor's memory: where it is, its bytes, and sharing it with other libraries."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch.utils import dlpack as torch_dlpack

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hardware import devices, residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, unwrap, wrap_host, wrap_tensor
from ops_map.environment import current_device
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ms2torch.core.tensor import Tensor

__all__ = ["from_dlpack", "frombuffer", "swap_tensors", "to_dlpack"]


def to_dlpack(tensor: TensorBase) -> object:
    leave_graph()
    argument("to_dlpack", "tensor", tensor, TensorBase)
    return torch_dlpack.to_dlpack(residence.disown(tensor).detach())


def from_dlpack(dlpack: object) -> Tensor:
    """Memory that is on another device than the program's is copied there."""
    leave_graph()
    values = torch.from_dlpack(dlpack)
    return wrap_host(values, is_shared=True) if values.is_cpu else wrap_tensor(values)


def frombuffer(buffer: Any, dtype: mstype.Type, count: int = -1, offset: int = 0) -> Tensor:
    """A buffer that may not be written, such as `bytes`, is copied."""
    leave_graph()
    argument("frombuffer", "dtype", dtype, mstype.Type)
    buffer = bytearray(buffer) if memoryview(buffer).readonly else buffer
    values = torch.frombuffer(buffer, dtype=unwrap(dtype), count=count, offset=offset)
    return wrap_host(values, is_shared=True)


def swap_tensors(t1: TensorBase, t2: TensorBase) -> None:
    """Each takes the other's values, class and attributes."""
    leave_graph()
    if state.tape is not None:
        raise located(RuntimeError, "swap_tensors cannot be called under a gradient.")
    t1._t, t2._t = residence.disown(t2), residence.disown(t1)
    t1.__class__, t2.__class__ = type(t2), type(t1)
    t1.__dict__, t2.__dict__ = vars(t2), vars(t1)


class TensorStorage(TensorBase):
    __slots__ = ()

    is_meta = False

    to_dlpack = to_dlpack
    from_dlpack = staticmethod(from_dlpack)

    def data_ptr(self) -> int:
        return residence.disown(self).data_ptr()

    _data_ptr = data_ptr

    def storage_offset(self) -> int:
        return int(self._t.storage_offset())

    def untyped_storage(self) -> torch.UntypedStorage:
        return residence.disown(self).untyped_storage()

    storage = untyped_storage

    def get_bytes(self) -> bytes:
        values = residence.readable(self).detach().contiguous().view(-1)
        return values.view(torch.uint8).numpy(force=True).tobytes()

    @staticmethod
    def convert_bytes_to_tensor(data: bytes, shape: Sequence[int], dtype: mstype.Type) -> Tensor:
        if not data:
            return wrap_host(torch.empty(0, dtype=dtype.torch, device="cpu").reshape(shape))
        return wrap_host(torch.frombuffer(bytearray(data), dtype=unwrap(dtype)).reshape(shape))

    def is_shared(self) -> bool:
        return residence.nearest(self).is_cpu and residence.nearest(self).is_shared()

    def is_pinned(self) -> bool:
        return current_device().type != "cpu" and residence.nearest(self).is_pinned()

    def pin_memory(self) -> Tensor:
        """On a CPU there is no pinned memory, and this is a plain copy."""
        values = residence.readable(self).detach().to("cpu", copy=True)
        return wrap_host(values if current_device().type == "cpu" else values.pin_memory())

    def move_to(self, to: str, blocking: bool = True) -> Tensor:
        """A copy. One on the CPU stays there until an operation needs it."""
        argument("move_to", "blocking", blocking, bool)
        if (
            _is_host("move_to", to)
            and state.tape is None
            and not torch.compiler.is_dynamo_compiling()
        ):
            return wrap_host(residence.readable(self).detach().to("cpu", copy=True))
        return wrap_tensor(self._t.clone())

    def to_(self, device: str | None = None, non_blocking: bool = False) -> TensorStorage:
        leave_graph()
        if device is not None and not _is_host("to_", device):
            residence.upload(self)
        elif device is not None and state.tape is None and not residence.nearest(self).is_cpu:
            residence.place(self, residence.readable(self).cpu())
        return self

    def data_sync(self, need_wait: bool = True) -> None:
        devices.synchronize(current_device())

    def wait_pipeline(self) -> None:
        """Each operation has been launched by the time that it returns."""

    def stub_sync(self) -> TensorStorage:
        """The Tensor behind a result that is still being computed. Ours never are."""
        return self


def _is_host(caller: str, device: str) -> bool:
    target = device.partition(":")[0] if isinstance(device, str) else device
    return argument(caller, "device", target, Literal["CPU", "GPU", "Ascend"]) == "CPU"
