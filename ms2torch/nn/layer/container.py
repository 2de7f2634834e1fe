"""Cells that hold other Cells, by position or by name."""

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor

__all__ = ["CellDict", "CellList", "GraphCell", "SequentialCell"]


class _Container(Cell):
    def __len__(self) -> int:
        return len(self._cells)

    def _prefix(self) -> str:
        """What the Cells above have put in front of the children's Parameter names."""
        for path, parameter in self.parameters_and_names():
            if parameter.name.endswith(path):
                return parameter.name.removesuffix(path)
        return ""

    def _prefix_for_new(self) -> str:
        """The prefix that MindSpore gives a further child. Checkpoints have these names.

        It ends where the first child's key occurs in its first Parameter's name: at the first such
        place where the second child has its own key, or else at the last.
        """
        firsts = ((key, next(cell.get_parameters(), None)) for key, cell in self._cells.items())
        named = ((key, first.name.split(".")) for key, first in firsts if first is not None)
        (key, parts), (next_key, next_parts) = next(named, ("", [])), next(named, ("", []))
        places = [i for i, part in enumerate(parts) if part == key] or [0]
        confirmed = [i for i in places if next_parts[i : i + 1] == [next_key]]
        return "".join(f"{part}." for part in parts[: (confirmed or places[-1:])[0]])

    def _put(self, name: str, cell: Cell, prefix: str) -> None:
        if not isinstance(cell, Cell):
            raise located(TypeError, f"{self.cls_name} holds Cells, not {type(cell).__name__}.")
        self.insert_child_to_cell(name, cell)
        if self._auto_prefix:
            cell.update_parameters_name(f"{prefix}{name}.")

    def set_grad(self, requires_grad: bool = True) -> Cell:
        for cell in self.cells():
            cell.set_grad(requires_grad)
        return super().set_grad(requires_grad)


class _Sequence(_Container):
    """Children are named by position, unless they were given a name."""

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def _position(self, index: object) -> int:
        if not hasattr(index, "__index__"):
            raise located(
                TypeError, f"{self.cls_name} is indexed by an int or a slice, not {index!r}."
            )
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise located(IndexError, f"{self.cls_name} has {len(self)} Cells, so no {position}.")
        return position

    def _name_at(self, index: object) -> str:
        position = self._position(index)
        if torch.compiler.is_dynamo_compiling():
            return list(self._cells)[position]
        return self._cells.names()[position]

    def _refill(self, children: list[tuple[str, Cell]]) -> None:
        prefix = self._prefix()
        self._cells.clear()
        for position, (name, cell) in enumerate(children):
            self._put(str(position) if name.isdecimal() else name, cell, prefix)

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._put(self._name_at(index), cell, self._prefix_for_new())

    def __delitem__(self, index: int | slice) -> None:
        children = list(self._cells.items())
        del children[index if isinstance(index, slice) else self._position(index)]
        self._refill(children)

    def append(self, cell: Cell) -> None:
        self._put(str(len(self)), cell, self._prefix_for_new())


class SequentialCell(_Sequence):
    #: The children that a subclass added as attributes. They are not part of the chain.
    _attached: tuple[str, ...] = ()

    def __init__(self, *args: object) -> None:
        super().__init__()
        cells = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else list(args)
        if not isinstance(cells, (list, tuple, dict)):
            raise located(
                TypeError,
                f"SequentialCell takes Cells, a list or a dict, not {type(cells).__name__}.",
            )
        for name, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            self._put(str(name), cell, "")

    def __setattr__(self, name: str, value: object) -> None:
        is_new = isinstance(value, Cell) and name not in getattr(self, "_cells", ())
        super().__setattr__(name, value)
        if is_new:
            self._attached = (*self._attached, name)

    def __getitem__(self, index: object) -> Cell:
        if isinstance(index, slice):
            part = SequentialCell()
            part._cells.update(OrderedDict(list(self._cells.items())[index]))
            return part
        return self._cells[self._name_at(index)]

    @property
    def cell_list(self) -> list[Cell]:
        return [cell for name, cell in self._cells.items() if name not in self._attached]

    @cell_list.setter
    def cell_list(self, cells: list[Cell]) -> None:
        """Programs refresh MindSpore's copy of the list after writing to `_cells`."""
        if [id(cell) for cell in cells] == [id(cell) for cell in self.cell_list]:
            return
        self._attached = ()
        if [id(cell) for cell in cells] != [id(cell) for cell in self]:
            self._refill([("0", cell) for cell in cells])

    def construct(self, input_data: Tensor) -> Any:
        for cell in self.cell_list if self._attached else self._cells.values():
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    def __init__(self, cells: Iterable[Cell] = (), auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.extend(cells)

    def __getitem__(self, index: object) -> Any:
        if not isinstance(index, slice):
            return self._cells[self._name_at(index)]
        cells = list(self._cells.values())
        if torch.compiler.is_dynamo_compiling():
            return cells[index]
        # Taking a slice leaves the Parameters' names as they are. MindSpore renumbers them.
        part = CellList(cells[index], auto_prefix=False)
        part._auto_prefix = self._auto_prefix
        return part

    def construct(self, *inputs: Any) -> Any:
        raise located(
            NotImplementedError,
            "a CellList cannot be called.\nCall its Cells, or use SequentialCell.",
        )

    def __iadd__(self, cells: Iterable[Cell]) -> "CellList":
        return self.extend(cells)

    def extend(self, cells: Iterable[Cell]) -> "CellList":
        prefix = self._prefix_for_new()
        for cell in cells:
            self._put(str(len(self)), cell, prefix)
        return self

    def insert(self, index: int, cell: Cell) -> None:
        if not isinstance(cell, Cell):
            raise located(TypeError, f"CellList holds Cells, not {type(cell).__name__}.")
        children = list(self._cells.items())
        children.insert(index if index == len(self) else self._position(index), ("0", cell))
        self._refill(children)


class CellDict(_Container):
    def __init__(self, cells: object = (), auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.update(cells)

    def __getitem__(self, key: str) -> Cell:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        if isinstance(key, str) and key not in self._cells and key in vars(self):
            raise located(KeyError, f"CellDict has an attribute {key!r} already.")
        self._put(key, cell, self._prefix_for_new())

    def __delitem__(self, key: str) -> None:
        del self._cells[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __contains__(self, key: str) -> bool:
        return key in self._cells

    def keys(self) -> Any:
        return self._cells.keys()

    def values(self) -> Any:
        return self._cells.values()

    def items(self) -> Any:
        return self._cells.items()

    def clear(self) -> None:
        self._cells.clear()

    def pop(self, key: str) -> Cell:
        return self._cells.pop(key)

    def update(self, cells: Any) -> None:
        """From a mapping, or from pairs of a name and a Cell."""
        for key, cell in cells.items() if isinstance(cells, (Mapping, CellDict)) else cells:
            self[key] = cell

    def construct(self, *inputs: Any) -> Any:
        raise located(NotImplementedError, "a CellDict cannot be called.\nCall one of its Cells.")


class GraphCell(Cell):
    """Runs what `mindspore.load` has read."""

    def __init__(
        self,
        graph: Cell,
        params_init: dict[str, Any] | None = None,
        obf_random_seed: int | None = None,
    ) -> None:
        super().__init__(auto_prefix=False)
        if obf_random_seed is not None:
            raise located(
                NotImplementedError,
                "GraphCell: 'obf_random_seed' is for an obfuscated MindIR file.\n"
                "Export the network without obfuscation.",
            )
        self.graph = argument(self, "graph", graph, Cell)
        own = graph.parameters_dict()
        self._params.update(own)  # As in MindSpore, their paths are their names.
        for name, value in argument(self, "params_init", params_init or {}, dict).items():
            if name not in own:
                raise located(ValueError, f"GraphCell: {name!r} is none of {list(own)}.")
            own[name].set_data(value)

    def construct(self, *inputs: Any) -> Any:
        return self.graph(*inputs)
