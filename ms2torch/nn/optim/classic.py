"""Every optimizer by name. Those of Adam's family and the layerwise ones have their own modules."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import LearningRate
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.tensor import Tensor
from ms2torch.nn.learning_rate_schedule import NonNegativeFloat, PositiveFloat, float_only
from ms2torch.nn.optim.adam import Adam, AdaMax, AdamOffload, AdamWeightDecay, LazyAdam
from ms2torch.nn.optim.layerwise import LARS, AdaFactor, Lamb, thor
from ms2torch.nn.optim.optimizer import NonNegative, opt_init_args_register
from ms2torch.nn.optim.rule import Beta, RuleOptimizer
from ops_map.generations import is_before, means_old
from ops_map.optim import rules
from ops_map.signatures import within

__all__ = [
    "ASGD", "FTRL", "LARS", "SGD", "AdaFactor", "AdaMax", "Adadelta", "Adagrad", "Adam",
    "AdamOffload", "AdamWeightDecay", "Lamb", "LazyAdam", "Momentum", "ProximalAdagrad", "RMSProp",
    "Rprop", "thor",
]  # fmt: skip

_Float = Annotated[float, float_only]


class Momentum(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate,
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
        inputs = ((self.moments,), gradients, (self.momentum,))
        return self._step(
            rules.momentum_descent, *inputs, together=True, nesterov=self.use_nesterov
        )


class SGD(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 0.1,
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
        if self.dynamic_weight_decay:
            raise located(TypeError, "SGD: 'weight_decay' must be a number, not a Cell.")
        self.momentum = Parameter(Tensor(momentum, mstype.float32), "momentum")
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = self.parameters.clone("stat", "ones")
        # Before 2.3 the decay is part of the rule, so it reaches gamma and beta too.
        ask = is_before if self.is_group or all(self.decay_flags) else means_old
        self._rule_decays = self.exec_weight_decay and ask("sgd_decay")

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        decays = self._each_decay() if self._rule_decays else (0.0,) * self.param_length
        if not self._rule_decays:
            gradients = self.decay_weight(gradients)
        elif self.need_scale:
            decays = [decay / self.loss_scale for decay in decays]
        return self._update(
            rules.sgd,
            (self.accum, self.stat),
            self.scale_grad(self.gradients_centralization(gradients)),
            (self._begin_step(), decays),
            (self.momentum,),
            dampening=self.dampening,
            nesterov=self.nesterov,
            decays=self._rule_decays,
        )


class FTRL(RuleOptimizer):
    _by_rows = "update"

    @opt_init_args_register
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
        self.lr = argument(self, "learning_rate", learning_rate, PositiveFloat)
        self.lr_power = argument(self, "lr_power", lr_power, Annotated[float, within(high=0)])
        self.l1, self.l2 = (
            argument(self, "l1", l1, NonNegativeFloat),
            argument(self, "l2", l2, NonNegativeFloat),
        )
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        start = argument(self, "initial_accum", initial_accum, NonNegativeFloat)
        self.moments = self.parameters.clone("moments", start)
        self.linear = self.parameters.clone("linear", "zeros")
        if not self.is_group:
            self.decay_flags = (True,) * self.param_length

    def construct(self, grads: Sequence[Any]) -> Any:
        settings = (self.l1, self.l2, self.lr_power)
        return self._step(rules.ftrl, (self.moments, self.linear), grads, settings)


class RMSProp(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay = argument(self, "decay", decay, NonNegativeFloat)
        self.momentum = argument(self, "momentum", momentum, NonNegativeFloat)
        self.epsilon = argument(self, "epsilon", epsilon, PositiveFloat)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        self.centered = argument(self, "centered", centered, bool)
        if centered:
            self.mg = self.parameters.clone("mean_grad", "zeros")
        self.ms = self.parameters.clone("mean_square", "ones")
        self.moment = self.parameters.clone("moment", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        state, settings = (self.ms, self.moment), (self.decay, self.momentum, self.epsilon)
        if self.centered:
            rule, state_with_mean = rules.centered_rms_prop, (self.mg, *state)
            return self._step(rule, state_with_mean, gradients, settings)
        return self._step(rules.rms_prop, state, gradients, settings, together=True)


class Adagrad(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        accum: float = 0.1,
        learning_rate: LearningRate = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = argument(self, "update_slots", update_slots, bool)
        self.accum = self.parameters.clone(
            "accum", argument(self, "accum", accum, NonNegativeFloat)
        )

    def construct(self, grads: Sequence[Any]) -> Any:
        flags: Any = {"update_slots": self.update_slots, "floor": rules.adagrad_floor()}
        return self._step(rules.adagrad, (self.accum,), grads, (), together=True, **flags)


class ProximalAdagrad(RuleOptimizer):
    _by_rows = "update"

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        accum: float = 0.1,
        learning_rate: LearningRate = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1 = Tensor(argument(self, "l1", l1, NonNegativeFloat), mstype.float32)
        self.l2 = Tensor(argument(self, "l2", l2, NonNegativeFloat), mstype.float32)
        self.use_locking = argument(self, "use_locking", use_locking, bool)
        self.accum = self.parameters.clone(
            "accum", argument(self, "accum", accum, NonNegativeFloat)
        )

    def construct(self, grads: Sequence[Any]) -> Any:
        return self._step(rules.proximal_adagrad, (self.accum,), grads, (self.l1, self.l2))


class Adadelta(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = argument(self, "rho", rho, Annotated[float, float_only, within(0, 1)])
        self.epsilon = argument(self, "epsilon", epsilon, NonNegativeFloat)
        self.accum = self.parameters.clone("accum", "zeros")
        self.accum_update = self.parameters.clone("accum_update", "zeros")

    def construct(self, grads: Sequence[Any]) -> Any:
        state = (self.accum, self.accum_update)
        return self._step(rules.adadelta, state, grads, (self.rho, self.epsilon))


class ASGD(RuleOptimizer):
    _reads_step = True

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.lambd = argument(self, "lambd", lambd, _Float)
        self.alpha = argument(self, "alpha", alpha, _Float)
        self.t0 = Tensor([argument(self, "t0", t0, _Float)], mstype.float32)
        self.mu = ParameterTuple(Parameter(1.0, f"mu_{p.name}") for p in self.parameters)
        self.eta = ParameterTuple(Parameter(0.0, f"eta_{p.name}") for p in self.parameters)
        self.ax = self.parameters.clone("ax_", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        settings = (self.lambd, self.alpha, self.t0, self.global_step)
        self._step(rules.asgd, (self.mu, self.eta, self.ax), gradients, settings)
        return True


class Rprop(RuleOptimizer):
    """The learning rate is only the size of the first step."""

    _reads_step = True

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        for name, pair in (("etas", etas), ("step_sizes", step_sizes)):
            if len(argument(self, name, pair, tuple)) != 2:
                raise located(ValueError, f"Rprop: '{name}' must be two floats, but is {pair}.")
        if step_sizes[0] > step_sizes[1]:
            raise located(ValueError, f"Rprop: 'step_sizes' must ascend, but is {step_sizes}.")
        above_one = Annotated[float, float_only, within(1, ends="()")]
        self.etaminus = argument(self, "etas[0]", etas[0], Beta)
        self.etaplus = argument(self, "etas[1]", etas[1], above_one)
        self.step_size_min = argument(self, "step_sizes[0]", step_sizes[0], _Float)
        self.step_size_max = argument(self, "step_sizes[1]", step_sizes[1], _Float)
        self.prev = self.parameters.clone("prev", "zeros")
        self.step_size = self.parameters.clone("step_size", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        limits = (self.step_size_min, self.step_size_max)
        settings = (self.etaminus, self.etaplus, *limits, self.global_step)
        self._step(rules.rprop, (self.prev, self.step_size), gradients, settings)
        return True
