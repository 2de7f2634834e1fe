"""Finding the block that a deep network repeats, so that it is traced and built once."""

import inspect
from collections.abc import Hashable, Iterable
from types import FunctionType, MethodType

from ms2torch.core.cell import Cell

#: A block holds at least this many Cells, and the network at least this many such blocks.
FEWEST_CELLS, FEWEST_BLOCKS = 5, 8
#: The blocks must hold this share of the network's Cells.
_SHARE = 0.75
#: Through how many functions and wrappers a network is looked for.
_DEPTH = 6
_PLAIN = (bool, int, float, str, type(None))


def _named_by(function: FunctionType) -> list[object]:
    try:
        found = inspect.getclosurevars(function)
    except ValueError:  # One of its closure's names is not yet bound.
        return []
    return [*found.nonlocals.values(), *found.globals.values()]


def _networks(value: object, depth: int = _DEPTH) -> list[Cell]:
    """The Cells that a Cell, a function, or a transform of one may call."""
    if isinstance(value, Cell):
        return [value]
    inner: Iterable[object] = ()
    if isinstance(value, MethodType):
        inner = value.__self__, value.__func__
    elif isinstance(value, FunctionType):
        is_ours = str(value.__globals__.get("__name__")).startswith(("ms2torch.", "ops_map."))
        inner = [getattr(value, "__wrapped__", None)] if is_ours else _named_by(value)
    elif hasattr(type(value), "_identity_"):
        inner = getattr(value, "owner", None), getattr(value, "function", None)
    return [cell for each in inner if depth for cell in _networks(each, depth - 1)]


def _layout(block: Cell) -> Hashable:
    """Blocks with one layout can probably run one graph. Dynamo's guards make sure."""
    cells = [
        (type(cell), *[(k, v) for k, v in vars(cell).items() if type(v) in _PLAIN and k[0] != "_"])
        for cell in block._all_cells()
    ]
    return *cells, *[(weight.shape, weight.dtype) for weight in block._all_parameters()]


def _outermost_repeats(cell: Cell) -> list[list[Cell]]:
    children = list(cell.cells())
    alike: dict[Hashable, list[Cell]] = {}
    for child in children if len(children) >= FEWEST_BLOCKS else ():
        if len(child._all_cells()) >= FEWEST_CELLS:
            alike.setdefault(_layout(child), []).append(child)
    groups = [group for group in alike.values() if len(group) >= FEWEST_BLOCKS]
    taken = {id(block) for group in groups for block in group}
    rest = [child for child in children if id(child) not in taken]
    return groups + [group for child in rest for group in _outermost_repeats(child)]


class Blocks:
    """The repeated blocks of what `target` calls. There are none unless they are most of it."""

    def __init__(self, target: object) -> None:
        networks = {id(network): network for network in _networks(target)}.values()
        groups = {id(g[0]): g for network in networks for g in _outermost_repeats(network)}
        #: By a block's id, the number of its group.
        self.group_of = {id(block): n for n, group in enumerate(groups.values()) for block in group}
        cells = {id(cell): cell for network in networks for cell in network._all_cells()}
        inside = {id(c) for group in groups.values() for block in group for c in block._all_cells()}
        if len(inside) < _SHARE * len(cells):
            self.group_of = {}
        #: The ids of the Cells that have a block somewhere below them.
        self.holders = {
            key
            for key, cell in (cells if self.group_of else {}).items()
            if key not in inside and any(id(c) in self.group_of for c in cell._all_cells())
        }
        #: How many times fewer operations are built.
        self.saving = len(self.group_of) / len(groups) if self.group_of else 1.0
