"""Pass networks and calls as MindIR from real MindSpore to ms2torch, or the other way.

    python -m tests.long mindir in|out FOLDER --real PYTHON --networks JSON CHECKOUT [-k NAMES]
    python -m tests.long mindir in|out FOLDER --real PYTHON --calls RECORDING [-k PATTERN]

The networks are those of `ported-networks` that have a recording, and the calls are two for each
name in a recording of `differential`. A loaded file must give the recorded outputs, or with an
older release the exporter's own. What real MindSpore has exported to FOLDER is used again.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from tests.long import networks
from tests.long.differential import calls, judging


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


def run_sides(given, script, *rest):
    ours = [sys.executable, "-m", "ms2torch", "run", "--api", "2.10", "--mode", "pynative"]
    sides = [[given.real], ours][:: 1 if given.way == "in" else -1]
    for side, action in zip(sides, ("export", "load"), strict=True):
        command = [*side, Path(__file__).with_name(script), action, *rest]
        subprocess.run(command, check=True, cwd=given.folder, stdout=subprocess.DEVNULL)


def forget(given, names):
    """What ms2torch did before, and what was loaded."""
    stale = ["load.txt", *["export.txt", "npz", "mindir"] * (given.way == "out")]
    for path in [given.folder / f"{name}.{suffix}" for name in names for suffix in stale]:
        path.unlink(missing_ok=True)


def of_networks(given):
    chosen, recordings = networks.listed(given.networks[0], given.k)
    names = [network["name"] for network in chosen if network["name"] in recordings]
    forget(given, names)
    run_sides(given, "sides.py", *given.networks, given.folder, ",".join(names))
    return {name: verdict(given.folder / name, recordings[name]) for name in names}


def call_verdict(stem, call):
    for action in ("export", "load"):
        if failure := Path(f"{stem}.{action}.txt").read_text():
            return f"no {action}: {failure}"
    found = json.loads(Path(f"{stem}.json").read_text())
    is_layer = "nn." in call.get("make", "")  # Its recording ends in its statistics.
    how = judging._differs(call["values"][: len(found) if is_layer else None], found, call)
    return f"WRONG: {' '.join(how)}" if how else "ok"


def of_calls(given):
    chosen = calls.for_files(given.calls, given.k)
    forget(given, [number for number, _ in chosen])
    run_sides(given, "sweep.py", given.calls, given.folder, given.k)
    return {f"{n} {calls.title(c)}": call_verdict(given.folder / str(n), c) for n, c in chosen}


def main():
    def absolute(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["in", "out"])
    parser.add_argument("folder", type=absolute)
    parser.add_argument("--real", required=True, help="A Python that has real MindSpore.")
    subjects = parser.add_mutually_exclusive_group(required=True)
    subjects.add_argument("--networks", nargs=2, type=absolute)
    subjects.add_argument("--calls", type=absolute)
    parser.add_argument("-k", default="")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    verdicts = of_calls(given) if given.calls else of_networks(given)
    print("".join(f"{name}: {text}\n" for name, text in verdicts.items()), end="")
    counts = Counter(text.split(":")[0].split(" by")[0] for text in verdicts.values())
    print(", ".join(f"{word}: {count}" for word, count in counts.items()))
    return int(any(word.startswith("WRONG") for word in counts))


if __name__ == "__main__":
    sys.exit(main())
