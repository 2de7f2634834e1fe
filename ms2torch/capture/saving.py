"""`save_graphs`: the captured graphs and the generated kernels, as files."""

import itertools
import re
from pathlib import Path

from ms2torch.core import context
from ms2torch.core.errors import located


def is_wanted() -> bool:
    return bool(context.get_context("save_graphs"))


def save(title: str, graph: str, kernels: list[str]) -> None:
    """Write them under the first number that is free, so that no earlier file is lost."""
    folder = Path(context.get_context("save_graphs_path"), "ms2torch_graphs")
    name = re.sub(r"\W+", "_", title).strip("_")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = {path.name.partition("_")[0] for path in folder.iterdir()}
        number = next(n for n in map("{:03}".format, itertools.count()) if n not in taken)
        (folder / f"{number}_{name}_graph.py").write_text(graph, encoding="utf-8")
        for index, source in enumerate(kernels):
            (folder / f"{number}_{name}_kernels{index}.py").write_text(source, encoding="utf-8")
    except OSError as error:
        raise located(
            RuntimeError,
            f"save_graphs cannot write to {folder}: {error.strerror}.\n"
            "Choose another folder with save_graphs_path.",
        ) from None
