"""Strategy files, and what they say of each rank."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from ms2torch.bridge.crossing import parameter_over
from ms2torch.communication import get_process_group_ranks
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.formats.sharded import ranks as rank_files
from ms2torch.formats.sharded import strategies
from ms2torch.formats.stored import loaded
from ms2torch.train.serialization.tools import PathName
from ms2torch.train.serialization.values import as_path, at_users_line

__all__ = [
    "build_searched_strategy", "get_ckpt_path_with_strategy", "merge_pipeline_strategys",
    "merge_sliced_parameter", "rank_list_for_convert", "rank_list_for_transform",
    "restore_group_info_list",
]  # fmt: skip

Given = PathName | dict[str, Any] | None


def own_rank() -> int:
    return dist.get_rank() if dist.is_initialized() else int(os.getenv("RANK_ID") or 0)


def strategy_of(function: str, given: Given) -> strategies.Strategy:
    """From a file, or from what `build_searched_strategy` gave."""
    with at_users_line():
        if isinstance(given, dict):
            return strategies.slicings_of(given)
        return strategies.read(as_path(function, given)) if given else {}


def build_searched_strategy(strategy_filename: PathName | None) -> dict[str, Any] | None:
    """Each Parameter's layout, as MindSpore's protobuf message."""
    if strategy_filename is None:
        return None
    path = as_path("build_searched_strategy", strategy_filename)
    with at_users_line():
        return strategies.layouts_in(strategies.parsed(path))


def merge_pipeline_strategys(src_strategy_dirs: PathName, dst_strategy_file: PathName) -> None:
    me = "merge_pipeline_strategys"
    folder, target = as_path(me, src_strategy_dirs), as_path(me, dst_strategy_file)
    if not folder.is_dir():
        raise located(NotADirectoryError, f"{me}: '{folder}' is not a folder.")
    with at_users_line():
        paths = [path for path in strategies.files_in(folder) if path.resolve() != target.resolve()]
        strategies.write(target, strategies.merged(paths))


def restore_group_info_list(group_info_file_name: PathName) -> list[int]:
    """The ranks whose checkpoints can stand for that of the rank that wrote the file."""
    path = as_path("restore_group_info_list", group_info_file_name)
    with at_users_line():
        return list(strategies.parsed(path, "ParallelGroupMap").ckpt_restore_rank_list.dim)


def get_ckpt_path_with_strategy(cur_ckpt_path: str, cur_strategy_path: PathName) -> str | None:
    """This rank's checkpoint, or that of a rank with the same slices, if there is one."""
    if Path(cur_ckpt_path).is_file() and re.search(rf"rank_{own_rank()}(?!\d)", cur_ckpt_path):
        return cur_ckpt_path
    groups = get_parameter_redundancy(cur_strategy_path).values()
    twins = [set(ranks) for own in groups for ranks in own if own_rank() in ranks]
    ranks = sorted(set.intersection(*twins) if twins else {own_rank()})
    paths = [re.sub(r"rank_\d+", f"rank_{rank}", cur_ckpt_path) for rank in ranks]
    return next(filter(os.path.isfile, paths), None)


def rank_list_for_transform(
    rank_id: int, src_strategy_file: Given = None, dst_strategy_file: Given = None
) -> list[int]:
    me = "rank_list_for_transform"
    argument(me, "rank_id", rank_id, int)
    source, goal = strategy_of(me, src_strategy_file), strategy_of(me, dst_strategy_file)
    with at_users_line():
        return rank_files.needed_for(rank_id, source, goal) if source else [0]


rank_list_for_convert = rank_list_for_transform


def merge_sliced_parameter(
    sliced_parameters: list[Parameter], strategy: dict[str, Any] | None = None
) -> Parameter:
    """Join the slices of all ranks. With no strategy they are cut along their first axis."""
    me = "merge_sliced_parameter"
    slices = argument(me, "sliced_parameters", sliced_parameters, list)
    if not all(isinstance(part, Parameter) for part in slices):
        raise located(TypeError, f"{me} takes a list of Parameters, not {slices!r}.")
    if len({(part.name, part.ndim, part.shape[1:]) for part in slices}) != 1:
        raise located(
            ValueError,
            f"{me} cannot join {slices!r}.\n"
            "Pass one or more slices with one name, which differ only in their first axis.",
        )
    first, name = slices[0], slices[0].name
    if not argument(me, "strategy", strategy or {}, dict):
        whole: Any = torch.cat([part._t for part in slices])
    elif name not in (strategy or ()):
        raise located(KeyError, f"{me}: the strategy has no {name!r}.")
    else:
        own = strategy_of(me, {name: strategy[name]})  # type: ignore[index]
        if len(slices) != own[name].devices:
            count = own[name].devices
            raise located(ValueError, f"{me}: the strategy has {count} ranks, not {len(slices)}.")
        places = {rank: f"sliced_parameters[{rank}]" for rank in range(len(slices))}
        held = {places[rank]: {name: part._t.cpu()} for rank, part in enumerate(slices)}
        with at_users_line():
            whole = loaded(rank_files.Ranks(places, own, held.__getitem__).part(name))
    merged = parameter_over(whole.to(first._t.device), name, first.requires_grad)
    merged.layerwise_parallel = first.layerwise_parallel
    return merged


def get_parameter_redundancy(
    layout_obj: Cell | Given, initial_rank: int | None = None
) -> dict[str, tuple[tuple[int, ...], ...]]:
    """For each Parameter, the groups of ranks that hold the same slice of it."""
    if isinstance(layout_obj, Cell):
        ranks = tuple(get_process_group_ranks())
        return dict.fromkeys(sorted(p.name for p in layout_obj.get_parameters()), (ranks,))
    found = {}
    for name, slicing in sorted(strategy_of("get_parameter_redundancy", layout_obj).items()):
        count = slicing.devices
        start = own_rank() // count * count if initial_rank is None else initial_rank
        groups = [sorted({start + r % count for r in own}) for own in slicing.holders().values()]
        found[name] = tuple(sorted(map(tuple, groups)))
    return found


def remove_param_redundancy(
    param_redundancy_dict: dict[str, Sequence[Sequence[int]]], keep_redundancy: int = 1
) -> dict[int, set[str]]:
    """The Parameters that each rank is to save: those whose first holders it is among."""
    saved: dict[int, set[str]] = {}
    for name, groups in param_redundancy_dict.items():
        for rank in [rank for group in groups for rank in group[:keep_redundancy]]:
            saved.setdefault(rank, set()).add(name)
    return saved
