"""Writes the public names of `ops_map`'s operations: `python -m ms2torch.commands.generate`.

The files are committed, so that editors, mypy and tracebacks see real signatures, and so that each
primitive has a `__call__` of its own for Dynamo to cache.
"""

from collections.abc import Iterator
from pathlib import Path

from ms2torch.commands.generate import functions, primitives

PACKAGE = Path(__file__).parents[2]
TABLE = PACKAGE.parent / "docs" / "primitives.md"


def files() -> Iterator[tuple[Path, str]]:
    """Each file and its text. The later ones are made from code that imports the earlier ones."""
    for name, text in (primitives.modules() | functions.modules()).items():
        yield PACKAGE / name, text
    from ms2torch.commands.generate import methods

    yield PACKAGE / "ops/function/generated_from_methods.py", methods.module()
    from ms2torch.commands.generate import pyboost

    yield PACKAGE / "mint/primitives/generated.py", pyboost.module()
    from ms2torch.commands import listing

    yield TABLE, listing.as_markdown()
