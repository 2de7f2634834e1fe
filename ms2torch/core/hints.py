"""The types of arguments that take several forms."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ms2torch.core.cell import Cell
from ms2torch.core.dtype import Type
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.random.initializers import Initializer
from ms2torch.core.tensor import Tensor

Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Tensor | Number
#: A size or an axis.
Int: TypeAlias = int | Tensor
#: Sizes or axes.
Ints: TypeAlias = int | Sequence[int | Tensor] | Tensor
#: One size or axis, or several, where no Tensor may stand for them.
Sizes: TypeAlias = int | Sequence[int]
#: What `mindspore.numpy` takes for an array, and for a dtype.
ArrayLike: TypeAlias = Tensor | Number | Sequence[Any] | np.ndarray
DTypeLike: TypeAlias = Type | str | type
#: A weight's first value: an initializer or its name, a number to fill it with, or the values.
Init: TypeAlias = str | float | Tensor | Initializer
#: One rate, one for each step, or a schedule.
LearningRate: TypeAlias = float | Iterable[float] | Tensor | Cell
#: What an optimizer trains: Parameters, or groups of them with their settings.
Params: TypeAlias = Iterable[Parameter] | Iterable[dict[str, Any]]
Activation: TypeAlias = str | Cell | Primitive
#: Tensors and numbers, alone or in containers.
Nested: TypeAlias = Operand | Sequence["Nested"] | dict[str, "Nested"] | None
