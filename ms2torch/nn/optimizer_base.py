"""`Optimizer`: parameter groups, learning rates, weight decay and loss scale."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.tensor import Tensor
from ms2torch.nn.containers import CellList
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ms2torch.ops.mapping import HyperMap, Map
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.signatures import non_negative, positive

__all__ = ["LearningRateSchedule", "Optimizer"]

NonNegative = Annotated[float, non_negative]
_GROUP_KEYS = ("params", "lr", "weight_decay", "order_params", "grad_centralization")


class LearningRateSchedule(Cell):
    """Subclasses map the global step to a learning rate in `construct`."""


class _FixedRate(LearningRateSchedule):
    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__()
        self.learning_rate = learning_rate

    def construct(self, global_step: Any) -> Any:
        return self.learning_rate


class _ListedRates(_FixedRate):
    def construct(self, global_step: Any) -> Any:
        return F.gather(self.learning_rate, global_step, 0)


class Optimizer(Cell):
    def __init__(
        self,
        learning_rate: Any,
        parameters: Iterable[Any],
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        given = self._listed(parameters)
        self.loss_scale = float(
            argument(self, "loss_scale", loss_scale, Annotated[float, positive])
        )
        self.reciprocal_scale = 1 / self.loss_scale
        self.need_scale = self.loss_scale != 1
        self.global_step = Parameter(Tensor([0], mstype.int32), "global_step")
        self.global_step_increase_tensor = Tensor([1], mstype.int32)
        self.assignadd = P.AssignAdd()
        self.is_group = isinstance(given[0], dict)
        groups = given if self.is_group else [{"params": given}]
        rows = self._rows(groups, self._rate(learning_rate, "learning_rate"), weight_decay)
        params, rates, decays, centralized = zip(*rows, strict=True)

        self.is_group_lr = any("lr" in group for group in groups)
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        self.learning_rate: Any
        if not self.is_group_lr:
            self.learning_rate = rates[0]
        elif self.dynamic_lr:
            cells = [rate if isinstance(rate, Cell) else _FixedRate(rate) for rate in rates]
            self.learning_rate = CellList(cells, auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(rates)

        self.parameters = self._parameters = ParameterTuple(params)
        self.param_length = len(params)
        self.weight_decay: Any = decays if self.is_group else decays[0]
        if self.is_group:
            self.decay_flags = tuple(decay > 0 for decay in decays)
        else:
            self.decay_flags = tuple("beta" not in p.name and "gamma" not in p.name for p in params)
        self.exec_weight_decay = any(decay > 0 for decay in decays)
        self.grad_centralization_flags = centralized
        # Subclasses written before 2.2 leave it to `get_lr` to count the step.
        self._get_lr_counts = self.dynamic_lr and is_before("get_lr")
        self._target = environment.target or "CPU"
        self._unique = True
        # Subclasses use these. No Parameter is sharded, cached or kept on a server.
        self.map_, self.map_reverse = Map(), Map(None, True)
        self.hyper_map, self.hyper_map_reverse = HyperMap(), HyperMap(None, True)
        self.use_parallel = False
        self.optim_filter = (True,) * self.param_length
        self.ps_parameters = self.cache_enable = (False,) * self.param_length

    # These two choose where and how a sparse gradient is applied, and leave a dense one alone.

    @property
    def target(self) -> str:
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._target = argument(self, "target", value, Literal["CPU", "GPU", "Ascend"])

    @property
    def unique(self) -> bool:
        return self._unique

    @unique.setter
    def unique(self, value: bool) -> None:
        self._unique = argument(self, "unique", value, bool)

    def _listed(self, parameters: Any) -> list[Any]:
        if parameters is not None and not isinstance(parameters, Iterable):
            raise located(TypeError, f"{self.cls_name} takes a list of Parameters or of groups.")
        items = [] if parameters is None else list(parameters)
        if not items:
            raise located(ValueError, f"{self.cls_name} was given no Parameters to update.")
        if not any(all(isinstance(item, kind) for item in items) for kind in (Parameter, dict)):
            raise located(TypeError, f"{self.cls_name} takes a list of Parameters or of groups.")
        return items

    def _rate(self, rate: Any, name: str) -> Parameter | Cell:
        if isinstance(rate, Cell):
            return rate
        if not isinstance(rate, (Tensor, Iterable)):
            rate = argument(self, "learning_rate", rate, NonNegative)
        elif not isinstance(rate, Tensor):
            rate = list(rate)
        parameter = Parameter(Tensor(rate, mstype.float32), name)
        if parameter.ndim > 1:
            raise located(ValueError, f"{self.cls_name}: 'learning_rate' has more than one axis.")
        return _ListedRates(parameter) if parameter.ndim else parameter

    def _rows(self, groups: list[Any], default_rate: Any, default_decay: Any) -> list[Any]:
        """Each Parameter with its rate, its decay and whether its gradient is centralised."""
        rows: dict[str, Any] = {}
        order = None
        for number, group in enumerate(groups):
            for key in group.keys() - _GROUP_KEYS:
                raise located(KeyError, f"a group's keys are {_GROUP_KEYS}, not {key!r}.")
            if "order_params" in group:
                if len(group) > 1:
                    raise located(ValueError, "'order_params' must be alone in its group.")
                order = [parameter.name for parameter in group["order_params"]]
                continue
            rate = default_rate
            if "lr" in group:
                rate = self._rate(group["lr"], f"learning_rate_group_{number}")
            decay = group.get("weight_decay", default_decay)
            decay = argument(self, "weight_decay", decay, NonNegative) * self.loss_scale
            centralized = group.get("grad_centralization", False)
            argument(self, "grad_centralization", centralized, bool)
            for parameter in ParameterTuple(self._listed(group["params"])):
                if parameter.name in rows:
                    raise located(RuntimeError, f"{parameter.name!r} is listed twice.")
                rows[parameter.name] = (parameter, rate, decay, centralized)
        if order is not None and sorted(order) != sorted(rows):
            raise located(ValueError, "'order_params' must list the Parameters of all groups.")
        return [rows[name] for name in order or rows]

    def get_lr(self) -> Any:
        if not self.dynamic_lr:
            return self.learning_rate
        schedules = self.learning_rate if self.is_group_lr else (self.learning_rate,)
        rates = tuple([schedule(self.global_step).reshape(()) for schedule in schedules])
        if self._get_lr_counts:
            self.assignadd(self.global_step, self.global_step_increase_tensor)
        return rates if self.is_group_lr else rates[0]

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

    def _each_decay(self) -> Sequence[float]:
        return self.weight_decay if self.is_group else (self.weight_decay,) * self.param_length

    def decay_weight(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not self.exec_weight_decay:
            return gradients
        rows = zip(gradients, self.parameters, self._each_decay(), self.decay_flags, strict=True)
        return tuple([g + p * decay if flag else g for g, p, decay, flag in rows])

    def gradients_centralization(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """As in MindSpore, only gradients whose second axis is a multiple of 16 are centred."""
        centred = list(gradients)
        for i, (g, flag) in enumerate(zip(gradients, self.grad_centralization_flags, strict=True)):
            if flag and g.ndim > 1 and g.shape[1] % 16 == 0:
                centred[i] = g - g.mean(tuple(range(1, g.ndim)), True)
        return tuple(centred)

    def scale_grad(self, gradients: Sequence[Any]) -> Sequence[Any]:
        if not self.need_scale:
            return gradients
        return tuple([gradient * self.reciprocal_scale for gradient in gradients])

    def _begin_step(self, gradients: Sequence[Any]) -> Any:
        """Check the gradients' number, count the step, and give this step's learning rate."""
        if len(gradients) != self.param_length:
            raise located(
                ValueError,
                f"{self.cls_name} has {self.param_length} Parameters, "
                f"but was given {len(gradients)} gradients.",
            )
        rate = self.get_lr()
        if not self._get_lr_counts:
            self.assignadd(self.global_step, self.global_step_increase_tensor)
        return rate

    def _prepared(self, gradients: Sequence[Any]) -> Sequence[Any]:
        return self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))
