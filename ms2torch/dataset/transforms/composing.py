"""The base of transforms, and the transforms that combine others."""

import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import draws
from ms2torch.dataset.remembering import Remembered
from ops_map.signatures import PositiveInt, Probability

__all__ = [
    "Compose",
    "CompoundOperation",
    "Implementation",
    "PyTensorOperation",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "TensorOperation",
    "not_random",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Implementation(IntEnum):
    """Which of its two forms a transform takes: MindSpore's C++, on arrays, or its Python."""

    C = 0
    PY = 1


def not_random(function: _Function) -> _Function:
    """Marks a function for MindSpore's cache. Here nothing depends on the mark."""
    function.random = False  # type: ignore[attr-defined]
    return function


def is_pil(image: object) -> bool:
    return "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image)


class Transform(Remembered):
    """An operation for `map`, which can also be called. Ours define `_apply`. A program's
    subclass defines `_execute_py`, or a `parse` that returns one of ours."""

    implementation: Implementation | None = None
    device_target = "CPU"
    #: Whether it draws, from `draws.generator()`.
    random = False
    #: Whether it is work enough for worker processes.
    is_costly = False
    #: Whether one call affects the next.
    has_state = False
    #: Whether MindSpore has it in Python only, which makes a Compose return a tuple.
    is_python = False
    #: The operations that it combines.
    transforms: Sequence[Any] = ()

    def __call__(self, *values: Any) -> Any:
        if python := self._python_form(values):
            return python(*values)
        return self._apply(*[np.asarray(value) for value in values])

    def _python_form(self, values: Sequence[object]) -> Callable[..., Any] | None:
        """A subclass's `_execute_py`, if MindSpore would call it for these inputs."""
        python = getattr(self, "_execute_py", None)
        is_wanted = python and (self.implementation == Implementation.PY or is_pil(values[0]))
        return python if is_wanted else None

    def _apply(self, *values: Any, **unused: Any) -> Any:
        if (parsed := self.parse()) is self:
            raise NotImplementedError(f"{type(self).__name__} defines no __call__ or parse.")
        return parsed(*values)

    def parse(self) -> "Transform":
        return self

    def after_function(self, values: Sequence[Any]) -> Sequence[Any]:
        """Its inputs in a `map`, when they come from a function of the program's."""
        return values

    def device(self, device_target: str = "CPU") -> "Transform":
        """Transforms always run on the CPU."""
        if argument(self, "device_target", device_target, str) not in ("CPU", "Ascend"):
            raise located(
                ValueError, f"a transform's device is CPU or Ascend, not {device_target}."
            )
        return self


TensorOperation = Transform


class PyTensorOperation:
    """A base for the program's own transforms."""

    def __call__(self, img: object) -> Any:
        return self._execute_py(img)  # type: ignore[attr-defined]


def is_ours(operation: object) -> bool:
    """Whether it gives the same result in any process."""
    return (
        isinstance(operation, Transform)
        and type(operation).__module__.startswith("ms2torch.")
        and not operation.has_state
        and all(is_ours(part) for part in operation.transforms)
    )


def flattened(operations: Sequence[Any]) -> list[Any]:
    flat = []
    for operation in operations:
        is_plain_compose = type(operation).__call__ is Compose.__call__
        flat += flattened(operation.transforms) if is_plain_compose else [operation]
    return flat


def in_turn(operations: Sequence[Any], values: tuple[Any, ...]) -> tuple[Any, ...]:
    for operation in operations:
        result = operation(*values)
        values = result if isinstance(result, tuple) else (result,)
    return values


class Combination(Transform):
    random = True

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = list(argument(self, "transforms", transforms, list | tuple))
        if not self.transforms:
            raise located(ValueError, f"{type(self).__name__}: 'transforms' is empty.")
        for part in self.transforms:
            if not callable(part):
                raise located(TypeError, f"{type(self).__name__}: {part!r} cannot be called.")
        self.is_costly = any(getattr(part, "is_costly", False) for part in self.transforms)
        self.is_python = any(getattr(part, "is_python", False) for part in self.transforms)

    def _chosen(self) -> Sequence[Any]:
        return self.transforms

    def __call__(self, *values: Any) -> Any:
        results = in_turn(self._chosen(), values)
        return results[0] if len(results) == 1 else results


CompoundOperation = Combination


class Compose(Combination):
    #: `py_transforms.Compose` always returns a tuple.
    _gives_tuple = False

    @staticmethod
    def decompose(operations: Sequence[Any]) -> list[Any]:
        return flattened(operations)

    def __call__(self, *values: Any) -> Any:
        results = in_turn(flattened(self.transforms), values)
        if self._gives_tuple or self.is_python or (len(values) == 1 and is_pil(values[0])):
            return results
        arrays = tuple(np.asarray(result) for result in results)
        return arrays[0] if len(arrays) == 1 else arrays


class RandomApply(Combination):
    def __init__(self, transforms: Sequence[Any], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = argument(self, "prob", prob, Probability)

    def _chosen(self) -> Sequence[Any]:
        return self.transforms if draws.chance(self.prob) else ()


class RandomChoice(Combination):
    def _chosen(self) -> Sequence[Any]:
        return [draws.generator().choice(self.transforms)]


class RandomOrder(Combination):
    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__(transforms)
        self.is_python = True

    def _chosen(self) -> Sequence[Any]:
        return draws.generator().sample(self.transforms, len(self.transforms))


class UniformAugment(Combination):
    def __init__(self, transforms: Sequence[Any], num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = argument(self, "num_ops", num_ops, PositiveInt)
        if num_ops > len(self.transforms):
            raise located(
                ValueError,
                f"UniformAugment: num_ops is {num_ops}, of {len(transforms)} transforms.",
            )

    def _chosen(self) -> Sequence[Any]:
        drawn = draws.generator().sample(self.transforms, self.num_ops)
        return [part for part in drawn if draws.chance(0.5)]


class RandomSelectSubpolicy(Combination):
    def __init__(self, policy: Sequence[Sequence[tuple[Any, float]]]) -> None:
        super().__init__([part for subpolicy in policy for part, _ in subpolicy])
        self.policy = [
            [(part, argument(self, "prob", prob, Probability)) for part, prob in subpolicy]
            for subpolicy in policy
        ]

    def _chosen(self) -> Sequence[Any]:
        return [part for part, prob in draws.generator().choice(self.policy) if draws.chance(prob)]
