"""What real MindSpore's DataLoader gives, the order of seeded rows included.

To record it again, run `python -m tests.recorded.dataloaders` with MindSpore 2.10.
"""

import collections
import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")
Point = collections.namedtuple("Point", "x y")


def shown(value):
    if isinstance(value, dict):
        return {key: shown(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, *map(shown, value)]
    if hasattr(value, "asnumpy"):
        return f"{value.dtype} {value.asnumpy().tolist()}"
    return f"{type(value).__name__} {value}"


def cases(ms, loading):
    class Shared(loading.IterableDataset):
        def __iter__(self):
            worker = loading.get_worker_info()
            return iter(range(5)[worker.id :: worker.num_workers] if worker else range(5))

    def epochs(*args, **keywords):
        loader = loading.DataLoader(*args, **keywords)
        return [list(loader), list(loader)]

    def seeded():
        return np.random.default_rng(7)

    rows = list(range(5))
    mixed = [
        {"i": i, "f": i / 2, "b": i > 0, "s": str(i), "n": np.float32(i), "p": Point(i, [i, 1.0])}
        | {"a": np.uint8([i, 1]), "t": (ms.Tensor([i], ms.float16), "x")}
        for i in range(2)
    ]
    pairs = loading.TensorDataset(ms.Tensor(np.eye(3, dtype=np.float32)), ms.Tensor([4, 5, 6]))
    return {
        "collated": lambda: list(loading.DataLoader(mixed, 2)),
        "converted": lambda: list(loading.DataLoader(mixed, None)),
        "tensors": lambda: list(loading.DataLoader(pairs, 2, drop_last=True)),
        "shuffled": lambda: epochs(rows, 2, True, generator=seeded()),
        "shuffled, in workers": lambda: epochs(rows, 2, True, generator=seeded(), num_workers=1),
        "batch sampler": lambda: epochs(rows, batch_sampler=[[4, 0], [1]], collate_fn=sum),
        "iterable": lambda: epochs(Shared(), 2),
        "iterable, in workers": lambda: list(loading.DataLoader(Shared(), 2, num_workers=2)),
        "lengths": lambda: [len(loading.DataLoader(rows, 2, drop_last=d)) for d in (False, True)],
        "replacement": lambda: list(loading.RandomSampler(rows, True, 70, seeded())),
        "more than all": lambda: list(loading.RandomSampler(rows, False, 12, seeded())),
        "distributed": lambda: [
            list(loading.DistributedSampler(rows, 3, 2, seed=4, drop_last=d)) for d in (False, True)
        ],
    }


if __name__ == "__main__":
    import mindspore
    from mindspore.dataset import dataloader

    lines = [
        f"{json.dumps(k)}: {json.dumps(shown(v()))}"
        for k, v in cases(mindspore, dataloader).items()
    ]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(lines) + "\n}}\n")
