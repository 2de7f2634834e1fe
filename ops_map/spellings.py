"""The public names of an operation, as its declaration gives them.

Each keyword of `PLACES` takes names, which may be followed by their parameters:

    ops="abs absolute"                      the function's own parameters; x and y are `input`
                                            and `other`
    ops="take(input, index)"                other parameters, or other defaults
    ops="mv(mat, vec); dot(input|x1, other)"    two functions; some release called `input` `x1`

A parameter stands for the function's keyword of the same name, and otherwise for its next
parameter. A method's list leaves out `self`.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from inspect import Parameter
from typing import NamedTuple

from ops_map.registry import KEPT_STATE, OPERATIONS, Spec

#: Where each keyword of a declaration puts its names, below `mindspore`.
PLACES = {
    "ops": "ops",
    # An instance of the primitive, as 1.x's functions are.
    "instance": "ops",
    # Twice, after `coo_` and `csr_`. It is applied to the stored values.
    "sparse": "ops",
    "method": "Tensor",
    "mint": "mint",
    "mint_nn": "mint.nn.functional",
    "mint_linalg": "mint.linalg",
    "numpy": "numpy",
    "numpy_fft": "numpy.fft",
    "scipy_fft": "scipy.fft",
    # It also takes a `dtype` for its result.
    "ufunc": "numpy",
}
_ROW = re.compile(r"([\w ]+)(?:\((.*)\))?")
_ALTERNATIVES = re.compile(r"(\w+)((?:\|\w+)+)")
_AS_IN_NUMPY = {"input": "a", "dim": "axis"}
_USUAL = ({"x": "input"}, {"y": "other"})


class Source(str):
    """A default value, as it is written in a declaration."""


class Spelling(NamedTuple):
    place: str
    names: tuple[str, ...]
    spec: Spec
    #: Each public parameter, with the function's parameter that it stands for.
    parameters: tuple[tuple[Parameter, Parameter], ...]
    #: Today's name for each old one.
    old_names: dict[str, str]

    @property
    def public_names(self) -> list[str]:
        prefixes = ("coo_", "csr_") if self.place == "sparse" else ("",)
        return [prefix + name for prefix in prefixes for name in self.names]


def rows_of(text: str) -> Iterator[tuple[list[str], str | None]]:
    """The names in each part of a declaration, and their parameters if it gives them."""
    for row in text.split(";"):
        match = _ROW.fullmatch(row.strip())
        if match is None:
            raise ValueError(f"{text!r} declares no public name.")
        yield match[1].split(), match[2]


def written_parameters(text: str) -> Iterator[Parameter]:
    function = ast.parse(f"def f({text}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    given = function.args

    def parameter(name: ast.arg, is_keyword: bool, default: ast.expr | None) -> Parameter:
        kind = Parameter.KEYWORD_ONLY if is_keyword else Parameter.POSITIONAL_OR_KEYWORD
        value = Parameter.empty if default is None else Source(ast.unparse(default))
        return Parameter(name.arg, kind, default=value)

    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults]
    for name, default in zip(given.args, defaults, strict=True):
        yield parameter(name, False, default)
    if given.vararg:
        yield Parameter(given.vararg.arg, Parameter.VAR_POSITIONAL)
    for name, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        yield parameter(name, True, default)


def _own(place: str, parameters: list[Parameter]) -> list[Parameter]:
    if place in ("instance", "sparse", "ufunc"):
        return [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
    if place in ("numpy", "scipy_fft"):
        return parameters
    if place == "numpy_fft":
        return [p.replace(name=_AS_IN_NUMPY.get(p.name, p.name)) for p in parameters]
    names = [usual.get(p.name, p.name) for usual, p in zip(_USUAL, parameters, strict=False)]
    names[0] = "self" if place == "method" else names[0]
    first = [p.replace(name=name) for p, name in zip(parameters, names, strict=False)]
    return first + parameters[len(first) :]


def _matched(public: list[Parameter], own: list[Parameter]) -> Iterator[Parameter]:
    names = {p.name for p in public}
    keywords = {p.name: p for p in own if p.kind is p.KEYWORD_ONLY and p.name in names}
    rest = [p for p in own if p.name not in keywords and p.name not in KEPT_STATE]
    for parameter in public:
        yield keywords.get(parameter.name) or rest.pop(0)


def _spellings_of(spec: Spec) -> Iterator[Spelling]:
    own = list(inspect.signature(spec.function).parameters.values())
    for place, text in spec.public.items():
        if place not in PLACES:
            raise ValueError(f"{spec.name}: {place}={text!r} declares no public name.")
        for names, written in rows_of(text):
            found = _ALTERNATIVES.findall(written or "")
            old_names = {old: new for new, olds in found for old in olds[1:].split("|")}
            if written is None:
                public = _own(place, own)
            else:
                written = "self, " * (place == "method") + _ALTERNATIVES.sub(r"\1", written)
                public = list(written_parameters(written))
            pairs = tuple(zip(public, _matched(public, own), strict=True))
            if place == "instance":  # It is still the primitive, and takes its inputs' names.
                taken = {p.name for p in public}
                old_names |= {own.name: p.name for p, own in pairs if own.name not in taken}
            yield Spelling(place, tuple(names), spec, pairs, old_names)


def all_spellings() -> list[Spelling]:
    found = [spelling for spec in OPERATIONS for spelling in _spellings_of(spec)]
    return sorted(found, key=lambda spelling: spelling.names)
