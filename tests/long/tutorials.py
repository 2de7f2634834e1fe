"""Run the code of MindSpore's beginner tutorials, unmodified, as scripts and as notebooks.

    python -m tests.long tutorials FOLDER [-k NAME]

FOLDER is `tutorials/source_en/beginner` of the repository mindspore-ai/docs. Their `download` finds
small generated data in place. It needs matplotlib, nbclient and ipykernel.
"""

import argparse
import re
import struct
import sys
import tempfile
import textwrap
from pathlib import Path

import nbclient
import nbformat
import numpy as np

from tests.support import cli, write

BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def prepare(folder):
    write(folder / "download.py", "def download(url, path, **options):\n    return path\n")
    draw = np.random.RandomState(0).randint
    for part, prefix in (("train", "train"), ("test", "t10k")):
        place = folder / "MNIST_Data" / part
        place.mkdir(parents=True)
        images, labels = draw(0, 255, (128, 28, 28), "u1"), draw(0, 10, 128, "u1")
        heads = struct.pack(">4i", 2051, 128, 28, 28), struct.pack(">2i", 2049, 128)
        (place / f"{prefix}-images-idx3-ubyte").write_bytes(heads[0] + images.tobytes())
        (place / f"{prefix}-labels-idx1-ubyte").write_bytes(heads[1] + labels.tobytes())


def as_script(blocks, folder):
    done = cli("run", write(folder / "a.py", "\n".join(blocks)), cwd=folder, MPLBACKEND="agg")
    return done.stderr[-1500:] if done.returncode else ""


def as_notebook(blocks, folder):
    cells = [nbformat.v4.new_code_cell(text) for text in ["%load_ext ms2torch", *blocks]]
    try:
        nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=str(folder))
    except nbclient.exceptions.CellExecutionError as error:
        return str(error)[-1500:]
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-k", default="")
    given, failed = parser.parse_args(), 0
    for page in sorted(given.folder.glob(f"{given.k}*.md")):
        # One block is indented with no-break spaces, which Python itself refuses.
        text = page.read_text("utf-8").replace("\xa0", " ")
        blocks = [textwrap.dedent(match[2]) for match in BLOCK.finditer(text)]
        for run in (as_script, as_notebook) if blocks else ():
            with tempfile.TemporaryDirectory() as scratch:
                prepare(Path(scratch))
                fault = run(blocks, Path(scratch))
            failed += bool(fault)
            print(page.stem, run.__name__, f"FAILED\n{fault}" if fault else "ran", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
