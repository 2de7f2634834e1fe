"""All the records, and the operation that each is of."""

import importlib
import operator
import pkgutil
import zlib

import ms2torch as ms
from ops_map import PRIMITIVES
from ops_map.spellings import PLACES, all_spellings
from tests.ops import cases, harness


def _load(module):
    harness.reseed(zlib.crc32(module.rpartition(".")[2].encode()) % 2**30)
    return importlib.import_module(module).CASES


FAMILIES = {
    module.name.removeprefix(f"{cases.__name__}."): _load(module.name)
    for module in pkgutil.walk_packages(cases.__path__, f"{cases.__name__}.")
    if not module.ispkg
}
CASES = {f"{family}-{case.name}": case for family, found in FAMILIES.items() for case in found}
SPELLINGS = {f"{PLACES[s.place]}.{name}": s for s in all_spellings() for name in s.public_names}


def is_primitive(case):
    return case.name in PRIMITIVES


def spec_of(case):
    return PRIMITIVES[case.name] if is_primitive(case) else SPELLINGS[case.name].spec


def public(name):
    return operator.attrgetter(name)(ms)


def callable_for(case, attributes):
    if is_primitive(case):
        return getattr(ms.ops, case.name)(**attributes)
    function = public(case.name)
    return lambda *inputs: function(*inputs, **attributes)
