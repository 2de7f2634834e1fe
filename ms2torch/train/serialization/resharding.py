"""Merging, cutting and loading checkpoints that have a file for each rank."""

import dataclasses
import importlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parallel import get_auto_parallel_context
from ms2torch.formats.files import replacing
from ms2torch.formats.sharded import ranks as rank_files
from ms2torch.formats.sharded import strategies
from ms2torch.formats.stored import Lazy, as_stored, loaded
from ms2torch.formats.weights import Int4
from ms2torch.train.serialization import loading, saving
from ms2torch.train.serialization.strategies import Given, strategy_of
from ms2torch.train.serialization.tools import PathName, _make_directory, _renamed
from ms2torch.train.serialization.values import Format, as_key, as_loaded, as_path, at_users_line

__all__ = [
    "convert_checkpoint_by_rank", "convert_checkpoints", "load_distributed_checkpoint",
    "load_segmented_checkpoints", "transform_checkpoint_by_rank", "transform_checkpoints",
    "unified_safetensors",
]  # fmt: skip

_PART_BYTES = 3 << 30
_STATE = ("accu_grads", "adam_m", "adam_v")


def _sources() -> Any:
    return importlib.import_module("ms2torch.formats.sources")


def _ranks(files: Mapping[int, PathName], strategy: Any, key: Any = None) -> Any:
    def opened(path: Path) -> Any:
        if key is None:
            return _sources().open_weights(path)
        return loading.read(path, "ckpt", lambda name: True, key, None)

    saving.wait_for_saves()
    if not files or (len(files) > 1 and not strategy):
        raise ValueError(
            f"there are {len(files)} ranks' files, and no strategy says how to join them."
        )
    return rank_files.Ranks({r: Path(path) for r, path in files.items()}, strategy, opened)


def _write(path: Path, weights: Any, format: str) -> None:
    saving.check_held(weights, argument("the conversion", "output_format", format, Format))
    _make_directory(path.parent)
    saving.write(path, weights, format, None, False)


def _write_all(files: dict[Path, Lazy], format: str, inputs: Any) -> None:
    """Every slice has been found before the first is written."""
    for path in {path.resolve() for path in files} & {path.resolve() for path in inputs.values()}:
        raise ValueError(f"'{path}' would be overwritten while it is read.\nChoose another folder.")
    for path, weights in files.items():
        _write(path, weights, format)


def transform_checkpoint_by_rank(
    rank_id: int,
    checkpoint_files_map: dict[int, PathName],
    save_checkpoint_file_name: PathName,
    src_strategy_file: Given = None,
    dst_strategy_file: Given = None,
) -> None:
    me = "transform_checkpoint_by_rank"
    argument(me, "rank_id", rank_id, int)
    argument(me, "checkpoint_files_map", checkpoint_files_map, dict)
    target = as_path(me, save_checkpoint_file_name)
    source, goal = strategy_of(me, src_strategy_file), strategy_of(me, dst_strategy_file)
    with at_users_line():
        if target.suffix != ".ckpt":
            raise ValueError(f"{me}: the name '{target}' must end in .ckpt.")
        ranks = _ranks(checkpoint_files_map, source)
        _write_all({target: ranks.of_rank(goal, rank_id)}, "ckpt", ranks.files)


def _lone_stage(path: Given, source: Any, goal: Any) -> int | None:
    """The stage of a strategy that has only some of the goal's weights."""
    own, wanted = ({name for name in x if not name.startswith(_STATE)} for x in (source, goal))
    stages = {stage for x in (source, goal) for slicing in x.values() for stage in slicing.stages}
    if not (own and own < wanted and stages == {0}) or isinstance(path, dict):
        return None
    return strategies.stage_of(strategies.parsed(Path(path or "")))


def transform_checkpoints(
    src_checkpoints_dir: PathName,
    dst_checkpoints_dir: PathName,
    ckpt_prefix: str,
    src_strategy_file: Given = None,
    dst_strategy_file: Given = None,
    process_num: int = 1,
    output_format: str = "ckpt",
) -> None:
    """Writes `rank_N/PREFIXN` for each rank of the destination's strategy, or one whole file."""
    me, ending = "transform_checkpoints", ""
    folder, target = as_path(me, src_checkpoints_dir), as_path(me, dst_checkpoints_dir)
    source, goal = strategy_of(me, src_strategy_file), strategy_of(me, dst_strategy_file)
    with at_users_line():
        if Path(argument(me, "ckpt_prefix", ckpt_prefix, str) + "0").name != ckpt_prefix + "0":
            raise ValueError(f"{me}: 'ckpt_prefix' is the start of a name, not {ckpt_prefix!r}.")
        files = {0: folder} if folder.is_file() else rank_files.files_in(folder)
        is_ckpt = next(iter(files.values())).suffix == ".ckpt"
        if is_ckpt and (stage := _lone_stage(src_strategy_file, source, goal)) is not None:
            count, ending = strategies.rank_count(source), f"_part{stage}"
            source = {
                k: dataclasses.replace(v, stages=frozenset({stage})) for k, v in source.items()
            }
            files = {rank: path for rank, path in files.items() if rank // count == stage}
        ranks = _ranks(files if source or 0 not in files else _whole_one(files), source)
        ranks.expect_every_stage()
        name = f"{ckpt_prefix}{{0}}{ending}.{output_format}"
        results = {
            target / f"rank_{rank}" / name.replace("{0}", str(rank)): ranks.of_rank(goal, rank)
            for rank in range(strategies.rank_count(goal))
        }
        _write_all(results, output_format, files)


def _whole_one(files: dict[int, Path]) -> dict[int, Path]:
    """With no strategy the first rank has everything, unless the others' files differ."""
    rank_files.Ranks(files, {}, _sources().open_weights).merged()
    return {0: files[0]}


convert_checkpoints, convert_checkpoint_by_rank = (
    transform_checkpoints,
    transform_checkpoint_by_rank,
)


def _size(value: Any) -> int:
    return as_stored(value.packed if isinstance(value, Int4) else value).nbytes


def _shared_out(weights: Lazy) -> list[Lazy]:
    """Parts of about equal sizes."""
    count = math.ceil(sum(map(_size, weights.values())) / _PART_BYTES)
    parts: list[Lazy] = [{} for _ in range(min(count, len(weights)))]
    sizes = [0] * len(parts)
    for name in sorted(weights, key=lambda name: (-_size(weights[name]), name)):
        parts[least := sizes.index(min(sizes))][name] = weights[name]
        sizes[least] += _size(weights[name])
    return parts


def unified_safetensors(
    src_dir: PathName,
    src_strategy_file: Given,
    dst_dir: PathName,
    merge_with_redundancy: bool = True,
    file_suffix: str | None = None,
    max_process_num: int = 64,
    choice_func: Callable[[str], Any] | None = None,
    split_dst_file: Sequence[int] = (),
) -> None:
    """Whole weights in files of about 3 GB. `split_dst_file` is this job, from 1, and how many."""
    me, sources = "unified_safetensors", _sources()
    strategy, target = strategy_of(me, src_strategy_file), as_path(me, dst_dir)
    job, jobs = split_dst_file or (1, 1)
    with at_users_line():
        ranks = _ranks(rank_files.files_in(as_path(me, src_dir), file_suffix or ""), strategy)
        whole = ranks.merged()
        listed = [name for name in whole if name in strategy and not name.startswith("accu_grads")]
        choices = {name: choice_func(name) if choice_func else True for name in listed}
        if not all(isinstance(choice, (bool, str)) for choice in choices.values()):
            raise ValueError(f"{me}: 'choice_func' must give a bool or a new name.")
        names = {name: new for name, new in choices.items() if isinstance(new, str)}
        parts = _shared_out(_renamed({k: whole[k] for k in listed if choices[k]}, names))
        files = {target / f"part{number}.safetensors": part for number, part in enumerate(parts)}
        each, extra = divmod(len(files), jobs)
        start, end = (each * n + min(n, extra) for n in (job - 1, job))
        own = dict(list(files.items())[start:end])
        if job == 1 and (rest := {k: v for k, v in whole.items() if k not in strategy}):
            own[target / sources.UNIFIED_REST] = rest
        _write_all(own, "safetensors", ranks.files)
    if job == 1:
        total = sum(_size(value) for part in parts for value in part.values())
        places = {name: path.name for path, part in files.items() for name in part}
        with replacing(Path(_make_directory(target), sources.UNIFIED_INDEX)) as draft:
            index = {"metadata": {"total_size": total}, "weight_map": places}
            draft.write_text(json.dumps(index, indent=4))


def load_segmented_checkpoints(
    ckpt_file_dir: PathName,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: loading.Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: loading.Prefixes = None,
    choice_func: loading.Choice | None = None,
) -> dict[str, Any]:
    """The values of all of a folder's .ckpt files."""
    if not Path(ckpt_file_dir).is_dir():
        raise located(NotADirectoryError, f"'{ckpt_file_dir}' is not a folder.")
    choices = (filter_prefix, dec_key, dec_mode, specify_prefix, choice_func)
    found: dict[str, Any] = {}
    for path in sorted(Path(ckpt_file_dir).glob("*.ckpt")):
        found |= loading.load_checkpoint(path, None, False, *choices)
    if net is not None:
        loading.load_param_into_net(net, found, strict_load)
    return found


def _unified(folder: Path, name_map: dict[str, str]) -> Lazy:
    """`name_map` gives the file's name for a name of the network's."""
    sources, files = _sources(), sorted(folder.glob("*.safetensors"))
    if not files:
        raise ValueError(f"'{folder}' has no safetensors files.")
    files = [index] if (index := folder / sources.UNIFIED_INDEX).is_file() else files
    weights = {name: x for path in files for name, x in sources.open_weights(path).items()}
    return _renamed(weights, {old: new for new, old in name_map.items()})


def load_distributed_checkpoint(
    network: Cell | None,
    checkpoint_filenames: Sequence[PathName] | None = None,
    predict_strategy: object = None,
    train_strategy_filename: Given = None,
    strict_load: bool = False,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    format: str = "ckpt",
    unified_safetensors_dir: PathName | None = None,
    dst_safetensors_dir: PathName | None = None,
    rank_id: int | None = None,
    output_format: str = "safetensors",
    name_map: dict[str, str] | None = None,
    max_process_num: int = 64,
    return_param_dict: bool = False,
) -> Any:
    """A network is given whole weights. Without one, `predict_strategy` cuts them into files."""
    me = "load_distributed_checkpoint"
    key = as_key(me, "dec", dec_key, dec_mode, argument(me, "format", format, Format))
    with at_users_line():
        if format == "ckpt":
            argument(me, "network", network, Cell)
            files = dict(enumerate(checkpoint_filenames or ()))
            path = train_strategy_filename or get_auto_parallel_context("strategy_ckpt_load_file")
            strategy = strategy_of(me, path)
            if strategy and (count := strategies.rank_count(strategy)) != len(files):
                raise ValueError(f"{me}: the strategy has {count} ranks, not {len(files)}.")
            weights = _ranks(files, strategy, key).merged()
        else:
            folder = as_path(me, unified_safetensors_dir)
            weights = _unified(folder, name_map or {})
        if network is None and not return_param_dict:
            goal = strategy_of(me, predict_strategy)  # type: ignore[arg-type]
            whole = rank_files.Ranks({0: folder}, {}, lambda _: weights)
            everyone = range(strategies.rank_count(goal))
            for rank in everyone if rank_id is None else [rank_id]:
                file = as_path(me, dst_safetensors_dir) / f"rank_{rank}/net.{output_format}"
                _write(file, whole.of_rank(goal, rank), output_format)
            return True
        if network is not None and not return_param_dict:
            own = tuple(parameter.name for parameter in network.get_parameters())
            weights = {name: value for name, value in weights.items() if name.endswith(own)}
        values = {name: as_loaded(name, loaded(value)) for name, value in weights.items()}
    if return_param_dict:
        return values
    left = loading.load_param_into_net(network, values, strict_load)  # type: ignore[arg-type]
    return format == "ckpt" or left
