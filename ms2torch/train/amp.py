"""Running a network in half precision, and building its training step."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import torch

from ms2torch import nn
from ms2torch.core import autocast
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.precision import FLAGS, cast_floats
from ms2torch.core.primitive import Primitive
from ms2torch.nn.optim.optimizer import Optimizer
from ms2torch.nn.wrap.cell_wrapper import GradAccumulationCell, TrainOneStepCell, WithLossCell
from ms2torch.nn.wrap.loss_scale import TrainOneStepWithLossScaleCell
from ms2torch.ops import generated as P
from ms2torch.train.loss_scale_manager import DynamicLossScaleManager, LossScaleManager
from ops_map.environment import environment
from ops_map.generations import means_old

__all__ = [
    "auto_mixed_precision",
    "build_train_network",
    "custom_mixed_precision",
    "get_black_list",
    "get_white_list",
]


class _Level(NamedTuple):
    cast_model_type: Any
    keep_batchnorm_fp32: bool


_LEVELS = {
    "O0": _Level(mstype.float32, False),
    "O1": _Level(mstype.float32, False),
    "O2": _Level(mstype.float16, True),
    "O3": _Level(mstype.float16, False),
    "auto": _Level(mstype.float32, False),
}
_HALF_LAYERS = (
    "Conv1d Conv2d Conv3d Conv1dTranspose Conv2dTranspose Conv3dTranspose Dense "
    "LSTMCell RNNCell GRUCell"
)
_HALF_PRIMITIVES = (
    "Conv2D Conv3D Conv2DTranspose Conv3DTranspose Conv2DBackpropInput MatMul BatchMatMul "
    "PReLU ReLU Ger"
)
#: Layers that are one primitive in MindSpore, and so follow that primitive's place on a list.
_PRIMITIVE_OF = {nn.ReLU: P.ReLU, nn.PReLU: P.PReLU}


def get_white_list() -> list[type]:
    """What level O1 runs in half precision."""
    named = [(nn, _HALF_LAYERS), (P, _HALF_PRIMITIVES)]
    found = [vars(module).get(name) for module, names in named for name in names.split()]
    return [kind for kind in found if kind is not None]


def get_black_list() -> list[type]:
    """What level O2 keeps in float32."""
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


AMP_WHITE_LIST, AMP_BLACK_LIST = get_white_list(), get_black_list()


class _OutputAs(Cell):
    def __init__(self, backbone: Cell, dtype: Any) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone
        self.dtype = dtype

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return cast_floats(self._backbone(*args, **kwargs), self.dtype.torch)


class _InHalf:
    """Calls a primitive or a layer's `construct` in half precision, and gives float32."""

    def __init__(self, function: Callable[..., Any], dtype: Any) -> None:
        self.function = function
        self.dtype = dtype

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = cast_floats((args, kwargs), self.dtype.torch)
        return cast_floats(self.function(*args, **kwargs), torch.float32)


class _WithFloat32Loss(WithLossCell):
    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(*cast_floats((self._backbone(data), label), torch.float32))


def _has_own_precision(cell: Cell) -> bool:
    return any(cell.get_flags().get(flag) for flag in FLAGS)


def _halve_listed(cell: Cell, listed: Sequence[type], dtype: mstype.Type) -> None:
    for name, value in list(vars(cell).items()):
        if isinstance(value, Primitive) and type(value) in listed:
            setattr(cell, name, _InHalf(value, dtype))
    for child in cell.cells():
        if _has_own_precision(child):
            continue
        if type(child) in listed or _PRIMITIVE_OF.get(type(child)) in listed:
            child.to_float(dtype)
            child.construct = _InHalf(child.construct, dtype)
        else:
            _halve_listed(child, listed, dtype)


def _keep_listed(cell: Cell, listed: Sequence[type], dtype: mstype.Type) -> Cell:
    """Return the listed layers of a network in half precision to float32."""
    for name, child in list(cell._cells.items()):
        if issubclass(type(child), tuple(listed)):
            cell._cells[name] = _OutputAs(child.to_float(mstype.float32), dtype)
        elif child is not None and child is not cell:
            _keep_listed(child, listed, dtype)
    return cell


def _halve_all_but(network: Cell, listed: Sequence[type], dtype: mstype.Type) -> Cell:
    return _keep_listed(network.to_float(dtype), listed, dtype)


def _kept_at_o2(network: Cell) -> list[type]:
    differs = any(
        isinstance(cell, (nn.BatchNorm3d, nn.LayerNorm)) for _, cell in network.cells_and_names()
    )
    if differs and means_old("amp_norms"):
        return [nn.BatchNorm1d, nn.BatchNorm2d]
    return get_black_list()


def _expect_level(owner: str, name: str, level: str) -> None:
    if argument(owner, name, level, str) not in _LEVELS:
        raise located(ValueError, f"{owner}: '{name}' is one of {list(_LEVELS)}, not {level!r}.")


def _expect_dtype(owner: str, dtype: mstype.Type, error: type[Exception], *allowed: object) -> None:
    if dtype not in allowed:
        names = " or ".join(map(str, allowed))
        raise located(error, f"{owner}: the dtype must be {names}, not {dtype!r}.")


def _set_amp_decorator(
    obj: Any,
    amp_level: autocast.AmpLevel,
    amp_dtype: mstype.Type,
    white_list: autocast.Listed,
    black_list: autocast.Listed,
) -> Any:
    strategy = autocast.AmpStrategy(amp_level, amp_dtype, white_list, black_list)
    if isinstance(obj, Cell):
        vars(obj)["construct"] = autocast.Autocast(obj.construct, strategy)
        return obj
    cast = autocast.Autocast(obj, strategy)
    return functools.wraps(obj)(lambda *args, **kwargs: cast(*args, **kwargs))


def auto_mixed_precision(
    network: Cell, amp_level: str = "O0", dtype: mstype.Type = mstype.float16
) -> Any:
    """Changes `network` in place. Use the result: but for "auto", its outputs are float32."""
    owner = "auto_mixed_precision"
    is_function = amp_level == "auto" and callable(network) and not isinstance(network, Cell)
    if not is_function:
        argument(owner, "network", network, Cell)
    _expect_dtype(owner, dtype, ValueError, mstype.float16, mstype.bfloat16)
    _expect_level(owner, "amp_level", amp_level)
    if amp_level == "O0":
        return network
    if amp_level == "auto":
        lists = [[(name, ()) for name in names] for names in (autocast.HALVED, autocast.WIDENED)]
        network = _set_amp_decorator(network, autocast.AmpLevel.AmpAuto, dtype, *lists)
    elif amp_level == "O1":
        _halve_listed(network, get_white_list(), dtype)
    else:
        kept = _kept_at_o2(network) if amp_level == "O2" else []
        network = _OutputAs(_halve_all_but(network, kept, dtype), mstype.float32)
    network._amp_level = amp_level
    return network


def custom_mixed_precision(
    network: Cell,
    *,
    white_list: list[type] | None = None,
    black_list: list[type] | None = None,
    dtype: mstype.Type = mstype.float16,
) -> Cell:
    """Level O1 with another white list, or level O2 with another black list."""
    owner = "custom_mixed_precision"
    argument(owner, "network", network, Cell)
    if (white_list is None) == (black_list is None):
        raise located(ValueError, f"{owner} takes exactly one of 'white_list' and 'black_list'.")
    _expect_dtype(owner, dtype, ValueError, mstype.float16, mstype.bfloat16)
    if white_list is not None:
        _halve_listed(network, _classes("white_list", white_list, Cell, Primitive), dtype)
        return network
    kept = _classes("black_list", black_list, Cell)
    return _OutputAs(_halve_all_but(network, kept, dtype), mstype.float32)


def _classes(name: str, listed: Any, *bases: type) -> list[type]:
    for kind in argument("custom_mixed_precision", name, listed, list):
        if not (isinstance(kind, type) and issubclass(kind, bases)):
            wanted = " or ".join(base.__name__ for base in bases)
            raise located(TypeError, f"'{name}' holds subclasses of {wanted}, not {kind!r}.")
    return listed


def _level_for_target() -> str:
    if environment.target == "CPU":
        raise located(
            ValueError, "amp level 'auto' needs the target GPU or Ascend.\nName a level instead."
        )
    return "O3" if environment.target == "Ascend" else "O2"


def _refuse_unsupported(network: Cell, boost_level: str) -> None:
    argument("build_train_network", "boost_level", boost_level, Literal["O0", "O1", "O2"])
    if boost_level != "O0":
        raise located(
            NotImplementedError,
            f"boost_level={boost_level!r} is not supported by ms2torch.\nLeave it at 'O0'.",
        )
    if any(isinstance(cell, GradAccumulationCell) for _, cell in network.cells_and_names()):
        raise located(
            NotImplementedError,
            "a training step is not built round a GradAccumulationCell.\n"
            "Use nn.TrainOneStepCell(network, optimizer, sens=1 / micro_size).",
        )


def build_train_network(
    network: Cell,
    optimizer: Optimizer,
    loss_fn: Cell | None = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> Cell:
    """The training step for `network`, which is changed in place to run at `level`.

    `cast_model_type`, `keep_batchnorm_fp32` and `loss_scale_manager` override the level's choices.
    """
    owner = "build_train_network"
    argument(owner, "network", network, Cell)
    argument(owner, "optimizer", optimizer, Optimizer)
    _expect_level(owner, "level", level)
    _refuse_unsupported(network, boost_level)
    if level == "auto" and means_old("amp_auto"):
        level = _level_for_target()
    manager = kwargs.pop("loss_scale_manager", DynamicLossScaleManager() if level == "O2" else None)
    argument(owner, "loss_scale_manager", manager, LossScaleManager | None)
    for name in kwargs.keys() - _Level._fields:
        known = [*_Level._fields, "loss_scale_manager"]
        raise located(ValueError, f"{owner}: the further keywords are {known}, not {name!r}.")
    dtype, keep_norms = _LEVELS[level]._replace(**kwargs)
    _expect_dtype(owner, dtype, TypeError, mstype.float16, mstype.float32)
    argument(owner, "keep_batchnorm_fp32", keep_norms, bool)

    if dtype == mstype.float16:
        _halve_all_but(network, _kept_at_o2(network) if keep_norms else [], mstype.float16)
    elif level in ("O1", "auto"):
        network = auto_mixed_precision(network, level)
    if loss_fn is not None:
        argument(owner, "loss_fn", loss_fn, Cell)
        is_half = dtype == mstype.float16 or getattr(network, "_amp_level", "O1") != "O1"
        network = (_WithFloat32Loss if is_half else WithLossCell)(network, loss_fn)

    update_cell = None if manager is None else manager.get_update_cell()
    if update_cell is not None:
        return TrainOneStepWithLossScaleCell(network, optimizer, update_cell).set_train()
    sens = None if manager is None else manager.get_loss_scale()
    return TrainOneStepCell(network, optimizer, sens).set_train()
