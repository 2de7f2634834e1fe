"""Writing Tensors to files."""

import itertools
from pathlib import Path
from typing import Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.core.tracing.deferring import after_graph
from ms2torch.ops.operations.instances import NamedPrimitive
from ms2torch.ops.operations.structural import InsertGradientOf

__all__ = ["DumpGradient", "TensorDump", "tensordump"]

_numbers = itertools.count()


def _save(file: str, x: Tensor) -> None:
    path = Path(f"{file.removesuffix('.npy')}_{x.dtype.name}_{next(_numbers)}.npy")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, x._printable())


class TensorDump(NamedPrimitive):
    """Writes `FILE_DTYPE_NUMBER.npy`. It is whole, so `input_output` changes nothing."""

    def __init__(self, input_output: str = "out") -> None:
        argument("TensorDump", "input_output", input_output, Literal["in", "out", "all"])
        super().__init__(input_output=input_output)

    def __call__(self, file: str, input_x: Tensor) -> None:
        if not isinstance(file, str) or not isinstance(input_x, Tensor):
            raise located(TypeError, "TensorDump takes a file's name and a Tensor.")
        if not file:
            raise located(ValueError, "TensorDump: the file's name is empty.")
        after_graph(_save, file, input_x.detach().copy())


class DumpGradient(NamedPrimitive):
    """Gives its input, and writes the gradient that reaches it as TensorDump does."""

    def __call__(self, path: str, x: Tensor, input_output: str) -> Tensor:
        def dump(gradient: Tensor) -> Tensor:
            tensordump(path, gradient, input_output)
            return gradient

        return InsertGradientOf(dump)(x)


def tensordump(file_name: str, tensor: Tensor, mode: str = "out") -> None:
    TensorDump(mode)(file_name, tensor)
