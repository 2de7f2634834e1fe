"""`_pynative_executor`, through which a library takes a gradient in three calls of its own."""

import sys
import threading
from collections.abc import Sequence
from typing import Any

import torch

from ms2torch.autodiff.recording import Recording, held
from ms2torch.autodiff.transforms import GradOperation
from ms2torch.core.errors import located
from ms2torch.core.gradients.parameter_info import DECLARED
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import overflow
from ms2torch.core.hardware.runtime import synchronize
from ms2torch.core.parameter import LIVE
from ms2torch.core.state import state
from ms2torch.options import options
from ops_map.torch_private import leave_graph


class _Span:
    """What is recorded from `new_graph` on. The weights are named only afterwards, so every
    trainable one is followed."""

    def __init__(self) -> None:
        self.caller = sys._getframe(2)
        alive = [*LIVE.values(), *DECLARED.values()]
        self.weights = [w for w in alive if w.requires_grad and w.is_floating_point()]
        self.tape, self.had_gradients = Tape(), torch.is_grad_enabled()
        self.has_ended = False
        state.tape = self.tape
        torch.set_grad_enabled(True)
        self.recording = Recording(self.tape, lambda: None, (), {}, (), self.weights)

    def is_abandoned(self) -> bool:
        """Its caller has gone, by an exception, without asking for the gradient."""
        frame: Any = sys._getframe(3)
        while frame is not None and frame is not self.caller:
            frame = frame.f_back
        return frame is None or self.has_ended

    def close(self) -> None:
        state.tape, self.tape.is_over = None, True
        torch.set_grad_enabled(self.had_gradients)
        self.tape.close()


class EagerExecutor(threading.local):
    _span: _Span | None = None
    _gradients: tuple[Any, ...] = ()

    def sync(self) -> None:
        synchronize()

    def set_async_for_graph(self, flag: bool) -> None:
        """A graph's kernels are launched as any others are."""

    def enable_grad(self) -> bool:
        return torch.is_grad_enabled()

    def set_enable_grad(self, is_enabled: bool) -> None:
        torch.set_grad_enabled(is_enabled)

    def grad_flag(self) -> bool:
        return state.tape is not None

    def requires_grad(self) -> bool:
        return state.tape is not None and torch.is_grad_enabled()

    def set_grad_flag(self, flag: bool) -> None:
        """Recording starts at `new_graph`."""

    def clear_res(self) -> None:
        span, self._span = self._span, None
        if span is not None:
            span.close()

    def new_graph(self, obj: object, *args: object, **keywords: object) -> None:
        leave_graph()
        if self._span is not None and self._span.is_abandoned():
            self.clear_res()
        if state.tape is not None:
            raise located(
                NotImplementedError,
                "_pynative_executor cannot record inside another gradient.\nUse mindspore.grad.",
            )
        self._span = _Span()

    def _open_span(self) -> _Span:
        if self._span is None:
            raise located(RuntimeError, "_pynative_executor: new_graph must be called first.")
        return self._span

    def end_graph(self, obj: object, output: object, *args: object, **keywords: object) -> None:
        span = self._open_span()
        span.recording.differentiated, span.has_ended = held(output), True

    def grad(
        self,
        obj: object,
        grad: GradOperation,
        weights: Sequence[Any],
        position: object,
        *args: object,
    ) -> tuple[Any, ...]:
        span = self._open_span()
        try:
            if grad.get_all or grad.sens_param or position is not None or not grad.get_by_list:
                raise located(
                    NotImplementedError,
                    "_pynative_executor gives the gradients of weights only.\nUse mindspore.grad.",
                )
            places = {id(weight): place for place, weight in enumerate(span.weights)}
            followed = list(dict.fromkeys(places[id(w)] for w in weights if id(w) in places))
            pulled = span.recording.pull(1, differentiable=False, only=followed)
        finally:
            self.clear_res()
        found = {id(span.weights[place]): g for place, g in zip(followed, pulled, strict=True)}
        gradients = tuple(found[id(w)] if id(w) in found else w.new_zeros(w.shape) for w in weights)
        overflow.watch(gradients)
        # Before 2.3 they are fetched by a call of the executor itself.
        self._gradients = gradients if options.release < (2, 3) else ()
        return gradients

    def __call__(self) -> tuple[Any, ...]:
        gradients, self._gradients = self._gradients, ()
        return gradients
