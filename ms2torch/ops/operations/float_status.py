"""The primitives that clear and read Ascend's overflow register."""

from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hardware import overflow
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import wrap_tensor
from ms2torch.ops import generated as P
from ops_map.arrays import assignment, creation
from ops_map.torch_private import at_trace_time

__all__ = [
    "NPUAllocFloatStatus", "NPUClearFloatStatus", "NPUClearFloatStatusV2", "NPUGetFloatStatus",
    "NPUGetFloatStatusV2",
]  # fmt: skip

_SHAPE = (8,)
_zeros = P.Zeros()


@at_trace_time
def _note_nothing_seen() -> bool:
    return notices.substitute(
        "NPUGetFloatStatus had nothing to check: it sees only gradients, and what the status "
        "depends on, since NPUClearFloatStatus",
        "reported no overflow",
        "Write `status = ops.depend(status, values)` before it.",
    )


class _StatusPrimitive(Primitive):
    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def _check(self, status: Tensor) -> None:
        if not isinstance(status, Tensor) or status.dtype not in (mstype.float16, mstype.float32):
            raise located(TypeError, f"{self.name} takes the result of NPUAllocFloatStatus.")
        if status.shape != _SHAPE:
            raise located(
                ValueError, f"{self.name}: the status has shape {_SHAPE}, not {status.shape}."
            )


class NPUAllocFloatStatus(_StatusPrimitive):
    def __call__(self) -> Tensor:
        if not overflow.register.open:
            overflow.clear()
        status = _zeros(_SHAPE, mstype.float32)
        status._is_float_status = True  # type: ignore[attr-defined]
        return status


class NPUClearFloatStatus(_StatusPrimitive):
    def __call__(self, x: Tensor) -> Tensor:
        self._check(x)
        overflow.clear()
        call(assignment.assign, x, call(creation.zeros_like, x))
        return _zeros(_SHAPE, mstype.float32)


class NPUGetFloatStatus(_StatusPrimitive):
    """Sets its input to ones after an overflow. Its own result is always zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        self._check(x)
        found = overflow.read()
        if found is None:
            _note_nothing_seen()
        else:
            call(assignment.assign, x, wrap_tensor(x._t.masked_fill(found, 1)))
        return _zeros(_SHAPE, mstype.float32)


class NPUClearFloatStatusV2(_StatusPrimitive):
    """Its input means nothing, but what is made to depend on that afterwards is seen."""

    def __call__(self, x: Tensor) -> Tensor:
        overflow.clear()
        status = _zeros(_SHAPE, mstype.int32)
        x._is_float_status = status._is_float_status = True  # type: ignore[attr-defined]
        return status


class NPUGetFloatStatusV2(_StatusPrimitive):
    """Gives ones after an overflow, and otherwise zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        found, status = overflow.read(), _zeros(_SHAPE, mstype.int32)
        if found is None:
            _note_nothing_seen()
            return status
        return wrap_tensor(status._t.masked_fill(found, 1))
