"""Adam and its relatives."""

from collections.abc import Iterable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import LearningRate
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.learning_rate_schedule import PositiveFloat
from ms2torch.nn.optim.optimizer import Optimizer, opt_init_args_register
from ms2torch.nn.optim.rule import Beta, RuleOptimizer
from ops_map.arrays import assignment
from ops_map.generations import is_before
from ops_map.optim import rules

__all__ = ["AdaMax", "Adam", "AdamOffload", "AdamWeightDecay", "LazyAdam"]


def adam_constants(owner: Optimizer, beta1: float, beta2: float, eps: float) -> list[float]:
    betas = [argument(owner, "beta1", beta1, Beta), argument(owner, "beta2", beta2, Beta)]
    return [*betas, argument(owner, "eps", eps, PositiveFloat)]


class Adam(RuleOptimizer):
    """`use_lazy` and `use_offload` change nothing for a dense gradient."""

    _vector_powers = False

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 1e-3,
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
        constants = adam_constants(self, beta1, beta2, eps)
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
        one = [1.0] if self._vector_powers or is_before("adam_powers") else 1.0
        self.beta1_power = Parameter(Tensor(one, mstype.float32), "beta1_power")
        self.beta2_power = Parameter(Tensor(one, mstype.float32), "beta2_power")
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")
        if use_amsgrad:
            self.vhat = self.parameters.clone("vhat", "zeros")
        if use_offload:
            self.grad_centralization_flags = (False,) * self.param_length

    @property
    def _by_rows(self) -> Any:  # type: ignore[override]
        return "update" if self.use_lazy else "decay"

    def _step_size(self, rate: Tensor) -> Any:
        return call(rules.bias_corrected, rate, self.beta1_power, self.beta2_power)

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        call(assignment.assign, self.beta1_power, self.beta1_power * self.beta1)
        call(assignment.assign, self.beta2_power, self.beta2_power * self.beta2)
        state = (self.moment1, self.moment2)
        inputs = (gradients, (self.beta1, self.beta2, self.eps))
        if self.use_amsgrad:
            return self._step(rules.amsgrad, (*state, self.vhat), *inputs)
        return self._step(rules.adam, state, *inputs, together=True, nesterov=self.use_nesterov)


class AdamWeightDecay(RuleOptimizer):
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        constants = adam_constants(self, beta1, beta2, eps)
        self.beta1, self.beta2, self.eps = (Tensor([c], mstype.float32) for c in constants)
        self.moments1 = self.parameters.clone("adam_m", "zeros")
        self.moments2 = self.parameters.clone("adam_v", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        decays = self._flagged_decays()
        return self._update(
            rules.adam_weight_decay,
            (self.moments1, self.moments2),
            gradients,
            (self._begin_step(), decays),
            (self.beta1, self.beta2, self.eps),
            together=True,
        )


class _AdamVariant(Adam):
    _vector_powers = True
    #: The keyword of Adam that this class stands for.
    _variant: str

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        given = (beta1, beta2, eps, use_locking, use_nesterov, weight_decay, loss_scale)
        super().__init__(params, learning_rate, *given, **{self._variant: True})


class LazyAdam(_AdamVariant):
    _variant = "use_lazy"


class AdamOffload(_AdamVariant):
    """The state stays on the weights' device."""

    _variant = "use_offload"


class AdaMax(RuleOptimizer):
    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        constants = adam_constants(self, beta1, beta2, eps)
        self.beta1, self.beta2, self.eps = (Tensor(c, mstype.float32) for c in constants)
        self.beta1_power = Parameter(Tensor([1.0], mstype.float32), "beta1_power")
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        call(assignment.assign, self.beta1_power, self.beta1_power * self.beta1)
        settings = (self.beta1_power, self.beta1, self.beta2, self.eps)
        return self._step(rules.ada_max, (self.moment1, self.moment2), gradients, settings)
