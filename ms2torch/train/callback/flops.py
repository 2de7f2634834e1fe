"""`FlopsUtilizationCollector`, on torch's counter of operations."""

import contextlib
import os
import time
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from ms2torch.core.arguments import argument
from ms2torch.core.state import Execution, state
from ms2torch.train.callback.base import Callback, RunContext
from ops_map.signatures import PositiveInt

__all__ = ["FlopsUtilizationCollector"]


class FlopsUtilizationCollector(Callback):
    """Counts the products and convolutions of the first step, which runs eagerly for that.

    Recomputed operations count as the model's, so its figure and the hardware's are one.
    """

    def __init__(
        self,
        data_size: int,
        computility: float = 1,
        full_flops: bool = True,
        enable_ma_collector: bool = False,
    ) -> None:
        self.data_size = argument(self, "data_size", data_size, PositiveInt)
        self.computility = argument(self, "computility", computility, float)
        self.full_flops, self.ma = full_flops, enable_ma_collector
        self.verbose = not (computility == 1 and enable_ma_collector)
        self.full_model_flops: float | None = None
        self._counting = contextlib.ExitStack()

    def __exit__(self, *error: object) -> None:
        self._counting.close()

    def step_begin(self, run_context: RunContext) -> None:
        if self.full_model_flops is None:
            self._counting.enter_context(state.changed(forced=Execution(False, "never")))
            # The counter knows neither oneDNN's product nor the CPU's fused attention.
            self._counting.enter_context(
                torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
            )
            self._counting.enter_context(sdpa_kernel(SDPBackend.MATH))
            self._counter = self._counting.enter_context(FlopCounterMode(display=False))
        self.step_time = time.time()

    def _log(self, name: str, metric: str, values: dict[str, float]) -> None:
        """In the format that ModelArts collects."""
        rank, now = os.getenv("RANK_ID", "0"), round(time.time() * 1000)
        lines = [f'{metric}{{type="{k}", rank_id="{rank}"}} {v} {now}\n' for k, v in values.items()]
        if self.ma:
            Path(os.getenv("MA_LOG_DIR", "."), f"{name}_rank_{rank}.txt").write_text("".join(lines))

    def step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        steps = getattr(getattr(params.get("train_network"), "_helper", None), "steps_per_call", 1)
        milliseconds = (time.time() - self.step_time) * 1000 / steps
        if self.full_model_flops is None:
            self._counting.close()
            count = self.full_model_flops = self._counter.get_total_flops() // steps
            self._log("flops", "flops", {"model_flops": count, "hardware_flops": count})
            scopes = ("Full", "Shard") if self.full_flops else ("Shard",)
            kinds = [f"{scope} {kind}" for scope in scopes for kind in ("model", "hardware")]
            if self.verbose:
                print(", ".join(f"{kind} flops is {count}" for kind in kinds), flush=True)
        self._log("time_step", "time_monitor", {"per_step_time": milliseconds})
        if self.verbose and params.cur_step_num % self.data_size:
            share = self.full_model_flops / self.computility * 1000 / milliseconds
            line = f"{params.mode.title()} per step time: {milliseconds:5.3f} ms"
            print(f"{line} mfu:{share:.2%} hfu:{share:.2%}", flush=True)
