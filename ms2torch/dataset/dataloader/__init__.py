"""`mindspore.dataset.dataloader`: PyTorch's way of loading data, on PyTorch's own loader."""

from ms2torch.dataset.dataloader._utils.collate import default_collate, default_convert
from ms2torch.dataset.dataloader.dataloader import DataLoader, get_worker_info
from ms2torch.dataset.dataloader.dataset import Dataset, IterableDataset, TensorDataset
from ms2torch.dataset.dataloader.sampler import (
    BatchSampler,
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
)

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "DistributedSampler", "IterableDataset",
    "RandomSampler", "Sampler", "SequentialSampler", "TensorDataset", "default_collate",
    "default_convert", "get_worker_info",
]  # fmt: skip
