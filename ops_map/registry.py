"""The registry of translated operations, which the runtime, the generator and `ops` all read.

A function's positional parameters are its primitive's inputs, and its keyword-only parameters are
the primitive's attributes, under MindSpore's names and in MindSpore's order. Two keywords are no
attributes, but state that the primitive keeps: `generator`, made from its seeds, and `calls`, a 0-d
tensor in which the function may count its calls.

The other public names of an operation are in its declaration too; `spellings.py` gives their form.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ops_map import signatures
from ops_map.hosting import on_host_for

Function = TypeVar("Function", bound=Callable[..., Any])
KEPT_STATE = ("generator", "calls")


@dataclass(frozen=True, eq=False)
class Spec:
    """What callers must know about a function besides how to call it."""

    name: str
    function: Callable[..., Any]
    also: tuple[str, ...]
    #: A result may share memory with the first input.
    view: bool
    #: False when no gradient ever passes through, as for comparisons and optimizer updates.
    differentiable: bool
    #: The primitive's seed arguments. Together they give the function's `generator` attribute.
    seeds: tuple[str, ...]
    #: Checks attributes against one another when the primitive is made.
    check: Callable[..., None] | None
    #: Positions of the inputs that hold values, as opposed to indices, masks and sizes.
    values: tuple[int, ...]
    #: Positions of the inputs that are updated in place.
    written: tuple[int, ...]
    #: Each attribute's name, and the function that checks and normalises its value.
    attributes: tuple[tuple[str, signatures.Converter], ...]
    #: The order of the attributes in 1.x, if that was another.
    older_order: tuple[str, ...] = ()
    #: Today's name for each attribute that the function has under an earlier one.
    renamed: dict[str, str] = field(default_factory=dict)
    #: False when its integer inputs may be indices, which cannot be replaced by float shadows.
    integer_gradients: bool = True
    #: The same on floats, as the expression that `port` writes. `...` is where there is none.
    plain: str = ""
    #: Its names as a function or a method, by their place.
    public: dict[str, str] = field(default_factory=dict)


OPERATIONS: list[Spec] = []
PRIMITIVES: dict[str, Spec] = {}


def operation(
    name: str,
    *,
    also: Sequence[str] = (),
    view: bool = False,
    differentiable: bool = True,
    seeds: Sequence[str] = (),
    seed_type: Any = int,
    older_order: Sequence[str] = (),
    renamed: dict[str, str] | None = None,
    check: Callable[..., None] | None = None,
    integer_gradients: bool = True,
    plain: str = "",
    hosted: Sequence[Any] = (),
    **public: str,
) -> Callable[[Function], Function]:
    """Declare an operation that is no primitive.

    With an input of a `hosted` dtype, for which accelerators have no kernel, it runs on the host.
    """

    def describe(function: Any) -> Any:
        # inspect.signature would make the import a tenth slower.
        code, given = inspect.unwrap(function).__code__, function.__annotations__
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        inputs = [hint for key, hint in given.items() if key not in (*keywords, "return")]
        hints = {key: given[key] for key in keywords if key not in KEPT_STATE}
        hints |= dict.fromkeys(seeds, seed_type)
        function = on_host_for(hosted, function) if hosted else function
        function.spec = Spec(
            name=name,
            function=function,
            also=tuple(also),
            view=view,
            differentiable=differentiable,
            seeds=tuple(seeds),
            check=check,
            values=tuple(i for i, hint in enumerate(inputs) if signatures.holds_values(hint)),
            written=tuple(i for i, hint in enumerate(inputs) if signatures.is_written(hint)),
            attributes=tuple((key, signatures.converter(hint)) for key, hint in hints.items()),
            older_order=tuple(older_order),
            renamed=renamed or {},
            integer_gradients=integer_gradients,
            plain=plain,
            public=public,
        )
        OPERATIONS.append(function.spec)
        return function

    return describe


def primitive(name: str, **facts: Any) -> Callable[[Function], Function]:
    """Register a function as MindSpore's primitive `name`. `facts` are those of `operation`."""

    def register(function: Function) -> Function:
        function = operation(name, **facts)(function)
        spec: Spec = function.spec  # type: ignore[attr-defined]
        for key in (name, *spec.also):
            if key in PRIMITIVES:
                raise ValueError(f"the primitive {key} is registered twice")
            PRIMITIVES[key] = spec
        return function

    return register
