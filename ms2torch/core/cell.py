"""`Cell`: a tree of Parameters and Cells, with a `construct`."""

from __future__ import annotations

import inspect
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, SupportsIndex

from ms2torch.core import context, hooks, precision
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cells.phases import Phase
from ms2torch.core.cells.settings import CellSettings, check_recompute_options
from ms2torch.core.cells.state_dict import Buffer, CellState
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parameter import UNNAMED, Parameter, ParameterTuple
from ms2torch.core.pickling import by_public_path
from ms2torch.core.primitive import Primitive
from ms2torch.core.runner import runner
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors
from ops_map.arrays import assignment, shapes
from ops_map.generations import is_before, means_old
from ops_map.torch_private import leave_graph

__all__ = ["Cell"]


class _Children(OrderedDict[str, Any]):
    """A Cell's `_cells`. Programs write to it, so it keeps the Cell's attributes in step."""

    def __init__(self, attributes: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.attributes = {} if attributes is None else attributes
        self._names: list[str] | None = []

    def names(self) -> list[str]:
        """In order. They are kept, so that finding a child by its place takes no walk."""
        if self._names is None or len(self._names) != len(self):
            self._names = list(self)
        return self._names

    def move_to_end(self, key: str, last: bool = True) -> None:
        super().move_to_end(key, last)
        self._names = None

    def __setitem__(self, name: str, cell: Cell) -> None:
        if name not in self and self._names is not None:
            self._names.append(name)
        super().__setitem__(name, cell)
        self.attributes[name] = cell

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        del self.attributes[name]
        self._names = None

    def pop(self, name: str, *default: object) -> Any:
        if name in self:
            self.attributes.pop(name)
            self._names = None
        return OrderedDict.pop(self, name, *default)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def copy(self) -> Any:
        return OrderedDict(self)

    def __reduce__(self) -> Any:
        return OrderedDict, (list(self.items()),)


class _AsGraph:
    """A Cell, run as a graph whatever the program's mode."""

    _always_graph = True

    def __init__(self, cell: Cell) -> None:
        self.function = cell
        self._fuse_ = cell._fuse_

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        return Cell._forward_(self.function, *args, **kwargs)

    def _identity_(self) -> tuple[Any, Any]:
        return self.function, "as a graph"


class _Cast(Primitive):
    def __call__(self, input_x: object, dtype: mstype.Type) -> Any:
        return call(shapes.cast, input_x, dtype)


class Cell(CellState, CellSettings):
    _always_graph = False
    #: False once it has a hook, a precision or the like, so that other Cells pay for one look-up.
    _is_plain = True
    _is_recorded = False
    _is_recomputed = False
    _precision_: str | None = None
    _saving_hooks_: tuple[Callable[[Any], Any], ...] = ()
    #: The attributes that have held a Tensor. torch 2.11 cannot trace a walk over `vars(self)`.
    _tensor_names_: tuple[str, ...] = ()
    _params: dict[str, Any]
    _cells: _Children
    #: Compiled code, by key. `capture` fills it.
    _roots_: dict[Hashable, Any]
    #: A subclass may define its own gradient: `bprop(*inputs, out, dout)`.
    bprop: Any = None
    #: Up to 2.6 every Cell has this primitive, and libraries use it without making one.
    cast: Any = _Cast("Cast")
    phase: Any = Phase()

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        attributes = vars(self)
        attributes.update(_params=OrderedDict(), _cells=_Children(attributes))
        attributes.update(_buffers={}, _roots_={})
        self._auto_prefix = auto_prefix
        self._flags: dict[str, Any] = {}
        self.training = False
        self.requires_grad = False
        self.phase = "train"
        self.add_flags(**(flags or {}))

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        if means_old("no_construct"):
            return None
        raise located(
            AttributeError,
            f"{type(self).__name__} has no construct method.\nDefine one to call it.",
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not state.inline:
            if not self._is_recorded:
                return runner.run(self, args, kwargs)
        elif self._is_plain and self.bprop is None:
            return self.construct(*args, **kwargs)
        if self._expects_gradient():
            return runner.call_for_later_gradient(self, self._start_, args, kwargs)
        return self._start_(*args, **kwargs)

    def _start_(self, /, *args: object, **kwargs: object) -> Any:
        if state.inline:
            return Cell._forward_(self, *args, **kwargs)
        return runner.run(self, args, kwargs)

    def _expects_gradient(self) -> bool:
        """Whether `set_grad` asks for this call to be recorded. No recording leaves a graph."""
        if not self._is_recorded or state.tape is not None or self._flags.get("training") is False:
            return False
        return state.graph_meaning or not context.wants_graph()

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        if self._is_plain:
            return self._differentiable_construct(args, kwargs)
        if self._precision_ is None:
            return self._hooked_construct(args, kwargs)
        dtype = precision.FLAGS[self._precision_]
        is_old = means_old("to_float")
        everything = not (is_old or state.graph_meaning)
        if not everything:
            args, kwargs = precision.cast_floats((args, kwargs), dtype)
        names = (*self._tensor_names_, *self._buffers) if not everything else ()
        constants = [v for v in [getattr(self, n, None) for n in names] if isinstance(v, Tensor)]
        before = state.precision
        state.precision = precision.Precision(dtype, everything, tuple(constants))
        try:
            return self._hooked_construct(args, kwargs)
        finally:
            state.precision = before

    def _hooked_construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        pending, output = self._hooks_of("after"), None
        try:
            args, kwargs = hooks.run_pre_hooks(self, args, kwargs)
            backward = hooks.backward_hooks(self)
            args = args if backward is None else backward.entered(args)
            if self._is_recomputed and self.bprop is None:
                output = runner.call_recomputed(self.construct, args, kwargs)
            else:
                output = self._differentiable_construct(args, kwargs)
            while pending:
                output = hooks.run_forward_hook(pending.pop(0), self, args, kwargs, output)
            return output if backward is None else backward.left(output)
        finally:
            for hook in pending:
                if hook.always_call:
                    hooks.run_forward_hook(hook, self, args, kwargs, output)

    def _differentiable_construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.bprop is not None and state.tape is not None:
            return runner.call_with_bprop(self, args, kwargs)
        if self._saving_hooks_:
            with runner.saved_tensors_hooks(*self._saving_hooks_):
                return self.construct(*args, **kwargs)
        return self.construct(*args, **kwargs)

    def run_construct(self, cast_inputs: Any, kwargs: dict[str, Any]) -> Any:
        return self._hooked_construct(tuple(cast_inputs), kwargs)

    def compile(self, *args: object, **kwargs: object) -> None:
        """Check the arguments against `construct`. The graph is captured by the first call."""
        try:
            inspect.signature(self.construct).bind(*args, **kwargs)
        except TypeError as error:
            raise located(TypeError, f"{self.cls_name}.construct: {error}.") from None

    def compile_and_run(self, *args: object, **kwargs: object) -> Any:
        if state.inline and state.graph_meaning:
            return Cell._forward_(self, *args, **kwargs)
        leave_graph()
        return runner.run(_AsGraph(self), args, kwargs)

    def _identity_(self) -> tuple[Any, Any]:
        return self, "construct"

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, (Parameter, ParameterTuple, Cell)):
            self._adopt(name, value)
        elif not hasattr(self, "_params"):
            object.__setattr__(self, name, value)
        elif isinstance(value, Buffer):
            self.register_buffer(name, value.data, value.persistent)
        elif name == "_cells":
            children = list(value.items())
            self._cells.clear()
            self._cells.update(children)
        elif isinstance(getattr(self, name, None) if name in self._params else None, Parameter):
            self._overwrite_parameter(name, value)
        elif name in self._buffers and (value is None or isinstance(value, Tensor)):
            self._buffers[name] = value
            object.__setattr__(self, name, value)
        else:
            if name in self._cells:
                del self._cells[name]
            if isinstance(value, Tensor) and name not in self._tensor_names_:
                object.__setattr__(self, "_tensor_names_", (*self._tensor_names_, name))
            object.__setattr__(self, name, value)

    def _adopt(self, name: str, value: Parameter | ParameterTuple | Cell) -> None:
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
            if switches.sharding is not None:
                switches.sharding.settle(value)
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

    def _overwrite_parameter(self, name: str, value: object) -> None:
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
        self._buffers.pop(name, None)
        if name in self._cells:
            del self._cells[name]
        else:
            object.__delattr__(self, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return by_public_path(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cells": OrderedDict(self._cells), "_roots_": {}}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        attributes = vars(self)
        attributes.update(saved, _cells=_Children(attributes), _params=saved["_params"].copy())
        attributes["_buffers"] = dict(saved.get("_buffers", {}))
        attributes["_tensor_names_"] = tuple(n for n, v in saved.items() if isinstance(v, Tensor))
        self._cells.update(saved["_cells"])

    def _check_new_name(self, name: str, existing: dict[str, Any], *, dots: bool) -> None:
        if not isinstance(name, str):
            raise located(TypeError, f"a name in a Cell must be a string, not {name!r}.")
        if not name or ("." in name and not dots):
            raise located(KeyError, f"{name!r} cannot be a name in a Cell: it is empty or dotted.")
        if name not in existing and hasattr(type(self), name):
            raise located(KeyError, f"{type(self).__name__} has an attribute {name!r} already.")

    def insert_param_to_cell(
        self,
        param_name: str,
        param: Parameter | None,
        check_name_contain_dot: bool = True,
        *,
        check_name: bool = True,
    ) -> None:
        dots = not (check_name and check_name_contain_dot)
        self._check_new_name(param_name, self._params, dots=dots)
        if param is not None and not isinstance(param, Parameter):
            raise located(TypeError, f"expected a Parameter, not {type(param).__name__}.")
        if param is not None and param.name == UNNAMED:
            param.name = param_name
        self._params[param_name] = param
        object.__setattr__(self, param_name, param)

    def insert_child_to_cell(self, child_name: str, child_cell: Cell) -> None:
        self._check_new_name(child_name, self._cells, dots=False)
        if child_cell is not None and not isinstance(child_cell, Cell):
            raise located(TypeError, f"expected a Cell, not {type(child_cell).__name__}.")
        self._cells[child_name] = child_cell

    def name_cells(self) -> OrderedDict[str, Cell]:
        first_names: dict[int, str] = {}
        for name, cell in self._cells.items():
            if cell is not None:
                first_names.setdefault(id(cell), name)
        return OrderedDict((name, self._cells[name]) for name in first_names.values())

    def cells(self) -> Any:
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set[Cell] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, Cell]]:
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

    def _all_cells(self) -> list[Cell]:
        below = [cell._all_cells() for cell in self._cells.values() if cell is not None]
        return [self, *[cell for cells in below for cell in cells]]

    def _all_parameters(self) -> list[Parameter]:
        """`get_parameters`, in a form that a subclass does not override and Dynamo can trace."""
        found = [p for cell in self._all_cells() for p in cell._params.values() if p is not None]
        return list({id(parameter): parameter for parameter in found}.values())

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

    def check_names(self) -> None:
        paths: dict[str, str] = {}
        for path, parameter in self.parameters_and_names():
            if paths.setdefault(parameter.name, path) != path:
                raise located(
                    ValueError,
                    f"the Parameters at {paths[parameter.name]} and {path} are both named "
                    f"{parameter.name!r}.\nGive each its own name, or call update_parameters_name.",
                )

    def check_names_and_refresh_name(self) -> None:
        if len(self.parameters_dict()) < len(list(self.get_parameters())):
            self.update_parameters_name()

    def apply(self, fn: Callable[[Cell], Any]) -> Cell:
        """Call `fn` on every Cell, children first."""
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    def to_float(self, dst_type: mstype.Type) -> Cell:
        """Compute in `dst_type`, here and in the children. The Parameters keep their dtype."""
        flags = {name: dst_type is mstype.FROM_TORCH[t] for name, t in precision.FLAGS.items()}
        if not any(flags.values()):
            raise located(
                ValueError, f"to_float takes float16, float32 or bfloat16, not {dst_type!r}."
            )
        return self.add_flags_recursive(**flags)

    def cast_param(self, param: Parameter) -> Parameter:
        """Each operation casts the Parameters that it reads, so there is nothing to do."""
        return param

    def cast_inputs(self, inputs: Any, dst_type: mstype.Type) -> tuple[Any, ...]:
        return map_tensors(lambda tensor: call(shapes.cast, tensor, dst_type), tuple(inputs))

    def add_flags(self, **flags: object) -> Cell:
        self._flags.update(flags)
        vars(self).update(flags)
        if flags.keys() & precision.FLAGS:
            chosen = [name for name in precision.FLAGS if flags.get(name)]
            kept = [name for name in precision.FLAGS if self._flags.get(name)]
            self._precision_ = next(reversed(chosen or kept), None)
            self._is_plain = False
        return self

    def add_flags_recursive(self, **flags: object) -> Cell:
        self.add_flags(**flags)
        for cell in self.cells():
            cell.add_flags_recursive(**flags)
        return self

    def get_flags(self) -> dict[str, Any]:
        return self._flags

    def set_train(self, mode: bool = True) -> Cell:
        self.phase = "train" if mode else "predict"
        return self.add_flags_recursive(training=mode)

    def set_grad(self, requires_grad: bool = True) -> Cell:
        """Record each call, so that a gradient for the same inputs does not repeat it."""
        self.requires_grad = requires_grad
        # A Cell that holds an optimizer is a training step, and takes its gradient itself.
        is_step = any(hasattr(cell, "get_lr") for cell in self._all_cells())
        self._is_recorded = bool(requires_grad) and not is_step
        self._is_plain = self._is_plain and not self._is_recorded
        return self

    @property
    def _has_config_recompute(self) -> bool:
        return self._is_recomputed

    @property
    def compiled(self) -> bool:
        return bool(self._roots_)

    def register_saved_tensors_hooks(
        self, pack_hook: Callable[[Any], Any], unpack_hook: Callable[[Any], Any]
    ) -> None:
        self._saving_hooks_, self._is_plain = (pack_hook, unpack_hook), False

    def recompute(
        self, mode: bool = True, output_recompute: bool = False, **options: object
    ) -> None:
        """Under a gradient, keep this Cell's inputs, and call it again in the backward pass."""
        argument(self, "output_recompute", output_recompute, bool)
        check_recompute_options(**options)
        self._is_recomputed = argument(self, "mode", mode, bool)
        self._is_plain = False
        plain = self._scope and self._scope.removeprefix("recompute_")
        self._scope = f"recompute_{plain or ''}" if mode else plain

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    def _get_name(self) -> str:
        return self.cls_name

    def extend_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        own = self.extend_repr().splitlines()
        children = [f"({name}): {cell!r}" for name, cell in self._cells.items()]
        body = textwrap.indent("\n".join(own + children), "  ")
        name = self._get_name()
        if is_before("cell_repr"):
            return f"{name}<\n{body}\n  >" if children else f"{name}<{self.extend_repr()}>"
        if len(own) <= 1 and not children:
            return f"{name}({''.join(own)})"
        return f"{name}(\n{body}\n)"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
