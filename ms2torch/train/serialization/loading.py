"""`load_checkpoint` and `load_param_into_net`."""

import io
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parameter import Parameter
from ms2torch.core.wrapping import wrap_host, wrap_tensor
from ms2torch.formats import ckpt, safetensors_files
from ms2torch.formats.ckpt_encryption import Key
from ms2torch.formats.weights import Weights
from ms2torch.train.serialization import slices
from ms2torch.train.serialization.saving import wait_for_saves
from ms2torch.train.serialization.values import (
    INT4,
    Format,
    as_key,
    as_loaded,
    as_path,
    at_users_line,
    log,
    refuse_redundancy,
)
from ops_map.generations import is_before, means_old

__all__ = ["check_checkpoint", "load_checkpoint", "load_checkpoint_async", "load_param_into_net"]

Prefixes = str | Sequence[str] | None
Choice = Callable[[str], bool]

#: Unless loading is strict, a value is converted within one of these groups.
_CONVERTIBLE = (set(mstype.float_type), {*mstype.int_type, INT4})


def _prefixes(name: str, given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    found = tuple(given) if isinstance(given, (list, tuple)) else (given,)
    if not all(isinstance(prefix, str) for prefix in found):
        raise located(TypeError, f"load_checkpoint: '{name}' must be strings, not {given!r}.")
    if not found or "" in found:
        raise located(
            ValueError, f"load_checkpoint: '{name}' is {given!r}.\nPass None in place of nothing."
        )
    return found


def _is_filtered(name: str, prefix: str) -> bool:
    if not name.startswith(prefix):
        return False
    is_whole_part = name == prefix or prefix.endswith(".") or name[len(prefix)] == "."
    return is_whole_part or not means_old("filter_prefix")


def _chooser(
    specify_prefix: object, filter_prefix: object, choice_func: Any, format: str
) -> Choice:
    kept = _prefixes("specify_prefix", specify_prefix)
    dropped = _prefixes("filter_prefix", filter_prefix)
    if (kept or dropped) and format == "safetensors":
        log.warning("Prefixes do not apply to safetensors files. Use choice_func.")
    elif kept or dropped:
        if choice_func is not None:
            log.warning("choice_func does not apply beside specify_prefix or filter_prefix.")
        return lambda name: (
            name.startswith(kept or "") and not any(_is_filtered(name, p) for p in dropped)
        )
    return choice_func or (lambda name: True)


def _existing(name: str, format: str) -> Path:
    path = as_path("load_checkpoint", name)
    wait_for_saves()
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise located(ValueError, f"the checkpoint '{path}' {problem}.\nCheck the path.")
    if not path.name.endswith(format):
        way_out = {
            ".safetensors": "Pass format='safetensors'.",
            ".ckpt": "Pass format='ckpt'.",
            **dict.fromkeys((".pt", ".pth", ".bin"), "Convert it with `ms2torch convert`."),
        }
        raise located(
            ValueError,
            f"the name '{path}' does not end in .{format}.\n"
            + way_out.get(path.suffix, "Rename it, if it is such a file."),
        )
    return path


def read(name: Any, format: str, wanted: Choice, key: Key | None, crc: bool | None) -> Weights:
    if isinstance(name, io.BytesIO) and format == "safetensors":
        # The library gives the metadata of a file only.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "BytesIO.safetensors")
            copy.write_bytes(name.getbuffer())
            return read(copy, format, wanted, key, crc)
    path = _existing(name, format)
    with at_users_line():
        if format == "ckpt":
            return ckpt.read(path, wanted=wanted, key=key, crc=crc)
        return safetensors_files.read(path, wanted=wanted, crc=crc)


def load_checkpoint(
    ckpt_file_name: str | os.PathLike[str] | io.BytesIO,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Choice | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """A file's Parameters and strings by name. With `net`, they are also loaded into it."""
    me = "load_checkpoint"
    format = argument(me, "format", format, Format)
    argument(me, "crc_check", crc_check, bool)
    refuse_redundancy(me, remove_redundancy)
    key = as_key(me, "dec", dec_key, dec_mode, format)
    wanted = _chooser(specify_prefix, filter_prefix, choice_func, format)
    weights = read(ckpt_file_name, format, wanted, key, crc_check)
    if not weights:
        raise located(
            ValueError,
            f"nothing was loaded from '{ckpt_file_name}'.\n"
            "Check filter_prefix, specify_prefix and choice_func against its names.",
        )
    loaded = {name: as_loaded(name, weights.pop(name)) for name in list(weights)}
    if switches.sharding is not None and not isinstance(ckpt_file_name, io.BytesIO):
        slices.mark_slices(Path(ckpt_file_name), loaded)
    if net is not None:
        _load_into(net, loaded, strict_load)
    return loaded


def check_checkpoint(ckpt_file_name: str) -> bool:
    """Whether it is a whole .ckpt file, with the right checksum if it has one."""
    if not ckpt_file_name.endswith(".ckpt"):
        return False
    os.stat(ckpt_file_name)  # As in MindSpore, a missing file is an error.
    try:
        read(ckpt_file_name, "ckpt", lambda name: False, None, None)
    except ValueError:
        return False
    return True


def load_checkpoint_async(
    ckpt_file_name: str | os.PathLike[str],
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Choice | None = None,
) -> Future[dict[str, Any]]:
    """`load_checkpoint` in the background. `result()` waits for it."""
    path = as_path("load_checkpoint_async", ckpt_file_name).absolute()
    format = "safetensors" if path.suffix == ".safetensors" else "ckpt"
    arguments = (net, strict_load, filter_prefix, dec_key, dec_mode, specify_prefix, choice_func)
    executor = ThreadPoolExecutor(max_workers=1)
    future = executor.submit(load_checkpoint, path, *arguments, format=format)
    executor.shutdown(wait=False)
    return future


def _update_param(param: Parameter, new_param: Parameter, strict_load: bool = False) -> None:
    """Give `param` the values of `new_param`, which may have more axes of size 1 at its end."""
    _check_value(param.name, new_param, (Parameter,))
    new_param = slices.as_wholes({param.name: new_param}, dict)[param.name]
    extra = (1,) * (new_param.ndim - param.ndim)
    if new_param.shape != param.shape + extra:
        raise located(
            RuntimeError,
            f"{param.name!r} has shape {param.shape} in the network, but {new_param.shape} in the "
            "checkpoint.\nBuild the network as it was saved, or take that name out of the dict. "
            "If the file is one rank's slice, use load_distributed_checkpoint.",
        )
    dtypes = {param.dtype, new_param.dtype}
    if len(dtypes) > 1:
        both = f"{param.name!r} is {param.dtype} in the network, but {new_param.dtype} in the file"
        if strict_load or not any(dtypes <= group for group in _CONVERTIBLE):
            raise located(RuntimeError, f"{both}.\nConvert it with astype before loading it.")
        log.warning("%s, so it is converted.", both)
    if residence.is_spread(new_param):
        param.set_data(new_param)
        return
    values = residence.readable(new_param).reshape(param.shape).to(residence.nearest(param).dtype)
    if param._followers:  # Its torch Module may have been moved to another device.
        param.set_data(wrap_tensor(values.to(param._t.device)))
    else:
        param.set_data(wrap_host(values) if values.is_cpu else wrap_tensor(values))


def _check_value(name: object, value: object, kinds: tuple[type, ...]) -> None:
    if not isinstance(name, str) or not isinstance(value, kinds):
        raise located(
            TypeError,
            f"load_param_into_net takes Parameters by name, but {name!r} is "
            f"{type(value).__name__}.\nWrap it with Parameter(...).",
        )


def _load_with_prefixes(waiting: list[Parameter], values: dict[str, Any]) -> list[Parameter]:
    """Load the Parameters whose names have a prefix in the checkpoint, and return the others."""
    by_name = defaultdict(list)
    for parameter in waiting:
        by_name[parameter.name].append(parameter)
    lengths = {len(name) for name in by_name}
    first_prefix: dict[str, str] = {}
    by_prefix = defaultdict(list)
    for saved in values:
        for name in [saved[-length:] for length in lengths if length <= len(saved)]:
            if name in by_name:
                first_prefix.setdefault(name, saved.removesuffix(name))
                by_prefix[saved.removesuffix(name)].append(name)
    for wanted in list(by_name):
        if wanted in by_name and (prefix := first_prefix.get(wanted)) is not None:
            log.warning("Names in the checkpoint are matched without their prefix %r.", prefix)
            for name in by_prefix[prefix]:
                for parameter in by_name.pop(name, ()):
                    _update_param(parameter, values[prefix + name])
    return [parameter for parameter in waiting if parameter.name in by_name]


def _load_dismatch_prefix_params(
    net: Cell, parameter_dict: dict[str, Any], param_not_load: list[str], strict_load: bool
) -> None:
    """The same for libraries that have their own loader. It leaves the others in the list."""
    names = set(param_not_load)
    waiting = [parameter for parameter in net.get_parameters() if parameter.name in names]
    param_not_load[:] = [left.name for left in _load_with_prefixes(waiting, parameter_dict)]


def _load_into(net: Any, values: Any, strict_load: Any) -> tuple[list[str], list[str]]:
    if not isinstance(net, Cell) or not isinstance(values, dict):
        raise located(
            TypeError,
            "load_param_into_net takes a Cell and a dict, "
            f"not {type(net).__name__} and {type(values).__name__}.",
        )
    argument("load_param_into_net", "strict_load", strict_load, bool)
    is_old = is_before("load_result")
    if not is_old:
        for name, value in values.items():
            _check_value(name, value, (Parameter, str, bytes, list))
    if isinstance(values.get(ckpt.RANDOM_STATE), bytes):
        log.warning("The checkpoint's random state is MindSpore's own, and is not restored.")
    values = slices.as_wholes(values, net.parameters_dict)
    waiting, used = [], {ckpt.RANDOM_STATE}
    for parameter in net.get_parameters():
        name = parameter.name
        if name not in values:
            # Later releases do not count the gradients that are being accumulated.
            if is_old or not name.startswith("accu_grads"):
                waiting.append(parameter)
        elif isinstance(values[name], (str, list)) and not is_old:
            log.warning("%r is not a tensor in the checkpoint, so it is not loaded.", name)
        else:
            _update_param(parameter, values[name], strict_load)
            used.add(name)
    if not strict_load:
        waiting = _load_with_prefixes(waiting, values)
    missing = [parameter.name for parameter in waiting]
    if missing:
        log.warning("%d Parameters are not in the checkpoint: %s", len(missing), ", ".join(missing))
    return missing, [name for name in values if name not in used]


def load_param_into_net(
    net: Cell,
    parameter_dict: dict[str, Any],
    strict_load: bool = False,
    remove_redundancy: bool = False,
) -> Any:
    """Returns the network's names that were not loaded, and from 2.0 the dict's unused ones too."""
    refuse_redundancy("load_param_into_net", remove_redundancy)
    missing, unused = _load_into(net, parameter_dict, strict_load)
    return missing if means_old("load_result") else (missing, unused)
