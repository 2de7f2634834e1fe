"""`Cell`: a tree of Parameters and Cells, with a `construct`."""

import textwrap
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Any

from ms2torch.core import context
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.parameter import UNNAMED, Parameter, ParameterTuple
from ms2torch.core.runner import runner
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map import assignment

__all__ = ["Cell"]


class _Children(OrderedDict[str, Any]):
    """A Cell's `_cells`. Programs write to it, so it keeps the Cell's attributes in step."""

    def __init__(self, attributes: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.attributes = {} if attributes is None else attributes

    def __setitem__(self, name: str, cell: Any) -> None:
        super().__setitem__(name, cell)
        self.attributes[name] = cell

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        del self.attributes[name]

    def pop(self, name: str, *default: Any) -> Any:
        if name in self:
            self.attributes.pop(name)
        return OrderedDict.pop(self, name, *default)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def copy(self) -> Any:
        return OrderedDict(self)

    def __reduce__(self) -> Any:
        return OrderedDict, (list(self.items()),)


class Cell:
    _always_graph = False
    _fuse: str | None = None
    _params: dict[str, Any]
    _cells: OrderedDict[str, Any]
    #: Compiled code, by key. `capture` fills it.
    _roots: dict[Hashable, Any]
    #: A subclass may define its own gradient: `bprop(*inputs, out, dout)`.
    bprop: Any = None

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        attributes = vars(self)
        attributes.update(_params=OrderedDict(), _cells=_Children(attributes), _roots={})
        self._auto_prefix = auto_prefix
        self._flags: dict[str, Any] = {}
        self.training = False
        self.requires_grad = False
        self.phase = "train"
        self.add_flags(**(flags or {}))

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        raise located(
            AttributeError,
            f"{type(self).__name__} has no construct method.\nDefine one to call it.",
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.inline:
            return self._forward(*args, **kwargs)
        return runner.run(self, args, kwargs)

    def _forward(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.bprop is not None and state.tape is not None:
            return runner.call_with_bprop(self, args, kwargs)
        return self.construct(*args, **kwargs)

    def _identity(self) -> tuple[Any, Any]:
        return self, "construct"

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, (Parameter, ParameterTuple, Cell)):
            self._adopt(name, value)
        elif not hasattr(self, "_params"):
            object.__setattr__(self, name, value)
        elif name == "_cells":
            children = list(value.items())
            self._cells.clear()
            self._cells.update(children)
        elif isinstance(getattr(self, name, None) if name in self._params else None, Parameter):
            self._overwrite_parameter(name, value)
        else:
            if name in self._cells:
                del self._cells[name]
            object.__setattr__(self, name, value)

    def _adopt(self, name: str, value: "Parameter | ParameterTuple | Cell") -> None:
        if not hasattr(self, "_params"):
            raise located(
                AttributeError,
                f"{type(self).__name__} was given '{name}' before Cell.__init__ ran.\n"
                "Call super().__init__() first.",
            )
        if not isinstance(value, Cell) and name in self._cells:
            del self._cells[name]
        if not isinstance(value, Parameter) and name in self._params:
            del self._params[name]
        if isinstance(value, Parameter):
            self.insert_param_to_cell(name, value, check_name_contain_dot=False)
        elif isinstance(value, ParameterTuple):
            for parameter in value:
                if parameter.name == UNNAMED:
                    parameter.name = f"{UNNAMED}${len(self._params)}"
                self._params[parameter.name] = parameter
            object.__setattr__(self, name, value)
        else:
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
            self._cells[name] = value

    def _overwrite_parameter(self, name: str, value: Any) -> None:
        """`self.weight = tensor` keeps the Parameter and changes its value."""
        parameter = getattr(self, name)
        if value is None:
            self.insert_param_to_cell(name, None)
        elif state.graph_meaning and isinstance(value, (Tensor, int, float)):
            call(assignment.assign, parameter, value)
        elif isinstance(value, Tensor):
            parameter.set_data(value)
        else:
            raise located(
                TypeError,
                f"'{name}' is a Parameter, and cannot be set to {type(value).__name__}.\n"
                "Assign a Tensor or a Parameter.",
            )

    def __delattr__(self, name: str) -> None:
        self._params.pop(name, None)
        if name in self._cells:
            del self._cells[name]
        else:
            object.__delattr__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cells": OrderedDict(self._cells), "_roots": {}}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        attributes = vars(self)
        attributes.update(saved, _cells=_Children(attributes), _params=saved["_params"].copy())
        self._cells.update(saved["_cells"])

    def _check_new_name(self, name: str, existing: dict[str, Any], *, dots: bool) -> None:
        if not isinstance(name, str):
            raise located(TypeError, f"a name in a Cell must be a string, not {name!r}.")
        if not name or ("." in name and not dots):
            raise located(KeyError, f"{name!r} cannot be a name in a Cell: it is empty or dotted.")
        if name not in existing and hasattr(type(self), name):
            raise located(KeyError, f"{type(self).__name__} has an attribute {name!r} already.")

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        self._check_new_name(param_name, self._params, dots=not check_name_contain_dot)
        if param is not None and not isinstance(param, Parameter):
            raise located(TypeError, f"expected a Parameter, not {type(param).__name__}.")
        if param is not None and param.name == UNNAMED:
            param.name = param_name
        self._params[param_name] = param
        object.__setattr__(self, param_name, param)

    def insert_child_to_cell(self, child_name: str, child_cell: "Cell | None") -> None:
        self._check_new_name(child_name, self._cells, dots=False)
        if child_cell is not None and not isinstance(child_cell, Cell):
            raise located(TypeError, f"expected a Cell, not {type(child_cell).__name__}.")
        self._cells[child_name] = child_cell

    def name_cells(self) -> OrderedDict[str, "Cell"]:
        first_names: dict[int, str] = {}
        for name, cell in self._cells.items():
            if cell is not None:
                first_names.setdefault(id(cell), name)
        return OrderedDict((name, self._cells[name]) for name in first_names.values())

    def cells(self) -> Any:
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set["Cell"] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, "Cell"]]:
        seen = set() if cells is None else cells
        if self not in seen:
            seen.add(self)
            yield name_prefix, self
            for name, cell in self._cells.items():
                if cell is not None:
                    yield from cell.cells_and_names(seen, _joined(name_prefix, name))

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        seen: set[int] = set()
        owners = self.cells_and_names(None, name_prefix) if expand else [(name_prefix, self)]
        for path, cell in owners:
            for name, parameter in cell._params.items():
                if parameter is not None and id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield _joined(path, name), parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [p for p in self.get_parameters(recurse) if p.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [p for p in self.get_parameters(recurse) if not p.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter]:
        return OrderedDict((p.name, p) for p in self.get_parameters(recurse))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        for name, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + name

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Parameters are filled when they are made, so each maps to itself."""
        return {parameter: parameter for parameter in self.get_parameters()}

    def add_flags(self, **flags: Any) -> "Cell":
        if any(flags.get(name) for name in ("fp16", "fp32", "bf16")):
            raise located(
                NotImplementedError,
                "mixed precision flags are not supported.\nCast the inputs with astype.",
            )
        self._flags.update(flags)
        vars(self).update(flags)
        return self

    def add_flags_recursive(self, **flags: Any) -> "Cell":
        self.add_flags(**flags)
        for cell in self.cells():
            cell.add_flags_recursive(**flags)
        return self

    def get_flags(self) -> dict[str, Any]:
        return self._flags

    def set_train(self, mode: bool = True) -> "Cell":
        self.phase = "train" if mode else "predict"
        return self.add_flags_recursive(training=mode)

    def set_grad(self, requires_grad: bool = True) -> "Cell":
        """A gradient runs the forward pass itself, so this is only remembered."""
        self.requires_grad = requires_grad
        return self

    def set_jit_config(self, jit_config: context.JitConfig) -> None:
        self._fuse = context.fuse_at_level(jit_config.jit_config_dict["jit_level"])

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    def extend_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        own = self.extend_repr().splitlines()
        children = [f"({name}): {cell!r}" for name, cell in self._cells.items()]
        if len(own) <= 1 and not children:
            return f"{self.cls_name}({''.join(own)})"
        body = textwrap.indent("\n".join(own + children), "  ")
        return f"{self.cls_name}(\n{body}\n)"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
