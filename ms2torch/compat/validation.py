"""`mindspore._checkparam`: the argument checks that programs and the test harness borrow."""

import enum
import functools
import inspect
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ops_map.signatures import describe_types, is_accepted


class Rel(enum.Enum):
    EQ = enum.auto()
    NE = enum.auto()
    LT = enum.auto()
    LE = enum.auto()
    GT = enum.auto()
    GE = enum.auto()
    INC_NEITHER = enum.auto()
    INC_LEFT = enum.auto()
    INC_RIGHT = enum.auto()
    INC_BOTH = enum.auto()
    IN = enum.auto()
    NOT_IN = enum.auto()


_RELATIONS: dict[Rel, tuple[str, Callable[[Any, Any], bool]]] = {
    Rel.EQ: ("==", operator.eq),
    Rel.NE: ("!=", operator.ne),
    Rel.LT: ("<", operator.lt),
    Rel.LE: ("<=", operator.le),
    Rel.GT: (">", operator.gt),
    Rel.GE: (">=", operator.ge),
    Rel.INC_NEITHER: ("strictly between", lambda x, ends: ends[0] < x < ends[1]),
    Rel.INC_LEFT: ("from the first up to the second of", lambda x, ends: ends[0] <= x < ends[1]),
    Rel.INC_RIGHT: ("above the first and at most the second of", lambda x, e: e[0] < x <= e[1]),
    Rel.INC_BOTH: ("between", lambda x, ends: ends[0] <= x <= ends[1]),
    Rel.IN: ("in", lambda x, allowed: x in allowed),
    Rel.NOT_IN: ("outside", lambda x, allowed: x not in allowed),
}


def _subject(name: str | None, owner: str | None) -> str:
    return (f"{owner}: " if owner else "") + (f"'{name}'" if name else "the value")


def check(
    arg_name: str | None,
    arg_value: object,
    value_name: str,
    value: object,
    rel: Rel = Rel.EQ,
    prim_name: str | None = None,
    excp_cls: type[Exception] = ValueError,
) -> Any:
    words, holds = _RELATIONS[rel]
    if not holds(arg_value, value):
        subject = _subject(arg_name, prim_name)
        raise located(excp_cls, f"{subject} must be {words} {value!r}, but is {arg_value!r}.")
    return arg_value


def check_number(arg_name: str, arg_value: object, value: object, rel: Rel, prim_name: str) -> Any:
    return check(arg_name, arg_value, "", value, rel, prim_name)


def check_value_type(
    arg_name: str | None, arg_value: object, valid_types: object, prim_name: str | None = None
) -> Any:
    kinds = _listed(valid_types)
    if not is_accepted(arg_value, kinds):
        subject = _subject(arg_name, prim_name)
        raise located(TypeError, f"{subject} must be {describe_types(kinds)}, not {arg_value!r}.")
    return arg_value


def check_bool(
    arg_value: object, arg_name: str | None = None, prim_name: str | None = None
) -> bool:
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(
    arg_value: object,
    valid_values: object,
    arg_name: str | None = None,
    prim_name: str | None = None,
) -> str:
    return check(arg_name, arg_value, "", valid_values, Rel.IN, prim_name)


def check_isinstance(arg_name: str, arg_value: object, classes: Any) -> Any:
    if not isinstance(arg_value, classes):
        raise located(ValueError, f"'{arg_name}' must be a {classes}, not {arg_value!r}.")
    return arg_value


def check_str_by_regular(
    target: str, reg: str | None = None, flag: int = re.ASCII, prim_name: str | None = None
) -> bool:
    pattern = r"\w[\w.]*$" if reg is None else reg
    if not re.match(pattern, target, flag):
        raise located(ValueError, f"{_subject(target, prim_name)} does not match {pattern}.")
    return True


def _listed(values: object) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, (tuple, list, set)) else (values,)


def _element(kind: object) -> Any:
    return kind.element_type() if hasattr(kind, "element_type") else kind


def check_subclass(
    arg_name: str,
    type_: object,
    template_types: object,
    prim_name: str,
    addition_error_info: object = None,
) -> None:
    def fits(template: Any) -> bool:
        is_dtype = isinstance(template, mstype.Type)
        return mstype.issubclass_(type_, template) if is_dtype else type_ is template

    if not any(fits(template) for template in _listed(template_types)):
        subject = _subject(arg_name, prim_name)
        raise located(TypeError, f"{subject} must be a kind of {template_types}, not {type_}.")


def check_type_name(arg_name: str, arg_type: object, valid_types: object, prim_name: str) -> Any:
    allowed = _listed(valid_types)
    return check(arg_name, _element(arg_type), "", allowed, Rel.IN, prim_name, TypeError)


def check_tensors_dtypes_same_and_valid(
    args: dict[str, Any], valid_dtypes: object, prim_name: str
) -> None:
    if len({check_type_name(*item, valid_dtypes, prim_name) for item in args.items()}) > 1:
        raise located(TypeError, f"{prim_name}: these must have one dtype, but are {args}.")


def check_input_format(input_param: str) -> str:
    return check_string(input_param, ["NCHW"], "data_format")


def _expand_tuple(n_dimensions: int) -> Callable[[Any], tuple[int, ...]]:
    def expand(value: Any) -> tuple[int, ...]:
        items = value if isinstance(value, tuple) else (value,) * n_dimensions
        if [type(item) for item in items] != [int] * n_dimensions:
            raise located(TypeError, f"expected an int or {n_dimensions} ints, not {value!r}.")
        return items

    return expand


once, twice, triple = (_expand_tuple(count) for count in (1, 2, 3))


def args_type_check(*types: Any, **named_types: Any) -> Callable[[Any], Any]:
    """A decorator that takes a type for each of a function's arguments. None always passes."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        names = list(inspect.signature(function).parameters)
        wanted = dict(zip(names, types, strict=False), **named_types)

        @functools.wraps(function)
        def checking(*args: Any, **kwargs: Any) -> Any:
            for name, value in dict(zip(names, args, strict=False), **kwargs).items():
                if value is not None and not isinstance(value, wanted.get(name, object)):
                    raise located(TypeError, f"'{name}' must be {wanted[name]}, not {value!r}.")
            return function(*args, **kwargs)

        return checking

    return decorate


def _checks_of(kind: type) -> dict[str, Callable[..., Any]]:
    """The checks that exist once for ints and once for floats."""

    def is_kind(x: Any, arg_name: str | None = None, prim_name: str | None = None) -> Any:
        if not math.isfinite(check_value_type(arg_name, x, kind, prim_name)):
            raise located(ValueError, f"{_subject(arg_name, prim_name)} must be finite, not {x}.")
        return x

    def related(
        x: Any, value: Any, rel: Rel, arg_name: str | None = None, prim_name: str | None = None
    ) -> Any:
        return check(arg_name, is_kind(x, arg_name, prim_name), "", value, rel, prim_name)

    def against_zero(rel: Rel) -> Callable[..., Any]:
        return lambda x, *names, **keywords: related(x, 0, rel, *names, **keywords)

    name = kind.__name__
    signs = {"positive": Rel.GT, "negative": Rel.LT, "non_positive": Rel.LE, "non_negative": Rel.GE}
    return {
        f"check_{name}": related,
        f"check_is_{name}": is_kind,
        f"check_equal_{name}": lambda x, to, *a, **k: related(x, to, Rel.EQ, *a, **k),
        f"check_{name}_range": lambda x, low, high, *a, **k: related(x, (low, high), *a, **k),
        **{f"check_{sign}_{name}": against_zero(rel) for sign, rel in signs.items()},
    }


_CHECKS: dict[str, Any] = {
    **{name: f for name, f in globals().items() if name.startswith("check")},
    "check_tensor_dtype_valid": check_type_name,
    **_checks_of(int),
    **_checks_of(float),
}

# 1.x keeps the checks and relations in two classes, and 2.x keeps them in the module.
Validator = type("Validator", (), {name: staticmethod(f) for name, f in _CHECKS.items()})
globals().update(_CHECKS, **Rel.__members__)
__all__ = ["Rel", "Validator", "_expand_tuple", "args_type_check", "once", "triple", "twice"]
__all__ += [*_CHECKS, *Rel.__members__]
