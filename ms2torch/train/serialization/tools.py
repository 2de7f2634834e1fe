"""The rest of `mindspore.train.serialization`: conversions, and helpers that programs borrow."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.formats import ckpt
from ms2torch.formats.weights import Value
from ms2torch.train.serialization import loading, saving
from ms2torch.train.serialization.values import as_key, as_path, as_saved, log

__all__ = ["ckpt_to_safetensors", "safetensors_to_ckpt"]

PathName = str | os.PathLike[str]


def _jobs(source: Path, folder: Path | None, suffix: str, pattern: str) -> list[tuple[Path, Path]]:
    """Each file to convert, with the folder for its result."""
    if not source.is_dir():
        if not re.search(pattern, str(source)):
            raise located(ValueError, f"'{source}' does not match file_name_regex {pattern!r}.")
        return [(source, folder or source.parent)]
    ranks = sorted(path for path in source.glob("rank*") if path.is_dir())
    if not ranks:
        raise located(
            ValueError,
            f"'{source}' has no folders such as rank_0.\nPass one file, or a folder of those.",
        )
    return [
        (path, (folder or source) / rank.name)
        for rank in ranks
        for path in sorted(rank.glob(f"*{suffix}"))
        if re.search(pattern, path.name)
    ]


def _renamed(weights: dict[str, Any], name_map: dict[str, str]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in weights.items():
        new_name = name_map.get(name, name)
        if new_name in result:
            raise located(ValueError, f"'name_map' gives two values the name {new_name!r}.")
        result[new_name] = value
    return result


def _convert(
    formats: tuple[str, str],
    file_path: object,
    save_path: object,
    name_map: object,
    pattern: str | None,
) -> None:
    old, new = formats
    me = f"{old}_to_{new}"
    folder = as_path(me, save_path) if save_path else None
    if folder is not None and folder.suffix and not folder.is_dir():
        raise located(ValueError, f"{me}: 'save_path' must be a folder, not '{folder}'.")
    if not isinstance(name_map, (dict, type(None))):
        raise located(ValueError, f"{me}: 'name_map' must be a dict, not {name_map!r}.")
    for source, destination in _jobs(as_path(me, file_path), folder, f".{old}", pattern or ""):
        weights = loading.read(source, old, lambda name: True, None, None)
        weights = _renamed(weights, name_map or {})
        saving.check_held(weights, new)
        destination.mkdir(parents=True, exist_ok=True)
        saving.write(destination / f"{source.stem}.{new}", weights, new, None, False)


def ckpt_to_safetensors(
    file_path: PathName,
    save_path: PathName | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Convert a file, or those in a folder's `rank*` folders, one at a time."""
    _convert(("ckpt", "safetensors"), file_path, save_path, name_map, file_name_regex)


def safetensors_to_ckpt(
    file_path: PathName,
    save_path: PathName | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """The inverse of `ckpt_to_safetensors`."""
    _convert(("safetensors", "ckpt"), file_path, save_path, name_map, file_name_regex)


def _check_checkpoint_param(ckpt_file_name: Any, filter_prefix: object = None) -> tuple[str, Any]:
    path = loading._existing(ckpt_file_name, "ckpt")
    return str(path), loading._prefixes("filter_prefix", filter_prefix) or None


def _exec_save(
    ckpt_file_name: PathName,
    data_list: dict[str, list[Any]],
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    map_param_inc: bool = False,
    crc_check: bool = False,
    format: str = "ckpt",
    remove_redundancy: bool | None = None,
) -> None:
    """Saves records of (dims, type, values), whose values may have been flattened."""

    def value(name: str, dims: list[int], kind: str, data: Any) -> Value:
        if kind == "str":
            return str(np.asarray(data).item())
        is_scalar = list(dims) == [0] and data.size == 1
        return as_saved(name, data.reshape(() if is_scalar else tuple(dims)))

    key = as_key("save_checkpoint", "enc", enc_key, enc_mode, format)
    weights = {name: value(name, *record) for name, record in data_list.items()}
    saving.check_held(weights, format)
    saving.write(Path(ckpt_file_name), weights, format, key, crc_check)


def _parse_ckpt_proto(
    ckpt_file_name: PathName, dec_key: bytes | None, dec_mode: str, crc_check: bool = False
) -> Any:
    """A file as one `Checkpoint` message."""
    key = as_key("load_checkpoint", "dec", dec_key, dec_mode, "ckpt")
    return ckpt.as_message(loading.read(ckpt_file_name, "ckpt", lambda name: True, key, crc_check))


def _get_merged_param_data(
    net: Cell, layouts: object, param_name: str, param_data: Parameter, integrated_save: bool
) -> Parameter:
    """Each process holds all of every Parameter."""
    return param_data


def _save_graph(network: Cell, file_name: PathName) -> None:
    """As in MindSpore's PyNative mode, there is no graph to write."""
    log.warning("'%s' is not written: there is no MindSpore graph to save.", file_name)


def _make_directory(path: PathName, arg_name: str = "path") -> str:
    """Make the folder if it is missing, and return its real path."""
    if not isinstance(path, (str, os.PathLike)) or not os.fspath(path).strip():
        raise located(TypeError, f"'{arg_name}' must be the path of a folder, not {path!r}.")
    os.makedirs(path, exist_ok=True)
    return os.path.realpath(path)
