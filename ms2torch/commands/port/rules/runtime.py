"""What stands for the runtime's inner parts, in code of its own that is copied into a port."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.checkpoints import messages
from ms2torch.commands.port.rules.conversions import parse_dtype, to_tensor
from ms2torch.commands.port.rules.gradients import differentiate
from ms2torch.commands.port.rules.precision import in_half, norms_in_float32
from ms2torch.commands.port.rules.shadows import cast
from ms2torch.commands.port.rules.stand_ins import environment


class Cell(nn.Module):
    """A module that starts in inference mode."""

    def __init__(self, auto_prefix: bool = True, flags: Any = None) -> None:
        super().__init__()
        self.auto_prefix, self.training = auto_prefix, False

    def cast(self, x: Any, dtype: torch.dtype) -> Tensor:
        return cast(x, dtype)


class Primitive:
    """Its methods only tell MindSpore where to run it."""

    def __init__(self, name: str = "") -> None:
        self.name = name

    def shard(self, *args: Any, **keywords: Any) -> "Primitive":
        return self

    set_device = recompute = shard


class Sparse:
    """A port has no sparse Tensors."""


def ignore(*args: Any, **keywords: Any) -> None:
    """It has no effect in a port."""


def unchanged(value: Any, *args: Any, **keywords: Any) -> Any:
    return value


def at_once(function: Any, /, *args: Any, **keywords: Any) -> None:
    function(*args, **keywords)


def on_device(values: Tensor, **_: Any) -> Tensor:
    return values.to(torch.get_default_device())


def scaled(gradients: Sequence[Tensor], factor: Any) -> tuple[Tensor, ...]:
    return tuple(x * torch.as_tensor(factor).reshape(()).to(x.dtype) for x in gradients)


@functools.cache
def stream_for(method: str, seed: int | None) -> torch.Generator | None:
    if seed is None:
        return None
    return torch.Generator(torch.get_default_device()).manual_seed(seed)


def sampler(make: Any, seed: int | None, *attributes: Any) -> Any:
    return make(*attributes) if seed is None else _seeded(make, seed, *attributes)


@functools.cache
def _seeded(make: Any, seed: int, *attributes: Any) -> Any:
    """It keeps its stream from call to call."""
    return make(*attributes, seed, 1)


def unsupported(kind: type[Exception], owner: str, name: str, *_: Any) -> Exception:
    return kind(f"{owner}.{name} was not ported.")


def no_cipher(*args: Any) -> None:
    raise NotImplementedError("encrypted files were not ported.")


def wants_graph() -> bool:
    return environment.graph_meaning


def get_seed() -> int | None:
    return environment.seed


#: By its path below `ms2torch`.
STAND_INS: dict[str, Any] = {
    "core.primitive.Primitive ops.operations.instances.NamedPrimitive": Primitive,
    "core.sparse.COOTensor core.sparse.CSRTensor": Sparse,
    "core.notices.substitute core.errors.user_line core.errors.is_located": ignore,
    "core.hardware.residence.upload core.parallel.expect_one_process": ignore,
    "core.hardware.overflow.read core.hardware.overflow.clear": ignore,
    "core.gradients.row_gradients.is_rows core.tracing.skipped_updates.can_undo": ignore,
    "core.parallel._is_in_auto_parallel_mode train.serialization.saving.wait_for_saves": ignore,
    "core.gradients.row_gradients.stored core.gradients.row_gradients.as_dense": unchanged,
    "core.tracing.folding.folded core.gradients.row_gradients.marked": unchanged,
    "core.gradients.row_gradients.row_marks core.precision._cast_slices": ignore,
    "core.tracing.deferring.after_graph": at_once,
    "train.amp._halve_all_but": in_half,
    "train.amp._kept_at_o2": norms_in_float32,
    "core.gradients.row_gradients.scaled": scaled,
    "core.wrapping.wrap_host": on_device,
    "core.conversion.from_data": to_tensor,
    "core.dtype.parse_dtype core.dtype.pytype_to_dtype": parse_dtype,
    "formats.ckpt._messages": messages,
    "core.errors.unsupported": unsupported,
    "formats.ckpt_encryption.decrypted formats.record_encryption.encrypt": no_cipher,
    "core.context.wants_graph": wants_graph,
    "core.random.seeding.stream_for": stream_for,
    "ops.function.random_func.sampler": sampler,
    "core.random.seeding.get_seed": get_seed,
    "autodiff.engine.differentiate": differentiate,
}
