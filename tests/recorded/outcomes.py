"""How the results of dataset transforms are recorded, and compared with a recording."""

import copy
import importlib
import json
import lzma
import tempfile

import numpy as np

#: A longer result is recorded as this many items, evenly spaced, and its mean magnitude.
SAMPLE = 60


def calls(text):
    return [call.strip() for line in text.strip().split("\n") for call in line.split("; ")]


def public(ms, package):
    module = importlib.import_module(f"{ms.__name__}.dataset.{package}")
    return {name: getattr(module, name) for name in dir(module) if name[0] != "_"}


def described(value, sample=SAMPLE):
    if isinstance(value, tuple):
        return [part for item in value for part in described(item, sample)]
    if isinstance(value, dict):
        return described((sorted(value), *[value[key] for key in sorted(value)]), sample)
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return [[type(value).__name__, [], []]]
    kind = {"U": "str", "S": "bytes"}.get(array.dtype.kind, array.dtype.name)
    kind = kind if isinstance(value, np.ndarray) else f"{type(value).__name__} of {kind}"
    items = array.ravel().astype(str) if array.dtype.kind == "S" else array.ravel()
    if array.dtype.kind in "iuf" and array.size > sample:
        places = np.linspace(0, array.size - 1, sample).astype(int)
        items = np.append(items[places], abs(items.astype(float)).mean())
    values = [float(f"{x:.7g}") for x in items] if items.dtype.kind == "f" else items.tolist()
    return [[kind, list(array.shape), values]]


def outcome(call, scope, sample=SAMPLE):
    try:
        return described(eval(call, scope), sample)
    except Exception as error:
        return type(error).__name__


def record(path, texts, make_scope):
    import mindspore

    with tempfile.TemporaryDirectory() as folder:
        scope = make_scope(mindspore, folder)
        arrays = {name: value for name, value in scope.items() if isinstance(value, np.ndarray)}
        # Some of MindSpore's transforms write into their input.
        found = {call: outcome(call, scope | copy.deepcopy(arrays)) for call in texts}
    path.write_bytes(lzma.compress(json.dumps({"version": 1, "values": found}).encode()))


def recorded(path):
    return json.loads(lzma.decompress(path.read_bytes()))["values"]


def assert_as_recorded(call, scope, expected, levels=0):
    """Floats agree to a share of the largest one, and pixels to `levels`."""
    if isinstance(expected, str):
        assert outcome(call, scope) == expected
        return
    found = described(eval(call, scope))
    assert [part[:2] for part in found] == [part[:2] for part in expected]
    for (kind, _, ours), (_, _, theirs) in zip(found, expected, strict=True):
        if "float" in kind and theirs:
            allowed = (2e-3 if "16" in kind else 2e-5) * np.nanmax(np.abs(theirs))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed)
        elif kind == "uint8":
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=levels)
        else:
            assert ours == theirs
