"""Optimizers."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.optimizer_base import NonNegative, Optimizer
from ops_map import assignment, optimizer_updates, update_rules
from ops_map.generations import is_before, means_old
from ops_map.signatures import positive, within

__all__ = [
    "FTRL",
    "SGD",
    "Adagrad",
    "Adam",
    "AdamWeightDecay",
    "Momentum",
    "ProximalAdagrad",
    "RMSProp",
]


def _float_only(name: str, value: Any) -> Any:
    if not isinstance(value, float):
        raise TypeError(f"'{name}' must be float, not {type(value).__name__} {value!r}.")
    return value


_Beta = Annotated[float, _float_only, within(0, 1, ends="()")]
_Positive = Annotated[float, _float_only, positive]
_Amount = Annotated[float, _float_only, within(0)]


class Momentum(Optimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any,
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        momentum = argument(self, "momentum", momentum, NonNegative)
        self.momentum = Parameter(Tensor(momentum, mstype.float32), "momentum")
        self.use_nesterov = argument(self, "use_nesterov", use_nesterov, bool)
        self.params = self.parameters
        self.moments = self.parameters.clone("moments", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        gradients = self._prepared(gradients)
        batches: Any = [(self.params, self.moments, rate, gradients)]
        if self.is_group_lr:
            rows = zip(self.params, self.moments, rate, gradients, strict=True)
            batches = [((p,), (moment,), r, (gradient,)) for p, moment, r, gradient in rows]
        for batch in batches:
            call(
                optimizer_updates.momentum_step,
                *batch,
                self.momentum,
                use_nesterov=self.use_nesterov,
            )
        return (True,) * self.param_length


class _RuleOptimizer(Optimizer):
    """Runs one of `update_rules`, in one call for all Parameters that share a rate and a decay."""

    def _make_batches(self, decays: Sequence[float] | None = None) -> None:
        """`decays` has a weight decay for each Parameter, if the rule takes one."""
        batches: dict[Any, list[int]] = {}
        for i in range(self.param_length):
            rate = self.get_lr_parameter(self.parameters[i]) if self.is_group_lr else None
            batches.setdefault((id(rate), () if decays is None else (decays[i],)), []).append(i)
        self._batches = tuple((tuple(places), decay) for (_, decay), places in batches.items())

    def _update(
        self,
        rule: update_rules.Rule,
        state: Sequence[Sequence[Parameter]],
        gradients: Sequence[Any],
        rate: Any,
        settings: Sequence[Any],
        **flags: Any,
    ) -> tuple[bool, ...]:
        for places, decay in self._batches:
            *states, grads = [
                [each[i] for i in places] for each in (self.parameters, *state, gradients)
            ]
            own = self._step_size(rate[places[0]] if self.is_group_lr else rate)
            numbers = (own, *decay, *settings)
            call(update_rules.update_all, states, grads, numbers, rule=rule, flags=flags)
        return (True,) * self.param_length

    def _step_size(self, rate: Any) -> Any:
        return rate


class SGD(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        momentum = argument(self, "momentum", momentum, NonNegative)
        self.dampening = float(argument(self, "dampening", dampening, NonNegative))
        self.nesterov = argument(self, "nesterov", nesterov, bool)
        if nesterov and (momentum == 0 or dampening != 0):
            raise located(
                ValueError,
                "SGD: 'nesterov' needs a positive 'momentum' and no 'dampening', "
                f"but they are {momentum} and {dampening}.",
            )
        self.momentum = Parameter(Tensor(momentum, mstype.float32), "momentum")
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = self.parameters.clone("stat", "ones")
        # Before 2.3 the decay is part of the rule, so it reaches gamma and beta too.
        ask = is_before if self.is_group or all(self.decay_flags) else means_old
        self._rule_decays = self.exec_weight_decay and ask("sgd_decay")
        decays = self._each_decay() if self._rule_decays else (0.0,) * self.param_length
        self._make_batches([decay / self.loss_scale for decay in decays])

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        if not self._rule_decays:
            gradients = self.decay_weight(gradients)
        return self._update(
            update_rules.sgd,
            (self.accum, self.stat),
            self.scale_grad(self.gradients_centralization(gradients)),
            rate,
            (self.momentum,),
            dampening=self.dampening,
            nesterov=self.nesterov,
            decays=self._rule_decays,
        )


def _adam_constants(owner: Optimizer, beta1: float, beta2: float, eps: float) -> list[float]:
    betas = [argument(owner, "beta1", beta1, _Beta), argument(owner, "beta2", beta2, _Beta)]
    return [*betas, argument(owner, "eps", eps, _Positive)]


class Adam(_RuleOptimizer):
    """`use_lazy` and `use_offload` change nothing for a dense gradient."""

    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        *,
        use_lazy: bool = False,
        use_offload: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        constants = _adam_constants(self, beta1, beta2, eps)
        self.beta1, self.beta2, self.eps = (Tensor(c, mstype.float32) for c in constants)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        self.use_nesterov = argument(self, "use_nesterov", use_nesterov, bool)
        self.use_amsgrad = argument(self, "use_amsgrad", use_amsgrad, bool)
        self.use_lazy = argument(self, "use_lazy", use_lazy, bool)
        self.use_offload = argument(self, "use_offload", use_offload, bool)
        if use_amsgrad + use_lazy + use_offload > 1:
            raise located(
                ValueError, "Adam takes only one of 'use_amsgrad', 'use_lazy' and 'use_offload'."
            )
        if use_amsgrad and use_nesterov:
            raise located(
                NotImplementedError,
                "Adam: 'use_nesterov' is not supported with 'use_amsgrad'.\n"
                "Leave it out: MindSpore ignores it there.",
            )
        one = [1.0] if is_before("adam_powers") else 1.0
        self.beta1_power = Parameter(Tensor(one, mstype.float32), "beta1_power")
        self.beta2_power = Parameter(Tensor(one, mstype.float32), "beta2_power")
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")
        if use_amsgrad:
            self.vhat = self.parameters.clone("vhat", "zeros")
        if use_offload:
            self.grad_centralization_flags = (False,) * self.param_length
        self._make_batches()

    def _step_size(self, rate: Any) -> Any:
        return call(update_rules.bias_corrected, rate, self.beta1_power, self.beta2_power)

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        call(assignment.assign, self.beta1_power, self.beta1_power * self.beta1)
        call(assignment.assign, self.beta2_power, self.beta2_power * self.beta2)
        state = (self.moment1, self.moment2)
        inputs = (self._prepared(gradients), rate, (self.beta1, self.beta2, self.eps))
        if self.use_amsgrad:
            return self._update(update_rules.amsgrad, (*state, self.vhat), *inputs)
        return self._update(update_rules.adam, state, *inputs, nesterov=self.use_nesterov)


class AdamWeightDecay(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        constants = _adam_constants(self, beta1, beta2, eps)
        self.beta1, self.beta2, self.eps = (Tensor([c], mstype.float32) for c in constants)
        self.moments1 = self.parameters.clone("adam_m", "zeros")
        self.moments2 = self.parameters.clone("adam_v", "zeros")
        rows = zip(self._each_decay(), self.decay_flags, strict=True)
        self._make_batches([decay if flag else 0.0 for decay, flag in rows])

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        state, settings = (self.moments1, self.moments2), (self.beta1, self.beta2, self.eps)
        return self._update(update_rules.adam_weight_decay, state, gradients, rate, settings)


class FTRL(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        initial_accum: float = 0.1,
        learning_rate: float = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if self.dynamic_lr or self.is_group_lr:
            raise located(ValueError, "FTRL takes one fixed 'learning_rate' for all Parameters.")
        self.lr = argument(self, "learning_rate", learning_rate, _Positive)
        self.lr_power = argument(self, "lr_power", lr_power, Annotated[float, within(high=0)])
        self.l1, self.l2 = argument(self, "l1", l1, _Amount), argument(self, "l2", l2, _Amount)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        start = argument(self, "initial_accum", initial_accum, _Amount)
        self.moments = self.parameters.clone("moments", start)
        self.linear = self.parameters.clone("linear", "zeros")
        if not self.is_group:
            self.decay_flags = (True,) * self.param_length
        self._make_batches()

    def construct(self, grads: Sequence[Any]) -> Any:
        rate = self._begin_step(grads)
        state, settings = (self.moments, self.linear), (self.l1, self.l2, self.lr_power)
        return self._update(update_rules.ftrl, state, self._prepared(grads), rate, settings)


class RMSProp(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay = argument(self, "decay", decay, _Amount)
        self.momentum = argument(self, "momentum", momentum, _Amount)
        self.epsilon = argument(self, "epsilon", epsilon, _Positive)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        self.centered = argument(self, "centered", centered, bool)
        if centered:
            self.mg = self.parameters.clone("mean_grad", "zeros")
        self.ms = self.parameters.clone("mean_square", "ones")
        self.moment = self.parameters.clone("moment", "zeros")
        self._make_batches()

    def construct(self, gradients: Sequence[Any]) -> Any:
        rate = self._begin_step(gradients)
        state = (self.ms, self.moment)
        inputs = (self._prepared(gradients), rate, (self.decay, self.momentum, self.epsilon))
        if self.centered:
            return self._update(update_rules.centered_rms_prop, (self.mg, *state), *inputs)
        return self._update(update_rules.rms_prop, state, *inputs)


class Adagrad(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = argument(self, "update_slots", update_slots, bool)
        self.accum = self.parameters.clone("accum", argument(self, "accum", accum, _Amount))
        self._make_batches()

    def construct(self, grads: Sequence[Any]) -> Any:
        rate = self._begin_step(grads)
        flags = {"update_slots": self.update_slots, "floor": update_rules.adagrad_floor()}
        grads = self._prepared(grads)
        return self._update(update_rules.adagrad, (self.accum,), grads, rate, (), **flags)


class ProximalAdagrad(_RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1 = Tensor(argument(self, "l1", l1, _Amount), mstype.float32)
        self.l2 = Tensor(argument(self, "l2", l2, _Amount), mstype.float32)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        self.accum = self.parameters.clone("accum", argument(self, "accum", accum, _Amount))
        self._make_batches()

    def construct(self, grads: Sequence[Any]) -> Any:
        rate = self._begin_step(grads)
        grads, settings = self._prepared(grads), (self.l1, self.l2)
        return self._update(update_rules.proximal_adagrad, (self.accum,), grads, rate, settings)
