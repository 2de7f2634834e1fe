"""One call as plain data, and how it is made. This runs under real MindSpore too, on Python 3.9.

A call is a dict:

    name    what is being tried, such as `ops.cumsum`
    make    optional: an expression for the primitive or layer `f`
    text    an expression in `f` and the inputs
    inputs  by variable, [dtype, shape, values], where values are a list or name one of FLAVOURS
    written the variables that are Parameters, and whose new values are compared too
    graph   whether it is made in graph mode
"""

import itertools
import json
import linecache
import lzma
import os
import re
import sys
import tempfile
import types
import zlib

import numpy as np

_KINKS = [0, 1, 1, -1, 0, 2, 3, -3, 6, 0.5, -0.5, 1.5]
#: Each gives `n` numbers for a dtype whose limits are `low` and `high`.
FLAVOURS = {
    "plain": lambda draw, n, low, _: draw.permutation(np.linspace(max(low, -2.3), 2.9, n + 1))[1:],
    "unit": lambda draw, n, low, high: draw.uniform(0.1, 0.9, n),
    "positive": lambda draw, n, low, high: draw.uniform(1.1, 4.9, n),
    "ties": lambda draw, n, low, high: np.maximum(draw.choice(draw.choice(_KINKS, 3), n), low),
    "binary": lambda draw, n, low, high: draw.randint(0, 2, n),
    "count": lambda draw, n, low, high: np.arange(n),
    "large": lambda draw, n, low, high: draw.uniform(0.5, 1, n) * min(high, 30000),
    "nan": lambda draw, n, low, high: draw.permutation(np.resize([np.nan, 1.5, -0.7, 0.2], n)),
    "inf": lambda draw, n, low, high: draw.permutation(np.resize([np.inf, 1.5, -np.inf, 0.2], n)),
}
_numbers = itertools.count()


def array_of(variable, dtype, shape, values):
    if isinstance(values, str):
        draw = np.random.RandomState(zlib.crc32(f"{variable}{shape}{values}".encode()))
        limits = np.iinfo(dtype) if "int" in dtype else np.finfo(np.float32)
        values = FLAVOURS[values](draw, int(np.prod(shape)), limits.min, limits.max)
        values = values > 0.5 if dtype == "bool" else values
    return np.asarray(values).astype(dtype).reshape(shape)


def title(call):
    def shown(variable, dtype, shape, values):
        return f"{variable}={dtype}{list(shape)}:{values if isinstance(values, str) else 'given'}"

    inputs = " ".join(shown(key, *value) for key, value in call["inputs"].items())
    text = call["make"] + call["text"][1:] if "make" in call else call["text"]
    return f"{text} | {inputs}{' | graph' * call.get('graph', False)}"


def leaves(ms, value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(ms, item)]
    return [value] if isinstance(value, (ms.Tensor, bool, int, float)) else []


def described(ms, value):
    """[dtype, shape, numbers] for each Tensor and number."""
    found = []
    for leaf in leaves(ms, value):
        is_tensor = isinstance(leaf, ms.Tensor)
        array = np.array(leaf.asnumpy() if is_tensor else leaf)
        flat = array.ravel()[:: array.size // 200 + 1]
        flat = np.stack([flat.real, flat.imag], 1).ravel() if flat.dtype.kind == "c" else flat
        numbers = [float(f"{x:.7g}") for x in flat] if flat.dtype.kind == "f" else flat.tolist()
        found.append([array.dtype.name if is_tensor else "number", list(array.shape), numbers])
    return found


def _cell(ms, call, f, body, arguments, constants):
    """A Cell whose source is in a file, from which a graph is compiled."""
    name = f"call_{os.getpid()}_{next(_numbers)}"
    reads = "".join(f"        {key} = self.{key}\n" for key in constants)
    source = (
        "class Call(nn.Cell):\n"
        f"    def construct({', '.join(['self', *arguments])}):\n{reads}"
        f"        return {'self.' * ('make' in call)}{body}\n"
    )
    sys.modules[name] = module = types.ModuleType(name)
    module.__file__ = os.path.join(tempfile.gettempdir(), f"{name}.py")
    vars(module).update(scope(ms))
    if call.get("graph"):
        with open(module.__file__, "w") as file:
            file.write(source)
    linecache.cache[module.__file__] = len(source), None, source.splitlines(True), module.__file__
    exec(compile(source, module.__file__, "exec"), vars(module))
    cell = module.Call()
    cell.f = f
    for key, value in constants.items():
        setattr(cell, key, value)
    return cell


def scope(ms):
    return {"ms": ms, "nn": ms.nn, "ops": ms.ops, "mint": getattr(ms, "mint", None)}


def _made(ms, call):
    f = eval(call["make"], scope(ms)) if "make" in call else None
    for place, weight in enumerate(f.trainable_params() if isinstance(f, ms.nn.Cell) else []):
        values = array_of(place, weight.asnumpy().dtype.name, list(weight.shape), "unit")
        weight.set_data(ms.Tensor(np.asarray(values - 0.3, values.dtype)))
    return f


def cell_for(ms, call):
    return _cell(ms, call, _made(ms, call), call["text"], list(call["inputs"]), {})


def for_files(recording, pattern):
    """Two recorded calls of each name, with their numbers. No input is empty, or has NaN."""
    found = {}
    with lzma.open(recording) as file:
        for number, call in enumerate(json.load(file)):
            specs = call["inputs"].values()
            is_usual = all(
                0 not in shape and kind not in ("nan", "inf") for _, shape, kind in specs
            )
            if specs and is_usual and not call.get("written") and re.search(pattern, call["name"]):
                found.setdefault(call["name"], []).append((number, call))
    return [row for rows in found.values() for row in rows[:2]]


def _gradients(ms, call, tensors, result, lay_out):
    """Those of the first float result, for the float inputs and a layer's weights."""
    floats = (ms.float32, ms.float64)
    parts = result if isinstance(result, (tuple, list)) else [result]
    place = next((i for i, x in enumerate(parts) if getattr(x, "dtype", None) in floats), None)
    varied = [key for key, tensor in tensors.items() if tensor.dtype in floats]
    is_finite = not any(spec[2] in ("nan", "inf") for spec in call["inputs"].values())
    if place is None or not varied or not is_finite or call.get("written"):
        return None
    f, like = _made(ms, call), parts[place].asnumpy()
    body = call["text"] + f"[{place}]" * (parts is result)
    cell = _cell(ms, call, f, body, varied, {k: v for k, v in tensors.items() if k not in varied})
    sens = np.cos(1.0 + np.arange(like.size)).astype(like.dtype).reshape(like.shape)
    weights = ms.ParameterTuple(cell.trainable_params())
    gradient = ms.ops.GradOperation(get_all=True, get_by_list=bool(weights), sens_param=True)
    function = gradient(cell, weights) if weights else gradient(cell)
    return described(ms, function(*[tensors[key] for key in varied], lay_out(ms.Tensor(sens))))


def outcome(ms, call, lay_out=lambda tensor: tensor):
    """The call's values and gradients. It raises if there is no value."""
    ms.context.set_context(mode=0 if call.get("graph") else 1)

    def inputs():
        arrays = {key: array_of(key, *spec) for key, spec in call["inputs"].items()}
        return {key: lay_out(ms.Tensor(array)) for key, array in arrays.items()}

    tensors = inputs()
    written = {key: ms.Parameter(tensors.pop(key), key) for key in call.get("written", ())}
    f = _made(ms, call)
    result = _cell(ms, call, f, call["text"], list(tensors), written)(*tensors.values())
    state = f.untrainable_params() if isinstance(f, ms.nn.Cell) else []
    found = {"values": described(ms, [*written.values()] or [result, state])}
    try:
        found["gradients"] = _gradients(ms, call, inputs(), result, lay_out)
    except Exception as error:
        found["no gradient"] = f"{type(error).__name__}: {error}"[:200]
    return found
