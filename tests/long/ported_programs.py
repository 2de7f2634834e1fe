"""Seeded random programs, before and after `port`.

    python -m tests.long ported-programs [--programs N] [--first SEED]

A program is a Cell and the functions that it calls. Its statements are calls of every function,
method, primitive and layer, and operators, subscripts and writes, on its arguments and on one
another's results. Each has a release and a mode. It is ported twice, the second time with
`--observe`, and all its variables and gradients must be ms2torch's. It fails on a difference that
raises nothing; programs that raise or are marked are counted.
"""

import argparse
import functools
import importlib
import itertools
import linecache
import pickle
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import ms2torch as ms
from ms2torch.commands.port import projects
from ms2torch.commands.port.weights import keys_of
from ms2torch.options import options
from tests.commands.port.test_command import loaded
from tests.long import ported_calls
from tests.long.differential import calls, judging

SETTINGS = list(itertools.product(["1.3", "1.10", "2.2", "2.10"], [0, 1]))
#: Programs are ported this many at a time, all with one setting.
BATCH = 25
DRIVER = """
import pickle, mindspore as ms, programs
for seed, (arrays, state) in pickle.load(open("inputs.pickle", "rb")).items():
    cell = getattr(programs, f"Program{seed}")()
    for parameter, values in zip(cell.get_parameters(), state):
        parameter.set_data(ms.Tensor(values))
    cell(*map(ms.Tensor, arrays))
"""
SIGNS = ["+", "-", "*", "/", "//", "%", "**", "<", ">=", "==", "&", "|", "@"]
NUMBERS = ["2", "-3", "0.5", "300", "True"]
INDICES = ["0", "-1", "1:", "::-1", "..., 0", "None", "[1, 0]", "{i}", "0, {i}", "{i}, 1:", "{n}"]
INPUTS = [
    *[["float32", shape, "plain"] for shape in ([2, 3], [2, 3], [3, 3], [3], [2, 2, 3])],
    *[[dtype, [2, 3], "ties"] for dtype in ("float16", "float64", "int32", "uint8", "bool")],
    *[[dtype, [], "positive"] for dtype in ("float32", "float64", "int64")],
]
_numbers = itertools.count()


class Program(NamedTuple):
    seed: int
    inputs: dict
    made: tuple = ()
    functions: tuple = ()
    body: tuple = ()
    variables: tuple = ()

    def source(self):
        lines = [*self.functions, f"class Program{self.seed}(nn.Cell):", "    def __init__(self):"]
        lines += [f"        {line}" for line in ("super().__init__()", *self.made)]
        lines += [f"    def construct(self, {', '.join(self.inputs)}):"]
        lines += [f"        {line}" for line in self.body]
        return "\n".join([*lines, f"        return ({', '.join(self.variables)},)", "", ""])

    def arrays(self):
        return [calls.array_of(key, *spec) for key, spec in self.inputs.items()]


def head(mode):
    return f"{ported_calls.HEAD}ms.context.set_context(mode={mode})\n"


def cell_of(program, mode):
    """Its source is on record, since a write in a graph reads the name from there."""
    source = head(mode).replace("mindspore", "ms2torch") + program.source()
    file = f"/program_{next(_numbers)}.py"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    exec(compile(source, file, "exec"), names := {})
    return names[f"Program{program.seed}"]()


def values_of(program, mode):
    """By name, or None if it raises."""
    try:
        results = cell_of(program, mode)(*map(ms.Tensor, program.arrays()))
        assert all(isinstance(x, ms.Tensor) and x.size < 2000 for x in results)
        calls.described(ms, results)
    except Exception:
        return None
    return dict(zip(program.variables, results, strict=True))


@functools.cache
def subjects():
    return list(ported_calls.all_subjects().items())


@functools.cache
def calls_of(place, api):
    return [call for call, _ in ported_calls.working_calls(*subjects()[place])]


def with_call(program, values, draw):
    """A call that works by itself. Its operands are earlier values, where some have their shape."""
    if not (found := calls_of(draw.randrange(len(subjects())), options.api)):
        return None
    call, inputs, given = draw.choice(found), dict(program.inputs), {}
    for key, spec in call["inputs"].items():
        alike = [name for name, x in values.items() if list(x.shape) == spec[1]]
        if alike and spec[2] == "plain" and draw.random() < 0.8:
            given[key] = draw.choice(alike)
        else:
            inputs[given.setdefault(key, f"x{len(inputs)}")] = spec
    text, held = call["text"], f"f{len(program.body)}"
    if "make" in call:
        given["f"] = f"self.{held}"
        program = program._replace(made=(*program.made, f"self.{held} = {call['make']}"))
    is_whole = len(ported_calls.original(call)[0]) == 1 and draw.random() < 0.9
    return _assigned(program._replace(inputs=inputs), text + "[0]" * (not is_whole), given, draw)


def _spelled(text, given):
    pattern = rf"(?<![\w.'])({'|'.join(given)})\b(?!=[^=])"
    return re.sub(pattern, lambda found: given[found[1]], text) if given else text


def _through_function(program, lines, given):
    """The program with a function of these lines, and a call of it."""
    name = f"function{program.seed}_{len(program.body)}"
    source = "\n    ".join([f"def {name}({', '.join(given)}):", *lines])
    program = program._replace(functions=(*program.functions, source))
    return program, f"{name}({', '.join(given.values())})"


def _assigned(program, text, given, draw):
    given = {key: value for key, value in given.items() if re.search(rf"\b{key}\b", text)}
    if draw.random() < 0.5:
        program, text = _through_function(program, [f"return {text}"], given)
    else:
        text = _spelled(text, given)
    name = f"v{len(program.body)}"
    return program._replace(
        body=(*program.body, f"{name} = {text}"), variables=(*program.variables, name)
    )


def _operands(values, draw):
    recent = list(values)[-4:]
    given = {key: draw.choice(draw.choice([recent, list(values)])) for key in "ab"}
    return given | {"i": "x0", "n": "x1"}


def with_operator(program, values, draw):
    sign, number = draw.choice(SIGNS), draw.choice(NUMBERS)
    index = draw.choice(INDICES).format(i="i", n="n")
    forms = [f"a {sign} b"] * 4 + [f"a {sign} {number}", f"({number}) {sign} a", f"a[{index}]"] * 2
    forms += ["-a", "~a", "a", "a.reshape(-1)", "a.T", "a.sum()", "a.astype(b.dtype)"]
    return _assigned(program, draw.choice(forms), _operands(values, draw), draw)


def with_write(program, values, draw):
    first, second = (draw.choice(INDICES).format(i="i", n="n") for _ in range(2))
    value, given = draw.choice(["7", "b", "b.sum()"]), _operands(values, draw)
    sign = draw.choice("+-*/")
    forms = [f"a[{first}] = {value}", f"a[{first}] {sign}= {value}", f"a {sign}= {value}"]
    line = draw.choice([*forms, f"a[{first}][{second}] = {value}"])
    if draw.random() < 0.7:
        return program._replace(body=(*program.body, _spelled(line, given)))
    given["a"] += draw.choice(["", f"[{_spelled(second, given)}]"])
    program, text = _through_function(program, [line, "return a"], given)
    name = f"v{len(program.body)}"
    return program._replace(
        body=(*program.body, f"{name} = {text}"), variables=(*program.variables, name)
    )


def drawn(seed, mode, steps):
    """Statements that raise on ms2torch are drawn again."""
    draw = random.Random(seed)
    inputs = {"x0": ["int32", [2], [1, 0]], "x1": ["int64", [], [1]], "x2": INPUTS[0]}
    inputs |= {f"x{place}": draw.choice(INPUTS) for place in range(3, 6)}
    program = Program(seed, inputs, variables=tuple(inputs)[2:])
    values = values_of(program, mode)
    while len(program.body) < 8:
        step = draw.choice(steps)
        for _ in range(20):
            longer = step(program, values, draw)
            if found := longer and values_of(longer, mode):
                program, values = longer, found
                break
    return program


def _total(results, to_tensor):
    floats = [x for x in results if str(x.dtype).endswith("loat32")]
    return sum(ported_calls.weighed(x, to_tensor) for x in floats)


def original(program, mode):
    """Its values, its gradients if all values are finite, and the Cell with its first weights."""
    cell = cell_of(program, mode)
    state = {key: parameter._t.detach().clone() for key, parameter in keys_of(cell)}
    arrays = [parameter.asnumpy().copy() for parameter in cell.get_parameters()]
    values = ported_calls.described(cell(*map(ms.Tensor, program.arrays())))
    try:
        assert all(np.isfinite(numbers).all() for _, _, numbers in values)
        places = ported_calls.varied({"inputs": program.inputs})
        gradient = ms.grad(lambda *given: _total(cell(*given), ms.Tensor), places)
        gradients = ported_calls.described(gradient(*map(ms.Tensor, program.arrays())))
    except Exception:
        gradients = None
    return values, gradients, state, arrays


def ported(cell, program, state, has_gradients):
    own = cell.state_dict()
    cell.load_state_dict({k: state[k].reshape(own[k].shape) for k in own.keys() & state}, False)
    inputs = [torch.tensor(array.copy()) for array in program.arrays()]
    with torch.no_grad():
        yield ported_calls.described(cell(*[x.clone() for x in inputs]))
    if has_gradients:
        places = ported_calls.varied({"inputs": program.inputs})
        wanted = [inputs[place].requires_grad_() for place in places]
        total = _total(cell(*[x.clone() for x in inputs]), torch.tensor)
        if torch.is_tensor(total) and total.requires_grad:
            total.backward()
        found = [torch.zeros_like(x) if x.grad is None else x.grad for x in wanted]
        yield ported_calls.described(found)


def _difference(program, cell, values, gradients, state):
    call = {"text": "", "inputs": program.inputs}
    has_half = any(dtype == "float16" for dtype, _, _ in values)
    call["text"] += "float16" * has_half
    results = ported(cell, program, state, gradients is not None)
    for title, want, got in zip(("", "gradient"), (values, gradients), results, strict=False):
        if how := judging._differs(want, got, call):
            return " ".join([title, *how])
    return None


def verdicts(seeds, folder, steps, forms=("careful", "observed")):
    """For each port and program: same, marked, raises or DIFFERS, and a line about it."""
    api, mode = SETTINGS[seeds[0] // BATCH % len(SETTINGS)]
    options.update(api=api, mode="pynative")
    programs = [drawn(seed, mode, steps) for seed in seeds]
    outcomes = [original(program, mode) for program in programs]
    (old := folder / "old").mkdir()
    (old / "programs.py").write_text(head(mode) + "".join(each.source() for each in programs))
    (old / "main.py").write_text(DRIVER)
    inputs = {p.seed: (p.arrays(), own[3]) for p, own in zip(programs, outcomes, strict=True)}
    (old / "inputs.pickle").write_bytes(pickle.dumps(inputs))
    for form in forms:
        done = projects.port(old, folder / form, api, False, "main.py" * (form == "observed"))
        assert not done.unread, done.unread
        importlib.invalidate_caches()
        module = loaded(done.output, "programs")
        for program, outcome in zip(programs, outcomes, strict=True):
            try:
                how = _difference(
                    program, getattr(module, f"Program{program.seed}")(), *outcome[:3]
                )
                verdict = "DIFFERS" if how else "same"
            except Exception as error:
                is_marked = isinstance(error, NotImplementedError) and "ported" in str(error)
                verdict, how = "marked" if is_marked else "raises", f"{error!r:.150}"
            yield form, verdict, program, f"{api}, mode {mode}: {how}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help=f"A multiple of {BATCH}.")
    parser.add_argument("--no-calls", action="store_true", help="Only operators and writes.")
    given, counts = parser.parse_args(), Counter()
    ms.install(device="cpu")
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    steps = [with_operator, with_write] + [with_call] * 3 * (not given.no_calls)
    for start in range(given.first, given.first + given.programs, BATCH):
        with tempfile.TemporaryDirectory() as folder:
            for form, verdict, program, how in verdicts(
                range(start, start + BATCH), Path(folder), steps
            ):
                counts[form, verdict] += 1
                if verdict != "same":
                    print(f"{verdict} {form}: {program.seed}, {how}", flush=True)
                if verdict == "DIFFERS":
                    print(program.source(), program.inputs, flush=True)
    print(", ".join(f"{' '.join(key)} {count}" for key, count in sorted(counts.items())))
    return int(any(verdict == "DIFFERS" for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
