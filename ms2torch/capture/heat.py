"""When a call has run for long enough to be worth fusing."""

import re
import time
from collections.abc import Callable
from typing import Any

from ms2torch.capture import ranks
from ms2torch.capture.clocks import Clock
from ms2torch.core.state import state
from ops_map.environment import current_device

#: A build is taken to last this many seconds, and this many more for each operation.
BUILD_SECONDS, BUILD_PER_OPERATION = 5.0, 0.01
#: However large a graph is, a run that has spent this long in it is taken to be a long one.
LONGEST_WAIT = 240.0
#: Fusing leaves these to the same kernels, so it saves none of their time.
_PRODUCTS = re.compile("conv|matmul|dense|linear|einsum|lstm|recurrent|attention", re.IGNORECASE)
#: It saves about half the time of these.
_REDUCTIONS = re.compile("norm|pool|softmax|entropy|reduce|loss", re.IGNORECASE)
#: How many times as long it takes to build one of those or a convolution, and one under a gradient.
_AS_REDUCTION, _UNDER_GRADIENT = 12, 4


class _Profile:
    """Watches the operations of one eager call."""

    sees_writes = True

    def __init__(self) -> None:
        #: One under a gradient counts as three.
        self.operations = 0
        self._to_build, self._saved = 0, 0.0
        self._began = self._last = time.perf_counter()
        self._tape = state.tape

    def __call__(self, name: str, result: object) -> object:
        now, is_taped = time.perf_counter(), state.tape is not None
        reduces = _REDUCTIONS.search(name)
        self.operations += 3 if is_taped else 1
        size = _AS_REDUCTION if reduces or "conv" in name.lower() else 1
        self._to_build += size * (_UNDER_GRADIENT if is_taped else 1)
        # Across a change of tape, a backward pass may lie between the two.
        if state.tape is self._tape and not _PRODUCTS.search(name):
            self._saved += (now - self._last) * (0.5 if reduces else 1) * (2 if is_taped else 1)
        self._last, self._tape = now, state.tape
        return result

    def break_even(self, repeats: float) -> float:
        """After how many seconds of such calls fusing would have saved the time of its build."""
        build = BUILD_SECONDS + BUILD_PER_OPERATION * self._to_build / repeats
        seconds = time.perf_counter() - self._began
        saving = min(self._saved / seconds, 1) if seconds else 1.0
        return build / saving if build < saving * LONGEST_WAIT else LONGEST_WAIT


class Heat:
    """The calls of one kind to one root. They are fused once that would have paid already: a
    program that has run so long will probably go on, and one that does not loses one build."""

    def __init__(self, name: str) -> None:
        self.clock = Clock(current_device())
        #: How many a call runs, once that is known.
        self.operations = 0
        self._break_even: float | None = None
        self._name = name
        self._switch: ranks.Switch | None = None

    def is_hot(self) -> bool:
        """Ask once for each call."""
        has_paid = self._break_even is not None and self.clock.seconds > self._break_even
        if not ranks.are_several():
            return has_paid
        self._switch = self._switch or ranks.Switch(self._name)
        return self._switch.is_due(has_paid)

    def needs_profile(self) -> bool:
        return self._break_even is None and self.clock.seconds > BUILD_SECONDS / 2

    def profiled(self, repeats: float, eager_call: Callable[..., Any], *args: object) -> Any:
        """`repeats` is how many of the operations one that is built stands for."""
        profile = _Profile()
        with state.changed(watcher=profile):
            result = self.clock.timed(eager_call, *args)
        self.operations, self._break_even = profile.operations, profile.break_even(repeats)
        return result
