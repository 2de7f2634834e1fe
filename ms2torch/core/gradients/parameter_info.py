"""`ParamInfo`, the record that makes a Tensor a weight. Libraries build Parameters on it."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Sequence
from typing import Any

#: By id, the Tensors that were given a ParamInfo and are no Parameter.
DECLARED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class ParamInfo:
    name = ""
    requires_grad = True
    #: How MindSpore would spread the weight over devices and servers. They change no result.
    parameter_shape: Sequence[int] = ()
    origin_shape: Sequence[int] = ()
    cache_shape: Sequence[int] = ()
    param_strategy: Sequence[int] = ()
    device_matrix: Sequence[int] = ()
    tensor_map: Sequence[int] = ()
    storage_format = ""
    comm_fusion = 1
    key = -1
    parallel_optimizer = requires_aggr = is_param_init = True
    layerwise_parallel = parallel_optimizer_comm_recompute = cache_enable = False
    is_pipeline_shared_param = is_in_pynative_shard = False

    def clone(self) -> ParamInfo:
        return copy.copy(self)


class InfoOf(ParamInfo):
    """A Parameter's record, whose fields are the Parameter's own attributes."""

    def __init__(self, parameter: Any) -> None:
        vars(self)["obj"] = parameter

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") or name in ("obj", "clone"):
            return object.__getattribute__(self, name)
        if name == "parameter_shape":
            return list(self.obj.shape)
        has_default = hasattr(ParamInfo, name) and not hasattr(self.obj, name)
        return getattr(ParamInfo if has_default else self.obj, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.obj, name, value)

    def clone(self) -> ParamInfo:
        twin = ParamInfo()
        fields = [name for name in vars(ParamInfo) if name[0] != "_" and name != "clone"]
        vars(twin).update({name: getattr(self, name) for name in fields})
        return twin
