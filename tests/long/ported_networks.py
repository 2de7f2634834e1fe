"""Port published networks, and compare them with ms2torch and with MindSpore's recorded outputs.

    python -m tests.long ported-networks NETWORKS.json CHECKOUT OUT [-k TEXT]

The list has each network's source, module, constructor and inputs. NETWORKS.expected.json may hold
recordings. Weights load strictly, under the keys that `--verify` gives them. The port runs with
MindSpore, ms2torch and ops_map blocked.
"""

import argparse
import subprocess
import sys
import traceback
from pathlib import Path

import torch

from tests.long.networks import (
    TOLERANCE,
    apart,
    build,
    error_of,
    folder_of,
    give_weights,
    leaves,
    listed,
)


def original(network, folder, file):
    import ms2torch as ms

    ms.install(mode="pynative", api=network.get("api", "2.10"))
    from ms2torch.commands.port import weights

    net, inputs = build(network, folder, ms.Tensor)
    give_weights(ms, net)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("networks", "checkout", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-k", default="")
    args = parser.parse_args()
    networks, expected = listed(args.networks, args.k)
    done, passed = set(), 0
    for network in networks:
        source = folder_of(network, args.checkout)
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
