"""sweep.py export|load CALLS.json.xz FOLDER [PATTERN]: the recorded calls, each as a MindIR file.

It runs on either framework. `export` writes N.mindir for the Nth call, and `load` writes the
results of each such file, or its error, to N.json. A call that kills its process is passed over.
"""

import json
import os
import sys
from pathlib import Path

import mindspore as ms

sys.path.insert(0, str(Path(__file__).parents[1]))
from differential import calls


def _inputs(call):
    return [ms.Tensor(calls.array_of(key, *spec)) for key, spec in call["inputs"].items()]


def export(call, stem):
    cell = calls.cell_for(ms, {**call, "graph": True})
    ms.export(cell, *_inputs(call), file_name=stem, file_format="MINDIR")


def load(call, stem):
    results = ms.nn.GraphCell(ms.load(f"{stem}.mindir"))(*_inputs(call))
    Path(f"{stem}.json").write_text(json.dumps(calls.described(ms, results)))


def _each(action, waiting, folder):
    for number, call in waiting:
        (note := Path(folder, f"{number}.{action.__name__}.txt")).write_text("it crashed")
        try:
            action(call, str(Path(folder, str(number))))
            note.write_text("")
        except Exception as error:
            note.write_text(f"{type(error).__name__}: {' '.join(str(error).split()):.300}")


def main(action, recording, folder, pattern=""):
    ms.context.set_context(mode=ms.context.GRAPH_MODE)
    waiting = calls.for_files(recording, pattern)
    if action == "load":
        waiting = [r for r in waiting if not Path(folder, f"{r[0]}.export.txt").read_text()]
    while waiting := [r for r in waiting if not Path(folder, f"{r[0]}.{action}.txt").exists()]:
        if os.fork() == 0:
            _each({"export": export, "load": load}[action], waiting, folder)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
