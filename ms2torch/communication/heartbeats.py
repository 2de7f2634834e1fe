"""Ending a run over several machines when one of its processes has failed or cannot be reached.

A collective would wait for it for half an hour. Each process counts up in the group's store, and
watches the count of the next one.
"""

import os
import socket
import sys
import threading
import time
from typing import Any, NoReturn

import torch.distributed as dist

from ms2torch.core.errors import located

VARIABLE = "MS2TORCH_RANK_TIMEOUT"
_SECONDS, _BEAT = 60, 0.5
_FAULT = "fault"


class Heart:
    def __init__(self, store: Any, host: str, rank: int, size: int) -> None:
        if not (given := os.getenv(VARIABLE) or str(_SECONDS)).isdecimal() or not int(given):
            raise located(ValueError, f"{VARIABLE} must be a number of seconds, not {given!r}.")
        # A connection of its own, since the group's may be held by a wait.
        attempt = os.getenv("TORCHELASTIC_RESTART_COUNT", "0")
        self._store = dist.PrefixStore(f"ms2torch/heart/{attempt}", store.clone())
        self._rank, self._size, self._seconds = rank, size, int(given)
        self._has_ended, self._silent_beats = threading.Event(), 0
        self._first = f"rank 0's machine, {host},"
        self._store.set(f"host/{rank}", socket.gethostname())
        threading.Thread(target=self._beat, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def _beat(self) -> None:
        store, count = self._store, None
        others = ((self._rank + step) % self._size for step in range(1, self._size))
        other = next(others, None)
        try:
            while other is not None and not self._has_ended.wait(_BEAT):
                store.add(f"beats/{self._rank}", 1)
                if store.check([_FAULT]):
                    self._end(store.get(_FAULT).decode())
                if store.check(["left/0"]):  # The store may go with it.
                    break
                if store.check([f"left/{other}"]):
                    other = next(others, None)
                elif count != (count := store.add(f"beats/{other}", 0)):
                    self._silent_beats = 0
                elif self._silent_beats * _BEAT >= self._seconds - 2 * _BEAT:
                    host = store.get(f"host/{other}").decode() if count else "its machine"
                    store.set(_FAULT, cause := self._silence_of(f"rank {other}, on {host},"))
                    self._end(cause)
        except dist.DistError:
            return  # Nothing more is heard, so `_watch` ends the process.
        self._has_ended.set()

    def _watch(self) -> None:
        """Beats are counted and not seconds, so that a pause of this process does not count."""
        while not self._has_ended.wait(_BEAT):
            self._silent_beats += 1
            if self._silent_beats * _BEAT > self._seconds:
                self._end(self._silence_of(self._first))

    def _silence_of(self, who: str) -> str:
        return f"{who} has not answered for {self._seconds} seconds ({VARIABLE})"

    def _end(self, cause: str) -> NoReturn:
        print(f"ms2torch: rank {self._rank} stops, since {cause}.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(1)

    def stop(self) -> None:
        """Tell the others that this process has finished, or of the error that ends it."""
        error, was_over = getattr(sys, "last_value", None), self._has_ended.is_set()

        def tell() -> None:
            try:
                if error is None:
                    self._store.set(f"left/{self._rank}", "")
                else:
                    words = f"rank {self._rank} raised {error!r:.200}"
                    self._store.compare_set(_FAULT, "", words)
            except dist.DistError:
                return
            time.sleep(3 * _BEAT * (self._rank == 0))

        self._has_ended.set()
        if not was_over or self._rank == 0:
            (telling := threading.Thread(target=tell, daemon=True)).start()
            telling.join(6 * _BEAT)
