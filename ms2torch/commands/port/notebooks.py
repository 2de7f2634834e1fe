"""A notebook's code as one module, and back. Its other cells and IPython's own lines are kept."""

import json
import re

from ms2torch.commands.check.sources import MAGIC, is_python

_CELL = re.compile(r"(?m)^_cell_\d+_\n")
_KEPT_LINE = re.compile(r"_magic_(\d+)_")


class Notebook:
    def __init__(self, data: bytes) -> None:
        try:
            self._document = json.loads(data)
            self._cells = [cell for cell in self._document["cells"] if is_python(cell)]
        except (KeyError, TypeError):
            raise ValueError("it is no notebook of format 4") from None
        self._magics: list[str] = []
        texts = [MAGIC.sub(self._hidden, "".join(cell["source"])) for cell in self._cells]
        self.code = "".join(f"_cell_{i}_\n{text}\n" for i, text in enumerate(texts)).encode()

    def _hidden(self, line: re.Match[str]) -> str:
        self._magics.append(line[0].removeprefix(line[1]))
        return f"{line[1]}_magic_{len(self._magics) - 1}_"

    def with_code(self, code: bytes) -> bytes:
        imports, first, *rest = _CELL.split(code.decode())
        for cell, text in zip(self._cells, [imports + first, *rest], strict=True):
            text = _KEPT_LINE.sub(lambda name: self._magics[int(name[1])], text)
            cell["source"] = text.removesuffix("\n").splitlines(keepends=True)
        return (json.dumps(self._document, indent=1, ensure_ascii=False) + "\n").encode()
