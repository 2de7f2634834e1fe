"""A sharded run's own slices, in a checkpoint with `integrated_save=False`.

A strategy file beside each such checkpoint says how they were cut, and for which rank.
"""

import glob
import itertools
import math
import operator
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch.distributed as dist

from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parallel import get_auto_parallel_context
from ms2torch.core.tensor import Tensor
from ms2torch.formats.sharded import strategies
from ms2torch.formats.sharded.slicings import Slicing
from ops_map.torch_private import group_store

#: By the file that the program has named for it, the strategy of all that has been saved.
_saved: dict[Path, strategies.Strategy] = {}


def slicing_of(tensor: Any) -> Slicing:
    """Neighbouring axes of the mesh that cut the same are one axis of the grid."""
    meshes, (own_cuts, stages) = switches.sharding.meshes, switches.sharding.place_of(tensor)
    pairs = zip(own_cuts, meshes.mesh().shape, strict=True)
    runs = itertools.groupby(pairs, lambda pair: pair[0])
    cuts, matrix = zip(*[(cut, math.prod(n for _, n in run)) for cut, run in runs], strict=True)
    numbered = [(len(cuts) - 1 - place, cut) for place, cut in enumerate(cuts)]
    axes = [tuple(n for n, cut in numbered if cut == axis) for axis in range(tensor.ndim)]
    return Slicing(matrix, tuple(axes), stages=stages)


def strategy_for(values: dict[str, Any]) -> strategies.Strategy:
    """A pipeline's lists single numbers too, since a stage may hold nothing else."""
    tensors = {name: x for name, x in values.items() if isinstance(x, Tensor)}
    is_piped = switches.sharding.meshes.stage_count() > 1
    listed = {k: x for k, x in tensors.items() if x.size > 1 or is_piped}
    return {name: slicing_of(x) for name, x in listed.items()}


def own_slices(named: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """What another stage of a pipeline holds is left out."""
    found = [(name, switches.sharding.own_slice(value)) for name, value in named]
    return [
        pair
        for pair, (_, old) in zip(found, named, strict=True)
        if pair[1] is not None or old is None
    ]


def _beside(path: Path, rank: object) -> Path:
    return path.with_name(f"{path.name}.rank{rank}.strategy.json")


def _remove_strategies(path: Path) -> None:
    for stale in path.parent.glob(_beside(Path(glob.escape(path.name)), "*").name):
        stale.unlink(missing_ok=True)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _remove_strategies(path)


def _claim(path: Path) -> None:
    """Two ranks with one file would lose a slice. No rank waits for another to find that out."""
    store, rank = dist.group.WORLD.get_group_store(), str(dist.get_rank())  # type: ignore[union-attr]
    first = store.compare_set(f"{socket.gethostname()}:{path.resolve()}", "", rank).decode()
    if first != rank:
        raise located(
            ValueError,
            f"save_checkpoint: ranks {first} and {rank} would both save their slices to '{path}'.\n"
            "Give each rank a folder of its own, or pass integrated_save=True.",
        )


def keep_strategy(path: Path, strategy: strategies.Strategy) -> None:
    """Call this before the checkpoint is written, with no strategy if it is whole."""
    count = switches.sharding.meshes.stage_count()
    is_cut = any(x.copies < x.devices or len(x.stages) < count for x in strategy.values())
    if is_cut:
        _claim(path)
        if path.is_file():  # Another rank may fail before it has replaced its own.
            path.replace(path.with_name(f"{path.name}.previous"))
    _remove_strategies(path)
    if not strategy:
        return
    if is_cut:
        strategies.write(_beside(path, dist.get_rank()), strategies.message_of(strategy))
    name = get_auto_parallel_context("strategy_ckpt_config").get("save_file")
    if name := name or get_auto_parallel_context("strategy_ckpt_save_file"):
        (known := _saved.setdefault(Path(name).absolute(), {})).update(strategy)
        strategies.write(Path(name), strategies.message_of(known))


def savers(number: int, *, adds: bool = False) -> int:
    """How many ranks have said that their slices of the run's nth checkpoint are on disk."""
    return group_store().add(f"ms2torch/saved/{number}", int(adds))


def mark_slices(path: Path, loaded: dict[str, Any]) -> None:
    """Tell each value that this rank saved how the file was cut, for `load_param_into_net`."""
    if (file := _beside(path, dist.get_rank())).is_file():
        strategy, meshes = strategies.read(file), switches.sharding.meshes
        sizes = meshes.mesh().size(), dist.get_world_size()
        if (next(iter(strategy.values())).devices, strategies.rank_count(strategy)) != sizes:
            return
        for name in [name for name, x in loaded.items() if isinstance(x, Tensor)]:
            loaded[name]._slice_of = name, strategy


def _cuts_in(slicing: Slicing) -> tuple[int | None, ...]:
    by_number = {n: axis for axis, numbers in enumerate(slicing.tensor_map) for n in numbers}
    ends = list(itertools.accumulate(slicing.matrix, operator.mul))
    reached = itertools.accumulate(switches.sharding.meshes.mesh().shape, operator.mul)
    return tuple(by_number.get(sum(end >= size for end in ends) - 1) for size in reached)


def as_wholes(loaded: dict[str, Any], asked: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The Parameters of which marked values are slices, and those `asked` of other stages."""
    marked = {k: x for k, x in loaded.items() if getattr(x, "_slice_of", None) is not None}
    if not marked or (sharding := switches.sharding) is None:
        return loaded
    strategy, wanted = next(iter(marked.values()))._slice_of[1], asked()
    found: dict[str, Any] = {}
    for name, own in strategy.items():
        if name in wanted and not own.on(dist.get_rank()):
            found[name] = wanted[name], None, own
    for name, value in marked.items():
        if (own := value._slice_of[1].get(value._slice_of[0])) is not None:
            found[name] = value, _cuts_in(own), own
    return loaded | {
        k: sharding.whole_of(x, cuts, own.stages) for k, (x, cuts, own) in found.items()
    }
