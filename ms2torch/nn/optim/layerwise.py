"""The optimizers that size each layer's step by the norm of its weights."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NoReturn

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import LearningRate
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.tensor import Tensor
from ms2torch.nn.learning_rate_schedule import NonNegativeFloat, PositiveFloat, float_only
from ms2torch.nn.optim.adam import adam_constants
from ms2torch.nn.optim.optimizer import Optimizer, opt_init_args_register
from ms2torch.nn.optim.rule import Beta, RuleOptimizer
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ops_map.environment import environment
from ops_map.generations import is_before, means_old
from ops_map.optim import rules, trust_ratios
from ops_map.signatures import Probability, within

__all__ = ["LARS", "AdaFactor", "Lamb", "thor"]


class Lamb(RuleOptimizer):
    _reads_step = True

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        constants = adam_constants(self, beta1, beta2, eps)
        self.beta1, self.beta2, self.eps = (Tensor([c], mstype.float32) for c in constants)
        self.params = self.parameters
        self.moments1 = self.parameters.clone("lamb_m", "zeros")
        self.moments2 = self.parameters.clone("lamb_v", "zeros")
        self.device_ascend = environment.target == "Ascend"
        self._steps_ahead = int(self.dynamic_lr and means_old("lamb_step"))
        # Those releases also count the decay in the trust ratio of a weight that is not decayed.
        self._ratio_always_decays = is_before("lamb_step")

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        decays = self._flagged_decays()
        in_ratio = self._each_decay() if self._ratio_always_decays else decays
        rates = self._begin_step()
        return self._update(
            rules.lamb,
            (self.moments1, self.moments2),
            self.gradients_centralization(gradients),
            (rates, decays, in_ratio),
            (self.beta1, self.beta2, self.eps, self.global_step + self._steps_ahead),
            ascend=self.device_ascend,
        )


def _is_neither_norm_nor_bias(parameter: Parameter) -> bool:
    return "LayerNorm" not in parameter.name and "bias" not in parameter.name


class LARS(Optimizer):
    """Takes over the weight decay and the loss scale of `optimizer`, and rescales its gradients."""

    @opt_init_args_register
    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-5,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _is_neither_norm_nor_bias,
    ) -> None:
        # MindSpore's checkpoints hold these two placeholders.
        super().__init__(0.0, [Parameter(0.0, "fake_param")])
        self.learning_rate.name = "fake_lr"
        argument(self, "optimizer", optimizer, Optimizer)
        for name, value in (("epsilon", epsilon), ("coefficient", coefficient)):
            argument(self, name, value, Annotated[float, float_only])
        self.use_clip = argument(self, "use_clip", use_clip, bool)
        self.opt = optimizer
        self.global_step = optimizer.global_step
        self.parameters = optimizer.parameters
        for name in self._TAKEN_OVER:
            setattr(self, name, getattr(optimizer, name))
        optimizer.decay_flags = (False,) * self.param_length
        optimizer.exec_weight_decay = False
        optimizer.reciprocal_scale = 1.0
        self.lars_flag = tuple(bool(lars_filter(parameter)) for parameter in self.parameters)
        self.lars = P.LARSUpdate(epsilon, coefficient, use_clip)

    def _can_undo_(self) -> bool:
        return super()._can_undo_() and self.opt._can_undo_()

    _TAKEN_OVER = (
        "param_length",
        "is_group",
        "weight_decay",
        "dynamic_weight_decay",
        "decay_flags",
        "loss_scale",
        "need_scale",
        "reciprocal_scale",
        "_batches",
    )

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        rates = self._each(self.learning_rate, False)
        if self.use_clip:
            rates = self._each(self.opt._current_rate(), self.opt.is_group_lr)
        decays, adapted = self._flagged_decays(), list(self.scale_grad(gradients))
        for batch in self._batches:
            # A program may set the decay flags after the batches were made.
            for is_decayed in (False, True):
                places = [
                    i for i in batch if self.lars_flag[i] and self.decay_flags[i] == is_decayed
                ]
                if places:
                    own = [[each[i] for i in places] for each in (self.parameters, adapted)]
                    settings = decays[places[0]] / self.loss_scale, rates[places[0]]
                    results = call(trust_ratios.lars_all, *own, *settings, **self.lars._checked)
                    for i, result in zip(places, results, strict=True):
                        adapted[i] = result
        return self.opt(tuple(adapted))


class AdaFactor(RuleOptimizer):
    """As in MindSpore, the one `weight_decay` reaches every Parameter, whatever its group says, and
    gradients are not divided by `loss_scale`, since their scale cancels."""

    supports_memory_efficient_fp16 = True
    supports_flat_params = False

    @opt_init_args_register
    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: LearningRate | None = None,
        eps: Sequence[float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0,
        decay_rate: float = 0.8,
        beta1: float | None = 0.9,
        weight_decay: float = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
        compression: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        if (learning_rate is None) != bool(relative_step):
            raise located(
                ValueError, "AdaFactor needs either a 'learning_rate' or relative_step=True."
            )
        if warmup_init and not relative_step:
            raise located(ValueError, "AdaFactor: 'warmup_init' needs relative_step=True.")
        rate = 0.0 if learning_rate is None else learning_rate
        super().__init__(rate, params, weight_decay, loss_scale)
        if len(argument(self, "eps", eps, tuple | list)) != 2:
            raise located(ValueError, f"AdaFactor: 'eps' must be two floats, but is {eps}.")
        self.eps = tuple(argument(self, "eps", value, NonNegativeFloat) for value in eps)
        self.clip_threshold = argument(self, "clip_threshold", clip_threshold, PositiveFloat)
        self.decay_rate = -argument(self, "decay_rate", decay_rate, Beta)
        self.beta1 = argument(self, "beta1", 0.0 if beta1 is None else beta1, Probability)
        below_one = Annotated[float, float_only, within(0, 1, ends="[)")]
        self.weight_decay = argument(self, "weight_decay", weight_decay, below_one)
        self.scale_lr = isinstance(rate, (int, float))
        argument(self, "scale_parameter", scale_parameter, bool)
        self.scale_parameter = scale_parameter and self.scale_lr
        self.relative_step = argument(self, "relative_step", relative_step, bool)
        self.warmup_init = warmup_init
        self.compression = argument(self, "compression", compression, bool)
        self.use_first_moment = self.beta1 > 0
        self._make_state()
        self.step = Parameter(Tensor([0], mstype.float32), "afactor_step")

    def _make_state(self) -> None:
        """State that a Parameter does not need is kept as one zero."""
        if self.use_first_moment:
            self.exp_avg = self.parameters.clone("exp_avg", "zeros")
        else:
            self.exp_avg = ParameterTuple([Parameter(0.0, "Parameter$1")] * self.param_length)
        rows, columns, squares = [], [], []
        for parameter in self.parameters:
            shape, dtype, name = parameter.shape, parameter.dtype, parameter.name
            factored = len(shape) > 1
            row = F.zeros(shape[:-1] if factored else (1,), dtype)
            column = F.zeros(shape[:-2] + shape[-1:] if factored else (1,), dtype)
            whole = mstype.float16 if self.compression else dtype
            square = F.zeros((1,), dtype) if factored else F.zeros(shape, whole)
            rows.append(Parameter(row, f"exp_avg_sq_row_{name}"))
            columns.append(Parameter(column, f"exp_avg_sq_col_{name}"))
            squares.append(Parameter(square, f"exp_avg_sq_{name}"))
        self.exp_avg_sq_row = ParameterTuple(rows)
        self.exp_avg_sq_col = ParameterTuple(columns)
        self.exp_avg_sq = ParameterTuple(squares)

    def construct(self, gradients: Sequence[Any]) -> Any:
        self._expect_gradients(gradients)
        rates = self._begin_step()
        step = F.assign_add(self.step, 1)
        if self.relative_step:
            limit = 1e-6 * step if self.warmup_init else 0.01
            rates = self._each(F.minimum(F.rsqrt(step), limit), False)
        beta2 = 1 - F.pow(step, self.decay_rate)
        return self._update(
            rules.ada_factor,
            (self.exp_avg, self.exp_avg_sq_row, self.exp_avg_sq_col, self.exp_avg_sq),
            gradients,
            (rates,),
            (self.weight_decay, self.beta1, beta2, *self.eps, self.clip_threshold),
            scale_parameter=self.scale_parameter,
            first_moment=self.use_first_moment,
        )


def thor(*args: object, **kwargs: object) -> NoReturn:
    raise located(
        NotImplementedError,
        "the second-order optimizer nn.thor is not supported by ms2torch.\n"
        "Train with nn.Momentum or nn.Lamb.",
    )
