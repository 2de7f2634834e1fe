"""How a DataLoader turns samples into Tensors, whatever containers hold them."""

import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.dataset.rows import as_tensor


def _rebuilt(container: Any, part: Callable[[Any], Any]) -> Any:
    """A container like this one, with `part(key)` at each key. A plain tuple becomes a list."""
    if isinstance(container, MutableMapping):
        (rebuilt := copy.copy(container)).update({key: part(key) for key in container})
        return rebuilt
    if isinstance(container, Mapping):
        return {key: part(key) for key in container}
    parts = [part(place) for place in range(len(container))]
    return type(container)(*parts) if hasattr(container, "_fields") else parts


def _is_container(value: object) -> bool:
    return isinstance(value, (Mapping, Sequence)) and not isinstance(value, (str, bytes))


def default_convert(data: Any) -> Any:
    if isinstance(data, (np.ndarray, np.number, np.bool_)):
        return as_tensor(np.asarray(data))
    return _rebuilt(data, lambda key: default_convert(data[key])) if _is_container(data) else data


def default_collate(batch: Sequence[Any]) -> Any:
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Tensor):
        from ms2torch import ops

        return ops.stack(list(batch))
    if isinstance(first, (np.ndarray, np.generic)) and first.dtype.kind in "biufc":
        return as_tensor(np.stack(batch))
    if isinstance(first, (int, float)):
        return Tensor(list(batch), mstype.float64 if isinstance(first, float) else None)
    if not _is_container(first):
        kind = getattr(first, "dtype", type(first).__name__)
        raise located(TypeError, f"default_collate cannot batch {kind}.\nPass a collate_fn.")
    if isinstance(first, Sequence) and len(set(map(len, batch))) > 1:
        raise located(RuntimeError, f"default_collate: the lengths {[*map(len, batch)]} differ.")
    gather = list if isinstance(first, Mapping) else tuple
    return _rebuilt(first, lambda key: default_collate(gather(sample[key] for sample in batch)))
