"""How the processes of a group fuse at the same call, and share the verdict of each check.

They use the group's store and no collective, since one of them may run a graph that no other does.
"""

import datetime
import hashlib

import torch.distributed as dist

from ops_map.torch_private import group_store

#: A process looks for the others' wish to fuse once in this many calls.
_STRIDE = 16
#: How long a check waits for the others, who may still be building. After that it never does.
PATIENCE = datetime.timedelta(seconds=120)


def are_several() -> bool:
    return dist.is_initialized() and dist.get_world_size() > 1


class Switch:
    """The call from which a graph is fused. Each process has its own clock; the first one wins."""

    def __init__(self, name: str) -> None:
        self._key, self._calls = f"ms2torch/fuse/{name}", 0
        self._first_fused: int | None = None

    def is_due(self, is_hot: bool) -> bool:
        self._calls += 1
        if self._first_fused is None and self._calls % _STRIDE == 0:
            store = group_store()
            if is_hot or store.check([self._key]):
                wish = str(self._calls + 2 * _STRIDE)
                self._first_fused = int(store.compare_set(self._key, "", wish))
        return self._first_fused is not None and self._calls >= self._first_fused


class Vote:
    """Among the processes that have built a graph with this source."""

    def __init__(self, source: str) -> None:
        self._key = f"ms2torch/check/{hashlib.sha256(source.encode()).hexdigest()[:32]}"
        self._waits = True
        store = group_store()
        # Two networks that are built alike have one source.
        self._key += f"/{store.add(f'{self._key}/made by {dist.get_rank()}', 1)}"
        store.set(f"{self._key}/built/{dist.get_rank()}", "")

    def has_fault(self, call: int, is_wrong: bool) -> bool:
        """Whether any process has found the graph wrong, at this call or before."""
        store, ranks = group_store(), range(dist.get_world_size())
        faults = store.add(f"{self._key}/faults", int(is_wrong))
        store.set(f"{self._key}/{call}/{dist.get_rank()}", "")
        if self._waits and not faults:
            voters = [rank for rank in ranks if store.check([f"{self._key}/built/{rank}"])]
            try:
                store.wait([f"{self._key}/{call}/{rank}" for rank in voters], PATIENCE)
            except dist.DistError:
                self._waits = False
        return store.add(f"{self._key}/faults", 0) > 0
