"""The functions for checkpoints that are split over devices, for those that are not split.

A strategy file says how MindSpore cut each Parameter. Whatever needs one is refused.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch

from ms2torch.bridge.crossing import parameter_over
from ms2torch.communication import get_process_group_ranks
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.formats.weights import Weights
from ms2torch.train.serialization import loading, saving
from ms2torch.train.serialization.tools import PathName, _make_directory, _renamed
from ms2torch.train.serialization.values import Format, as_key, as_loaded

__all__ = [
    "build_searched_strategy", "convert_checkpoint_by_rank", "convert_checkpoints",
    "get_ckpt_path_with_strategy", "load_distributed_checkpoint", "load_segmented_checkpoints",
    "merge_pipeline_strategys", "merge_sliced_parameter", "rank_list_for_convert",
    "rank_list_for_transform", "restore_group_info_list", "transform_checkpoint_by_rank",
    "transform_checkpoints", "unified_safetensors",
]  # fmt: skip


def _refuse(function: str) -> NoReturn:
    raise located(
        NotImplementedError,
        f"mindspore.{function} is not supported by ms2torch with a strategy.\n"
        "It needs automatic parallelism. Merge the files into one with MindSpore.",
    )


def _expect_whole(function: str, *strategies: object) -> None:
    if any(strategies):
        _refuse(function)


def build_searched_strategy(strategy_filename: PathName) -> NoReturn:
    _refuse("build_searched_strategy")


def merge_pipeline_strategys(src_strategy_dirs: PathName, dst_strategy_file: PathName) -> NoReturn:
    _refuse("merge_pipeline_strategys")


def restore_group_info_list(group_info_file_name: PathName) -> NoReturn:
    _refuse("restore_group_info_list")


def unified_safetensors(
    src_dir: PathName,
    src_strategy_file: PathName,
    dst_dir: PathName,
    merge_with_redundancy: bool = True,
    file_suffix: str | None = None,
    max_process_num: int = 64,
    choice_func: Callable[[str], Any] | None = None,
    split_dst_file: Sequence[int] = (),
) -> NoReturn:
    _refuse("unified_safetensors")


def get_ckpt_path_with_strategy(cur_ckpt_path: str, cur_strategy_path: PathName) -> str:
    """The strategy is needed only to find another rank's copy of a file that is missing."""
    return (
        cur_ckpt_path if Path(cur_ckpt_path).is_file() else _refuse("get_ckpt_path_with_strategy")
    )


def rank_list_for_transform(
    rank_id: int,
    src_strategy_file: PathName | None = None,
    dst_strategy_file: PathName | None = None,
) -> list[int]:
    _expect_whole("rank_list_for_transform", src_strategy_file)
    return [0]


def _read(path: PathName, key: Any = None) -> Weights:
    return loading.read(path, Path(path).suffix[1:], lambda name: True, key, None)


def _write(path: Path, weights: Weights, format: str) -> None:
    saving.check_held(weights, argument("the conversion", "output_format", format, Format))
    _make_directory(path.parent)
    saving.write(path, weights, format, None, False)


def _only(function: str, files: Sequence[Any]) -> Any:
    if len(files) != 1:
        raise located(
            ValueError, f"{function}: with no strategy there is one checkpoint, not {len(files)}."
        )
    return files[0]


def transform_checkpoint_by_rank(
    rank_id: int,
    checkpoint_files_map: dict[int, PathName],
    save_checkpoint_file_name: PathName,
    src_strategy_file: PathName | None = None,
    dst_strategy_file: PathName | None = None,
) -> None:
    me = "transform_checkpoint_by_rank"
    _expect_whole(me, src_strategy_file, dst_strategy_file)
    source = _only(me, list(checkpoint_files_map.values()))
    _write(Path(save_checkpoint_file_name), _read(source), "ckpt")


def transform_checkpoints(
    src_checkpoints_dir: PathName,
    dst_checkpoints_dir: PathName,
    ckpt_prefix: str,
    src_strategy_file: PathName | None = None,
    dst_strategy_file: PathName | None = None,
    process_num: int = 1,
    output_format: str = "ckpt",
) -> None:
    me = "transform_checkpoints"
    _expect_whole(me, src_strategy_file, dst_strategy_file)
    found = Path(src_checkpoints_dir).glob("rank_0/*")
    source = _only(me, [path for path in found if path.suffix in (".ckpt", ".safetensors")])
    target = Path(dst_checkpoints_dir, "rank_0", f"{ckpt_prefix}0.{output_format}")
    _write(target, _read(source), output_format)


rank_list_for_convert, convert_checkpoints = rank_list_for_transform, transform_checkpoints
convert_checkpoint_by_rank = transform_checkpoint_by_rank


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


def load_distributed_checkpoint(
    network: Cell | None,
    checkpoint_filenames: Sequence[PathName] | None = None,
    predict_strategy: object = None,
    train_strategy_filename: PathName | None = None,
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
    """Reads one whole checkpoint, or a folder of safetensors files that share out its names."""
    me = "load_distributed_checkpoint"
    _expect_whole(me, predict_strategy, train_strategy_filename)
    key = as_key(me, "dec", dec_key, dec_mode, argument(me, "format", format, Format))
    if format == "ckpt":
        files = [_only(me, checkpoint_filenames or ())]
    else:
        files = sorted(Path(unified_safetensors_dir or "").glob("*.safetensors"))
        if unified_safetensors_dir is None or not files:
            raise located(
                ValueError, f"{me}: {unified_safetensors_dir!r} has no safetensors files."
            )
    weights = {name: value for path in files for name, value in _read(path, key).items()}
    weights = _renamed(weights, name_map or {})
    if network is None and not return_param_dict:
        rank, folder = (
            rank_id or 0,
            argument(me, "dst_safetensors_dir", dst_safetensors_dir, str | Path),
        )
        _write(Path(folder, f"rank_{rank}", f"net.{output_format}"), weights, output_format)
        return True
    loaded = {name: as_loaded(name, value) for name, value in weights.items()}
    if network is not None:
        loading.load_param_into_net(network, loaded, strict_load)
    return loaded if return_param_dict else True


def merge_sliced_parameter(
    sliced_parameters: list[Parameter], strategy: object = None
) -> Parameter:
    """Join the slices of a Parameter along their first axis."""
    me = "merge_sliced_parameter"
    _expect_whole(me, strategy)
    slices = argument(me, "sliced_parameters", sliced_parameters, list)
    if not all(isinstance(part, Parameter) for part in slices):
        raise located(TypeError, f"{me} takes a list of Parameters, not {slices!r}.")
    if len({(part.name, part.ndim, part.shape[1:]) for part in slices}) != 1:
        raise located(
            ValueError,
            f"{me} cannot join {slices!r}.\n"
            "Pass one or more slices with one name, which differ only in their first axis.",
        )
    first = slices[0]
    merged = parameter_over(
        torch.cat([part._t for part in slices]), first.name, first.requires_grad
    )
    merged.layerwise_parallel = first.layerwise_parallel
    return merged


def get_parameter_redundancy(
    layout_obj: Cell | dict[str, Any], initial_rank: int | None = None
) -> dict[str, tuple[tuple[int, ...]]]:
    """For each Parameter, the ranks that hold copies of it: all of them."""
    if not isinstance(layout_obj, Cell):
        _expect_whole("train._utils.get_parameter_redundancy", layout_obj)
        return {}
    ranks = tuple(get_process_group_ranks())
    return dict.fromkeys(sorted(p.name for p in layout_obj.get_parameters()), (ranks,))


def remove_param_redundancy(
    param_redundancy_dict: dict[str, Sequence[Sequence[int]]], keep_redundancy: int = 1
) -> dict[int, set[str]]:
    """The Parameters that each rank is to save: those whose first holders it is among."""
    saved: dict[int, set[str]] = {}
    for name, groups in param_redundancy_dict.items():
        for rank in [rank for group in groups for rank in group[:keep_redundancy]]:
            saved.setdefault(rank, set()).add(name)
    return saved
