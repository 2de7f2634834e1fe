"""What a DataLoader reads."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import torch

from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor

T = TypeVar("T", covariant=True)


class Dataset(Generic[T]):
    def __getitem__(self, index: int) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")


class IterableDataset(Dataset[T], torch.utils.data.IterableDataset[T]):
    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    def __init__(self, *tensors: Tensor) -> None:
        if len({tensor.shape[0] for tensor in tensors}) > 1:
            lengths = [tensor.shape[0] for tensor in tensors]
            raise located(ValueError, f"TensorDataset: the lengths {lengths} differ.")
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].shape[0]
