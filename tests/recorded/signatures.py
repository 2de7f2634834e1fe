"""The signatures of MindSpore's most used functions, layers and methods, kept in signatures.json.

Record them again with real MindSpore 2.10: `python -m tests.recorded.signatures [NAMES.csv]`. The
file has names in its first column, the most used first; without it, the recorded names are kept.
"""

import csv
import importlib
import inspect
import json
import sys
from pathlib import Path

RECORDING = Path(__file__).with_suffix(".json")
COUNT = 300
METHODS = {
    "mindspore.nn.Cell": "set_train to_float trainable_params get_parameters parameters_and_names "
    "cells_and_names insert_child_to_cell update_parameters_name parameters_dict set_grad",
    "mindspore.Model": "train eval predict",
    "mindspore.Parameter": "set_data clone",
    "mindspore.Tensor": "astype expand_dims reshape permute view transpose broadcast_to",
    "mindspore.dataset.GeneratorDataset": "shuffle repeat take create_dict_iterator",
}


def find(root, name):
    value = importlib.import_module(root)
    for count, part in enumerate(name.split(".")[1:], 2):
        if inspect.ismodule(value) and not inspect.ismodule(getattr(value, part, None)):
            try:
                importlib.import_module(".".join([root, *name.split(".")[1:count]]))
                value = sys.modules[".".join([root, *name.split(".")[1:count]])]
                continue
            except ImportError:
                pass
        value = getattr(value, part)
    return value


def _default(value):
    if value is inspect.Parameter.empty:
        return "required"
    if isinstance(value, (bool, int, float)):
        return repr(float(value))
    return (
        str(value).rpartition(".")[2].lower()
        if "." in str(value)[:12] and not isinstance(value, (tuple, list))
        else str(value).lower()
    )


def described(value):
    """Each parameter's name and default, and whether it may be passed by position."""
    signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    return [
        [
            "*" * (p.kind is p.VAR_POSITIONAL) + p.name,
            _default(p.default),
            p.kind is not p.KEYWORD_ONLY,
        ]
        for p in signature.parameters.values()
        if p.name != "self" and p.kind is not p.VAR_KEYWORD
    ]


if __name__ == "__main__":
    names = [f"{owner}.{name}" for owner, listed in METHODS.items() for name in listed.split()]
    if sys.argv[1:]:
        names += [row[0] for row in csv.reader(Path(sys.argv[1]).read_text().splitlines())]
    else:
        names = list(json.loads(RECORDING.read_text())["values"])
    found, seen = {}, []
    for name in names:
        try:
            value = find("mindspore", name)
            parameters = described(value) if callable(value) else None
        except (AttributeError, TypeError, ValueError):
            continue
        is_open = parameters is None or [row[0] for row in parameters] == ["*args"]
        if not is_open and all(value is not other for other in seen) and len(found) < COUNT:
            found[name] = parameters
            seen.append(value)
    rows = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
