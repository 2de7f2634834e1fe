"""Primitives that a program defines: where their values and their gradients come from."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.dispatch import call, replaced_gradients
from ms2torch.core.errors import located
from ms2torch.core.runner import runner
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, unwrap, wrap
from ops_map.arrays import creation
from ops_map.generations import means_old
from ops_map.registry import PRIMITIVES, Spec
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.primitive import Primitive

__all__ = ["bprop_getters", "bprops", "get_bprop_fn", "get_vm_impl_fn", "vm_impl_registry"]


class Registry(dict[Any, Any]):
    """Functions, by a primitive's class or name."""

    def register(self, prim: Primitive) -> Callable[[Any], Any]:
        def add(function: Any) -> Any:
            self[prim] = function
            return function

        return add

    def find(self, primitive: Any) -> Any:
        for key in (type(primitive), primitive.name):
            if key in self:
                return self[key]
        return None


class _Gradients(Registry):
    def register(self, prim: Primitive) -> Callable[[Any], Any]:
        spec = PRIMITIVES.get(prim) if isinstance(prim, str) else getattr(prim, "_spec", None)
        # Later releases build their own gradients in C++, and take no other for those primitives.
        if spec is not None and means_old("replaced_gradient"):
            replaced_gradients[spec.name] = functools.partial(_call_replaced, prim, spec)
        return super().register(prim)


#: Each takes the primitive, and gives the function that computes it.
vm_impl_registry = Registry()
for _name in ("add", "sub", "mul", "floordiv", "mod", "pow"):
    vm_impl_registry[f"Scalar{_name.title()}"] = lambda _, name=_name: getattr(operator, name)
#: Each takes the primitive, and gives its bprop.
bprop_getters = _Gradients()
#: The bprops themselves.
bprops = _Gradients()


def get_vm_impl_fn(prim: Primitive) -> Any:
    getter = vm_impl_registry.find(prim)
    return None if getter is None else getter(prim)


def get_bprop_fn(prim: Primitive) -> Any:
    getter = bprop_getters.find(prim) or getattr(type(prim), "get_bprop", None)
    return bprops.find(prim) if getter is None else getter(prim)


class _WithBprop:
    """A primitive, in the form in which a Cell offers its `bprop`."""

    def __init__(self, name: str, compute: Callable[..., Any], bprop: Callable[..., Any]) -> None:
        self.cls_name, self.compute, self.own_bprop = name, compute, bprop

    def construct(self, *args: Any) -> Any:
        return self.compute(*args)

    def bprop(self, *args: Any) -> Any:
        if self.own_bprop is None:
            raise located(
                RuntimeError,
                f"a gradient goes through the primitive {self.cls_name}, which has no bprop.\n"
                "Give it one, or pass its result through stop_gradient.",
            )
        return self.own_bprop(*args)

    def _all_parameters(self) -> list[Any]:
        return []


def call_opaque(primitive: Any, compute: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Call `compute`, which autograd cannot see into, with the primitive's bprop."""
    if state.tape is None:
        return compute(*args)
    owner = _WithBprop(primitive.name, compute, get_bprop_fn(primitive))
    return runner.call_with_bprop(owner, args, {})


def _call_replaced(
    prim: Primitive, spec: Spec, args: tuple[Any, ...], attributes: dict[str, Any]
) -> Any:
    """A built-in primitive under a gradient, when the program has registered its own for it."""
    leave_graph()
    getter = bprop_getters.get(prim)
    bprop = (
        bprops[prim] if getter is None else getter(SimpleNamespace(name=spec.name, **attributes))
    )

    def compute(*inputs: Any) -> Any:
        return wrap(spec.function(*map(unwrap, inputs), **attributes))

    return runner.call_with_bprop(_WithBprop(spec.name, compute, bprop), args, {})


def following_bprop(own_call: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass's `__call__`. With no bprop, its gradient is that of the operations it calls."""

    @functools.wraps(own_call)
    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _Mode.checks_only and self._is_inferred:
            return run(self, args, kwargs)
        if state.tape is None or not hasattr(self, "name") or get_bprop_fn(self) is None:
            return own_call(self, *args, **kwargs)
        return call_opaque(self, functools.partial(own_call, self, **kwargs), args)

    return __call__


class _Mode:
    #: The caller throws the values away, and asks only whether shapes and dtypes fit.
    checks_only = False


@contextlib.contextmanager
def checking_only() -> Iterator[None]:
    """Let a primitive that has no kernel run, as one does while MindSpore compiles."""
    before, _Mode.checks_only = _Mode.checks_only, True
    try:
        yield
    finally:
        _Mode.checks_only = before


def run(primitive: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    spec = PRIMITIVES.get(primitive.name)
    if spec is not None:
        # MindSpore finds a kernel by the name alone.
        known = getattr(primitive, "init_attrs", {}) | primitive.attrs
        given = [(key, convert) for key, convert in spec.attributes if key in known]
        attributes = {key: convert(key, unwrap(known[key])) for key, convert in given}
        for key in getattr(primitive, "init_attrs", ()):
            if key not in attributes and key not in spec.seeds:
                notices.substitute(
                    f"the built-in {primitive.name} has no attribute '{key}'",
                    "ran it without",
                    "Give your primitive a __call__, or use the built-in class.",
                )
        return call(spec.function, *args, **attributes, **kwargs)
    compute = get_vm_impl_fn(primitive) or functools.partial(_inferred, primitive)
    return call_opaque(primitive, functools.partial(compute, **kwargs), args)


def _inferred(primitive: Any, *args: object) -> Any:
    leave_graph()
    value = primitive.infer_value(*args) if hasattr(primitive, "infer_value") else None
    if value is not None:
        return value
    described = [_described(arg) for arg in args]
    found: dict[str, Any] = {}
    if hasattr(primitive, "__infer__"):
        found = primitive.__infer__(*described)
    elif _Mode.checks_only and hasattr(primitive, "infer_shape"):
        for key in ("dtype", "shape"):
            found[key] = getattr(primitive, f"infer_{key}")(*[item[key] for item in described])
    if found.get("value") is not None:
        return found["value"]
    if _Mode.checks_only and (found or primitive._is_inferred):
        return _placeholder(found["shape"], found["dtype"]) if found else None
    raise located(
        NotImplementedError,
        f"the primitive {primitive.name} has no translation to torch.\n"
        "Give it a __call__, or write it as a Cell from the operations that `ms2torch ops` lists.",
    )


def _described(value: object) -> dict[str, Any]:
    """An input as MindSpore's `infer` methods take it."""
    if isinstance(value, TensorBase):
        dtype: Any = mstype.tensor_type(mstype.FROM_TORCH[value._t.dtype])
        return {"shape": list(value._t.shape), "dtype": dtype, "value": value}
    if isinstance(value, (tuple, list)):
        items = [_described(item) for item in value]
        parts = {key: tuple([item[key] for item in items]) for key in ("shape", "dtype")}
        return {**parts, "value": value}
    dtype = {bool: mstype.bool_, int: mstype.int64, float: mstype.float32}.get(type(value))
    return {"shape": [], "dtype": dtype, "value": value}


def _placeholder(shape: Any, dtype: Any) -> Any:
    if isinstance(dtype, (tuple, list)):
        return tuple([_placeholder(*pair) for pair in zip(shape, dtype, strict=True)])
    element = dtype.element_type() if hasattr(dtype, "element_type") else dtype
    return call(creation.zeros, tuple(shape), element)
