"""What `--observe` adds to each process of the original program."""

import builtins
import json
import os
from collections import Counter
from typing import Any

import numpy as np

import ms2torch as ms

_KINDS = {
    "number": (int, float),
    "array": (np.ndarray, np.generic),
    "text": str,
    "tuple": tuple,
    "list": list,
    "dict": dict,
    "dtype": ms.dtype.Type,
    "optimizer": ms.nn.Optimizer,
    "cell": ms.nn.Cell,
}


def _sighting(value: Any) -> tuple[str, str | None, int | None]:
    """The kind, the dtype and the rank."""
    if isinstance(value, ms.Tensor):
        return "tensor", value.dtype.name.rstrip("_"), value.ndim
    kind = next((kind for kind, types in _KINDS.items() if isinstance(value, types)), "other")
    return kind, type(value).__name__ if kind == "number" else None, None


def _add_probe(path: str) -> None:
    """Each sighting is written at once, since a worker of a dataset ends with no warning."""
    noted: set[tuple[Any, ...]] = set()

    def probe(number: int, value: Any) -> Any:
        if (sighting := (number, *_sighting(value))) not in noted:
            noted.add(sighting)
            with open(path, "a", encoding="utf-8") as log:
                log.write(json.dumps(sighting) + "\n")
        return value

    vars(builtins)["_seen_"] = probe


def _stop_after(steps: int) -> None:
    """The program ends when an optimizer is about to take one more."""
    counts: Counter[int] = Counter()
    plain = ms.nn.Optimizer.__call__

    def counted(optimizer: Any, *args: Any, **keywords: Any) -> Any:
        counts[id(optimizer)] += 1
        if counts[id(optimizer)] > steps:
            os._exit(0)
        return plain(optimizer, *args, **keywords)

    ms.nn.Optimizer.__call__ = counted  # type: ignore[method-assign, assignment]


def watch_process(settings: str) -> None:
    job = json.loads(settings)
    _add_probe(job["seen"])
    _stop_after(job["steps"])
