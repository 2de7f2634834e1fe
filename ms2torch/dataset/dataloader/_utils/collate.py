"""How a DataLoader turns samples into Tensors, whatever containers hold them."""

import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.dataset.rows import as_tensor

Collators = dict[type | tuple[type, ...], Callable[..., Any]]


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


def collate(batch: Sequence[Any], *, collate_fn_map: Collators | None = None) -> Any:
    """Containers are walked, and each leaf's batch goes to the function for its type."""
    first, known = batch[0], collate_fn_map or {}
    for kinds in (type(first), *known):
        if kinds in known and isinstance(first, kinds):
            return known[kinds](batch, collate_fn_map=collate_fn_map)
    if not _is_container(first):
        raise located(TypeError, f"there is no way to batch {type(first)}.\nPass a collate_fn.")
    if isinstance(first, Sequence) and len(set(map(len, batch))) > 1:
        raise located(RuntimeError, f"collate: the lengths {[*map(len, batch)]} differ.")
    gather = list if isinstance(first, Mapping) else tuple
    return _rebuilt(
        first, lambda key: collate(gather(row[key] for row in batch), collate_fn_map=collate_fn_map)
    )


def _arrays(batch: Sequence[np.ndarray], **_: object) -> Tensor:
    if batch[0].dtype.kind not in "biufc":
        raise located(TypeError, f"there is no way to batch {batch[0].dtype}.\nPass a collate_fn.")
    return as_tensor(np.stack(batch))


default_collate_fn_map: Collators = {
    Tensor: lambda batch, **_: ops.stack(list(batch)),
    (np.ndarray, np.number, np.bool_): _arrays,
    float: lambda batch, **_: Tensor(list(batch), mstype.float64),
    int: lambda batch, **_: Tensor(list(batch)),
    (str, bytes): lambda batch, **_: batch,
}


def default_collate(batch: Sequence[Any]) -> Any:
    return collate(batch, collate_fn_map=default_collate_fn_map)
