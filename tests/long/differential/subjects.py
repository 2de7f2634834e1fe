"""What is tried: every primitive that has a record, and every function, method and layer."""

import inspect
import re

import numpy as np

import ms2torch as ms
from ms2torch.compat.stand_ins import is_stand_in
from ms2torch.core.dtype import Type
from ops_map import PRIMITIVES
from tests.ops.records import CASES, is_primitive

#: These draw numbers, leave memory unset, work in place, print, or need files or other processes.
NOT_TRIED = re.compile(
    r"(?i)rand|dropout|bernoul|multinom|empty|normal$|uniform|shuffle|poisson$|^ops\.gamma$|laplace"
    r"|rrelu|gumbel|sampler|choice|_$(?<!__)|print|summary|dump|hook|^Tensor\.new$|data_ptr|storage"
    r"|transformer|float_?status|cauchy"
    # These tell of memory or of the compiler, or take no Tensor.
    r"|is_contiguous|\.stride$|isconstant|\.scalar_|mixed_precision_cast"
)


def _call_of(case, sample):
    spec, inputs, values, written = PRIMITIVES[case.name], {}, [], []

    def text(value, position):
        if isinstance(value, (tuple, list)):
            items = "".join(f"{text(item, position)}, " for item in value)
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, Type):
            return f"ms.{value.name.lower().replace('bool', 'bool_')}"
        if not isinstance(value, (np.ndarray, np.generic)):
            return repr(value)
        if position is None or value.dtype.kind not in "biuf":
            raise NotImplementedError
        variable = f"x{len(inputs)}"
        inputs[variable] = [value.dtype.name, list(value.shape), value.ravel().tolist()]
        values.extend([variable] * (position in spec.values))
        written.extend([variable] * (position in spec.written))
        return variable

    attributes = ", ".join(f"{key}={text(v, None)}" for key, v in sample.attributes.items())
    return {
        "name": f"ops.{case.name}",
        "make": f"ops.{case.name}({attributes})",
        "text": f"f({', '.join(text(value, i) for i, value in enumerate(sample.inputs))})",
        "inputs": inputs,
        "values_in": values,
        "written": written,
    }


def _primitives():
    for case in filter(is_primitive, CASES.values()):
        found = []
        for sample in case.samples if case.reference else ():
            try:
                found.append(_call_of(case, sample))
            except NotImplementedError:
                continue
        if found:
            yield f"ops.{case.name}", found


def _public(prefix, owner, is_wanted):
    for name in dir(owner):
        thing = getattr(owner, name)
        if name[0] != "_" and not is_stand_in(thing) and is_wanted(thing):
            yield f"{prefix}.{name}", []


def _is_function(thing):
    return callable(thing) and not inspect.isclass(thing)


def _is_layer(thing):
    return inspect.isclass(thing) and issubclass(thing, ms.nn.Cell)


def _operators():
    pair = {"a": ["float32", [2, 3], "plain"], "b": ["float32", [2, 3], "positive"]}
    for signs in ("+ - * / // % ** & | ^", "== != < <= > >="):
        for sign in signs.split():
            for dtype in ("float32", "int32", "uint8", "float16"):
                inputs = {key: [dtype, *spec[1:]] for key, spec in pair.items()}
                name = f"a {sign} b of {dtype}"
                yield name, [{"name": name, "text": f"(a {sign} b)", "inputs": inputs}]


def subjects():
    found = [
        *_primitives(),
        *_operators(),
        *_public("ops", ms.ops, lambda thing: inspect.isroutine(thing)),
        *_public("Tensor", ms.Tensor, _is_function),
        *_public("mint", ms.mint, _is_function),
        *_public("mint.nn.functional", ms.mint.nn.functional, _is_function),
        *_public("nn", ms.nn, _is_layer),
        *_public("mint.nn", ms.mint.nn, _is_layer),
    ]
    return {name: given for name, given in found if not NOT_TRIED.search(name)}
