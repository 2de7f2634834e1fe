"""sides.py export|load NETWORKS.json CHECKOUT FOLDER NAMES: one side, on either framework.

`export` writes NAME.mindir, with its inputs and outputs in NAME.npz, unless they are there.
`load` writes the outputs of NAME.mindir to NAME.loaded.npz. A failure goes to NAME.ACTION.txt.
"""

import sys
import traceback
from pathlib import Path

import mindspore as ms
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import networks


def _arrays(noun, value):
    return {f"{noun}{i}": x.asnumpy() for i, x in enumerate(networks.leaves(value))}


def export(network, source, stem, is_recorded):
    net, inputs = networks.build(network, source, ms.Tensor)
    networks.give_weights(ms, net)
    net.set_train(False)
    ms.export(net, *inputs, file_name=stem, file_format="MINDIR")
    outputs = {} if is_recorded else _arrays("output", net(*inputs))
    np.savez(f"{stem}.npz", **_arrays("input", inputs), **outputs)


def load(stem):
    inputs = [ms.Tensor(x) for key, x in np.load(f"{stem}.npz").items() if "input" in key]
    file = next(filter(Path.exists, [Path(f"{stem}.mindir"), Path(f"{stem}_graph.mindir")]))
    net = ms.nn.GraphCell(ms.load(str(file)))
    np.savez(f"{stem}.loaded.npz", **_arrays("output", net(*inputs)))


def main(action, listing, checkout, folder, names):
    ms.context.set_context(mode=ms.context.GRAPH_MODE)
    chosen, recordings = networks.listed(Path(listing), "")
    for network in [each for each in chosen if each["name"] in names.split(",")]:
        stem = str(Path(folder, network["name"]))
        failure, is_exported = Path(f"{stem}.{action}.txt"), Path(f"{stem}.npz").exists()
        try:
            if action == "load" and is_exported:
                networks.apart(load, stem)
            elif action == "export" and not (is_exported or failure.exists()):
                is_recorded = network["name"] in recordings and ms.__version__.startswith("2.10")
                source = networks.folder_of(network, Path(checkout))
                networks.apart(export, network, source, stem, is_recorded)
        except Exception as error:
            failure.write_text(str(error.__cause__ or traceback.format_exc()))


if __name__ == "__main__":
    main(*sys.argv[1:])
