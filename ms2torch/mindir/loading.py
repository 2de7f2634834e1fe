"""From a MindIR file to a graph that can run, with every failure under the file's name."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ms2torch.formats.files import unreadable
from ms2torch.formats.mindir import reading
from ms2torch.formats.mindir.graphs import Model
from ms2torch.mindir import simplifying
from ms2torch.mindir.running import Graph


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """A primitive's class refuses attributes with these errors."""
    try:
        yield
    except NotImplementedError as error:
        raise NotImplementedError(f"'{path}' cannot run on ms2torch: {error}") from None
    except (TypeError, ValueError, IndexError) as error:
        raise unreadable(path, "a MindIR file", str(error).splitlines()[0].rstrip(".")) from None


def runnable(model: Model, path: Path) -> Model:
    """The model of that file, simplified."""
    with _blaming(path):
        if missing := simplifying.unsupported(model):
            raise NotImplementedError(
                f"it uses {', '.join(map(ascii, missing))}.\n"
                "`ms2torch convert` still gives its weights, for the network's source."
            )
        return simplifying.simplified(model)


def graph_of(model: Model, path: Path) -> Graph:
    model = runnable(model, path)
    with _blaming(path):
        return Graph(model)


def graph_in(path: Path, key: reading.Decryption = None) -> Graph:
    return graph_of(reading.read(path, key), path)
