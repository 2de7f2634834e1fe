"""Where each Parameter lives between steps."""

import math
from typing import Any

import numpy as np
import torch

from ms2torch.core import context
from ms2torch.core.hardware import residence
from ms2torch.core.parameter import LIVE
from ms2torch.core.sharding import meshes
from ms2torch.core.sharding.meshes import Cuts
from ms2torch.core.state import state
from ms2torch.options import options

#: Until its first step shows its strategy, a Parameter of this size is kept in slices.
_LARGE_BYTES = 1 << 20


def _with_optimizer(parameter: Any, cuts: Cuts) -> Cuts:
    """The ranks that would hold equal slices share out their first axis, as in FSDP."""
    chosen = context.parallel_settings()
    chosen = chosen | chosen.get("parallel_optimizer_config", {})
    is_wanted = chosen.get("enable_parallel_optimizer", chosen["parallel_mode"] == "auto_parallel")
    if parameter._cuts is None and parameter.nbytes >= _LARGE_BYTES:
        is_wanted, chosen = True, {}
    size = parameter.nbytes // (meshes.mesh().size() // meshes.parts(cuts, None))
    least = chosen.get("parallel_optimizer_threshold", 64 if options.release >= (1, 7) else 0)
    is_small = size < least * 1024 or not parameter.ndim
    is_kept = not (parameter.requires_grad and getattr(parameter, "parallel_optimizer", False))
    if not is_wanted or is_small or is_kept or parameter.layerwise_parallel:
        return cuts
    limit = chosen.get("optimizer_weight_shard_size", -1)
    count = math.gcd(meshes.parts(cuts, None), max(limit, 0))
    count = math.gcd(count, parameter.shape[0] // meshes.parts(cuts, 0))
    axes = meshes.axes_for(count, [i for i, cut in enumerate(cuts) if cut is None][::-1]) or ()
    return tuple(0 if i in axes else cut for i, cut in enumerate(cuts))


def home_of(parameter: Any) -> Cuts:
    """A clone, such as an optimizer's state, lives where its original does."""
    like = parameter._cut_like
    if like is not None and like.shape == parameter.shape:
        return home_of(like)
    cuts = parameter._cuts
    if cuts is None or cuts[0] != parameter.shape or len(cuts[1]) != meshes.mesh().ndim:
        return _with_optimizer(parameter, meshes.uncut())
    return _with_optimizer(parameter, cuts[1])


def adopt(parameter: Any, cuts: Cuts) -> None:
    """As in MindSpore, the first strategy that a Parameter meets is its own."""
    if parameter._cuts is None and not getattr(parameter, "layerwise_parallel", True):
        parameter._cuts = parameter.shape, cuts


def settle(parameter: Any) -> None:
    """Take it home, and drop any whole copy."""
    if state.tape is not None or not hasattr(parameter, "parallel_optimizer"):
        return
    home, spread = home_of(parameter), meshes.spread_of(parameter)
    if meshes.cuts_of(parameter) != home:
        values = meshes.local(parameter, home).detach()
        meshes.hold(parameter, meshes.joined(values.clone(), home))
    elif spread is not None:
        meshes.hold(parameter, spread)


def zeros_like(parameter: Any) -> Any:
    """A clone, with memory that is not touched until it has been cut."""
    twin, dtype = object.__new__(type(parameter)), residence.nearest(parameter).dtype
    vars(twin).update(parameter._own_attributes())
    untouched = torch.from_numpy(np.zeros(parameter.nbytes, np.uint8))
    residence.place(twin, untouched.view(dtype).reshape(parameter.shape))
    LIVE[id(twin)] = twin
    return twin
