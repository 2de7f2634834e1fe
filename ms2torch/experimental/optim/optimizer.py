"""The optimizers with `param_groups`, of `experimental.optim` and `mint.optim`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import LearningRate, Params
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.tensor import Tensor
from ms2torch.nn.optim.undoing import Undoable
from ms2torch.ops import HyperMap, Map, assign, assign_add
from ops_map.optim import rules, tensor_lists, torch_rules
from ops_map.signatures import non_negative, within

__all__ = [
    "ASGD",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "FusedAdamW",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
]

Group = dict[str, Any]
_AMOUNTS = (
    "lr weight_decay eps momentum alpha rho lr_decay momentum_decay initial_accumulator_value"
)


class Optimizer(Undoable):
    def __init__(self, params: Iterable[Any], defaults: Group) -> None:
        super().__init__(auto_prefix=False)
        given = list(params) if params is not None else []
        if not given:
            raise located(ValueError, f"{self.cls_name} was given no Parameters to update.")
        self.defaults = defaults
        self.state: dict[Any, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.parameters = ParameterTuple(())
        self.map_, self.hyper_map = Map(), HyperMap()
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            Optimizer.add_param_group(self, group)

    def add_param_group(self, param_group: Group) -> None:
        group = argument(self, "param_group", param_group, dict)
        params = group["params"]
        group["params"] = [params] if isinstance(params, Parameter) else list(params)
        if {*map(id, group["params"])} & {*map(id, self.parameters)}:
            raise located(ValueError, f"{self.cls_name}: a Parameter is in two groups.")
        group.update(self.defaults | group)
        for name in group.keys() & _AMOUNTS.split():
            if not isinstance(group[name], Tensor):
                argument(self, name, group[name], Annotated[float, non_negative])
        if "betas" in group:
            argument(
                self, "betas", group["betas"], Annotated[tuple | list, within(0, 1, ends="[)")]
            )
        name = f"learning_rate_group_{len(self.lrs)}"
        group["lr"] = Parameter(Tensor(group["lr"], mstype.float32), name)
        group.setdefault("weight_decay", 0.0)
        self.parameters = ParameterTuple([*self.parameters, *group["params"]])
        self.lrs.append(group["lr"])
        self.param_groups.append(group)
        self.group_start_id.append(len(self.parameters))

    def extend_repr(self) -> str:
        settings = [
            {k: v for k, v in group.items() if k != "params"} for group in self.param_groups
        ]
        return "\n".join(f"Parameter Group {i}: {group}" for i, group in enumerate(settings))


class _RuleOptimizer(Optimizer):
    #: Each kind of state, with its first value.
    _kinds: dict[str, Any]
    _counter = "step_t"
    #: Whether the weight decay is added to the gradient.
    _couples_decay = True

    def __init__(self, params: Iterable[Any], **defaults: object) -> None:
        super().__init__(params, defaults)
        for kind, init in self._kinds.items():
            setattr(self, kind, self.parameters.clone(kind, init))
        setattr(self, self._counter, Parameter(Tensor(0, mstype.int32), self._counter))

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        for kind, init in self._kinds.items():
            added = ParameterTuple(param_group["params"]).clone(kind, init)
            setattr(self, kind, ParameterTuple([*getattr(self, kind), *added]))

    def _rule(self, group: Group) -> tuple[Any, Sequence[Any], dict[str, Any]]:
        """The rule, its settings after the rate and the step, and its flags."""
        raise NotImplementedError

    def _settings(self, rate: Tensor, step: Tensor, rest: Sequence[Any]) -> Sequence[Any]:
        return (rate, step, *rest)

    def construct(self, gradients: Sequence[Any]) -> Any:
        if len(gradients) != len(self.parameters):
            raise located(
                ValueError,
                f"{self.cls_name} has {len(self.parameters)} Parameters, "
                f"but was given {len(gradients)} gradients.",
            )
        step = assign_add(getattr(self, self._counter), 1)
        for i, group in enumerate(self.param_groups):
            start, end = self.group_start_id[i : i + 2]
            states = [list(getattr(self, kind))[start:end] for kind in ("parameters", *self._kinds)]
            grads = list(gradients[start:end])
            if group.get("maximize"):
                grads = call(tensor_lists.scale_all, grads, -1)
            if self._couples_decay and group["weight_decay"]:
                grads = call(tensor_lists.decay_all, grads, states[0], group["weight_decay"])
            if group["lr"] is not self.lrs[i]:  # The program has put a number there.
                assign(self.lrs[i], group["lr"])
            rule, rest, flags = self._rule(group)
            settings = self._settings(self.lrs[i], step, rest)
            is_listed = grads and rule is torch_rules.adam and not flags["amsgrad"]
            run = tensor_lists.update_together if is_listed else rules.update_all
            call(run, states, grads, settings, rule=rule, flags=flags)
        return True


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", "__class__")}


class SGD(_RuleOptimizer):
    _kinds = {"accum": "zeros"}  # noqa: RUF012

    def __init__(
        self,
        params: Params,
        lr: LearningRate,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening):
            raise located(ValueError, "SGD: 'nesterov' needs a momentum, and no dampening.")
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.sgd, (), {k: group[k] for k in ("momentum", "dampening", "nesterov")}


class Adam(_RuleOptimizer):
    _kinds = dict.fromkeys(("exp_avg", "exp_avg_sq", "max_exp_avg_sq"), "zeros")
    _counter = "state_step"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        settings = (
            *group["betas"],
            group["eps"],
            0 if self._couples_decay else group["weight_decay"],
        )
        return torch_rules.adam, settings, {"amsgrad": group["amsgrad"]}


class AdamW(Adam):
    _couples_decay = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))


class FusedAdamW(AdamW):
    """AdamW already updates many Parameters with each kernel."""


class Adamax(_RuleOptimizer):
    _kinds = dict.fromkeys(("exp_avg", "exp_inf"), "zeros")

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.adamax, (*group["betas"], group["eps"]), {}


class RAdam(_RuleOptimizer):
    _kinds = dict.fromkeys(("exp_avg", "exp_avg_sq"), "zeros")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.radam, (*group["betas"], group["eps"]), {}


class NAdam(_RuleOptimizer):
    _kinds = {"exp_avg": "zeros", "exp_avg_sq": "zeros", "mu_product": "ones"}  # noqa: RUF012

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.nadam, (*group["betas"], group["eps"], group["momentum_decay"]), {}


class Adadelta(_RuleOptimizer):
    _kinds = dict.fromkeys(("accum", "accum_update"), "zeros")

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.adadelta, (group["rho"], group["eps"]), {}


class Adagrad(_RuleOptimizer):
    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        self._kinds = {"accum": initial_accumulator_value}
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.adagrad, (group["lr_decay"], group["eps"]), {}


class RMSprop(_RuleOptimizer):
    _kinds = dict.fromkeys(("mean_grad", "mean_square", "moment"), "zeros")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        settings = (group["alpha"], group["eps"], group["momentum"])
        return torch_rules.rmsprop, settings, {"centered": group["centered"]}


class ASGD(_RuleOptimizer):
    _kinds = {"ax": "zeros"}  # noqa: RUF012

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(**_given(locals()))

    def _rule(self, group: Group) -> Any:
        return torch_rules.asgd, (group["lambd"], group["alpha"], group["t0"]), {}


class Rprop(_RuleOptimizer):
    _kinds = dict.fromkeys(("prev", "step_size"), "zeros")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        etas: Any = (0.5, 1.2),
        step_sizes: Sequence[float] = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise located(ValueError, f"Rprop: 'etas' must lie on both sides of 1, not {etas}.")
        super().__init__(**_given(locals()))

    def _settings(self, rate: Tensor, step: Tensor, rest: Sequence[Any]) -> Sequence[Any]:
        return (rate, *rest, step)

    def _rule(self, group: Group) -> Any:
        return rules.rprop, (*group["etas"], *group["step_sizes"]), {}
