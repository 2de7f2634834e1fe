"""A checkpoint is a `state_dict`, which also notes MindSpore's name for each key."""

import logging
import os
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from ms2torch.commands.port.rules.parameters import get_parameters, named
from ms2torch.formats.ckpt import read
from ms2torch.formats.ckpt_messages import Record
from ops_map.generations import is_before


def messages() -> Any:
    return SimpleNamespace(Record=Record, DecodeError=DecodeError)


def _torch_key(name: str, tensor: Any) -> str:
    stem, dot, last = name.rpartition(".")
    return stem + dot + getattr(tensor, "torch_name", last)


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: Any,
    integrated_save: bool = True,
    async_save: Any = False,
    append_dict: Any = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Any = None,
    crc_check: bool = False,
    format: str = "ckpt",
) -> None:
    if enc_key is not None or format != "ckpt":
        raise NotImplementedError("encrypted checkpoints and safetensors files were not ported")
    if isinstance(save_obj, dict):
        values = dict(save_obj)
    else:
        items = save_obj if isinstance(save_obj, list) else get_parameters(save_obj)
        values = dict(
            (x["name"], x["data"]) if isinstance(x, dict) else (x.ms_name, x) for x in items
        )
    values = {name: x for name, x in values.items() if choice_func is None or choice_func(name)}
    values |= {
        k: v if isinstance(v, str) else torch.as_tensor(v) for k, v in (append_dict or {}).items()
    }
    keys = {name: _torch_key(name, value) for name, value in values.items()}
    state: Any = OrderedDict()
    for name, value in values.items():
        state[keys[name]] = value.detach().cpu() if isinstance(value, Tensor) else value
    state._metadata = {"mindspore": {key: name for name, key in keys.items()}}
    path = os.fspath(ckpt_file_name)
    path += ".ckpt" * (not path.endswith("ckpt") and not is_before("checkpoint_suffix"))
    torch.save(state, f"{path}.draft")
    os.replace(f"{path}.draft", path)


def load_checkpoint(
    ckpt_file_name: Any,
    net: Any = None,
    strict_load: bool = False,
    filter_prefix: Any = None,
    *,
    choice_func: Any = None,
) -> dict[str, Any]:
    """By MindSpore's names. It also reads MindSpore's own files."""
    if not os.path.isfile(ckpt_file_name):
        raise ValueError(f"the checkpoint '{ckpt_file_name}' does not exist.")
    state = (
        torch.load(ckpt_file_name)
        if zipfile.is_zipfile(ckpt_file_name)
        else read(Path(ckpt_file_name))
    )
    names = getattr(state, "_metadata", {}).get("mindspore", {})
    dropped = (filter_prefix,) if isinstance(filter_prefix, str) else tuple(filter_prefix or ())
    if is_before("filter_prefix"):
        dropped = tuple(prefix if prefix.endswith(".") else f"{prefix}." for prefix in dropped)
    found = {}
    for key, value in state.items():
        name = names.get(key, key)
        if not f"{name}.".startswith(dropped) and (choice_func is None or choice_func(name)):
            if isinstance(value, Tensor):
                value = value.to(torch.get_default_device())
                value = named(nn.Parameter(value, value.is_floating_point()), name)
            found[name] = value
    if net is not None:
        load_param_into_net(net, found, strict_load)
    return found


def _load(parameter: Any, value: Tensor) -> None:
    if parameter.squeeze().shape != value.squeeze().shape:
        shapes = f"{tuple(parameter.shape)} in the network, but {tuple(value.shape)} in the file"
        raise RuntimeError(f"{parameter.ms_name!r} has shape {shapes}.")
    parameter.detach().copy_(value.detach().reshape(parameter.shape))


def load_param_into_net(net: Any, parameter_dict: dict[str, Any], strict_load: bool = False) -> Any:
    """A name may be MindSpore's or torch's. Unless `strict_load`, the file's may have a prefix."""
    waiting, used = [], set()
    for parameter in get_parameters(net):
        names = (parameter.ms_name, _torch_key(parameter.ms_name, parameter))
        if name := next((name for name in names if name in parameter_dict), None):
            _load(parameter, parameter_dict[name])
            used.add(name)
        else:
            waiting.append(parameter)
    for parameter in () if strict_load else list(waiting):
        saved = next((key for key in parameter_dict if key.endswith(parameter.ms_name)), None)
        if saved is not None and any(parameter is other for other in waiting):
            prefix = saved.removesuffix(parameter.ms_name)
            for other in [p for p in waiting if prefix + p.ms_name in parameter_dict]:
                _load(other, parameter_dict[prefix + other.ms_name])
            waiting = [p for p in waiting if prefix + p.ms_name not in parameter_dict]
    missing = [parameter.ms_name for parameter in waiting]
    if missing:
        logging.warning("%d Parameters are not in the checkpoint: %s", len(missing), missing)
    unused = [name for name in parameter_dict if name not in used]
    return missing if is_before("load_result") else (missing, unused)


def export(net: Any, *inputs: Any, file_name: str, file_format: str = "MINDIR") -> None:
    """Note: export writes ONNX with torch.onnx, and any other format as a torch.export program."""
    inputs = tuple(torch.as_tensor(x) for x in inputs)
    if file_format == "ONNX":
        torch.onnx.export(net.eval(), inputs, f"{file_name.removesuffix('.onnx')}.onnx")
    else:
        torch.export.save(torch.export.export(net.eval(), inputs), f"{file_name}.pt2")


RULES: dict[str, Any] = {
    "save_checkpoint": save_checkpoint,
    "load_checkpoint": load_checkpoint,
    "load_param_into_net": load_param_into_net,
    "export": export,
}
