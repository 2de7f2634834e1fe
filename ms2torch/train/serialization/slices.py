"""A sharded run's own slices, in a checkpoint with `integrated_save=False`.

A strategy file beside each such checkpoint says how they were cut, and for which rank.
"""

import glob
import itertools
import math
import socket
from pathlib import Path
from typing import Any

import torch.distributed as dist

from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parallel import get_auto_parallel_context
from ms2torch.core.wrapping import TensorBase
from ms2torch.formats.sharded import strategies
from ms2torch.formats.sharded.slicings import Slicing

#: By the file that the program has named for it, the strategy of all that has been saved.
_saved: dict[Path, strategies.Strategy] = {}


def slicing_of(tensor: Any) -> Slicing:
    """Neighbouring axes of the mesh that cut the same are one axis of the grid."""
    meshes = switches.sharding.meshes
    pairs = zip(meshes.cuts_of(tensor), meshes.mesh().shape, strict=True)
    runs = itertools.groupby(pairs, lambda pair: pair[0])
    cuts, matrix = zip(*[(cut, math.prod(n for _, n in run)) for cut, run in runs], strict=True)
    numbered = [(len(cuts) - 1 - place, cut) for place, cut in enumerate(cuts)]
    axes = [tuple(n for n, cut in numbered if cut == axis) for axis in range(tensor.ndim)]
    return Slicing(matrix, tuple(axes))


def strategy_for(values: dict[str, Any]) -> strategies.Strategy:
    tensors = {name: x for name, x in values.items() if isinstance(x, TensorBase)}
    listed = {k: x for k, x in tensors.items() if residence.nearest(x).numel() > 1}
    return {name: slicing_of(x) for name, x in listed.items()}


def own_slice(value: Any) -> Any:
    if not (isinstance(value, TensorBase) and residence.is_spread(value)):
        return value
    return switches.sharding.meshes.wrapped(residence.nearest(value).to_local())  # type: ignore[attr-defined]


def _beside(path: Path, rank: object) -> Path:
    return path.with_name(f"{path.name}.rank{rank}.strategy.json")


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
    is_cut = any(own.copies < own.devices for own in strategy.values())
    if is_cut:
        _claim(path)
    for stale in path.parent.glob(_beside(Path(glob.escape(path.name)), "*").name):
        stale.unlink(missing_ok=True)
    if not strategy:
        return
    if is_cut:
        strategies.write(_beside(path, dist.get_rank()), strategies.message_of(strategy))
    name = get_auto_parallel_context("strategy_ckpt_config").get("save_file")
    if name := name or get_auto_parallel_context("strategy_ckpt_save_file"):
        (known := _saved.setdefault(Path(name).absolute(), {})).update(strategy)
        strategies.write(Path(name), strategies.message_of(known))


def mark_slices(path: Path, loaded: dict[str, Any]) -> None:
    """Tell each value that this rank saved how it was cut, for `load_param_into_net`."""
    if not (file := _beside(path, dist.get_rank())).is_file():
        return
    mesh = switches.sharding.meshes.mesh()
    for name, own in strategies.read(file).items():
        if name in loaded and own.devices == mesh.size() and own.copies < own.devices:
            by_number = {n: axis for axis, numbers in enumerate(own.tensor_map) for n in numbers}
            ends = list(itertools.accumulate(own.matrix, lambda a, b: a * b))
            reached = itertools.accumulate(mesh.shape, lambda a, b: a * b)
            numbers = [sum(end >= size for end in ends) - 1 for size in reached]
            loaded[name]._slice_of = tuple(by_number.get(number) for number in numbers)


def as_whole(value: Any) -> Any:
    """The Tensor of which a marked value is this rank's slice."""
    if value._slice_of is None or switches.sharding is None:
        return value
    meshes = switches.sharding.meshes
    return meshes.wrapped(meshes.joined(value._t, value._slice_of))
