"""`Primitive`, the base of the generated operator classes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, SupportsIndex

import torch

from ms2torch.core import user_primitives
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.pickling import by_public_path
from ms2torch.core.random.seeding import stream_in
from ms2torch.core.wrapping import unwrap, wrap
from ops_map.registry import Spec
from ops_map.torch_private import leave_graph

__all__ = ["Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "prim_attr_register"]


class Primitive:
    _spec: ClassVar[Spec]
    #: MindSpore's compiler asks its `infer` methods, and never its `__call__`.
    _is_inferred: ClassVar[bool] = False
    init_attrs: dict[str, Any]
    #: The attributes as the `ops_map` function takes them.
    _checked: dict[str, Any] = {}  # noqa: RUF012 (never written to; each instance gets its own)

    def __init__(self, name: str) -> None:
        self.name = name
        self.attrs: dict[str, Any] = {}

    def __init_subclass__(cls) -> None:
        own = vars(cls).get("__call__")
        if own is not None and not cls.__module__.startswith("ms2torch."):
            cls.__call__ = user_primitives.following_bprop(own)  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._checked:
            self.add_prim_attr(name, value)
        else:
            object.__setattr__(self, name, value)

    def _configure(self, name: str, **given: object) -> None:
        """Check, normalise and keep the attributes that the `ops_map` function declares."""
        self.name = name
        spec = self._spec
        try:
            checked = {key: convert(key, unwrap(given[key])) for key, convert in spec.attributes}
            if spec.check is not None:
                spec.check(**checked)
            for key in spec.seeds:
                if type(given[key]) is not int:
                    raise TypeError(f"'{key}' must be an int, not {given[key]!r}.")
                checked[key] = given[key]
        except (TypeError, ValueError, NotImplementedError) as error:
            raise located(type(error), f"{name}: {error}") from None
        self._checked = checked
        self.attrs = {}
        for key, value in checked.items():
            self.attrs[key] = wrap(value)
            object.__setattr__(self, key, self.attrs[key])

    def _generator(self) -> torch.Generator | None:
        """This primitive's own stream of draws, if it was given a seed."""
        seeds = tuple([self.attrs[key] for key in self._spec.seeds])
        if not any(seeds):
            return None
        leave_graph()
        return stream_in(vars(self).setdefault("_streams", {}), seeds)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The generated classes override this, so it runs the primitives that programs define."""
        return user_primitives.run(self, args, kwargs)

    def add_prim_attr(self, name: str, value: object) -> "Primitive":
        """An attribute that the operation has takes effect; any other is a label."""
        if name in self._checked:
            convert = dict(self._spec.attributes).get(name, lambda _, seed: seed)
            self._checked = {**self._checked, name: convert(name, unwrap(value))}
            value = wrap(self._checked[name])
        self.attrs[name] = value
        object.__setattr__(self, name, value)
        return self

    def del_prim_attr(self, name: str) -> "Primitive":
        self.attrs.pop(name, None)
        return self

    def init_prim_io_names(self, inputs: list[str], outputs: list[str]) -> None:
        self.add_prim_attr("input_names", inputs).add_prim_attr("output_names", outputs)

    def set_prim_instance_name(self, instance_name: str) -> "Primitive":
        self.instance_name = instance_name
        return self

    def set_const_prim(self, is_const: bool) -> None:
        self.const_prim = is_const

    # These choose where or when a value is computed, never what it is.

    def shard(
        self, in_strategy: Sequence[Any] | None = None, out_strategy: Sequence[Any] | None = None
    ) -> "Primitive":
        self.add_prim_attr("in_strategy", in_strategy)
        if switches.sharding is not None:
            switches.sharding.announce(self)
        return self

    def recompute(self, mode: bool = True) -> "Primitive":
        self.attrs["recompute"] = mode
        return self

    def set_device(self, device_target: str) -> "Primitive":
        return self.add_prim_attr("primitive_target", device_target)

    def set_stage(self, stage: int) -> "Primitive":
        return self.add_prim_attr("stage", stage)

    def place(self, role: str, rank_id: int) -> "Primitive":
        return self.add_prim_attr("ms_role", role).add_prim_attr("rank_id", rank_id)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return by_public_path(self)

    def __repr__(self) -> str:
        attributes = ", ".join(f"{key}={value}" for key, value in self.attrs.items())
        return f"Prim[{self.name}]" + (f"<{attributes}>" if attributes else "")


class PrimitiveWithInfer(Primitive):
    _is_inferred = True


class PrimitiveWithCheck(Primitive):
    pass


def prim_attr_register(fn: Callable[..., None]) -> Callable[..., None]:
    """Decorate a primitive's `__init__`, so that its arguments become attributes."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def registering(self: Primitive, *args: Any, **kwargs: Any) -> None:
        Primitive.__init__(self, type(self).__name__)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        self.init_attrs = dict(list(bound.arguments.items())[1:])
        for name, value in self.init_attrs.items():
            self.add_prim_attr(name, value)
        fn(self, *args, **kwargs)

    return registering
