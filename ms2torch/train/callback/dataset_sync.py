"""`dataset.WaitedDSCallback`, a callback of both a Model and a `map`."""

from ms2torch.dataset.callback import DSCallback, Progress
from ms2torch.train.callback.base import Callback, RunContext

__all__ = ["WaitedDSCallback"]


class WaitedDSCallback(Callback, DSCallback):
    """Rows are made only when the Model asks, so the step before has ended: nothing waits."""

    step_run_context: RunContext | None = None
    epoch_run_context: RunContext | None = None

    def __init__(self, step_size: int = 1) -> None:
        DSCallback.__init__(self, step_size)

    def sync_epoch_begin(self, train_run_context: RunContext, ds_run_context: Progress) -> None:
        """After the Model's epoch, and before the dataset's next."""

    def sync_step_begin(self, train_run_context: RunContext, ds_run_context: Progress) -> None:
        """After the Model's step, and before the dataset's next."""

    def epoch_end(self, run_context: RunContext) -> None:
        self.epoch_run_context = run_context

    def step_end(self, run_context: RunContext) -> None:
        self.step_run_context = run_context

    def ds_epoch_begin(self, ds_run_context: Progress) -> None:
        is_used = type(self).sync_epoch_begin is not WaitedDSCallback.sync_epoch_begin
        if is_used and ds_run_context.cur_epoch_num > 1:
            self.sync_epoch_begin(_ended(self.epoch_run_context, "epoch"), ds_run_context)

    def ds_step_begin(self, ds_run_context: Progress) -> None:
        is_used = type(self).sync_step_begin is not WaitedDSCallback.sync_step_begin
        if is_used and ds_run_context.cur_step_num > self.step_size:
            self.sync_step_begin(_ended(self.step_run_context, "step"), ds_run_context)


def _ended(run_context: RunContext | None, what: str) -> RunContext:
    if run_context is None:
        raise RuntimeError(
            f"no {what} of a Model has ended. Give this callback to Model.train too, with "
            "dataset_sink_mode=False, and make step_size the size of a batch."
        )
    return run_context
