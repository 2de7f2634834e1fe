"""How threads take turns with a Parameter.

An uncompiled gradient puts a taped tensor in each Parameter that it follows or writes, so its tape
claims them, and another thread's gradient or write waits. Threads that share no Parameter do not
wait, and neither does reading.

Ctrl-C can stop any Python function half-way, a tape's `close` too. So whoever meets the claim of a
tape that is over finishes closing it.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from threading import get_ident
from typing import TYPE_CHECKING, Any

from ms2torch.core.errors import located

if TYPE_CHECKING:
    from ms2torch.core.gradients.tape import Tape
    from ms2torch.core.tensor import Tensor

_PAUSE_SECONDS = 0.0005

lock = threading.RLock()
#: By a Parameter's id, the tape that has it.
_claims: dict[int, Tape] = {}
#: By thread, the tape that it waits for.
_waiting: dict[int, Tape] = {}
#: By thread, a mark of the write or compiled graph that it is in. A new claim lets those end.
_busy: dict[int, object] = {}


def _holder(parameters: Sequence[Any] | None) -> Tape | None:
    """Another thread's tape that has one of `parameters`, or with None has any."""
    with lock:
        tapes = _claims.values() if parameters is None else map(_claims.get, map(id, parameters))
        for tape in set(tapes):
            if tape is not None and tape.is_over:
                tape.close()
            elif tape is not None and tape.thread != get_ident():
                return tape
    return None


def _wait_for(holder: Tape) -> None:
    me = get_ident()
    try:
        with lock:
            _waiting[me] = behind = holder
            while not behind.is_over and behind.thread != me and behind.thread in _waiting:
                behind = _waiting[behind.thread]
            if behind.thread == me and not behind.is_over:
                del _waiting[me]
                raise located(
                    RuntimeError,
                    "two threads take gradients, and each needs a Parameter that the other has.\n"
                    "Hold one threading.Lock round both gradients.",
                )
        while not holder.is_over:
            time.sleep(_PAUSE_SECONDS)
    finally:
        _waiting.pop(me, None)


def _let_others_finish() -> None:
    for thread, mark in _busy.copy().items():
        while thread != get_ident() and _busy.get(thread) is mark:
            time.sleep(_PAUSE_SECONDS)


def try_take(tape: Tape, parameters: Sequence[Any]) -> Tape | None:
    """Claim all of `parameters`, or none of them and return the tape that is in the way."""
    with lock:
        holder = _holder(parameters) if _claims else None
        if holder is not None:
            return holder
        fresh = [id(parameter) for parameter in parameters if id(parameter) not in _claims]
        tape.thread = get_ident()
        tape.claimed += fresh
        _claims.update(dict.fromkeys(fresh, tape))
    if fresh and _busy:
        _let_others_finish()
    return None


def take(tape: Tape, parameters: Sequence[Any]) -> None:
    while (holder := try_take(tape, parameters)) is not None:
        _wait_for(holder)


def release(tape: Tape) -> None:
    for key in tape.claimed:
        if _claims.get(key) is tape:
            del _claims[key]


def undisturbed(
    needs: Callable[..., list[Any]] | None, otherwise: Callable[..., Any] | None, *call: Any
) -> Any:
    """Make `call`, a function and its arguments, while no other thread's tape has what it `needs`.

    With None, that is any Parameter. If one has, wait for it, or call `otherwise` instead. Both
    take the function's arguments.
    """
    me = get_ident()
    while me not in _busy:
        _busy[me] = call
        try:
            holder = _holder(needs(*call[1:]) if needs else None) if _claims else None
            if holder is None:
                return call[0](*call[1:])
        finally:
            del _busy[me]
        if otherwise is not None:
            return otherwise(*call[1:])
        _wait_for(holder)
    return call[0](*call[1:])


def load(tape: Tape, parameter: Tensor, values: Tensor) -> None:
    """Give `parameter` the Tensor `values`, under a `tape` that is made for this alone.

    Another thread's gradient is not waited for, since it may be waiting for this thread. It reads
    `values` from here on, and leaves them in place when it ends.
    """
    try:
        while (holder := try_take(tape, [parameter])) is not None:
            with lock:
                if not holder.is_over:
                    holder.load(parameter, values)
                    return
        parameter._take_loaded(values)
    finally:
        tape.is_over = True
        with lock:
            release(tape)


def _after_fork() -> None:
    global lock
    lock = threading.RLock()
    _waiting.clear()
    for thread in [thread for thread in _busy if thread != get_ident()]:
        del _busy[thread]
    for tape in _claims.values():
        tape.is_over = tape.is_over or tape.thread != get_ident()


os.register_at_fork(after_in_child=_after_fork)
