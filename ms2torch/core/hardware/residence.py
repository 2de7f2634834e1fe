"""Where a Tensor's values are: on the host until an operation needs them, and then on the device.

A Tensor that is still on the host has no `_t`. The first access to `_t` uploads it, so code that
computes need not know of this, and only code that reads or describes a Tensor comes here. The
host's copy stays good until the device's is written, which torch's version counter shows.

A sharded Tensor waits in the same way, with a DTensor for its copy, and reading `_t` gathers it.
"""

import gc
import os
import threading
import weakref
from collections import Counter
from typing import TYPE_CHECKING, Any

import torch
from torch.compiler import is_dynamo_compiling

from ms2torch.core.errors import located
from ms2torch.core.hardware import devices
from ms2torch.core.state import state
from ops_map import assertions, torch_private
from ops_map.environment import current_device, environment

if TYPE_CHECKING:
    from ms2torch.core.wrapping import TensorBase


def _is_spread(values: torch.Tensor) -> bool:
    return type(values) is not torch.Tensor and hasattr(values, "placements")


class HostCopy:
    def __init__(self, values: torch.Tensor, *, is_shared: bool, is_batch: bool) -> None:
        self.values: Any = values
        self.is_spread = _is_spread(values)
        #: The program holds an array over this memory, and may write to it.
        self.is_shared = is_shared
        #: It came from a dataset, so its upload should overlap the step before.
        self.is_batch = is_batch
        #: The device's copy, and its version when it was made.
        self.uploaded: tuple[weakref.ref[torch.Tensor], int] | None = None

    def matches(self, tensor: torch.Tensor) -> bool:
        if self.uploaded is None or self.uploaded[0]() is not tensor:
            return False
        return self.uploaded[1] == torch_private.version(tensor)


#: By id, the Tensors that have been uploaded and may have a host copy still.
_uploaded: "weakref.WeakValueDictionary[int, TensorBase]" = weakref.WeakValueDictionary()
_lock = threading.RLock()


def _on_device(wrapper: "TensorBase") -> torch.Tensor | None:
    """`_t`, without the upload."""
    try:
        return object.__getattribute__(wrapper, "_t")
    except AttributeError:
        return None


def place(
    wrapper: "TensorBase", values: torch.Tensor, *, is_shared: bool = False, is_batch: bool = False
) -> None:
    """Give `wrapper` these values, which are on the host and are not copied."""
    if _is_spread(values):
        _wait_on_host(wrapper, HostCopy(values, is_shared=False, is_batch=False))
        return
    if type(values) is not torch.Tensor and torch.compiler.is_exporting():
        wrapper._t = values.to(current_device())  # The trace must see the copy.
        return
    # Asking CUDA what it has would keep it from a process that is forked later.
    device = (
        current_device()
        if devices.is_cpu_wanted() or not torch.version.cuda
        else environment.device
    )
    if device is not None and device.type == "cpu":
        wrapper._t = values
        return
    if device is not None:
        values = values.to(devices.storable(values.dtype, device))
    _wait_on_host(wrapper, HostCopy(values, is_shared=is_shared, is_batch=is_batch))


def _wait_on_host(wrapper: "TensorBase", host: HostCopy) -> None:
    with _lock:
        host.uploaded, wrapper._host = None, host
        if _on_device(wrapper) is not None:
            del wrapper._t


def _gather(wrapper: "TensorBase", host: HostCopy) -> None:
    with torch.set_grad_enabled(state.tape is not None):
        wrapper._t = tensor = host.values.full_tensor().clone()
    host.uploaded = weakref.ref(tensor), torch_private.version(tensor)
    if state.tape is not None:
        state.tape.track(wrapper)


def is_spread(wrapper: "TensorBase") -> bool:
    host = None if is_dynamo_compiling() else wrapper._host
    return host is not None and host.is_spread and on_host(wrapper) is not None


def holding(wrapper: "TensorBase") -> torch.Tensor:
    """`_t`, or the DTensor of a Tensor that is sharded."""
    return nearest(wrapper) if is_spread(wrapper) else wrapper._t


def hold(wrapper: "TensorBase", values: torch.Tensor) -> None:
    """Give it what `holding` gave."""
    if _is_spread(values):
        place(wrapper, values)
    else:
        wrapper._t = values


def upload(wrapper: "TensorBase") -> None:
    """Give a Tensor that waits on the host its `_t`."""
    with _lock:
        host = wrapper._host
        if host is None or _on_device(wrapper) is not None:
            return
        if host.is_spread:
            _gather(wrapper, host)
            return
        device = current_device()
        if device.type == "cpu":
            wrapper._t, wrapper._host = host.values, None
            return
        with torch_private.for_real():
            dtype = devices.storable(host.values.dtype, device)
            # A later write to the program's array cannot reach the device, so it reaches neither.
            host.values, host.is_shared = host.values.to(dtype, copy=host.is_shared), False
            tensor = devices.upload(host.values, device, overlapped=host.is_batch)
        host.uploaded = weakref.ref(tensor), torch_private.version(tensor)
        wrapper._t, _uploaded[id(wrapper)] = tensor, wrapper


def on_host(wrapper: "TensorBase") -> torch.Tensor | None:
    """The host's copy of a Tensor that is meant for an accelerator, if it is up to date."""
    host = None if is_dynamo_compiling() else wrapper._host
    if host is None:
        return None
    tensor = _on_device(wrapper)
    return host.values if tensor is None or host.matches(tensor) else None


def nearest(wrapper: "TensorBase") -> torch.Tensor:
    """A tensor with the shape, dtype and values of `wrapper`, for which nothing is uploaded."""
    if is_dynamo_compiling() or wrapper._host is None:
        return wrapper._t
    values = on_host(wrapper)
    return wrapper._t if values is None else values


def is_waiting(wrapper: "TensorBase") -> bool:
    return not is_dynamo_compiling() and wrapper._host is not None and _on_device(wrapper) is None


def readable(wrapper: "TensorBase") -> torch.Tensor:
    """`nearest`, for values that are about to leave for the program or a file."""
    torch_private.leave_graph()
    tensor = nearest(wrapper)
    if _is_spread(tensor):
        tensor = tensor.detach().full_tensor()  # type: ignore[attr-defined]
    if not tensor.is_cpu:
        if devices.is_forked():
            raise located(
                RuntimeError,
                f"this Tensor was computed on {tensor.device}, which a forked process cannot use.\n"
                "Read it with asnumpy() before the fork, and pass on the array.",
            )
        assertions.raise_failed()
    return tensor


def shareable(wrapper: "TensorBase") -> torch.Tensor:
    """`readable`, for an array that the program may write to."""
    tensor, host = readable(wrapper), wrapper._host
    if host is None or tensor is not host.values:
        return tensor
    if host.uploaded is not None:
        return tensor.clone()
    host.is_shared = True
    return tensor


def note_write(wrapper: "TensorBase") -> None:
    """`wrapper` is about to be written, perhaps by a kernel that keeps the version, as those of
    BatchNorm and the collectives do."""
    if not wrapper._t.is_cpu or is_spread(wrapper):
        wrapper._host = None
        if not is_dynamo_compiling():  # It may be a view of a Tensor that has a host copy.
            torch.autograd.graph.increment_version(wrapper._t)


def disown(wrapper: "TensorBase") -> torch.Tensor:
    """`_t`, for code that may write to it unseen. The host's copy is given up."""
    tensor = wrapper._t
    if not is_dynamo_compiling() and wrapper._host is not None:
        wrapper._host = None
    return tensor


def leave(device: torch.device, kind: "type[TensorBase]") -> None:
    """Take every Tensor on `device` back to the host, from where it follows the next device."""
    wrappers = [value for value in gc.get_objects() if issubclass(type(value), kind)]
    found = [(wrapper, _on_device(wrapper)) for wrapper in wrappers if wrapper._has_values]
    held = [(w, t) for w, t in found if torch_private.is_plain(t) and t.device == device]
    users = Counter(tensor.untyped_storage().data_ptr() for _, tensor in held)
    for wrapper, tensor in held:
        # Views would no longer see one another's writes. They move when an operation needs that.
        if wrapper._is_parameter or users[tensor.untyped_storage().data_ptr()] == 1:
            values = nearest(wrapper).cpu()
            _wait_on_host(wrapper, HostCopy(values, is_shared=tensor.is_cpu, is_batch=False))


def _after_fork() -> None:
    """The child cannot use the device, but has the host's copies."""
    global _lock
    _lock = threading.RLock()
    for wrapper in list(_uploaded.values()):
        if wrapper._host is not None and on_host(wrapper) is not None:
            _wait_on_host(wrapper, wrapper._host)
    _uploaded.clear()


os.register_at_fork(after_in_child=_after_fork)
