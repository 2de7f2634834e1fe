"""Callbacks that change the learning rate, or end a run early."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from ms2torch import communication, ops
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.parallel import ParallelMode, get_auto_parallel_context
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.train.callback.base import Callback, RunContext, is_validating, loss_of
from ms2torch.train.serialization.values import log
from ops_map.signatures import NonNegativeInt, non_negative, within

__all__ = ["EarlyStopping", "LearningRateScheduler", "ReduceLROnPlateau"]

_SMALLER_IS_BETTER = (
    "eval_loss", "hausdorff_distance", "loss", "mae", "mean_surface_distance", "mse", "perplexity",
    "root_mean_square_distance",
)  # fmt: skip


def _rate_of(owner: Callback, params: Any) -> Parameter:
    rate = getattr(params.optimizer, "learning_rate", None)
    if not isinstance(rate, Parameter):
        raise located(
            ValueError,
            f"{type(owner).__name__} needs an optimizer with one fixed learning rate.\n"
            "Give Model an optimizer with no schedule and no rates by group.",
        )
    return rate


class LearningRateScheduler(Callback):
    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if not is_validating(params):
            rate = _rate_of(self, params)
            # Through its text, so that the function sees 0.1 and not 0.10000000149.
            present = float(str(rate.asnumpy()))
            ops.assign(rate, self.learning_rate_function(present, params.cur_step_num))


class _Watcher(Callback):
    """Follows the best value of the loss or of a metric, epoch by epoch."""

    def __init__(
        self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str
    ) -> None:
        self.monitor = argument(self, "monitor", monitor, str)
        self.min_delta = abs(argument(self, "min_delta", min_delta, float))
        self.patience = argument(self, "patience", patience, NonNegativeInt)
        self.verbose = argument(self, "verbose", verbose, bool)
        self.mode = argument(self, "mode", mode, Literal["auto", "min", "max"])
        falls = self.mode == "min" or (self.mode == "auto" and monitor in _SMALLER_IS_BETTER)
        self._sign = -1 if falls else 1
        self._restart()

    def _restart(self) -> None:
        self.wait, self.best = 0, -self._sign * math.inf

    def on_train_begin(self, run_context: RunContext) -> None:
        self._restart()

    def is_improvement(self, value: float, than: float) -> bool:
        return self._sign * (value - than) > self.min_delta

    def _current(self, params: Any) -> float | None:
        """With several processes this is their mean, so that all decide alike."""
        found = {**params.get("eval_results", {}), "loss": loss_of(params.net_outputs)}
        if self.monitor not in found:
            log.warning("There is no %r to watch in this epoch, only %s.", self.monitor, [*found])
            return None
        value = float(found[self.monitor])
        if get_auto_parallel_context("parallel_mode") == ParallelMode.STAND_ALONE:
            return value
        total = ops.AllReduce()(Tensor([value], mstype.float32))
        return float(total) / communication.get_group_size()


class EarlyStopping(_Watcher):
    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline = argument(self, "baseline", baseline, float | None)
        self.restore_best_weights = argument(
            self, "restore_best_weights", restore_best_weights, bool
        )

    def _restart(self) -> None:
        super()._restart()
        self.stopped_epoch = 0
        self._best_weights: list[tuple[Parameter, Tensor]] = []

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if (current := self._current(params)) is None:
            return
        self.wait += 1
        is_best = self.is_improvement(current, self.best)
        if self.restore_best_weights and (is_best or not self._best_weights):
            self._best_weights = [(p, p.copy()) for p in params.train_network.get_parameters()]
        if is_best:
            self.best = current
            if self.baseline is None or self.is_improvement(current, self.baseline):
                self.wait = 0
        if self.wait >= self.patience:
            self.stopped_epoch = params.cur_epoch_num
            run_context.request_stop()
            for parameter, value in self._best_weights:
                parameter.set_data(value)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.stopped_epoch and self.verbose:
            print(f"Epoch {self.stopped_epoch:05d}: early stopping")


class ReduceLROnPlateau(_Watcher):
    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.factor = argument(self, "factor", factor, Annotated[float, within(0, 1, ends="()")])
        self.cooldown = argument(self, "cooldown", cooldown, NonNegativeInt)
        self.min_lr = argument(self, "min_lr", min_lr, Annotated[float, non_negative])

    def _restart(self) -> None:
        super()._restart()
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        rate = _rate_of(self, params)
        if (current := self._current(params)) is None:
            return
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self.is_improvement(current, self.best):
            self.best, self.wait = current, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.cooldown_counter, self.wait = self.cooldown, 0
                if float(rate) > self.min_lr:
                    ops.assign(rate, max(float(rate) * self.factor, self.min_lr))
                    if self.verbose:
                        print(f"Epoch {params.cur_epoch_num:05d}: learning rate {float(rate):g}")
