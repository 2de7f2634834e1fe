"""`LineReader`: any line of a large text file, by its number."""

import array
import itertools
import os
from typing import Annotated

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ops_map.signatures import within


class LineReader:
    """Lines count from 1. No file stays open, so worker processes can share a reader."""

    def __init__(self, filename: str) -> None:
        self.filename = os.path.realpath(argument(self, "filename", filename, str | os.PathLike))
        if not os.path.isfile(self.filename):
            raise located(RuntimeError, f"LineReader: the file {filename} does not exist.")
        with open(self.filename, "rb") as file:
            self._starts = array.array("q", itertools.accumulate(map(len, file), initial=0))

    def len(self) -> int:
        return len(self._starts) - 1

    def readline(self, line: int) -> str:
        argument(self, "line", line, Annotated[int, within(1, self.len())])
        with open(self.filename, "rb") as file:
            file.seek(self._starts[line - 1])
            return file.readline().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")

    def close(self) -> None:
        """There is nothing to close."""

    __getitem__, __len__ = readline, len
