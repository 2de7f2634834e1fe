"""Saying what is being compiled, when that takes long."""

import sys
import threading
import time

#: The seconds until the first line, and between the later ones.
PATIENCE, INTERVAL = 5.0, 30.0


class Progress:
    """It starts when it is made."""

    def __init__(self, title: str) -> None:
        self._title, self._began = title, time.perf_counter()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._ended.set()
        self._thread.join()

    def _say(self, words: str) -> None:
        seconds = f"{time.perf_counter() - self._began:.0f} s"
        print(f"ms2torch: compiling {self._title}{words.format(seconds)}", file=sys.stderr)

    def _watch(self) -> None:
        if self._ended.wait(PATIENCE):
            return
        self._say(", {} so far.")
        while not self._ended.wait(INTERVAL):
            self._say(", {} so far.")
        self._say(" took {}.")
