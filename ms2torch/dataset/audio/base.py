"""What audio transforms share: the checks on their input, and the forms of their arguments."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ms2torch.dataset.rows import as_column, type_name
from ms2torch.dataset.transforms.declared import Declared
from ops_map.signatures import Converter, non_negative, positive, within

#: What the last axes of an input hold.
WAVEFORM = ("time",)
SPECTROGRAM = ("freq", "time")
COMPLEX = ("complex=2",)


class AudioTensorOperation(Declared):
    """`_apply` is given float64 if that is the input's type, and otherwise float32. Its result is
    given that type too, unless it holds integers."""

    is_costly = True
    _axes: tuple[str, ...] = WAVEFORM

    def __call__(self, *inputs: Any) -> Any:
        if len(inputs) != 1:
            raise RuntimeError(f"{type(self).__name__} takes one input, not {len(inputs)}.")
        array = self._accepted(inputs[0])
        dtype = np.float64 if array.dtype == np.float64 else np.float32
        with np.errstate(all="ignore"):
            result = self._apply(array.astype(dtype, copy=False))
            if isinstance(result, tuple):
                return result
            return np.array(result, self._result_type(array.dtype, np.dtype(dtype)), order="C")

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return computed

    def _accepted(self, array: object) -> np.ndarray:
        name = type(self).__name__
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} takes a NumPy array, not {type(array).__name__}.")
        if array.dtype.kind not in "biuf":
            raise RuntimeError(f"{name} takes real numbers, not {type_name(array)}.")
        is_complex = self._axes[-1:] == COMPLEX
        if array.ndim < len(self._axes) or not array.size or (is_complex and array.shape[-1] != 2):
            wanted = ", ".join(self._axes)
            raise RuntimeError(f"{name} takes the shape (..., {wanted}), not {array.shape}.")
        return array

    def _fits(self, condition: object, problem: str) -> None:
        """A check on the input. As with all of them, MindSpore raises RuntimeError."""
        if not condition:
            raise RuntimeError(f"{type(self).__name__}: {problem}")

    def after_function(self, values: Sequence[Any]) -> Sequence[Any]:
        return [value if isinstance(value, np.ndarray) else as_column(value) for value in values]


def spaced(start: float, end: float, count: int, dtype: DTypeLike) -> np.ndarray:
    """`np.linspace`, but rounded at each step as MindSpore's is. In float32 that moves a narrow
    filter's weights in the fourth digit."""
    first, last, steps = np.array([start, end, max(count - 1, 1)], dtype)
    return first + np.arange(count, dtype=dtype) * ((last - first) / steps)


def padded(array: np.ndarray, before: int, after: int, mode: Any = "constant") -> np.ndarray:
    """Along the last axis."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(before, after)], mode)


def of_length(array: np.ndarray, length: int) -> np.ndarray:
    return padded(array[..., :length], 0, max(0, length - array.shape[-1]))


def as_complex(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + 1j * pairs[..., 1]


def as_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], -1)


def _not_zero(name: str, value: float) -> float:
    if value == 0:
        raise ValueError(f"'{name}' must not be 0.")
    return value


def unless_none(check: Converter) -> Converter:
    return lambda name, value: value if value is None else check(name, value)


Positive: TypeAlias = Annotated[float, positive]
NonNegative: TypeAlias = Annotated[float, non_negative]
Percent: TypeAlias = Annotated[float, within(0, 100)]
NonZero: TypeAlias = Annotated[float, _not_zero]
NonZeroInt: TypeAlias = Annotated[int, _not_zero]
OptionalCount: TypeAlias = Annotated[int | None, unless_none(positive)]
#: Here 0 also asks for the default.
OptionalLength: TypeAlias = Annotated[int | None, unless_none(non_negative)]
OptionalPositive: TypeAlias = Annotated[float | None, unless_none(positive)]
