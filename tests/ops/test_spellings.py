"""Each public name of an operation gives what the operation's record says."""

import inspect

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.core.wrapping import wrap
from tests.ops.records import CASES, SPELLINGS, is_primitive, public, spec_of
from tests.ops.test_records import build, check

RECORDS = {spec_of(case): case for case in CASES.values()}
NAMES = [name for name, spelling in SPELLINGS.items() if spelling.spec in RECORDS]


def own_arguments(case, sample, inputs):
    """The sample, by the names of the parameters of the `ops_map` function."""
    if is_primitive(case):
        own = inspect.signature(spec_of(case).function).parameters.values()
        defaults = {p.name: wrap(p.default) for p in own if p.default is not p.empty}
        given = dict(zip([p.name for p in own], inputs, strict=False))
        return defaults, given | sample.attributes
    bound = inspect.signature(public(case.name)).bind(*inputs, **sample.attributes)
    names = {shown.name: own.name for shown, own in SPELLINGS[case.name].parameters}
    given = {names[key]: value for key, value in bound.arguments.items()}
    bound.apply_defaults()
    return {names[key]: value for key, value in bound.arguments.items()}, given


def forms(spelling, values):
    """The call by position, by keyword, and by each old keyword."""
    by_name = {shown: values[own.name] for shown, own in spelling.parameters if own.name in values}
    args = [v for p, v in by_name.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    rest = [item for p, v in by_name.items() if p.kind is p.VAR_POSITIONAL for item in v]
    yield args + rest, {p.name: v for p, v in by_name.items() if p.kind is p.KEYWORD_ONLY}
    keywords = {p.name: value for p, value in by_name.items()}
    first = [keywords.pop("self")] if "self" in keywords else []
    for old, new in [(None, None), *spelling.old_names.items()] if not rest else ():
        yield first, {old if key == new else key: value for key, value in keywords.items()}


def fits(spelling, given):
    """Whether the name has a parameter for each of the sample's values."""
    first = next(iter(given.values()), None)
    if spelling.place in ("method", "sparse") and not isinstance(first, ms.Tensor):
        return False
    if spelling.place == "ufunc" and not all(isinstance(v, ms.Tensor) for v in given.values()):
        return False
    return given.keys() <= {own.name for _, own in spelling.parameters}


def on_stored_values(name, x):
    places = np.arange(x.size, dtype="i4")
    matrix = ms.COOTensor(ms.Tensor(np.stack([0 * places, places], 1)), x.ravel(), (1, x.size))
    found = public(name)(matrix if "coo_" in name else matrix.to_csr())
    return found.values.reshape(x.shape)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_follows_its_record(name):
    spelling = SPELLINGS[name]
    case, calls = RECORDS[spelling.spec], 0
    for sample in case.samples:
        defaults, given = own_arguments(case, sample, build(case, sample)[1])
        if not fits(spelling, given) or (spelling.place == "sparse" and not sample.inputs[0].size):
            continue
        for turn in range(len([*forms(spelling, defaults | given)])):
            inputs = build(case, sample)[1]  # A call may write to them.
            args, keywords = [*forms(spelling, defaults | own_arguments(case, sample, inputs)[1])][
                turn
            ]
            if spelling.place == "sparse":
                result = on_stored_values(name, inputs[0])
            else:
                result = public(name)(*args, **keywords)
            check(case, sample, result, inputs)
            calls += 1
    assert calls, f"no sample of {case.name} fits"
