"""What a callback is, and what it is told."""

import contextlib
from collections.abc import Callable
from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.tensor import Tensor

__all__ = ["Callback", "LambdaCallback", "RunContext"]

_MOMENTS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end")
_EVENTS = tuple(f"on_{mode}_{moment}" for mode in ("train", "eval") for moment in _MOMENTS)


class InternalCallbackParam(dict[str, Any]):
    """The facts of a run, as keys and as attributes."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"the run has no {key!r}; it has {sorted(self)}.")
        return self[key]

    def __setattr__(self, key: str, value: object) -> None:
        self[key] = value


class RunContext:
    def __init__(self, original_args: dict[str, Any]) -> None:
        self._original_args = argument(self, "original_args", original_args, dict)
        self._stop_requested = False

    def original_args(self) -> Any:
        return self._original_args

    def request_stop(self) -> None:
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        return self._stop_requested


class Callback:
    """`on_train_step_end` and `on_eval_step_end` both call `step_end`, and so for each moment."""

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> Any:
        return None


def _nothing(self: Callback, run_context: RunContext) -> None:
    return None


def _passing_to(moment: str) -> Callable[[Callback, RunContext], None]:
    return lambda self, run_context: getattr(self, moment)(run_context)


for _moment in _MOMENTS:
    setattr(Callback, _moment, _nothing)
for _event in _EVENTS:
    setattr(Callback, _event, _passing_to(_event.split("_", 2)[2]))


class CallbackManager(Callback):
    """Several callbacks as one."""

    def __init__(self, callbacks: Any) -> None:
        listed = callbacks if isinstance(callbacks, (list, tuple)) else [callbacks]
        self._callbacks = [] if callbacks is None else list(listed)
        for callback in self._callbacks:
            argument("Model", "callbacks", callback, Callback)

    def __enter__(self) -> Any:
        with contextlib.ExitStack() as stack:
            for i, callback in enumerate(self._callbacks):
                entered = stack.enter_context(callback)
                self._callbacks[i] = entered if isinstance(entered, Callback) else callback
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> Any:
        return self._stack.__exit__(*error)

    def tell(self, event: str, run_context: RunContext) -> None:
        for callback in self._callbacks:
            getattr(callback, event)(run_context)


def _telling(event: str) -> Callable[[CallbackManager, RunContext], None]:
    return lambda self, run_context: self.tell(event, run_context)


for _event in _MOMENTS + _EVENTS:
    setattr(CallbackManager, _event, _telling(_event))


_Listener = Callable[[RunContext], object]


class LambdaCallback(Callback):
    """Takes a function of the run context for any event, such as `on_train_epoch_end=`."""

    def __init__(
        self,
        on_train_epoch_begin: _Listener | None = None,
        on_train_epoch_end: _Listener | None = None,
        on_train_step_begin: _Listener | None = None,
        on_train_step_end: _Listener | None = None,
        on_train_begin: _Listener | None = None,
        on_train_end: _Listener | None = None,
        on_eval_epoch_begin: _Listener | None = None,
        on_eval_epoch_end: _Listener | None = None,
        on_eval_step_begin: _Listener | None = None,
        on_eval_step_end: _Listener | None = None,
        on_eval_begin: _Listener | None = None,
        on_eval_end: _Listener | None = None,
    ) -> None:
        given = dict(locals())
        vars(self).update({event: given[event] for event in _EVENTS if given[event] is not None})


def _handle_loss(loss: Any) -> Any:
    """For libraries' callbacks. The first of several outputs stays a Tensor."""
    if isinstance(loss, (tuple, list)):
        return loss[0] if isinstance(loss[0], Tensor) else loss
    return float(loss.asnumpy().mean()) if isinstance(loss, Tensor) else loss


def loss_of(outputs: Tensor) -> Any:
    """A step's loss as a number: the mean of its output, or of the first of several."""
    first = outputs[0] if isinstance(outputs, (tuple, list)) and outputs else outputs
    return first.asnumpy().mean() if isinstance(first, Tensor) else outputs


def is_validating(params: dict[str, Any]) -> bool:
    """Whether this is the evaluation inside `Model.fit`."""
    return params.get("mode") == "eval" and "train_network" in params


def step_in_epoch(params: Any) -> int:
    return (params.cur_step_num - 1) % params.batch_num + 1
