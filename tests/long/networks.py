"""Building the published networks of a list. This runs under real MindSpore too, on Python 3.9."""

import importlib
import importlib.util
import json
import multiprocessing
import sys
import types
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

TOLERANCE = 2e-3


def weights_for(name, shape):
    """The recordings' weights, which are drawn from each name."""
    noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return noise * np.sqrt((5 if len(shape) == 4 else 3) / np.prod(shape[1:]))
    return noise * 0.1 + name.endswith(("gamma", "variance"))


def build(network, folder, tensor):
    is_mindcv = network["source"] == "mindcv"
    sys.argv, sys.path[:0] = ["model"], [str(folder.parent if is_mindcv else folder)]
    if not is_mindcv:
        sys.modules["src"] = types.ModuleType("src")
        sys.modules["src"].__path__ = [str(folder / "src")]
    random = np.random.RandomState(0)
    names = {
        **vars(importlib.import_module("mindcv.models" if is_mindcv else network["module"])),
        "Config": types.SimpleNamespace,
        "floats": lambda *shape: tensor(random.randn(*shape).astype(np.float32)),
        "ints": lambda below, *shape: tensor(random.randint(0, below, shape).astype(np.int32)),
    }
    np.random.seed(0)
    return eval(network["build"], names), eval(f"({network['inputs']},)", names)


def leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def give_weights(ms, net):
    for name, parameter in net.parameters_and_names():
        if parameter.dtype == ms.float32 and (parameter.requires_grad or "moving_" in name):
            parameter.set_data(ms.Tensor(np.float32(weights_for(name, parameter.shape))))


def listed(path, names):
    """The networks whose name has one of these parts, and the recordings."""
    store = path.with_suffix(".expected.json")
    networks = json.loads(path.read_text())
    chosen = [n for n in networks if any(part in n["name"] for part in names.split(","))]
    return chosen, json.loads(store.read_text()) if store.exists() else {}


def folder_of(network, checkout):
    if network["source"] == "mindcv":
        return Path(importlib.util.find_spec("mindcv").origin).parent
    return checkout.resolve() / network["source"]


def apart(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *args).result()


def error_of(outputs, ours, recorded):
    if [output.shape for output in outputs] != [output.shape for output in ours]:
        return np.inf
    pairs = list(zip(outputs, ours, strict=True))
    for output, want in zip(outputs, recorded["outputs"] if recorded else (), strict=False):
        picked = np.random.RandomState(1).permutation(output.size)[: len(want["values"])]
        pairs.append((output.ravel()[picked], np.array(want["values"])))
    return np.max([np.abs(a - b * 1.0).max() / max(np.abs(b).max(), 1e-30) for a, b in pairs])
