"""From a `shard` call to the axes of the mesh that cut each input."""

import functools
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

from ms2torch.core.errors import located
from ms2torch.core.layouts import Layout, _DistributedTensorInfo
from ms2torch.core.sharding import meshes
from ms2torch.core.sharding.meshes import Cuts
from ms2torch.core.state import state


def as_counts(strategy: Any) -> list[int]:
    is_layout = isinstance(strategy, Layout)
    return _DistributedTensorInfo(strategy).sharding_strategy if is_layout else list(strategy)


def counts_in(owner: str, strategy: Any, shape: tuple[int, ...]) -> list[int]:
    """Into how many parts one input's strategy cuts each axis."""
    counts = as_counts(strategy)
    said, ranks = f"{owner}: the strategy {tuple(counts)}", meshes.mesh().size()
    if not all(type(count) is int and count > 0 for count in counts):
        raise located(ValueError, f"{said} must be of positive ints.")
    if math.prod(counts) == 1:
        return [1] * len(shape)
    if len(counts) != len(shape):
        raise located(ValueError, f"{said} does not have the axes of the input, of shape {shape}.")
    if ranks % math.prod(counts):
        raise located(ValueError, f"{said} needs {math.prod(counts)} ranks, and there are {ranks}.")
    if any(size % count for size, count in zip(shape, counts, strict=True) if size > 1):
        raise located(ValueError, f"{said} does not divide the input's shape, {shape}.")
    return [count if size > 1 else 1 for size, count in zip(shape, counts, strict=True)]


def assigned(owner: str, counts: dict[Any, int], now: Sequence[Any]) -> list[Any]:
    """The label that each axis of the mesh cuts. Where it can, that is the one that it cuts `now`.

    The first label takes the mesh's first axes, and others its last, whose ranks are neighbours.
    """
    labels: list[Any] = [None] * len(now)
    for place, (label, count) in enumerate(counts.items()):
        free = [axis for axis, own in enumerate(labels) if own is None][:: -1 if place else 1]
        free.sort(key=lambda axis: (now[axis] != label, counts.get(now[axis], 1) > 1))
        if (axes := meshes.axes_for(count, free)) is None:
            raise located(
                ValueError,
                f"{owner}: its strategy needs {math.prod(counts.values())} ranks, "
                f"and there are {meshes.mesh().size()}.",
            )
        labels = [label if axis in axes else own for axis, own in enumerate(labels)]
    return labels


def cuts_for(owner: str, strategy: Any, tensor: Any) -> Cuts:
    counts = dict(enumerate(counts_in(owner, strategy, tensor.shape)))
    return tuple(assigned(owner, counts, meshes.cuts_of(tensor)))


@functools.cache
def _announcing(kind: Any) -> Any:
    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        with state.changed(primitive=self):
            return kind.__call__(self, *args, **kwargs)

    def __reduce_ex__(self: Any, protocol: SupportsIndex) -> Any:
        vars(plain := object.__new__(kind)).update(vars(self))
        return plain.__reduce_ex__(protocol)

    members = {"__call__": __call__, "__reduce_ex__": __reduce_ex__, "_announces": True}
    return type(kind.__name__, (kind,), members | {"__module__": kind.__module__})


def announce(primitive: Any) -> None:
    """Have its calls tell their strategy. Other primitives pay nothing for that."""
    is_generated = type(primitive).__module__.startswith("ms2torch.ops.generated")
    if is_generated and primitive.attrs.get("in_strategy") and not hasattr(primitive, "_announces"):
        primitive.__class__ = _announcing(primitive.__class__)
