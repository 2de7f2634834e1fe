"""Pass published networks as MindIR from real MindSpore to ms2torch, or the other way.

    python -m tests.long mindir in|out NETWORKS.json CHECKOUT FOLDER --real PYTHON [-k NAMES]

The list is that of `ported-networks`; of it, the networks with a recording are taken. The loaded
file must give the recorded outputs, or with an older release the exporter's own. Files that real
MindSpore has exported to FOLDER are used again.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.long import networks


def _outputs(path):
    return [array for key, array in np.load(path).items() if "output" in key]


def verdict(stem, recorded):
    for action in ("export", "load"):
        if (failure := Path(f"{stem}.{action}.txt")).exists():
            lines = [line for line in failure.read_text().splitlines() if "Error" in line]
            return f"no {action}: {lines[-1]:.200}" if lines else f"no {action}"
    loaded, own = _outputs(f"{stem}.loaded.npz"), _outputs(f"{stem}.npz")
    if not own and [list(x.shape) for x in loaded] != [x["shape"] for x in recorded["outputs"]]:
        return "WRONG shapes"
    error = networks.error_of(loaded, own or loaded, None if own else recorded)
    return "ok" if error <= networks.TOLERANCE else f"WRONG by {error:.1e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["in", "out"])
    for name in ("networks", "checkout", "folder"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--real", required=True, help="A Python that has real MindSpore.")
    parser.add_argument("-k", default="", help="Parts of names, with commas between them.")
    given = parser.parse_args()
    chosen, recordings = networks.listed(given.networks, given.k)
    names = [network["name"] for network in chosen if network["name"] in recordings]
    given.folder.mkdir(parents=True, exist_ok=True)
    stale = ["load.txt", *["export.txt", "npz"] * (given.way == "out")]
    for path in [given.folder / f"{name}.{suffix}" for name in names for suffix in stale]:
        path.unlink(missing_ok=True)
    ours = [sys.executable, "-m", "ms2torch", "run", "--api", "2.10", "--fuse", "never"]
    sides = [[given.real], [*ours, "--mode", "pynative"]][:: 1 if given.way == "in" else -1]
    rest = [given.networks, given.checkout, given.folder, ",".join(names)]
    for side, action in zip(sides, ("export", "load"), strict=True):
        command = [*side, Path(__file__).with_name("sides.py"), action, *rest]
        subprocess.run(command, check=True, cwd=given.folder, stdout=subprocess.DEVNULL)
    verdicts = {name: verdict(given.folder / name, recordings[name]) for name in names}
    print("".join(f"{name}: {text}\n" for name, text in verdicts.items()), end="")
    exported = [text for text in verdicts.values() if given.way == "out" or "no export" not in text]
    print(f"{exported.count('ok')} of {len(exported)} agree; {len(names)} were tried.")
    return int(exported.count("ok") < len(exported))


if __name__ == "__main__":
    sys.exit(main())
