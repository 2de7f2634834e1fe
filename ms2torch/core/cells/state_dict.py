"""A Cell's buffers and its `state_dict`."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hooks import CellHooks, Hook, HookHandle
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ops_map.dtypes import is_inexact

_EXTRA = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Buffer:
    """Assigning one to a Cell registers its Tensor as a buffer."""

    def __init__(self, data: Tensor, *, persistent: bool = True) -> None:
        self.data, self.persistent = argument(self, "data", data, Tensor), persistent


class CellState(CellHooks):
    _params: dict[str, Any]
    _cells: OrderedDict[str, Any]
    _buffers: dict[str, Tensor | None]
    _non_persistent_buffers_set: frozenset[str] = frozenset()
    cells_and_names: Callable[..., Iterator[tuple[str, Any]]]
    _check_new_name: Callable[..., None]

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a Tensor that is part of the state, and is not trained."""
        self._check_new_name(name, self._buffers, dots=False)
        if name in vars(self) and name not in self._buffers:
            raise located(KeyError, f"{type(self).__name__} has an attribute {name!r} already.")
        if tensor is not None and not isinstance(tensor, Tensor):
            raise located(
                TypeError, f"the buffer {name!r} must be a Tensor, not {type(tensor).__name__}."
            )
        self._buffers[name] = vars(self)[name] = tensor
        others = self._non_persistent_buffers_set - {name}
        self._non_persistent_buffers_set = others if persistent else others | {name}

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        seen: set[int] = set()
        for path, cell in self.cells_and_names(None, prefix) if recurse else [(prefix, self)]:
            for name, buffer in cell._buffers.items():
                if buffer is not None and not (remove_duplicate and id(buffer) in seen):
                    seen.add(id(buffer))
                    yield (f"{path}.{name}" if path else name), buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_sub_cell(self, target: str) -> Any:
        cell = self
        for name in target.split(".") if target else ():
            if cell._cells.get(name) is None:
                raise located(AttributeError, f"{type(cell).__name__} has no child {name!r}.")
            cell = cell._cells[name]
        return cell

    def get_buffer(self, target: str) -> Tensor:
        path, _, name = target.rpartition(".")
        owner = self.get_sub_cell(path)
        if name not in owner._buffers:
            raise located(AttributeError, f"{type(owner).__name__} has no buffer {name!r}.")
        return owner._buffers[name]

    def to(
        self, device: str | None = None, dtype: object = None, non_blocking: bool = False
    ) -> Any:
        """Convert the float Parameters and buffers. The device is the program's."""
        if isinstance(device, (mstype.Type, Tensor)):
            device, dtype = None, device.dtype if isinstance(device, Tensor) else device
        if device is not None:
            notices.substitute(
                f"Cell.to({device!r}) cannot move one Cell",
                "left it on the program's device",
                "Choose the device with --device.",
            )
        if dtype is None:
            return self
        if not (isinstance(dtype, mstype.Type) and dtype.torch and is_inexact(dtype.torch)):
            raise located(TypeError, f"Cell.to takes a float or complex dtype, not {dtype!r}.")
        for _, cell in self.cells_and_names():
            for tensor in [*cell._params.values(), *cell._buffers.values()]:
                if tensor is not None and is_inexact(tensor._t.dtype):
                    tensor._t = tensor._t.to(dtype.torch)
        return self

    def to_empty(self, *, device: str | None = None, recurse: bool = True) -> Any:
        """The values may be anything afterwards, so they stay as they are."""
        return self.to(device)

    def get_extra_state(self) -> Any:
        raise located(RuntimeError, f"{type(self).__name__} does not define get_extra_state.")

    def set_extra_state(self, state: object) -> None:
        raise located(RuntimeError, f"{type(self).__name__} does not define set_extra_state.")

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return self._add_hook("before saving", Hook(hook))

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return self._add_hook("after saving", Hook(hook))

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return self._add_hook("before loading", Hook(hook))

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return self._add_hook("after loading", Hook(hook))

    def _edit_in_place(self, kind: str, *args: object) -> None:
        for hook in self._hooks_of(kind):
            if hook.function(self, *args) is not None and kind.startswith("after"):
                raise located(
                    RuntimeError, f"a hook that runs {kind} returned a value.\nEdit in place."
                )

    def _own_state(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in [*self._params.items(), *self._buffers.items()]
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: value for name, value in self._own_state().items()})
        if type(self).get_extra_state is not CellState.get_extra_state:
            destination[prefix + _EXTRA] = self.get_extra_state()

    def state_dict(
        self, destination: object = None, prefix: str = "", keep_vars: bool = False
    ) -> Any:
        """The Parameters and buffers themselves, by attribute path."""
        argument(self, "prefix", prefix, str)
        argument(self, "keep_vars", keep_vars, bool)
        if destination is None:
            destination = OrderedDict()
        argument(self, "destination", destination, dict)
        self._edit_in_place("before saving", prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, cell in self._cells.items():
            if cell is not None:
                below = f"{prefix}{name}."
                cell.state_dict(destination=destination, prefix=below, keep_vars=keep_vars)
        self._edit_in_place("after saving", destination, prefix, {})
        return destination

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this Cell's own state. Subclasses override it, with torch's signature."""
        reports = (missing_keys, unexpected_keys, error_msgs)
        self._edit_in_place("before loading", state_dict, prefix, local_metadata, strict, *reports)
        own: dict[str, Any] = self._own_state()
        if type(self).set_extra_state is not CellState.set_extra_state:
            own[_EXTRA] = None
        for name, target in own.items():
            if prefix + name not in state_dict:
                missing_keys.append(prefix + name)
            elif target is None:
                self.set_extra_state(state_dict[prefix + name])
            else:
                error_msgs += _load(prefix + name, target, state_dict[prefix + name])
        for key in state_dict:
            name = key.removeprefix(prefix)
            child, dot, _ = name.partition(".")
            if key.startswith(prefix) and name not in own and not (dot and child in self._cells):
                unexpected_keys.append(key)

    def _load_tree(
        self, values: dict[str, Any], prefix: str, keys: IncompatibleKeys, errors: list[str]
    ) -> None:
        self._load_from_state_dict(values, prefix, {}, True, *keys, errors)
        for name, cell in self._cells.items():
            if cell is not None:
                below = f"{prefix}{name}."
                part = {key: value for key, value in values.items() if key.startswith(below)}
                cell._load_tree(part, below, keys, errors)
        self._edit_in_place("after loading", keys)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        if not isinstance(state_dict, Mapping):
            raise located(
                TypeError, f"load_state_dict takes a dict, not {type(state_dict).__name__}."
            )
        keys, errors = IncompatibleKeys([], []), list[str]()
        self._load_tree(dict(state_dict), "", keys, errors)
        if strict and (keys.missing_keys or keys.unexpected_keys):
            errors.append(
                f"It lacks {keys.missing_keys}, and has no place for {keys.unexpected_keys}. "
                "Pass strict=False to load the rest."
            )
        if errors:
            cause = f"the state dict does not fit {type(self).__name__}."
            raise located(RuntimeError, "\n".join([cause, *errors]))
        return keys


def _load(key: str, target: Tensor, value: object) -> list[str]:
    """Copy `value` into `target`, or say why not."""
    if not isinstance(value, Tensor):
        return [f"{key!r} is {type(value).__name__}, not a Tensor."]
    if value.shape != target.shape:
        return [f"{key!r} has shape {value.shape}, but the Cell's has {target.shape}."]
    if isinstance(target, Parameter):
        target.set_data(value)
    else:
        target.assign_value(value.astype(target.dtype))
    return []
