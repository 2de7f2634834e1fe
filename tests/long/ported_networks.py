"""Port published networks, and compare them with ms2torch and with MindSpore's recorded outputs.

    python -m tests.long ported-networks NETWORKS.json CHECKOUT OUT [-k TEXT]

The list has each network's source, module, constructor and inputs. NETWORKS.expected.json may hold
recordings. Weights load strictly, under the keys that `--verify` gives them. The port runs with
MindSpore, ms2torch and ops_map blocked.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import subprocess
import sys
import traceback
import types
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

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


def original(network, folder, file):
    import ms2torch as ms

    ms.install(mode="pynative", api=network.get("api", "2.10"))
    from ms2torch.commands.port import weights

    net, inputs = build(network, folder, ms.Tensor)
    for name, parameter in net.parameters_and_names():
        if parameter.dtype == ms.float32 and (parameter.requires_grad or "moving_" in name):
            parameter.set_data(ms.Tensor(np.float32(weights_for(name, parameter.shape))))
    torch.save({key: parameter._t.detach() for key, parameter in weights.keys_of(net)}, file)
    return [output.asnumpy() for output in leaves(net.set_train(False)(*inputs))]


def ported(network, folder, file):
    sys.modules.update(dict.fromkeys(["mindspore", "ms2torch", "ops_map"]))
    net, inputs = build(network, folder, torch.from_numpy)
    state, own = torch.load(file), net.state_dict()
    for key in state.keys() & own.keys():
        if state[key].ndim == own[key].ndim + 1 == 4:  # MindSpore's Conv1d has a height of 1.
            state[key] = state[key].squeeze(2)
    net.load_state_dict(state, strict=True)
    with torch.no_grad():
        return [output.numpy(force=True) for output in leaves(net.eval()(*inputs))]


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("networks", "checkout", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-k", default="")
    args = parser.parse_args()
    store = args.networks.with_suffix(".expected.json")
    expected = json.loads(store.read_text()) if store.exists() else {}
    networks = json.loads(args.networks.read_text())
    networks = [n for n in networks if any(part in n["name"] for part in args.k.split(","))]
    done, passed = set(), 0
    for network in networks:
        is_mindcv = network["source"] == "mindcv"
        source = args.checkout.resolve() / network["source"]
        source = Path(importlib.util.find_spec("mindcv").origin).parent if is_mindcv else source
        out = args.out.resolve() / network["source"]
        try:
            if source not in done:
                words = ["port", source, "-o", out, "--force", "--api", network.get("api", "2.10")]
                command = [sys.executable, "-m", "ms2torch", *words]
                subprocess.run(command, check=True, capture_output=True)
                done.add(source)
            ours = apart(original, network, source, args.out / "weights.pt")
            outputs = apart(ported, network, out, args.out / "weights.pt")
            error = error_of(outputs, ours, expected.get(network["name"]))
            verdict = "" if error <= TOLERANCE else f"WRONG by {error:.1e}"
        except Exception as failure:
            lines = str(failure.__cause__ or traceback.format_exc()).strip('"\n').splitlines()
            places = [
                i for i, line in enumerate(lines) if str(out) in line and "port_sup" not in line
            ]
            places = places or [0]
            verdict = "\n".join([f"{failure!r:.300}", *lines[places[-1] : places[-1] + 2]])
        passed += not verdict
        print(f"{network['name']}: {verdict or 'ok'}", flush=True)
    print(f"{passed} of {len(networks)} agree")
    return int(passed < len(networks))


if __name__ == "__main__":
    sys.exit(main())
