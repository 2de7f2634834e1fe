"""`--explain` for a sharded run: where each large Parameter lives, and what a step sends."""

import atexit
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from ms2torch.core.sharding import meshes, parameters, stages
from ops_map.torch_private import dispatch_mode

_KINDS = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "send")
#: A Parameter is listed if it has this share of the largest one's size.
_LEAST_SHARE = 0.01
_tables: list[Table] = []


_Mode: Any = dispatch_mode()


def torch_tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, (tuple, list)):
        return [x for item in value for x in torch_tensors_in(item)]
    return [value] if type(value) is torch.Tensor else []


class Traffic(_Mode):
    """Counts this rank's messages, and the bytes that it hands to them."""

    def __init__(self) -> None:
        super().__init__()
        self.messages, self.sizes = Counter[str](), Counter[str]()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(hasattr(kind, "placements") for kind in types):
            return NotImplemented  # DTensor comes back with the operations on its slices.
        name = (
            str(op).replace("_", "")
            if op.namespace in ("c10d", "_c10d_functional", "_dtensor")
            else ""
        )
        for kind in [kind for kind in _KINDS if kind.replace("_", "") in name]:
            has_output_first = op.namespace == "c10d" and kind in _KINDS[1:4]
            self.messages[kind] += 1
            self.sizes[kind] += sum(x.nbytes for x in torch_tensors_in(args[has_output_first]))
        return op(*args, **(kwargs or {}))


def held_bytes(parameter: Any) -> int:
    """On each rank of a stage that has it."""
    cuts = parameters.home_of(parameter)
    return parameter.nbytes * meshes.parts(cuts, None) // meshes.mesh().size()


def _table(title: str, *headings: str) -> Table:
    columns = [Column(heading, overflow="fold") for heading in headings]
    return Table(*columns, title=title, title_justify="left", box=SIMPLE_HEAD)


def note_step(weights: Sequence[Any], traffic: Traffic) -> None:
    """The last step is the one that is shown."""
    here = sum(held_bytes(x) for x in weights if meshes.stage() in stages.holders(x))
    title = f"Rank 0 holds {decimal(here)} of {decimal(sum(x.nbytes for x in weights))}:"
    places = _table(title, "Parameter", "shape", "parts of each axis", "stages", "on each rank")
    least = _LEAST_SHARE * max((x.nbytes for x in weights), default=0)
    for x in [x for x in weights if x._cut_like is None and x.nbytes >= least]:
        counts = [meshes.parts(parameters.home_of(x), axis) for axis in range(x.ndim)]
        owners = ", ".join(map(str, sorted(stages.holders(x))))
        places.add_row(x.name, str(x.shape), str(tuple(counts)), owners, decimal(held_bytes(x)))
    sent = _table("In a step it sends:", "collective", "messages", "size")
    for kind, count in traffic.messages.items():
        sent.add_row(kind, str(count), decimal(traffic.sizes[kind]))
    _tables[:] = places, sent


@atexit.register
def _print_tables() -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    with console.capture() as text:
        console.print(*_tables, end="")
    sys.stderr.writelines(f"{line.rstrip()}\n" for line in text.get().splitlines())
