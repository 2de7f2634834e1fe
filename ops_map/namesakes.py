"""Operations that are torch's own, under MindSpore's names for them and for their arguments."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.checks import read
from ops_map.dtypes import INTEGERS, WIDE_UNSIGNED
from ops_map.environment import current_device
from ops_map.normalization import flat_maps
from ops_map.registry import operation

#: MindSpore's names for the arguments that torch calls otherwise.
TORCH_NAMES = {"axis": "dim", "keepdims": "keepdim", "keep_dims": "keepdim", "epsilon": "eps"}
#: What CUDA has no kernel for. Few functions have one for the wide unsigned dtypes.
_HOSTED: dict[str, tuple[torch.dtype, ...]] = {
    **dict.fromkeys(("angle", "histc"), (torch.float16, *WIDE_UNSIGNED)),
    **dict.fromkeys(("addbmm", "addmm", "addmv", "baddbmm", "bilinear", "bmm", "dot"), INTEGERS),
    **dict.fromkeys(("inner", "linear", "matrix_power", "mm", "mv", "vdot"), INTEGERS),
    **dict.fromkeys(("avg_pool1d", "avg_pool2d", "avg_pool3d", "lp_pool1d", "lp_pool2d"), INTEGERS),
}


def namesake(
    path: str, keywords: Sequence[str], *, view: bool, creates: bool
) -> Callable[..., Any]:
    """The operation `torch.<path>`. Its last inputs are passed as `keywords`, unless they are None.

    One that `creates` has no tensor to take its device from.
    """
    native = operator.attrgetter(path)(torch)
    keys = tuple([TORCH_NAMES.get(key, key) for key in keywords])

    name = path.rpartition(".")[2]
    hosted = () if view or creates else _HOSTED.get(name, WIDE_UNSIGNED)

    @operation(name, view=view, integer_gradients=False, hosted=hosted)
    def run(first: Tensor | Any, rest: Sequence[Tensor | Any]) -> Any:
        given = (first, *rest)
        if name == "tensor_split" and isinstance(rest[0], Tensor):
            given = (first, read(rest[0]), *rest[1:])
        count = len(given) - len(keys)
        named: dict[str, Any] = {
            key: given[count + i] for i, key in enumerate(keys) if given[count + i] is not None
        }
        if named.get("keepdim") is False:  # With no axis, some of torch's functions take none.
            del named["keepdim"]
        if "generator" in named:
            named["generator"] = named["generator"].stream()
        if name == "group_norm":
            flat = flat_maps(first, named.get("weight"))
            return native(flat, *given[1:count], **named).view(first.shape)
        if creates:
            named["device"] = current_device()
        return _resolved(native(*given[:count], **named))

    run.torch_name = f"torch.{path}"  # type: ignore[attr-defined]
    return run


def _resolved(result: Any) -> Any:
    """torch may only mark a complex tensor as conjugated, which NumPy cannot read."""
    return result.resolve_conj() if isinstance(result, Tensor) and result.is_complex() else result
