"""`Optimizer`: parameter groups, learning rates, weight decay and loss scale."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, cast

from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients.row_gradients import is_rows, restored, scaled, stored
from ms2torch.core.hints import LearningRate
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.container import CellList
from ms2torch.nn.learning_rate_schedule import LearningRateSchedule
from ms2torch.nn.optim.undoing import Undoable
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ms2torch.ops.composite.mapping import HyperMap, Map
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.optim import sparse_primitives, tensor_lists
from ops_map.signatures import non_negative, positive

__all__ = ["LearningRateSchedule", "Optimizer", "opt_init_args_register"]

NonNegative = Annotated[float, non_negative]
_GROUP_KEYS = ("params", "lr", "weight_decay", "order_params", "grad_centralization")
_Init = TypeVar("_Init", bound=Callable[..., None])


def opt_init_args_register(fn: _Init) -> _Init:
    """Decorate an optimizer's `__init__`, so that it keeps the arguments it was made with."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def remembering(self: Any, *args: Any, **kwargs: Any) -> None:
        fn(self, *args, **kwargs)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = dict(list(bound.arguments.items())[1:])
        for name in given.keys() & {"params", "optimizer"}:
            params = given.pop(name)
            # A generator has been used up, and could not be copied or pickled.
            listed = params if isinstance(params, list) else list(self.parameters)
            self.init_params = {"params": listed}
        if "learning_rate" in given:
            rate = given.pop("learning_rate")
            rate = rate.tolist() if isinstance(rate, Tensor) else rate
            self.init_learning_rate = rate if isinstance(rate, (int, float, Sequence)) else None
        self.init_args = given

    # MindSpore's hides the signature, and libraries pass only the options that they can see.
    vars(remembering)["declared"] = vars(remembering).pop("__wrapped__")
    return cast(_Init, remembering)


class _DeclaredSignature:
    """The class still shows what its `__init__` takes."""

    def __get__(self, instance: object, owner: Any) -> inspect.Signature | None:
        declared = getattr(owner.__init__, "declared", None) if instance is None else None
        return declared and inspect.signature(functools.partial(declared, None))


def scale_gradient(scale: Tensor, grad: Tensor) -> Any:
    return scaled([grad], scale)[0]


class _FixedRate(LearningRateSchedule):
    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__()
        self.learning_rate = learning_rate

    def construct(self, global_step: Tensor) -> Any:
        return self.learning_rate


class _ListedRates(_FixedRate):
    def construct(self, global_step: Tensor) -> Any:
        if environment.target == "Ascend":
            # Nothing checks the index there, so programs log the rate after their last step.
            global_step = global_step - (global_step == self.learning_rate.size)
        return F.gather(self.learning_rate, global_step, 0)


class _ScheduledDecay(Cell):
    def __init__(self, weight_decay: Cell, loss_scale: float) -> None:
        super().__init__()
        self.weight_decay = weight_decay
        self.loss_scale = loss_scale

    def construct(self, global_step: Tensor) -> Any:
        return self.weight_decay(global_step) * self.loss_scale


class _Row(NamedTuple):
    parameter: Parameter
    rate: Parameter | Cell
    decay: float | Cell
    centralized: bool


class Optimizer(Undoable):
    __signature__ = _DeclaredSignature()
    dynamic_weight_decay = False
    #: Its rule needs `global_step`, which old releases otherwise count only for a schedule.
    _reads_step = False
    #: The places of the Parameters that share a rate, a decay and a decay flag.
    _batches: tuple[tuple[int, ...], ...]

    def __init__(
        self,
        learning_rate: LearningRate,
        parameters: Iterable[Any],
        weight_decay: float | Cell = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        given = self._listed(parameters)
        self.loss_scale = float(
            argument(self, "loss_scale", loss_scale, Annotated[float, positive])
        )
        self.reciprocal_scale: Any = Tensor(1 / self.loss_scale, mstype.float32)
        self.need_scale = self.loss_scale != 1
        self.global_step = Parameter(Tensor([0], mstype.int32), "global_step")
        self.global_step_increase_tensor = Tensor([1], mstype.int32)
        self.assignadd = P.AssignAdd()
        self.is_group = isinstance(given[0], dict)
        groups = given if self.is_group else [{"params": given}]
        self.is_group_lr = any("lr" in group for group in groups)
        self.is_group_params_ordered = any("order_params" in group for group in groups)
        default_rate = self._rate(learning_rate, "learning_rate")
        rows = self._rows(groups, default_rate, self._decay(weight_decay))
        self._take_rates([row.rate for row in rows], default_rate)
        self.parameters = self._parameters = ParameterTuple([row.parameter for row in rows])
        self.param_length = len(rows)
        self._take_decays([row.decay for row in rows])
        self.grad_centralization_flags = tuple(row.centralized for row in rows)
        self.grad_centralization = any(self.grad_centralization_flags)
        if self.is_group:
            self.group_params = list(self.parameters)
            self.group_lr = list(self.learning_rate) if self.is_group_lr else [r.rate for r in rows]
            self.group_weight_decay = [row.decay for row in rows]
            self.group_grad_centralization = list(self.grad_centralization_flags)
        self._make_batches()
        # Subclasses written before 2.2 leave it to `get_lr` to count the step.
        self._get_lr_counts = self._is_dynamic_lr_or_weight_decay() and is_before("get_lr")
        self._set_base_target(context.get_context("device_target"))
        self._unique = True
        # Subclasses use these. They see whole Parameters, and none is cached or kept on a server.
        self.map_, self.map_reverse = Map(), Map(None, True)
        self.hyper_map, self.hyper_map_reverse = HyperMap(), HyperMap(None, True)
        self.use_parallel = False
        self.param_rank = None
        self.optim_filter = (True,) * self.param_length
        self.ps_parameters = self.cache_enable = (False,) * self.param_length

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._make_batches()

    def construct(self, *hyper_params: Any) -> Any:
        raise located(
            NotImplementedError,
            f"{self.cls_name} has no update rule.\nDefine construct(self, gradients).",
        )

    # These two choose where MindSpore applies a sparse gradient, and who sums its repeated rows.

    @property
    def target(self) -> str:
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._set_base_target(value)

    @property
    def unique(self) -> bool:
        return self._unique

    @unique.setter
    def unique(self, value: bool) -> None:
        self._unique = argument(self, "unique", value, bool)

    def _set_base_target(self, value: str) -> None:
        self._target: str = argument(self, "target", value, Literal["CPU", "GPU", "Ascend"])
        self._is_device = self._target != "CPU"

    def _listed(self, parameters: Any) -> list[Any]:
        is_list = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor)
        if parameters is not None and not is_list:
            raise located(TypeError, f"{self.cls_name} takes a list of Parameters or of groups.")
        items = [] if parameters is None else list(parameters)
        if not items:
            raise located(ValueError, f"{self.cls_name} was given no Parameters to update.")
        if not any(all(isinstance(item, kind) for item in items) for kind in (Parameter, dict)):
            raise located(TypeError, f"{self.cls_name} takes a list of Parameters or of groups.")
        return items

    def _rate(self, rate: object, name: str) -> Parameter | Cell:
        if isinstance(rate, Cell):
            return rate
        if isinstance(rate, str) or not isinstance(rate, (Tensor, Iterable)):
            rate = argument(self, "learning_rate", rate, NonNegative)
        elif not isinstance(rate, Tensor):
            rate = list(rate)
        parameter = Parameter(Tensor(rate, mstype.float32), name)
        if parameter.ndim > 1:
            raise located(ValueError, f"{self.cls_name}: 'learning_rate' has more than one axis.")
        return _ListedRates(parameter) if parameter.ndim else parameter

    def _decay(self, decay: object) -> float | Cell:
        if isinstance(decay, Cell):
            return _ScheduledDecay(decay, self.loss_scale)
        return argument(self, "weight_decay", decay, NonNegative) * self.loss_scale

    def _rows(self, groups: list[Any], default_rate: Any, default_decay: Any) -> list[_Row]:
        rows: dict[str, _Row] = {}
        order = None
        for number, group in enumerate(groups):
            for key in group.keys() - _GROUP_KEYS:
                raise located(KeyError, f"a group's keys are {_GROUP_KEYS}, not {key!r}.")
            if "order_params" in group:
                if len(group) > 1:
                    raise located(ValueError, "'order_params' must be alone in its group.")
                order = [parameter.name for parameter in ParameterTuple(group["order_params"])]
                continue
            rate, decay = default_rate, default_decay
            if "lr" in group:
                rate = self._rate(group["lr"], f"learning_rate_group_{number}")
            if "weight_decay" in group:
                decay = self._decay(group["weight_decay"])
            centralized = group.get("grad_centralization", False)
            argument(self, "grad_centralization", centralized, bool)
            for parameter in ParameterTuple(self._listed(group["params"])):
                if parameter.name in rows:
                    raise located(RuntimeError, f"{parameter.name!r} is listed twice.")
                rows[parameter.name] = _Row(parameter, rate, decay, centralized)
        if order and sorted(order) != sorted(rows):
            raise located(ValueError, "'order_params' must list the Parameters of all groups.")
        if not rows:
            raise located(ValueError, f"{self.cls_name} was given no group with 'params'.")
        return [rows[name] for name in order or rows]

    def _take_rates(self, rates: list[Any], default: object) -> None:
        given = [default, *rates]
        lengths = {rate.learning_rate.size for rate in given if isinstance(rate, _ListedRates)}
        if len(lengths) > 1:
            raise located(
                ValueError,
                f"{self.cls_name}: all lists of learning rates must be of one length, "
                f"but they have {sorted(lengths)} items.",
            )
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in given)
        self.learning_rate: Any
        if not self.is_group_lr:
            self.learning_rate = default
        elif self.dynamic_lr:
            cells = {id(r): r if isinstance(r, Cell) else _FixedRate(r) for r in rates}
            self.learning_rate = CellList([cells[id(rate)] for rate in rates], auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(rates)

    def _take_decays(self, decays: list[Any]) -> None:
        scheduled = tuple(isinstance(decay, Cell) for decay in decays)
        active = tuple(isinstance(decay, Cell) or decay > 0 for decay in decays)
        tensors = {d: d if isinstance(d, Cell) else Tensor(d, mstype.float32) for d in set(decays)}
        as_tensors = tuple(tensors[decay] for decay in decays)
        shown = tuple(decays) if is_before("decay_type") else as_tensors
        self.dynamic_weight_decay, self.exec_weight_decay = any(scheduled), any(active)
        self.weight_decay: Any = shown if self.is_group else shown[0]
        self.dynamic_decay_flags: Any = scheduled if self.is_group else scheduled[0]
        if self.is_group:
            self.decay_flags = active
            self.weight_decay_tensor_tuple = as_tensors
        else:
            names = [parameter.name for parameter in self.parameters]
            self.decay_flags = tuple("beta" not in name and "gamma" not in name for name in names)
            self.weight_decay_tensor = as_tensors[0]

    def _make_batches(self) -> None:
        rates = self._each(self.learning_rate, self.is_group_lr)
        decays = self._each(self.weight_decay, isinstance(self.weight_decay, tuple))
        batches: dict[Any, list[int]] = {}
        for i, (rate, decay, flag) in enumerate(zip(rates, decays, self.decay_flags, strict=True)):
            decay_key = decay if isinstance(decay, float) else id(decay)
            batches.setdefault((id(rate), decay_key, flag), []).append(i)
        self._batches = tuple(tuple(places) for places in batches.values())

    def _each(self, setting: Any, grouped: bool) -> Sequence[Any]:
        """A setting for each Parameter, from one that is the same for all unless `grouped`."""
        return tuple(setting) if grouped else (setting,) * self.param_length

    def _at_this_step(self, settings: Sequence[Any]) -> tuple[Any, ...]:
        """Each Parameter's setting. A schedule is asked once for each batch."""
        values = list(settings)
        for places in self._batches:
            if isinstance(values[places[0]], Cell):
                value = values[places[0]](self.global_step).reshape(())
                for i in places:
                    values[i] = value
        return tuple(values)

    def _is_dynamic_lr_or_weight_decay(self) -> bool:
        return self.dynamic_lr or self.dynamic_weight_decay

    def _current_rate(self) -> Any:
        if not self.dynamic_lr:
            return self.learning_rate
        if self.is_group_lr:
            return self._at_this_step(self.learning_rate)
        return self.learning_rate(self.global_step).reshape(())

    def get_lr(self) -> Any:
        rate = self._current_rate()
        if self._get_lr_counts:
            self.assignadd(self.global_step, self.global_step_increase_tensor)
        return rate

    def get_weight_decay(self) -> Any:
        if not self.dynamic_weight_decay:
            return self.weight_decay
        if self.is_group:
            return self._at_this_step(self.weight_decay)
        return self.weight_decay(self.global_step)

    def get_lr_parameter(self, param: Parameter | list[Parameter]) -> Any:
        """The Parameter or the schedule that holds the learning rate of each of `param`."""
        if isinstance(param, list):
            return [self.get_lr_parameter(item) for item in param]
        argument(self, "param", param, Parameter)
        places = [i for i, own in enumerate(self.parameters) if own is param]
        if not places:
            raise located(ValueError, f"{self.cls_name} does not update {param.name!r}.")
        rate = self.learning_rate[places[0]] if self.is_group_lr else self.learning_rate
        return rate.learning_rate if isinstance(rate, _FixedRate) else rate

    def _each_decay(self) -> Sequence[Any]:
        decay = self.get_weight_decay()
        return self._each(decay, isinstance(decay, (tuple, list)))

    def _flagged_decays(self) -> list[Any]:
        rows = zip(self._each_decay(), self.decay_flags, strict=True)
        return [decay if flag else 0.0 for decay, flag in rows]

    def decay_weight(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not self.exec_weight_decay:
            return gradients
        decays, decayed = self._each_decay(), list(gradients)
        for batch in self._batches:
            # Subclasses and programs may set the flags after the batches were made.
            flagged = [i for i in batch if self.decay_flags[i]]
            places = [i for i in flagged if not is_rows(gradients[i])]
            for i in [i for i in flagged if is_rows(gradients[i])]:
                rows = gradients[i]
                inputs = (rows.values, rows.indices, self.parameters[i], decays[i])
                decayed[i] = rows._with_values(call(sparse_primitives.decay_rows, *inputs))
            if places:
                own = [[each[i] for i in places] for each in (gradients, self.parameters)]
                results = call(tensor_lists.decay_all, *own, decays[places[0]])
                for i, result in zip(places, results, strict=True):
                    decayed[i] = result
        return tuple(decayed)

    def gradients_centralization(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """As in MindSpore, only gradients whose second axis is a multiple of 16 are centred."""
        centred = stored(gradients)
        pairs = enumerate(zip(centred, self.grad_centralization_flags, strict=True))
        places = [i for i, (g, flag) in pairs if flag and g.ndim > 1 and g.shape[1] % 16 == 0]
        if places:
            results = call(tensor_lists.centre_all, [centred[i] for i in places])
            for i, result in zip(places, results, strict=True):
                centred[i] = result
        return restored(gradients, centred)

    def scale_grad(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not self.need_scale:
            return gradients
        return scaled(gradients, self.reciprocal_scale)

    def flatten_gradients(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """Weights are never packed into one buffer, so neither are gradients."""
        return gradients

    def _grad_sparse_indices_deduplicate(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """Gradients are dense, so no row is repeated."""
        return gradients

    def _expect_gradients(self, gradients: Sequence[Tensor]) -> None:
        if not isinstance(gradients, (tuple, list)):
            raise located(
                RuntimeError,
                f"{self.cls_name} takes a tuple of gradients, not {type(gradients).__name__}.\n"
                "Pass (gradient,) if there is one Parameter.",
            )
        if len(gradients) != self.param_length:
            raise located(
                ValueError,
                f"{self.cls_name} has {self.param_length} Parameters, "
                f"but was given {len(gradients)} gradients.",
            )

    def _begin_step(self) -> Sequence[Any]:
        """Count the step, and give each Parameter's rate. A scheduled decay is read before this."""
        rate = self.get_lr()
        if not self._get_lr_counts and (self._reads_step or not is_before("idle_step")):
            self.assignadd(self.global_step, self.global_step_increase_tensor)
        return self._each(rate, self.is_group_lr)

    def _prepared(self, gradients: Sequence[Any]) -> Sequence[Any]:
        self._expect_gradients(gradients)
        return self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))
