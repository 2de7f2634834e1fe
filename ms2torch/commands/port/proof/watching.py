"""What `--observe` and `--verify` add to each process of the original program."""

import builtins
import json
import os
from collections import Counter, defaultdict
from typing import Any

import numpy as np

import ms2torch as ms
from ms2torch.commands.port.proof.recording import Recorder
from ms2torch.commands.port.weights import keys_of
from ms2torch.core.gradients import integer_gradients
from ms2torch.core.hardware import residence
from ms2torch.core.random.initializers import Initializer
from ms2torch.core.state import state
from ms2torch.train import amp

_KINDS: dict[str, Any] = {
    "number": (int, float),
    "array": (np.ndarray, np.generic),
    "text": str,
    "tuple": tuple,
    "list": list,
    "dict": dict,
    "optimizer": ms.nn.Optimizer,
    "cell": ms.nn.Cell,
}


def _sighting(value: Any) -> tuple[str, str | None, int | None]:
    """The kind, the dtype and the rank."""
    if isinstance(value, ms.Tensor):
        return "tensor", value.dtype.name.rstrip("_"), value.ndim
    if isinstance(value, ms.dtype.Type):
        return "dtype", value.name.rstrip("_"), None
    kind = next((kind for kind, types in _KINDS.items() if isinstance(value, types)), "other")
    return kind, type(value).__name__ if kind == "number" else None, None


def _has_nan(x: Any) -> bool:
    values = residence.nearest(x)
    return values.is_floating_point() and not values.is_meta and bool(values.isnan().any())


def _add_probe(path: str) -> None:
    """Each sighting is written at once, since a worker of a dataset ends with no warning."""
    noted: set[tuple[Any, ...]] = set()

    def note(*sighting: Any) -> None:
        if sighting not in noted:
            noted.add(sighting)
            with open(path, "a", encoding="utf-8") as log:
                log.write(json.dumps(sighting) + "\n")

    def probe(number: int, value: Any) -> Any:
        kind, dtype, rank = _sighting(value)
        if kind == "tensor" and _has_nan(value):
            note("NaN")
            note(number, kind, "NaN", rank)  # No plain form is known to be right for it.
        if state.graph_meaning:
            note("graph")
        if state.tape is not None:
            note("gradient")
        note(number, kind, dtype, rank)
        return value

    def rectify(layer: Any, x: Any) -> Any:
        if _has_nan(x):
            note("NaN")
        return construct(layer, x)

    def noting(event: str, function: Any) -> Any:
        return lambda *args: (note(event), function(*args))[1]  # type: ignore[func-returns-value]

    vars(builtins)["_seen_"] = probe
    construct, ms.nn.ReLU.construct = ms.nn.ReLU.construct, rectify  # type: ignore[method-assign, assignment]
    amp._halve_listed = noting("O1", amp._halve_listed)
    integer_gradients.attach = noting("shadow", integer_gradients.attach)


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


class _Original(Recorder):
    own_packages = ("ms2torch.",)

    def plain(self, value: Any) -> Any:
        return value._t if isinstance(value, ms.Tensor) else value

    def children(self, module: Any) -> dict[str, Any]:
        return module._cells

    def has_weights(self, module: Any) -> bool:
        return not isinstance(module, ms.nn.LearningRateSchedule) and any(keys_of(module))

    def state_of(self, optimizer: Any) -> dict[str, Any]:
        return {x.name: x for x in optimizer.get_parameters()}

    def meet(self, module: Any, name: str, given: dict[str, Any]) -> dict[str, Any]:
        keys, known = defaultdict(list), set(map(id, self._weights.values()))
        met = {}
        for key, parameter in keys_of(module):
            if id(parameter) not in known:
                keys[id(parameter)].append(key)
                met[id(parameter)] = parameter
        for own in keys.values():  # A path through layers says more than a place in a tuple.
            own.sort(key=lambda key: key.rpartition(".")[2].isdigit())
        new = {f"{name}: {keys[i][0]}": x for i, x in met.items()}
        self._weights |= new
        return {"first": {k: (keys[id(new[k])], x) for k, x in self.copies(new).items()}}


def _keep_initializers_apart() -> None:
    """In a port they take nothing from NumPy's global stream, which the program may draw from."""
    own = np.random.default_rng(0)

    def generator(self: Any) -> np.random.Generator:
        return np.random.default_rng(own.integers(2**31) if self._seed is None else self._seed)

    Initializer._generator = generator  # type: ignore[method-assign]


def watch_process(settings: str) -> None:
    job = json.loads(settings)
    if "seen" in job:
        _add_probe(job["seen"])
        _stop_after(job["steps"])
    else:
        ms.set_seed(0)
        _keep_initializers_apart()
        _Original(job).follow(ms.nn.Cell, ms.nn.Optimizer)
