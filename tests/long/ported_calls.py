"""Seeded calls of every function, method, primitive, layer and operator, before and after `port`.

    python -m tests.long ported-calls [PATTERN] [--api VERSION] [--every N]

Each call is a Cell that gets its operands as arguments, so the source tells nothing of them. It is
ported twice, the second time with `--observe`. Results, dtypes and gradients must be ms2torch's.
It fails on a difference that raises nothing; calls that raise or are marked are counted.
"""

import argparse
import pickle
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import ms2torch as ms
from ms2torch.commands.port import projects
from ms2torch.commands.port.weights import keys_of
from tests.commands.port.test_command import loaded
from tests.long.differential import arguments, calls, judging, subjects

HEAD = (
    "import mindspore as ms\nimport mindspore.numpy as mnp\nfrom mindspore import mint, nn, ops\n"
)
CELL = """
class Call{number}(nn.Cell):
    def __init__(self):
        super().__init__()
        self.f = {make}

    def construct(self, _{parameters}):
        return {text}
"""
DRIVER = """
import pickle, mindspore as ms, programs
for number, arrays in enumerate(pickle.load(open("inputs.pickle", "rb"))):
    getattr(programs, f"Call{number}")()(None, *map(ms.Tensor, arrays))
"""
INDEXING = ["a[0, :, b]", "a[:, b, 0]", "a[::-1, 1]", "a[b, None, 1]", "a[..., b]", "~b", "a.T"]


def arrays_of(call):
    return [calls.array_of(key, *spec) for key, spec in call["inputs"].items()]


def source_of(number, call):
    text = "self." * ("make" in call) + call["text"]
    parameters = "".join(f", {name}" for name in call["inputs"])
    return CELL.format(number=number, make=call.get("make"), parameters=parameters, text=text)


def leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value] if isinstance(value, (ms.Tensor, torch.Tensor, bool, int, float)) else []


def described(value):
    tensors = [ms.from_torch(x.detach()) if torch.is_tensor(x) else x for x in leaves(value)]
    return calls.described(ms, tensors)


def weighed(result, to_tensor):
    """A number that depends on the first float32 result."""
    first = next(
        (x for x in leaves(result) if str(getattr(x, "dtype", "")).endswith("loat32")), None
    )
    if first is None:
        raise LookupError
    weights = np.cos(1 + np.arange(np.prod(first.shape), dtype="f")).reshape(first.shape)
    return (first * to_tensor(np.array(weights))).sum()


def varied(call):
    specs = list(call["inputs"].values())
    is_finite = not any(spec[2] in ("nan", "inf") for spec in specs)
    return tuple(i for i, spec in enumerate(specs) if spec[0] == "float32" and is_finite)


def original(call):
    """Its values, its gradients if it has any, and its weights."""
    names = {"ms": ms, "mnp": ms.numpy, "mint": ms.mint, "nn": ms.nn, "ops": ms.ops}
    exec(source_of(0, call), names)
    cell = names["Call0"]()
    state = {key: parameter._t.detach().clone() for key, parameter in keys_of(cell)}
    values = described(cell(None, *map(ms.Tensor, arrays_of(call))))
    try:
        gradient = ms.grad(lambda *given: weighed(cell(None, *given), ms.Tensor), varied(call))
        return values, described(gradient(*map(ms.Tensor, arrays_of(call)))), state
    except Exception:
        return values, None, state


def ported(cell, call, state, has_gradients):
    own = cell.state_dict()
    cell.load_state_dict(
        {key: state[key].reshape(own[key].shape) for key in own.keys() & state}, False
    )
    inputs = [torch.tensor(array.copy()) for array in arrays_of(call)]
    with torch.no_grad():
        values = described(cell(None, *[x.clone() for x in inputs]))
    if not has_gradients:
        return values, None
    wanted = [inputs[place].requires_grad_() for place in varied(call)]
    total = weighed(cell(None, *inputs), torch.tensor)
    if total.requires_grad:
        total.backward()
    return values, described([torch.zeros_like(x) if x.grad is None else x.grad for x in wanted])


def all_subjects():
    found = subjects.subjects()
    for name in dir(ms.numpy):
        if name[0] != "_" and not subjects.NOT_TRIED.search(name):
            is_function = subjects._is_function(getattr(ms.numpy, name))
            found |= {f"mnp.{name}": []} if is_function else {}
    inputs = {"a": ["float32", [2, 3, 3], "plain"], "b": ["int32", [2], "count"]}
    return found | {text: [{"name": text, "text": text, "inputs": inputs}] for text in INDEXING}


def working_calls(name, given):
    """Each with what it gives on ms2torch."""
    draw, found = random.Random(name), {}

    def works(call):
        if call.get("graph") or call.get("written") or calls.title(call) in found:
            return False
        try:
            outcome = original(call)
        except Exception:
            return False
        if outcome[0]:
            found[calls.title(call)] = call, outcome
        return bool(outcome[0])

    names = {**calls.scope(ms), "Tensor": ms.Tensor, "mnp": ms.numpy}
    try:
        thing = given or eval(name, names)
        tried = given or [arguments.guessed(draw, name, thing, 0) for _ in range(8)]
    except Exception:
        return []
    valid = []
    for call in tried:
        valid += [call] * (len(valid) < 2 and works(call))
    for count in range(0 if given else 4):
        works(arguments.guessed(draw, name, thing, 1 + count % 2, valid and draw.choice(valid)))
    for call in arguments.variations(draw, valid[0]) if valid else ():
        if draw.random() < 0.5:
            works(call)
    return list(found.values())


def verdicts(found, api, folder):
    """For each port and call: same, marked, raises or DIFFERS, and a line about it."""
    (old := folder / "old").mkdir()
    cells = [source_of(number, call) for number, (call, _) in enumerate(found)]
    (old / "programs.py").write_text(HEAD + "".join(cells))
    (old / "main.py").write_text(DRIVER)
    (old / "inputs.pickle").write_bytes(pickle.dumps([arrays_of(call) for call, _ in found]))
    for title, observe in (("careful", None), ("observed", "main.py")):
        done = projects.port(old, folder / title, api, False, observe)
        assert not done.unread, done.unread
        programs = loaded(done.output, "programs")
        for number, (call, (values, gradients, state)) in enumerate(found):
            try:
                cell = getattr(programs, f"Call{number}")()
                got = ported(cell, call, state, gradients is not None)
            except Exception as error:
                is_marked = isinstance(error, NotImplementedError) and "ported" in str(error)
                yield title, "marked" if is_marked else "raises", call, f"{error!r:.150}"
                continue
            how = judging._differs(values, got[0], call)
            if not how and gradients and (how := judging._differs(gradients, got[1], call)):
                how = "gradient", *how
            yield title, "DIFFERS" if how else "same", call, how


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--api", default="2.10")
    parser.add_argument("--every", type=int, default=1, help="Take every Nth name.")
    given, counts = parser.parse_args(), Counter()
    ms.install(api=given.api, device="cpu")
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    chosen = [row for row in all_subjects().items() if re.search(given.pattern, row[0])]
    chosen = chosen[:: given.every]
    for start in range(0, len(chosen), 100):
        found = [each for row in chosen[start : start + 100] for each in working_calls(*row)]
        with tempfile.TemporaryDirectory() as folder:
            for title, verdict, call, how in verdicts(found, given.api, Path(folder)):
                counts[title, verdict] += 1
                if verdict != "same":
                    print(f"{verdict} {title}: {calls.title(call)}: {how}", flush=True)
    print(
        f"{len(chosen)} names:", ", ".join(f"{' '.join(k)} {n}" for k, n in sorted(counts.items()))
    )
    return int(any(verdict == "DIFFERS" for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
